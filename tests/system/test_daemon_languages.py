"""Runtimes under the daemon, which meets them as they start and outlives them."""
import shlex

import pytest

from daemons import FAST, daemon_of
from harness import parse_json, started
from support import need, wait_until

pytestmark = pytest.mark.threads

# In each, `busy` spins for a moment on the second line.
PROGRAMS = {
    "python": ("/usr/bin/python3", "-Sc", "import time\n"
               "def busy(): [*iter(lambda: time.process_time() > .15, True)]\nbusy()"),
    "node": ("node", "-e", "\nfunction busy() { while (process.cpuUsage().user < 2e5); }\nbusy()"),
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_processes_that_come_and_go_are_named_in_the_store(name, tmp_path):
    need(PROGRAMS[name][0])
    loop = f"while read go; do {shlex.join(PROGRAMS[name])}; echo done; done"

    def has_named_two():
        daemon.work("\n")
        daemon.wait_for_windows()
        [event] = parse_json(daemon.report("--format", "json", "-s", "pid,symbol,srcline").stdout)
        return len({row["pid"] for row in event["rows"]
                    if row["symbol"] == "busy" and row["srcline"].endswith(":2")}) >= 2

    with started("sh", "-c", loop) as shell, daemon_of(shell, tmp_path / "store", *FAST) as daemon:
        wait_until(has_named_two, lambda: daemon.report().stdout)
        daemon.stop()
