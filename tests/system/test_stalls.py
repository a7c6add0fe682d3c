"""Nothing that the names or the output wait for costs a sample."""
import fcntl
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from daemons import Daemon
from harness import parse_json, run, started, workload
from support import BPFPROF, TIMEOUT, need_root, wait_until
from test_top import pane  # noqa: F401

pytestmark = pytest.mark.threads

# Together they are several times what the kernel's buffers hold.
SAMPLING = ("-e", "cpu-clock", "-F", 8000)
BURST_MS = 2000
PIPE_BYTES = 4096


class Target:
    """A shell that runs a program with a build id, no debug data and ever new stacks."""

    def __init__(self, process):
        self.process, self.pid = process, process.pid

    def work(self, ms):
        print(ms, file=self.process.stdin, flush=True)
        assert self.process.stdout.readline() == "done\n"

    def end(self):
        self.process.stdin.close()
        self.process.wait(TIMEOUT)


@pytest.fixture
def target():
    need_root()
    with started("sh", "-c", 'while read ms; do "$0" $ms; echo done; done',
                 workload("branches", "$NO_FP -Wl,--build-id")) as process:
        yield Target(process)


class Stalling(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.set()
        self.server.released.wait(TIMEOUT)
        self.send_error(404)

    def log_message(self, *args):
        pass


class Debuginfod(ThreadingHTTPServer):
    """Answers nothing until a burst of work is over, and then that it has no such file."""

    def __init__(self, cache):
        super().__init__(("127.0.0.1", 0), Stalling)
        self.asked, self.released = threading.Event(), threading.Event()
        self.variables = [f"DEBUGINFOD_URLS=http://127.0.0.1:{self.server_port}",
                          f"DEBUGINFOD_CACHE_PATH={cache}", "no_proxy=127.0.0.1"]

    def stall_during_a_burst(self, target):
        target.work(100)
        wait_until(self.asked.is_set, lambda: "the server was never asked", timeout=30)
        target.work(BURST_MS)
        self.released.set()


@pytest.fixture
def debuginfod(tmp_path):
    with Debuginfod(tmp_path / "cache") as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.released.set()
        server.shutdown()


def assert_burst_is_whole(reports):
    events = [parse_json(report)[0] for report in reports]
    assert [event["lost"] for event in events if any(event["lost"].values())] == []
    worked_ns = sum(row["total"] for event in events for row in event["rows"]
                    if row["symbol"] in ("early", "late"))
    assert worked_ns > 0.85 * BURST_MS * 1e6


def test_a_slow_debuginfod_server_under_intervals(target, debuginfod, tmp_path):
    printed = tmp_path / "printed"
    with printed.open("w") as stdout, started(
            "env", *debuginfod.variables, BPFPROF, *SAMPLING, "-I", "100ms", "--format", "json",
            "-p", target.pid, stdout=stdout) as profiler:
        wait_until(printed.read_text)
        debuginfod.stall_during_a_burst(target)
        target.end()
        assert profiler.wait(TIMEOUT) == 0
    assert_burst_is_whole(printed.read_text().splitlines())


def test_a_slow_debuginfod_server_under_top(target, debuginfod, pane):  # noqa: F811
    pane.start(" ".join(map(str, [*SAMPLING, "-p", target.pid, "-o", "last.json"])),
               prefix=" ".join(debuginfod.variables))
    debuginfod.stall_during_a_burst(target)
    pane.wait_for(r"\] late\b|Lost since the start")
    assert "Lost since the start" not in pane.screen()
    pane.press("q")
    pane.expect_shell(0)
    assert not any(parse_json((pane.directory / "last.json").read_text())[0]["lost"].values())


def test_a_slow_debuginfod_server_under_the_daemon(target, debuginfod, tmp_path):
    store = tmp_path / "store"
    with started("env", *debuginfod.variables, BPFPROF, "daemon", "--store", store, *SAMPLING,
                 "-I", "200ms", "-p", target.pid, stderr=subprocess.PIPE) as process:
        daemon = Daemon(process, None, store)
        daemon.wait_for_note("writing a window")
        debuginfod.stall_during_a_burst(target)
        daemon.stop()
    assert_burst_is_whole([run("report", "--store", store, "--format", "json", status=0).stdout])


def test_a_stdout_that_nobody_reads(target):
    with started(BPFPROF, *SAMPLING, "-I", "50ms", "--format", "json", "-p", target.pid,
                 pipesize=PIPE_BYTES) as profiler:
        room = fcntl.fcntl(profiler.stdout, fcntl.F_GETPIPE_SZ)
        first = profiler.stdout.readline()
        target.work(BURST_MS)
        target.end()
        rest = profiler.stdout.read()
        assert profiler.wait(TIMEOUT) == 0
    assert len(rest) > room
    assert_burst_is_whole((first + rest).splitlines())
