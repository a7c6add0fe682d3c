"""The memory that unwinding a large program adds to a frame-pointer profile of it."""
import time
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import programs
from descriptors import map_bytes
from measuring import FREQUENCY, Bench, Process, Unmeasurable, installed, interleave
from programs import Job
from results import Figure, Target, at_most, print_table

MIB = 1 << 20
TARGET_MIB = 30


@dataclass(frozen=True)
class Peak:
    resident: int
    maps: int


def children(pid: int) -> list[int]:
    with suppress(OSError):
        return [int(child) for child in
                Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]
    return []


def measure(bench: Bench, job: Job, *options: str) -> Peak:
    """Attach with -p, since a launched command's peak would be reported as ours.

    The small GNU time starts bpfprof for a like reason: a child's peak begins at its parent's size.
    """
    report, gate = bench.scratch / "peak", bench.scratch / "gate"
    gate.unlink(missing_ok=True)
    wait_then_exec = 'until [ -e "$0" ]; do sleep 0.05; done; exec "$@"'
    with (Process([installed("sh"), "-c", wait_then_exec, gate, *job.command]) as workload,
          Process([installed("time"), "-f", "%M", "-o", report, bench.bpfprof, "-e", "cpu-clock",
                   "-F", str(FREQUENCY), *options, "-p", str(workload.pid)]) as timed):
        def maps_now() -> int:
            return sum(map(map_bytes, children(timed.pid)))

        def workload_ended() -> bool:
            readings.append(maps_now())
            return not workload.running()

        timed.wait_until(lambda: maps_now() > 0, "create its maps")
        time.sleep(1)
        readings = [maps_now()]
        gate.touch()
        timed.wait_until(workload_ended, "outlast the workload")
        workload.finish()
        timed.finish()
    return Peak(int(report.read_text()) * 1024, max(readings))


def run(bench: Bench) -> list[Target]:
    rows, targets = [], []
    for job in (programs.clang(bench), programs.node(bench)):
        if not bench.only.search(job.name):
            continue
        peaks = interleave(bench.rounds(3), {
            "--call-graph fp": partial(measure, bench, job, "--call-graph", "fp"),
            "default": partial(measure, bench, job)})
        totals = {}
        for name, rounds in peaks.items():
            totals[name] = Figure((peak.resident + peak.maps) / MIB for peak in rounds)
            resident = Figure(peak.resident / MIB for peak in rounds)
            maps = Figure(peak.maps / MIB for peak in rounds)
            rows.append([f"{job.name}, {name}", f"{resident:.1f}", f"{maps:.1f}",
                         f"{totals[name]:.1f}"])
        targets.append(at_most(f"unwinding {job.name} adds",
                               totals["default"] - totals["--call-graph fp"], TARGET_MIB, " MiB"))
    if not rows:
        raise Unmeasurable("--only matches no row")
    print_table(f"bpfprof's peak memory in MiB, report included, at {FREQUENCY} Hz. Pages of "
                "maps that it has mapped and touched are in both columns.",
                ["Program, stacks", "Resident", "Kernel maps", "Sum"], rows)
    return targets
