"""The peak of the running average of handler time that the kernel keeps for each CPU.

With a hardware event the kernel lowers perf_event_max_sample_rate, for the whole machine, to about
0.2 s divided by that average. It does not do so for the timer, so the stopwatch keeps the average.
"""
from functools import partial

import peers
import programs
import stopwatch
from measuring import FREQUENCY, WORKLOADS, Bench, Workload, held_back, installed, interleave
from peers import OURS, PERF_FP
from results import Figure, Target, at_most, print_table

TARGET_MICROSECONDS = 20
PRECISE = "bpfprof, :pp"


def cold_rustc(bench: Bench) -> Workload:
    source = bench.scratch / "line.rs"
    source.write_text('fn main() { println!("one line"); }\n')
    return programs.repeated([installed("rustc"), source, "-o", bench.scratch / "line"])


def deep_templates(bench: Bench) -> Workload:
    return programs.repeated([installed("clang"), "-fsyntax-only", WORKLOADS / "nested.cc"])


def deep_python(bench: Bench) -> Workload:
    return partial(held_back, [installed("python3"), WORKLOADS / "levels.py", "150"])


JOBS = {"rustc from cold": cold_rustc, "clang, deep templates": deep_templates,
        "Python, 150 frames": deep_python}


def run(bench: Bench) -> list[Target]:
    tools = {OURS: peers.bpfprof(bench)}
    if not bench.lean:
        tools |= {PRECISE: peers.bpfprof(bench, event="cpu-clock:pp"),
                  PERF_FP: peers.perf(bench, "-g")}
    rows, targets = [], []
    for job in bench.chosen(JOBS):
        workload = JOBS[job](bench)
        timings = interleave(bench.rounds(3), {
            name: partial(stopwatch.measure, bench, tool, workload, bench.seconds(3))
            for name, tool in tools.items()})
        for name, rounds in timings.items():
            peak = Figure(timing.peak_average for timing in rounds)
            rows.append([job, name, f"{Figure(timing.handler for timing in rounds):.1f}",
                         f"{peak:.1f}"])
            if name != PERF_FP:
                targets.append(at_most(f"{job}, {name}", peak, TARGET_MICROSECONDS, " us"))
    print_table(f"Microseconds in the timer's handler from a cold start, -p at {FREQUENCY} Hz",
                ["Work", "Tool", "Mean", "Peak of the running average"], rows)
    return targets
