"""BPF time per sample at 32 frames, by the kernel's own statistics, beside bpftrace."""
import time
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from descriptors import ProgramTime, bpf_statistics, program_time
from measuring import (FREQUENCY, WORKLOADS, Bench, Command, Unmeasurable, compiled, held_back,
                       installed, interleave)
from profilers import Bpfprof, Bpftrace, Profiler
from results import Figure, Target, at_most, print_table
from stacks import Stack

CHAIN = [f"level_{level}" for level in range(1, 33)]
PEER = "bpftrace, frame pointers"
HEADLINE = "bpfprof, no frame pointers"
RESTLESS = "bpfprof, no frame pointers, mappings always changing"
PYTHON = "bpfprof, 32 frames of Python"
PAUSE_SECONDS = 0.5


def deep_with_fp(bench: Bench, *flags: str) -> Path:
    return compiled(bench, "deep.c", "deep-fp", "-fno-omit-frame-pointer",
                    "-mno-omit-leaf-frame-pointer", *flags)


def deep_without_fp(bench: Bench, *flags: str) -> Path:
    return compiled(bench, "deep.c", "deep-no-fp", "-fomit-frame-pointer", *flags)


def has_chain(stack: Stack, chain: Sequence[str]) -> bool:
    """An interpreter's loop may have called something since."""
    return ";".join(chain) + ";" in "".join(f"{frame.name};" for frame in stack.user)


def time_per_kept_sample(busy: ProgramTime, paused: ProgramTime, kept: int) -> float:
    """A program that sees every CPU also runs, briefly, for samples that its filter rejects.

    Dividing by all runs would flatter it, and charging those to the kept samples would wrong it.
    So they are taken out, at the price they had while the workload was paused.
    """
    rejected = max(busy.runs - kept, 0)
    price = paused.nanoseconds / paused.runs if paused.runs >= 100 else 0
    return (busy.nanoseconds - rejected * price) / kept


def microseconds_per_sample(name: str, profiler: Profiler, command: Command, seconds: int,
                            chain: Sequence[str] = CHAIN, target: str = "-p") -> float:
    # It runs only between two readings, so they cover just the samples in the profile.
    with held_back(command) as workload:
        with profiler.attached([target, str(workload.pid)]) as tool:
            attached = program_time(tool.pid)
            time.sleep(PAUSE_SECONDS)
            started = program_time(tool.pid)
            workload.run_for(seconds)
            ended = program_time(tool.pid)

    stacks = profiler.stacks([Path(command[0]).name])
    kept = sum(stack.samples for stack in stacks)
    complete = sum(stack.samples for stack in stacks if has_chain(stack, chain))
    busy = ended - started
    if not 100 <= kept <= busy.runs:
        raise Unmeasurable(f"{name}: {kept} samples from {busy.runs} timed runs")
    if complete < 0.99 * (kept + profiler.lost()):
        raise Unmeasurable(f"{name}: only {complete} of {kept + profiler.lost()} samples "
                           f"have the {len(chain)} frames")
    return time_per_kept_sample(busy, started - attached, kept) / 1000


def run(bench: Bench) -> list[Target]:
    with_fp, without_fp = [deep_with_fp(bench)], [deep_without_fp(bench)]
    rows: dict[str, tuple[Profiler, Command]] = {
        PEER: (Bpftrace(bench), with_fp),
        "bpfprof --call-graph fp, frame pointers": (Bpfprof(bench, "--call-graph", "fp"), with_fp),
        "bpfprof, frame pointers": (Bpfprof(bench), with_fp),
        HEADLINE: (Bpfprof(bench), without_fp),
        # Every sample then looks its mappings up, as it must before Linux 6.4.
        RESTLESS: (Bpfprof(bench), [*without_fp, "remap"]),
        PYTHON: (Bpfprof(bench), [installed("python3"), WORKLOADS / "levels.py"]),
    }
    seconds = bench.seconds(10)
    with bpf_statistics():
        values = interleave(bench.rounds(5), {
            name: partial(microseconds_per_sample, name, profiler, command, seconds,
                          target="-t" if name == RESTLESS else "-p")
            for name, (profiler, command) in rows.items()})

    times = {name: Figure(rounds) for name, rounds in values.items()}
    ratios = {name: figure / times[PEER] for name, figure in times.items()}
    print_table(f"BPF time per sample: one busy thread, {len(CHAIN)} frames below main, "
                f"{FREQUENCY} Hz, -p, {seconds} s",
                ["Tool, workload's build", "Microseconds", "Against bpftrace"],
                [[name, f"{times[name]:.2f}", f"{ratios[name]:.2f}"] for name in rows])
    return [at_most(name, ratios[name], 0.7 if name == HEADLINE else 1.0, "x")
            for name in rows if name not in (PEER, RESTLESS, PYTHON)]
