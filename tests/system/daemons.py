"""A running daemon that watches a puppet."""
import subprocess
from contextlib import contextmanager

from harness import Folded, run, started, workload
from support import BPFPROF, TIMEOUT, need_root, wait_until


class Daemon:
    def __init__(self, process, puppet, store):
        self.process, self.puppet, self.store = process, puppet, store
        self.notes = ""

    def wait_for_note(self, text):
        while text not in self.notes:
            line = self.process.stderr.readline()
            assert line, f"the daemon exited: {self.notes}"
            self.notes += line

    def windows(self):
        return set(self.store.glob("*_window_*"))

    def wait_for_windows(self, count=2):
        """With two, all that was done before the call is in a closed window."""
        def closed():
            assert self.process.poll() is None
            return len(self.windows() - before) >= count

        before = self.windows()
        wait_until(closed)

    def work(self, orders):
        for order in orders:
            self.puppet.stdin.write(order)
            self.puppet.stdin.flush()
            assert self.puppet.stdout.readline() == "done\n"

    def stop(self, status=0):
        self.process.terminate()
        self.notes += self.process.stderr.read()
        assert self.process.wait(TIMEOUT) == status, self.notes

    def report(self, *options):
        return run("report", "--store", self.store, *options, status=0)

    def ms(self, pattern):
        return Folded(self.report("-f").stdout).ms(pattern)


@contextmanager
def daemon_of(puppet, store, *options, event="cpu-clock", prefix=(), **popen):
    need_root()
    with started(*prefix, BPFPROF, "daemon", "--store", store, "-e", event,
                 "-p", puppet.pid, *options, stderr=subprocess.PIPE, **popen) as process:
        daemon = Daemon(process, puppet, store)
        daemon.wait_for_note("writing a window")
        yield daemon


@contextmanager
def daemon_on(store, *options, program=None, **others):
    need_root()
    with started(program or workload("puppet")) as puppet:
        puppet.stdout.readline()
        with daemon_of(puppet, store, *options, **others) as daemon:
            yield daemon


FAST = ("-F", 1000, "-I", "100ms")
