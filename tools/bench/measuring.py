"""What every section needs to take measurements: settings, interleaving and processes."""
import os
import re
import resource
import select
import shlex
import shutil
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

Command = Sequence[str | Path]
Key = TypeVar("Key")
Value = TypeVar("Value")

WORKLOADS = Path(__file__).resolve().parent / "workloads"
FREQUENCY = 4000
MIB = 1 << 20
TIMEOUT_SECONDS = 900
# The distribution's programs are measured, not ones that shadow them on the user's PATH.
SYSTEM_PATH = "/usr/bin:/usr/sbin:/bin:/sbin"


class Unmeasurable(Exception):
    """A figure cannot be had, or could not be trusted; the message says why."""


@dataclass(frozen=True)
class Bench:
    bpfprof: Path
    scratch: Path
    quick: bool
    chosen_rounds: int | None
    only: re.Pattern[str]
    lean: bool
    long: bool

    def rounds(self, usual: int) -> int:
        return self.chosen_rounds or (1 if self.quick else usual)

    def seconds(self, usual: int) -> int:
        return 1 if self.quick else usual

    def chosen(self, rows: Iterable[str]) -> list[str]:
        matching = list(filter(self.only.search, rows))
        if not matching:
            raise Unmeasurable("--only matches no row")
        return matching


def interleave(rounds: int, runs: Mapping[Key, Callable[[], Value]]) -> dict[Key, list[Value]]:
    """Take turns, in an order that rotates, so that the machine's drift falls on all alike."""
    keys = list(runs)
    values: dict[Key, list[Value]] = {key: [] for key in keys}
    for turn in range(rounds):
        first = turn % len(keys)
        for key in keys[first:] + keys[:first]:
            values[key].append(runs[key]())
    return values


def installed(name: str) -> Path:
    path = shutil.which(name, path=SYSTEM_PATH)
    if not path:
        raise Unmeasurable(f"{name} is not installed; tools/quickstart bench installs it")
    return Path(path)


def need(*names: str) -> None:
    for name in names:
        installed(name)


AnyProcess = TypeVar("AnyProcess", bound="Process")


class Process:
    """A process group in the background, which does not outlive its `with` block."""

    def __init__(self, command: Command, output: Path = Path(os.devnull)) -> None:
        self.name = shlex.join(map(str, command))
        self._errors = tempfile.TemporaryFile("w+", errors="replace")
        # Neither a config file nor a symbol server may change what is measured.
        environment = {"PATH": SYSTEM_PATH, "LC_ALL": "C", "BPFPROF_CONFIG": os.devnull,
                       "PERF_CONFIG": os.devnull}
        with output.open("wb") as stdout:
            self._child = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=stdout,
                                           stderr=self._errors, env=environment,
                                           start_new_session=True)
        self.pid = self._child.pid
        self._exit = os.pidfd_open(self.pid)

    def __enter__(self: AnyProcess) -> AnyProcess:
        return self

    def __exit__(self, *_: object) -> None:
        self.send(signal.SIGKILL)
        self._child.wait()
        self._errors.close()
        os.close(self._exit)

    def errors(self) -> str:
        """The start of what it has written to stderr."""
        return os.pread(self._errors.fileno(), MIB, 0).decode(errors="replace")

    def running(self) -> bool:
        return self._child.poll() is None

    def send(self, number: signal.Signals) -> None:
        if self.running():
            os.killpg(self.pid, number)

    def wait_until(self, condition: Callable[[], bool], goal: str) -> None:
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while not condition():
            if not self.running() or time.monotonic() > deadline:
                raise self._failure(f"did not {goal}")
            time.sleep(0.01)

    def wait_until_stopped(self) -> None:
        status = Path(f"/proc/{self.pid}/status")
        self.wait_until(lambda: "(stopped)" in status.read_text(), "stop")

    def run_for(self, seconds: float) -> None:
        """Let a stopped workload go on, until it ends or the time is up."""
        self.send(signal.SIGCONT)
        if self._ends_within(seconds):
            self.finish()
        else:
            self.send(signal.SIGSTOP)
            self.wait_until_stopped()

    def finish(self) -> None:
        if not self._ends_within(TIMEOUT_SECONDS):
            raise self._failure(f"did not end in {TIMEOUT_SECONDS} s")
        status = self._child.wait()
        # perf, once it has saved its data, dies of the signal that stopped it.
        if status not in (0, -signal.SIGINT, 128 + signal.SIGINT):
            raise self._failure(f"ended with status {status}")

    def interrupt(self) -> None:
        self.send(signal.SIGINT)
        self.finish()

    def _ends_within(self, seconds: float) -> bool:
        """Popen's own time-out polls, and would add up to 50 ms to a time."""
        return bool(select.select([self._exit], [], [], seconds)[0])

    def _failure(self, what: str) -> Unmeasurable:
        self._errors.seek(0)
        return Unmeasurable(f"`{self.name}` {what}\n{self._errors.read()[-2000:]}".rstrip())


@dataclass(frozen=True)
class Usage:
    """What a process took, with the children that it waited for."""
    cpu_seconds: float
    peak_bytes: int

    def then(self, next_step: "Usage") -> "Usage":
        return Usage(self.cpu_seconds + next_step.cpu_seconds,
                     max(self.peak_bytes, next_step.peak_bytes))


class Timed(Process):
    """The small GNU time starts the command, since a child's peak begins at its parent's size."""

    def __init__(self, command: Command, output: Path = Path(os.devnull)) -> None:
        self._peak = tempfile.NamedTemporaryFile("r")
        super().__init__([installed("time"), "-q", "-f", "%M", "-o", self._peak.name, *command],
                         output)

    def inner_pid(self) -> int:
        children = Path(f"/proc/{self.pid}/task/{self.pid}/children")
        self.wait_until(lambda: bool(children.read_text()), "start")
        return int(children.read_text())

    def usage(self, interrupt: bool = False) -> Usage:
        """Waits for the end. The kernel's account of time is finer than what GNU time prints."""
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        if interrupt:
            self.send(signal.SIGINT)
        self.finish()
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        return Usage(after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime,
                     int(self._peak.read()) * 1024)


def usage_of(command: Command) -> Usage:
    with Timed(command) as process:
        return process.usage()


def compiled(bench: Bench, source: str, name: str, *flags: str) -> Path:
    program = bench.scratch / name
    output_of([installed("gcc"), "-O2", *flags, "-o", program, WORKLOADS / source])
    return program


@contextmanager
def held_back(command: Command, output: Path = Path(os.devnull)) -> Iterator[Process]:
    """A workload that has stopped itself, for a profiler to attach. SIGCONT lets it go."""
    with Process(command, output) as workload:
        workload.wait_until_stopped()
        yield workload


# Starts something to measure, and yields it stopped.
Workload = Callable[[], AbstractContextManager[Process]]


def stopping_first(command: Command) -> Command:
    return [installed("sh"), "-c", 'kill -STOP $$; exec "$@"', "sh", *command]


def output_of(command: Command) -> str:
    with tempfile.NamedTemporaryFile("r", errors="replace") as output:
        with Process(command, Path(output.name)) as process:
            process.finish()
        return output.read()
