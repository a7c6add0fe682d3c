"""The memory that unwinding a large program adds to a frame-pointer profile of it."""
from functools import partial

import peers
import programs
from measuring import FREQUENCY, TIMEOUT_SECONDS, Bench, Unmeasurable, interleave
from results import Figure, Target, at_most, print_table

TARGET_MIB = 30

MODES: dict[str, list[str]] = {"--call-graph fp": ["--call-graph", "fp"], "default": []}


def run(bench: Bench) -> list[Target]:
    rows, targets = [], []
    for job in (programs.clang(bench), programs.node(bench)):
        if not bench.only.search(job.name):
            continue
        peaks = interleave(bench.rounds(3), {
            name: partial(peers.follow, peers.bpfprof(bench, *options),
                          programs.once(job.command), TIMEOUT_SECONDS)
            for name, options in MODES.items()})
        totals = {}
        for name, rounds in peaks.items():
            totals[name] = Figure(peak.resident_mib + peak.maps_mib for peak in rounds)
            resident = Figure(peak.resident_mib for peak in rounds)
            maps = Figure(peak.maps_mib for peak in rounds)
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
