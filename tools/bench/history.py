"""How long the daemon takes to answer its page about a day, with digests and without."""
import http.client
import json
import re
import signal
import time
from functools import partial
from pathlib import Path

from daemon import DAY, HOUR, MINUTE, make_history
from measuring import MIB, Bench, Process, Unmeasurable, interleave
from results import Figure, Target, at_most, print_table

WINDOW = 10
SERVICES = 20
FUNCTION = "main"


def get(port: int, path: str) -> bytes:
    connection = http.client.HTTPConnection("127.0.0.1", port)
    connection.request("GET", path)
    answer = connection.getresponse()
    body = answer.read()
    connection.close()
    if answer.status != http.client.OK:
        raise Unmeasurable(f"{path}: {body.decode(errors='replace').strip()}")
    return body


def seconds_for(port: int, *paths: str) -> float:
    start = time.perf_counter()
    for path in paths:
        get(port, path)
    return time.perf_counter() - start


def mebibytes(directory: Path) -> float:
    return sum(path.stat().st_size for path in directory.iterdir()) / MIB


def port_of(daemon: Process) -> int:
    def listening() -> re.Match[str] | None:
        return re.search(r"serving http://127.0.0.1:(\d+)/", daemon.errors())

    daemon.wait_until(lambda: bool(listening()), "listen")
    return int((listening() or ["", "0"])[1])


def measure(bench: Bench, port: int, end: int) -> dict[str, Figure]:
    # As the page asks: a long span starts at ten whole minutes.
    day, hour = (f"span=@{(end - length) // 600 * 600}..@{end}" for length in (DAY, HOUR))
    timeline = f"/timeline?{day}&group=unit"
    if json.loads(get(port, timeline))["unread"]:
        raise Unmeasurable("the timeline left a part of the day unread")
    rows = {
        "a day's timeline": [timeline],
        "a day's timeline and flame graph": [timeline, f"/report?{day}&coarse=1"],
        "a day's flame graph without digests": [f"/report?{day}"],
        "an hour's flame graph": [f"/report?{hour}&coarse=1"],
        "an hour's flame graph without digests": [f"/report?{hour}"],
        "a function over a day": [f"/series?{day}&function={FUNCTION}&step=10m&coarse=1"],
    }
    return {name: Figure(values) for name, values in interleave(bench.rounds(5), {
        name: partial(seconds_for, port, *paths) for name, paths in rows.items()}).items()}


def run(bench: Bench) -> list[Target]:
    """The day ends at 25 past, where neither span is made of whole digests."""
    store = bench.scratch / "digested"
    end = int(time.time()) // HOUR * HOUR - 35 * MINUTE
    window = 5 * MINUTE if bench.quick else WINDOW
    make_history(bench, store, end - DAY - HOUR, window, (DAY + HOUR) // window,
                 "-d", "-u", str(SERVICES), "-t", str(20 * MINUTE // window))
    # It has nothing to sample, and closes no window.
    with Process(["sleep", "infinity"]) as idle, Process(
            [bench.bpfprof, "daemon", "--store", store, "--listen", "0", "-I", "1h",
             "-p", str(idle.pid)]) as daemon:
        times = measure(bench, port_of(daemon), end)
        daemon.send(signal.SIGTERM)
        daemon.finish()
    print_table(f"The daemon's answers about a made-up day of {SERVICES} services on two busy "
                f"CPUs: {mebibytes(store):.0f} MiB, and {mebibytes(store / 'digests'):.0f} MiB "
                "of digests",
                ["Request", "Seconds"], [[name, f"{figure:.2f}"] for name, figure in times.items()])
    opening = times["a day's timeline and flame graph"]
    return [at_most("a day's timeline and flame graph", opening, 1, " s"),
            at_most("the same, against the graph without digests",
                    opening / times["a day's flame graph without digests"], 0.5, "x")]
