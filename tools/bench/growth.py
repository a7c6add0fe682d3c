"""How the cost grows with depth, rate, processes, stacks and duration, and a model of 256 CPUs."""
import os
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import peers
import programs
from descriptors import bpf_statistics, held, map_bytes, program_time, running_seconds
from measuring import (FREQUENCY, MIB, Bench, Command, Unmeasurable, compiled, held_back,
                       interleave, stopping_first)
from results import Figure, Target, at_most, print_table

MODEL_CPUS = 256
DRAINS_A_SECOND = 4
# As in src/loader/memory_plan.c.
BUFFER_BYTES_PER_SAMPLE_SECOND, LEAST_BUFFER_MIB, MOST_BUFFER_MIB = 256, 4, 64
RULES_MIB_PER_CPU, LEAST_RULES_MIB, MOST_RULES_MIB = 0.5, 4, 16


@dataclass(frozen=True)
class Shape:
    depth: int = 32
    stacks: int = 1
    processes: int = 1
    frequency: int = FREQUENCY
    seconds: float = 3


@dataclass(frozen=True)
class Cost:
    samples: int
    bpf_microseconds: float
    drain_microseconds: float
    cpu_seconds: float
    memory_mib: float
    maps_mib: float
    state_mib: float


def measure(bench: Bench, command: Command, frequency: int, seconds: float) -> Cost:
    tool = peers.bpfprof(bench, frequency=frequency)
    with held_back(command) as workload, peers.sampling(tool, workload.pid) as process:
        pid = process.inner_pid()
        maps = map_bytes(pid)
        # The CPUs' states are the one array with more than two entries.
        [state] = {int(info["value_size"]) for info in held(pid, "bpf-map")
                   if info["map_type"] == "2" and int(info["max_entries"]) > 2}
        programs_before, loader_before = program_time(pid), running_seconds(pid)
        workload.run_for(seconds)
        bpf, loader = program_time(pid) - programs_before, running_seconds(pid) - loader_before
        if bpf.runs <= 0:
            raise Unmeasurable(f"{Path(command[0]).name} ended too soon to read the statistics")
        usage = process.usage(interrupt=True)
    return Cost(bpf.runs, bpf.nanoseconds / 1000 / bpf.runs, 1e6 * loader / bpf.runs,
                usage.cpu_seconds, (usage.peak_bytes + maps) / MIB, maps / MIB, state / MIB)


def print_model(cpus: int, rows: dict[str, list[Cost]]) -> None:
    def median(row: str, field: str) -> float:
        return Figure(getattr(cost, field) for cost in rows[row]).median

    def buffers_mib(count: int, frequency: int) -> float:
        wanted = count * frequency * BUFFER_BYTES_PER_SAMPLE_SECOND / MIB
        return 2 * min(max(wanted, LEAST_BUFFER_MIB), MOST_BUFFER_MIB)

    def maps_mib(count: int, frequency: int) -> float:
        rules = min(max(count * RULES_MIB_PER_CPU, LEAST_RULES_MIB), MOST_RULES_MIB)
        return count * state + buffers_mib(count, frequency) + rules

    state = median("one stack", "state_mib")
    fixed = median("one stack", "maps_mib") - maps_mib(cpus, FREQUENCY)
    # With one stack there is next to nothing to drain, so what that takes is the drains' own cost.
    repeated, new = (median(row, "drain_microseconds") / 1000
                     for row in ("one stack", "a million stacks"))
    per_drain = repeated * FREQUENCY / DRAINS_A_SECOND
    print_table(f"A model of {MODEL_CPUS} busy CPUs on which every stack is new, from {state:.2f} "
                f"MiB for each CPU, {per_drain:.2f} ms for a drain and "
                f"{1000 * (new - repeated):.2f} microseconds for a new stack. The loader is one "
                "thread: past 250 ms it falls behind, and samples are counted as lost.",
                ["Hz", "Kernel maps MiB", "Milliseconds to drain a quarter of a second"],
                [[str(hertz), f"{fixed + maps_mib(MODEL_CPUS, hertz):.0f}",
                  f"{per_drain + MODEL_CPUS * hertz / DRAINS_A_SECOND * (new - repeated):.0f}"]
                 for hertz in (99, 999, FREQUENCY)])


def run(bench: Bench) -> list[Target]:
    forest = compiled(bench, "forest.c", "forest", "-fomit-frame-pointer")
    base = Shape(seconds=bench.seconds(3))
    many = replace(base, stacks=1000)
    shapes = {"one stack": base,
              **{f"depth {depth}": replace(base, depth=depth) for depth in (8, 128, 1000)},
              **{f"{hertz} Hz": replace(base, frequency=hertz) for hertz in (99, 999, 15000)},
              "20 processes": replace(base, processes=20),
              "200 processes": replace(base, processes=200),
              "1,000 stacks": many,
              "10,000 stacks": replace(base, stacks=10_000),
              "a million stacks": replace(base, stacks=1_000_000),
              "1,000 stacks, ten times as long": replace(many, seconds=10 * base.seconds)}
    runs = {name: partial(measure, bench,
                          [forest, str(shape.depth), str(shape.stacks), str(shape.processes)],
                          shape.frequency, shape.seconds) for name, shape in shapes.items()}
    clang = stopping_first(programs.over_and_over(programs.clang(bench).command))
    runs["clang, ten times as long"] = partial(measure, bench, clang, FREQUENCY, 10 * base.seconds)
    with bpf_statistics():
        rows = interleave(bench.rounds(3), runs)

    def figure(row: str, field: str) -> Figure:
        return Figure(getattr(cost, field) for cost in rows[row])

    print_table(f"Unless a row says otherwise: one process, 32 frames, {FREQUENCY} Hz, "
                f"{base.seconds} s. CPU time includes start-up and the report.",
                ["Work", "Samples", "BPF microseconds a sample", "Loader's, while sampling",
                 "CPU seconds", "Peak MiB with the maps"],
                [[row, f"{figure(row, 'samples').median:,.0f}",
                  f"{figure(row, 'bpf_microseconds'):.2f}",
                  f"{figure(row, 'drain_microseconds').median:.2f}",
                  f"{figure(row, 'cpu_seconds').median:.2f}",
                  f"{figure(row, 'memory_mib').median:.1f}"] for row in rows])
    print_model(len(os.sched_getaffinity(0)), rows)
    tenfold = {"processes": ("20 processes", "200 processes"),
               "stacks": ("1,000 stacks", "10,000 stacks"),
               "duration": ("1,000 stacks", "1,000 stacks, ten times as long")}
    return [at_most(f"{cost} for ten times the {what}", figure(more, field) / figure(less, field),
                    10, "x")
            for what, (less, more) in tenfold.items()
            for cost, field in (("CPU time", "cpu_seconds"), ("memory", "memory_mib"))]
