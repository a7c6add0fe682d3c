"""BPF time per sample at 32 frames, by the kernel's own statistics, beside bpftrace."""
import signal
import time
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from descriptors import ProgramTime, bpf_statistics, program_time
from measuring import (FREQUENCY, WORKLOADS, Bench, Process, Unmeasurable, installed, interleave,
                       output_of)
from profilers import Bpfprof, Bpftrace, Profiler
from results import Figure, Target, at_most, print_table
from stacks import Stack

CHAIN = [f"level_{level}" for level in range(1, 33)]
PEER = "bpftrace, frame pointers"
PAUSE_SECONDS = 0.5


def build_workload(bench: Bench, name: str, *flags: str) -> Path:
    program = bench.scratch / name
    output_of([installed("gcc"), "-O2", *flags, "-o", program, WORKLOADS / "deep.c"])
    return program


def has_chain(stack: Stack, chain: Sequence[str]) -> bool:
    return [frame.name for frame in stack.user][-len(chain):] == list(chain)


def time_per_kept_sample(busy: ProgramTime, paused: ProgramTime, kept: int) -> float:
    """A program that sees every CPU also runs, briefly, for samples that its filter rejects.

    Dividing by all runs would flatter it, and charging those to the kept samples would wrong it.
    So they are taken out, at the price they had while the workload was paused.
    """
    rejected = max(busy.runs - kept, 0)
    price = paused.nanoseconds / paused.runs if paused.runs >= 100 else 0
    return (busy.nanoseconds - rejected * price) / kept


def microseconds_per_sample(name: str, profiler: Profiler, program: Path, seconds: int,
                            chain: Sequence[str] = CHAIN) -> float:
    with Process([program]) as workload:
        # It runs only between two readings, so they cover just the samples in the profile.
        status = Path(f"/proc/{workload.pid}/status")
        workload.wait_until(lambda: "(stopped)" in status.read_text(), "stop itself")
        with profiler.attached(["-p", str(workload.pid)]) as tool:
            attached = program_time(tool.pid)
            time.sleep(PAUSE_SECONDS)
            started = program_time(tool.pid)
            workload.send(signal.SIGCONT)
            time.sleep(seconds)
            workload.send(signal.SIGSTOP)
            workload.wait_until(lambda: "(stopped)" in status.read_text(), "stop")
            ended = program_time(tool.pid)

    stacks = profiler.stacks([program.name])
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
    with_fp = build_workload(bench, "deep-fp", "-fno-omit-frame-pointer",
                             "-mno-omit-leaf-frame-pointer")
    without_fp = build_workload(bench, "deep-no-fp", "-fomit-frame-pointer")
    rows = {
        PEER: (Bpftrace(bench), with_fp),
        "bpfprof --call-graph fp, frame pointers": (Bpfprof(bench, "--call-graph", "fp"), with_fp),
        "bpfprof, frame pointers": (Bpfprof(bench), with_fp),
        "bpfprof, no frame pointers": (Bpfprof(bench), without_fp),
    }
    seconds = 1 if bench.quick else 10
    with bpf_statistics():
        values = interleave(bench.rounds(5), {
            name: partial(microseconds_per_sample, name, profiler, program, seconds)
            for name, (profiler, program) in rows.items()})

    times = {name: Figure(rounds) for name, rounds in values.items()}
    ratios = {name: figure / times[PEER] for name, figure in times.items()}
    print_table(f"BPF time per sample: one busy thread, {len(CHAIN)} frames below main, "
                f"{FREQUENCY} Hz, -p, {seconds} s",
                ["Tool, workload's build", "Microseconds", "Against bpftrace"],
                [[name, f"{times[name]:.2f}", f"{ratios[name]:.2f}"] for name in rows])
    return [at_most(name, ratios[name], 1.0, "x") for name in rows if name != PEER]
