"""What slices of time and labels add to a sample's whole cost, as `interrupt` measures that."""
from functools import partial

import peers
import programs
import stopwatch
from cost import deep_without_fp
from measuring import FREQUENCY, Bench, Workload, held_back, interleave
from results import Figure, Target, at_most, print_table

PLAIN, LOOP = "default", "32 frames"
OPTIONS = {PLAIN: (), "--time-quantum 10ms": ("--time-quantum", "10ms"),
           "--time-quantum 1ms": ("--time-quantum", "1ms"), "--cmdline": ("--cmdline",)}


def run(bench: Bench) -> list[Target]:
    rows, targets = [], []
    for job in bench.chosen([LOOP] if bench.quick else [LOOP, "clang"]):
        workload: Workload = partial(held_back, [deep_without_fp(bench)])
        if job != LOOP:
            workload = programs.real(bench, job, programs.repeated)
        seconds, warm_up = (bench.seconds(2), 0) if job == LOOP else (5, 5)
        timings = interleave(bench.rounds(5 if job == LOOP else 3), {
            name: partial(stopwatch.measure, bench, peers.bpfprof(bench, *options), workload,
                          seconds, warm_up) for name, options in OPTIONS.items()})
        costs = {name: Figure(timing.handler + timing.tool for timing in timings[name])
                 for name in OPTIONS}
        rows += [[job, name, f"{cost:.2f}", f"{cost / costs[PLAIN]:.2f}"]
                 for name, cost in costs.items()]
        targets += [at_most(f"{job}, {name} against the default", costs[name] / costs[PLAIN], 1.15,
                            "x") for name in OPTIONS if "quantum" in name]
    print_table(f"Microseconds for each sample, in the handler and the tool, -p at {FREQUENCY} Hz",
                ["Work", "Options", "Cost", "Against the default"], rows)
    return targets
