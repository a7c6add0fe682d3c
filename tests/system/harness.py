"""Build workloads, profile them with the real binary, and read what it writes."""
import functools
import json
import os
import platform
import pty
import re
import select
import signal
import subprocess
import tempfile
from collections import Counter
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from support import BPFPROF, ROOT, TIMEOUT, bpfprof, need, need_root

WORKLOADS = ROOT / "tests" / "workloads"
OUTPUTS = ("profile.folded", "profile.json", "profile.txt")

_FLAGS = f"-O2 -Wall -Wextra -D_GNU_SOURCE -pthread -fno-optimize-sibling-calls -I{WORKLOADS}"
FP = f"{_FLAGS} -fno-omit-frame-pointer"
NO_FP = f"{_FLAGS} -fomit-frame-pointer"

_scratch = tempfile.TemporaryDirectory(prefix="bpfprof-tests-")
os.chmod(_scratch.name, 0o755)


def new_directory():
    """One that every user can read, and that lasts until the tests end."""
    directory = Path(tempfile.mkdtemp(dir=_scratch.name))
    directory.chmod(0o755)
    return directory


def need_x86():
    if platform.machine() != "x86_64":
        pytest.skip("needs x86-64")


@functools.cache
def build(script):
    """Run a shell script once, in a new directory, which is returned.

    The script finds the workloads' sources in $SRC, and compiler flags in $FP and $NO_FP.
    """
    directory = new_directory()
    subprocess.run(["sh", "-ec", script], cwd=directory, check=True, timeout=TIMEOUT,
                   env={**os.environ, "SRC": str(WORKLOADS), "FP": FP, "NO_FP": NO_FP})
    return directory


def workload(name, flags="$NO_FP"):
    """The program built from workloads/NAME.c."""
    need("gcc")
    return build(f'gcc {flags} -o {name} "$SRC/{name}.c"') / name


def run(*args, **options):
    """`bpfprof`, for what takes root."""
    need_root()
    return bpfprof(*args, **options)


class Folded:
    """Folded stacks. Patterns are searched for in `comm;root;...;leaf`."""

    def __init__(self, text):
        self.stacks = Counter()
        for line in text.split("\n")[:-1]:
            stack, weight = re.fullmatch(r"(.+) ([0-9]+)", line).groups()
            self.stacks[stack] += int(weight)
        self.total = sum(self.stacks.values())

    def weight(self, pattern):
        search = re.compile(pattern).search
        return sum(weight for stack, weight in self.stacks.items() if search(stack))

    def ms(self, pattern):
        return self.weight(pattern) / 1e6

    def share(self, pattern, among=""):
        """In percent of the stacks that match `among`."""
        stacks = {s: weight for s, weight in self.stacks.items() if re.search(among, s)}
        assert stacks, f"no stack matches '{among}'\n{self}"
        matching = sum(weight for stack, weight in stacks.items() if re.search(pattern, stack))
        return 100 * matching / sum(stacks.values())

    def expect(self, rules, among=""):
        """Each line is `MIN MAX PATTERN`: the bounds of the pattern's share.

        If MIN is not 0, the share is of the stacks that match `among`.
        """
        failures = []
        for rule in rules.strip().splitlines():
            low, high, pattern = rule.split(None, 2)
            share = self.share(pattern, among if float(low) else "")
            if not float(low) <= share <= float(high):
                failures.append(f"{share:.2f}% is outside {low} to {high}: {pattern}")
        assert rules.strip() and not failures, "\n".join([*failures, str(self)])

    def __repr__(self):
        def short(stack):
            return stack if len(stack) < 400 else f"{stack[:200]} ... {stack[-200:]}"

        return "\n".join(f"{100 * weight / self.total:6.2f}% {short(stack)}"
                         for stack, weight in self.stacks.most_common(12))


def parse_json(text):
    """The events of a JSON report, whose books must balance."""
    report = json.loads(text)
    assert report["version"] == 1
    for event in report["events"]:
        assert event["taken"] == event["samples"] + sum(event["lost"].values())
        assert sum(event["walk_ends"].values()) == event["samples"]
        assert event["truncated"] <= event["samples"]
        assert sum(row["self_samples"] for row in event["rows"]) <= event["samples"]
        for row in event["rows"]:
            assert row["total"] is None or row["self"] <= row["total"] <= event["period"]
    return report["events"]


def parse_table(text):
    """The rows of one event's table, as dictionaries by column title. Percentages are numbers."""
    lines = text.split("\n")[:-1]
    titles = re.split(r" {2,}", [line for line in lines if line.startswith("#")][-1][1:].strip())
    rows = [re.split(r"(?<=%) +| {2,}", line.strip(), maxsplit=len(titles) - 1)
            for line in lines if not line.startswith("#")]
    return [{title: float(cell[:-1]) if title in ("Total", "Self") else cell
             for title, cell in zip(titles, row, strict=True)} for row in rows]


class Profile:
    """One run's report in all three formats. `event` and `folded` are the first event's."""

    def __init__(self, directory, stderr):
        self.directory = directory
        self.stderr = stderr
        folded, report, self.table = ((directory / name).read_bytes().decode() for name in OUTPUTS)
        self.folded = Folded(folded)
        self.events = parse_json(report)
        self.event = self.events[0]
        self.rows = self.event["rows"]
        assert self.folded.total == self.event["period"]

    def row(self, **keys):
        [row] = [row for row in self.rows if keys.items() <= row.items()]
        return row

    def walk_share(self, *ends):
        """The percentage of samples whose walk ended in one of these ways."""
        count = sum(self.event["walk_ends"].get(end, 0) for end in ends)
        return 100 * count / self.event["samples"]


def _arguments(directory, event):
    outputs = [word for name in OUTPUTS for word in ("-o", directory / name)]
    return [*outputs, *(["-e", event] if event else [])]


def profile(*args, event="cpu-clock", status=0, **options):
    """Run bpfprof to its end. The default event weighs in nanoseconds on every machine."""
    directory = new_directory()
    result = run(*_arguments(directory, event), *args, status=status, **options)
    return Profile(directory, result.stderr)


@contextmanager
def started(*command, **options):
    """Run in a session of its own, all of which ends with the test."""
    options = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, **options}
    with subprocess.Popen(list(map(str, command)), text=True, start_new_session=True,
                          **options) as process:
        try:
            yield process
        finally:
            if process.returncode is None:
                os.killpg(process.pid, signal.SIGKILL)


def open_files(pid, directory="fd", read=os.readlink):
    """What `read` gives for each of a running process's descriptors, which may close meanwhile."""
    found = []
    for path in Path(f"/proc/{pid}", directory).iterdir():
        with suppress(FileNotFoundError):
            found.append(read(path))
    return found


class Sampler:
    """A running bpfprof whose stderr is a terminal."""

    def __init__(self, process, terminal, directory):
        self.process = process
        self.screen = ""
        self._terminal = terminal
        self._directory = directory

    def _read(self):
        assert select.select([self._terminal], [], [], TIMEOUT)[0], f"stuck: {self.screen}"
        with suppress(OSError):  # EIO once bpfprof has exited
            self.screen += os.read(self._terminal, 4096).decode(errors="replace")
            return True
        return False

    def wait_for(self, pattern):
        while not re.search(pattern, self.screen):
            assert self._read(), f"bpfprof exited: {self.screen}"

    def wait(self):
        while self._read():
            pass
        assert self.process.wait(TIMEOUT) == 0, self.screen
        return Profile(self._directory, self.screen)

    def stop(self, number=signal.SIGINT):
        self.process.send_signal(number)
        return self.wait()


@contextmanager
def sampling(*args, event="cpu-clock"):
    """Start bpfprof without a command, and yield when its progress line shows that it samples."""
    need_root()
    directory = new_directory()
    ours, theirs = pty.openpty()
    with open(ours, "rb") as terminal, started(
            BPFPROF, *_arguments(directory, event), *args, stderr=theirs,
            env={**os.environ, "TERM": "xterm"}) as process:
        os.close(theirs)
        sampler = Sampler(process, terminal.fileno(), directory)
        sampler.wait_for("Sampling")
        yield sampler


def preloading(name):
    """The variables that put the library built from workloads/NAME.c in front of all others."""
    return {"LD_PRELOAD": str(workload(name, "$NO_FP -shared -fPIC")),
            "ASAN_OPTIONS": os.environ.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0"}
