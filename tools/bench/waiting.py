"""How much following the scheduler slows a pipe ping-pong, beside bpftrace."""
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import peers
from measuring import TIMEOUT_SECONDS, Bench, compiled, held_back, installed, interleave
from peers import Tool
from results import Figure, Target, at_most, print_table

ALONE, PEER, OURS = "no profiler", "bpftrace", "bpfprof --off-cpu"
# A tracepoint sees the stack only as a thread leaves, so it is kept until the thread is back.
SCRIPT = """
tracepoint:sched:sched_switch {
    if (comm == "echo") { @since[tid] = nsecs; @kernel[tid] = kstack; @user[tid] = ustack; }
    $next = (uint64)args->next_pid;
    if (@since[$next]) {
        @blocked[@kernel[$next], @user[$next]] = sum(nsecs - @since[$next]);
        delete(@since[$next]);
    }
}
"""


def round_trip_microseconds(bench: Bench, program: Path, tool: Tool | None) -> float:
    printed = bench.scratch / "round-trip"
    with (held_back([program, str(bench.seconds(5) * 100_000)], printed) as workload,
          ExitStack() as stack):
        process = stack.enter_context(peers.sampling(tool, workload.pid)) if tool else None
        workload.run_for(TIMEOUT_SECONDS)
        if process:
            process.usage(interrupt=True)
    return float(printed.read_text()) / 1000


def run(bench: Bench) -> list[Target]:
    program = compiled(bench, "echo.c", "echo", "-D_GNU_SOURCE", "-fno-omit-frame-pointer")
    tools = {ALONE: None, OURS: peers.bpfprof(bench, "--off-cpu"),
             PEER: Tool(lambda _: peers.with_tracefs([installed("bpftrace"), "-e", SCRIPT]))}
    times = {name: Figure(rounds) for name, rounds in interleave(bench.rounds(7), {
        name: partial(round_trip_microseconds, bench, program, tool)
        for name, tool in tools.items()}).items()}
    print_table("A byte there and back between two processes on one CPU",
                ["Tool", "Microseconds", "Against no profiler"],
                [[name, f"{time:.2f}", f"{time / times[ALONE]:.2f}"]
                 for name, time in times.items()])
    return [at_most("--off-cpu, against bpftrace", times[OURS] / times[PEER], 1.0, "x")]
