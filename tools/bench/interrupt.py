"""A sample's whole time in the kernel's handler, of which BPF statistics show only a part.

The rest is the kernel's own work: perf's walks and copies, and its walk for a precise event. What
the tool does meanwhile is shown beside it, since perf pays for its copy when it writes it out.
"""
from functools import partial

import peers
import programs
import stopwatch
from cost import deep_with_fp, deep_without_fp
from measuring import FREQUENCY, Bench, Workload, held_back, interleave
from peers import OURS, PERF_DWARF, PERF_FP, Tool
from results import Figure, Target, at_most, below, print_table

NO_FP = "32 frames, none"
SYNTHETIC = {"32 frames, frame pointers": deep_with_fp, NO_FP: deep_without_fp}
AGAINST_PERF_FP = {NO_FP: 0.9, **dict.fromkeys(programs.COMPILERS, 1.25)}
# About one compilation. What a cold start costs is in `overhead`.
WARM_UP_SECONDS = 5


def tools_of(bench: Bench) -> dict[str, Tool]:
    if bench.lean:
        return {OURS: peers.bpfprof(bench), PERF_FP: peers.perf(bench, "-g")}
    return {"an empty program": peers.bpftrace("return;", generations=2), **peers.recorders(bench),
            "bpfprof, :pp": peers.bpfprof(bench, event="cpu-clock:pp"),
            "bpfprof, :upp": peers.bpfprof(bench, event="cpu-clock:upp"),
            "bpftrace": peers.bpftrace(generations=2)}


def run(bench: Bench) -> list[Target]:
    tools = tools_of(bench)
    targets = []
    for job in bench.chosen([*SYNTHETIC, *programs.REAL]):
        workload: Workload
        if job in SYNTHETIC:
            workload = partial(held_back, [SYNTHETIC[job](bench)])
            rounds, seconds, warm_up = 3, bench.seconds(2), 0
        else:
            workload = programs.real(bench, job, programs.repeated)
            rounds, seconds = 1 if bench.lean else 3, bench.seconds(10)
            warm_up = bench.seconds(WARM_UP_SECONDS)
        timings = interleave(bench.rounds(rounds), {
            name: partial(stopwatch.measure, bench, tool, workload, seconds, warm_up)
            for name, tool in tools.items()})
        handler = {name: Figure(timing.handler for timing in timings[name]) for name in tools}
        own = {name: Figure(timing.tool for timing in timings[name]) for name in tools}
        both = {name: handler[name] + own[name] for name in tools}
        print_table(f"{job}: microseconds for each sample, -p at {FREQUENCY} Hz"
                    + (f", after {warm_up} s under the tool" if warm_up else "")
                    + ". Without frame pointers, perf -g and bpftrace stop after a frame or two.",
                    ["Tool", "In the timer's handler", "In the tool, while recording", "Both",
                     "Against perf -g"],
                    [[name, *(f"{part[name]:.2f}" for part in (handler, own, both)),
                      f"{both[name] / both[PERF_FP]:.2f}"] for name in tools])
        if job in AGAINST_PERF_FP:
            targets.append(at_most(f"{job}, both against perf -g", both[OURS] / both[PERF_FP],
                                   AGAINST_PERF_FP[job], "x"))
        if PERF_DWARF in tools:
            targets.append(below(f"{job}, both against perf with DWARF",
                                 both[OURS] / both[PERF_DWARF], 1, "x"))
    return targets
