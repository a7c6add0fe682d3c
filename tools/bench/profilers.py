"""bpfprof and its peers, behind one interface."""
import json
import time
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import Any

import descriptors
import stacks
from measuring import FREQUENCY, Bench, Command, Process, installed, output_of
from stacks import Stack

# No tool says when it starts to sample; each does so soon after it has opened its events.
SETTLE_SECONDS = 0.7


class Profiler(ABC):
    @abstractmethod
    def start(self, target: Command) -> Process:
        """The target is `-a`, `-p PID` or `-- COMMAND...`."""

    @abstractmethod
    def stacks(self, comms: Collection[str]) -> list[Stack]:
        """The last run's stacks, of the threads with these names, or of all if there are none."""

    def lost(self) -> int:
        """The samples of the last run that are held against the tool as having no stack."""
        return 0

    def has_opened(self, pid: int) -> bool:
        return bool(descriptors.held(pid, "[perf_event]") and descriptors.held(pid, "bpf-prog"))

    @contextmanager
    def attached(self, target: Command) -> Iterator[Process]:
        """Sample for as long as the block runs."""
        with self.start(target) as process:
            process.wait_until(lambda: self.has_opened(process.pid), "start to sample")
            time.sleep(SETTLE_SECONDS)
            yield process
            process.interrupt()


class Bpfprof(Profiler):
    def __init__(self, bench: Bench, *options: str, event: str = "cpu-clock") -> None:
        self._folded = bench.scratch / "bpfprof.folded"
        self._json = bench.scratch / "bpfprof.json"
        self._command: Command = [bench.bpfprof, "-e", event, "-F", str(FREQUENCY), *options,
                                  "--no-inline", "--value", "samples",
                                  "-o", self._folded, "-o", self._json]

    def start(self, target: Command) -> Process:
        return Process([*self._command, *target])

    def stacks(self, comms: Collection[str]) -> list[Stack]:
        text = self._folded.read_text(errors="replace")
        return [stack for stack in stacks.from_folded(text) if not comms or stack.comm in comms]

    def event(self) -> Any:
        return json.loads(self._json.read_text())["events"][0]

    def lost(self) -> int:
        return int(sum(self.event()["lost"].values()))


class Perf(Profiler):
    def __init__(self, bench: Bench, *options: str) -> None:
        self._perf: Command = [installed("perf"), "--buildid-dir", bench.scratch / "build-ids"]
        self._options = options
        self._data = bench.scratch / "perf.data"

    def start(self, target: Command) -> Process:
        self._data.unlink(missing_ok=True)
        return Process([*self._perf, "record", "-e", "cpu-clock", "-F", str(FREQUENCY),
                        *self._options, "-o", self._data, *target])

    def has_opened(self, pid: int) -> bool:
        return bool(descriptors.held(pid, "[perf_event]"))

    def stacks(self, comms: Collection[str]) -> list[Stack]:
        return stacks.from_perf_script(output_of(
            [*self._perf, "script", "-i", self._data, "-F", "comm,ip,sym,dso", "--no-inline",
             "--no-demangle", "--max-stack", "1024",
             *(["--comms", ",".join(comms)] if comms else [])]))


class Bpftrace(Profiler):
    def __init__(self, bench: Bench) -> None:
        self._bpftrace = installed("bpftrace")
        self._output = bench.scratch / "bpftrace.txt"

    def start(self, target: Command) -> Process:
        option, pid = target
        assert option == "-p"
        program = f"profile:hz:{FREQUENCY} /pid == {pid}/ {{ @[comm, kstack, ustack] = count(); }}"
        return Process([self._bpftrace, "-e", program], self._output)

    def stacks(self, comms: Collection[str]) -> list[Stack]:
        text = self._output.read_text(errors="replace")
        return [stack for stack in stacks.from_bpftrace(text) if stack.comm in comms]
