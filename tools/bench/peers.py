"""bpfprof and its peers as users run them: a recording, and then whatever makes the report."""
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from descriptors import held, map_bytes
from measuring import (FREQUENCY, MIB, Bench, Command, Timed, Unmeasurable, Workload, installed,
                       output_of, usage_of)
from profilers import SETTLE_SECONDS

OURS, PERF_FP, PERF_DWARF = "bpfprof", "perf -g", "perf --call-graph dwarf"


@dataclass(frozen=True)
class Tool:
    # From a target: `-a`, `-p PID` or `-- COMMAND...`.
    record: Callable[[Command], Command]
    report: Command | None = None
    saved: Path | None = None


@dataclass(frozen=True)
class Bill:
    cpu_seconds: float
    resident_mib: float
    maps_mib: float
    saved_bytes: int


def bpfprof(bench: Bench, *options: str, event: str = "cpu-clock",
            frequency: int = FREQUENCY) -> Tool:
    saved = bench.scratch / "bpfprof.pb.gz"
    return Tool(lambda target: [bench.bpfprof, "-e", event, "-F", str(frequency), *options,
                                "-o", saved, "--format", "table", *target], saved=saved)


def perf(bench: Bench, *options: str) -> Tool:
    """The report is perf's cheapest with both columns: no graphs and no inlined frames."""
    command: Command = [installed("perf"), "--buildid-dir", bench.scratch / "build-ids"]
    saved = bench.scratch / "perf.data"
    return Tool(lambda target: [*command, "record", "-e", "cpu-clock", "-F", str(FREQUENCY),
                                *options, "-o", saved, *target],
                [*command, "report", "--stdio", "--children", "-g", "none", "--no-inline",
                 "-i", saved], saved)


def in_family(pid: str, generations: int) -> str:
    """A predicate for bpftrace: the process, or a descendant."""
    ancestors = (f"curtask{'->real_parent' * steps}->tgid" for steps in range(1, generations + 1))
    return "(" + " || ".join(f"{who} == {pid}" for who in ("pid", *ancestors)) + ")"


def bpftrace(action: str = "@[comm, kstack, ustack] = count();", generations: int = 1) -> Tool:
    """Only for `-p PID`."""
    return Tool(lambda target: [installed("bpftrace"), "-e", f"profile:hz:{FREQUENCY} "
                                f"/{in_family(str(target[1]), generations)}/ {{ {action} }}"])


def with_tracefs(command: Command) -> Command:
    """bpftrace's tracepoints need it. In a namespace of its own, the mount goes when it does."""
    return [installed("unshare"), "--mount", "sh", "-c",
            'mount -t tracefs none /sys/kernel/tracing; exec "$@"', "sh", *command]


def samply(bench: Bench) -> dict[str, Tool]:
    """It is in no distribution, and without a PMU it wants a lower kernel.perf_event_paranoid."""
    program, saved = bench.bpfprof.parent / "samply/bin/samply", bench.scratch / "samply.json.gz"
    tool = Tool(lambda target: [program, "record", "--rate", str(FREQUENCY), "--save-only",
                                "--unstable-presymbolicate", "-o", saved, *target], saved=saved)
    try:
        output_of(tool.record(["--", installed("true")]))
    except FileNotFoundError:
        print("samply is left out: tools/fetch-samply installs it.\n")
    except Unmeasurable as refusal:
        print(f"samply is left out. {' '.join(str(refusal).splitlines()[1:5])}\n")
    else:
        return {"samply": tool}
    return {}


def recorders(bench: Bench) -> dict[str, Tool]:
    """Those that take any target."""
    return {OURS: bpfprof(bench), PERF_FP: perf(bench, "-g"),
            PERF_DWARF: perf(bench, "--call-graph", "dwarf"), **samply(bench)}


def clear(tool: Tool) -> int:
    """Returns the size of the saved file. Writing it back would disturb the next run."""
    size = tool.saved.stat().st_size if tool.saved else 0
    if tool.saved:
        tool.saved.unlink()
    return size


@contextmanager
def sampling(tool: Tool, pid: int) -> Iterator[Timed]:
    with Timed(tool.record(["-p", str(pid)])) as process:
        inner = process.inner_pid()
        process.wait_until(lambda: bool(held(inner, "[perf_event]")), "start to sample")
        time.sleep(SETTLE_SECONDS)
        yield process


def follow(tool: Tool, start: Workload, seconds: float) -> Bill:
    """With -p, since a launched command's time and memory would count as the tool's."""
    with start() as workload, sampling(tool, workload.pid) as process:
        maps = map_bytes(process.inner_pid())
        workload.run_for(seconds)
        usage = process.usage(interrupt=True)
    if tool.report:
        usage = usage.then(usage_of(tool.report))
    return Bill(usage.cpu_seconds, usage.peak_bytes / MIB, maps / MIB, clear(tool))
