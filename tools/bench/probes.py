"""What one hit of each probe costs the target, beside bpftrace doing the same."""
import time
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import peers
from descriptors import held
from measuring import (TIMEOUT_SECONDS, Bench, Command, Timed, compiled, held_back, installed,
                       interleave)
from results import Figure, Target, at_most, print_table

ALONE, OURS, PEER = "no profiler", "bpfprof", "bpftrace"
# From the first probe to the last, and past bpfprof's first look at the process.
SETTLE_SECONDS = 0.7


@dataclass(frozen=True)
class Case:
    mode: str
    options: str
    script: str


# In both texts, {file} is the workload and {pid} its process.
CASES = {
    "uprobe": Case("call", "-e uprobe:{file}:probed",
                   "uprobe:{file}:probed {{ @[ustack] = count(); }}"),
    "usdt": Case("static", "-e usdt:{file}:hits:point",
                 "usdt:{file}:hits:point {{ @[ustack] = count(); }}"),
    "filter and weight": Case(
        "write", "-e syscalls:sys_enter_write/weight=count/ --filter fd>2",
        "tracepoint:syscalls:sys_enter_write /pid == {pid} && args->fd > 2/"
        "{{ @[ustack] = sum(args->count); }}"),
    "latency": Case(
        "call", "-e latency:{file}:probed",
        "uprobe:{file}:probed {{ @since[tid] = nsecs; }} uretprobe:{file}:probed /@since[tid]/"
        "{{ @[ustack] = hist(nsecs - @since[tid]); delete(@since[tid]); }}"),
    "heap": Case(
        "malloc", "-e alloc,live --heap=1",
        "uprobe:libc:malloc {{ @size[tid] = arg0; }} uretprobe:libc:malloc /@size[tid]/"
        "{{ @all[ustack] = sum(@size[tid]); @stack[retval] = ustack; @live[retval] = @size[tid];"
        "delete(@size[tid]); }} uprobe:libc:free {{ delete(@stack[arg0]); delete(@live[arg0]); }}"),
    "wakers": Case(
        "echo", "-e wakeup",
        'tracepoint:sched:sched_switch /comm == "echo"/ {{ @since[tid] = nsecs; }}'
        "tracepoint:sched:sched_waking {{ $woken = (uint64)args->pid; if (@since[$woken])"
        "{{ @[kstack, ustack] = sum(nsecs - @since[$woken]); delete(@since[$woken]); }} }}"),
}


def tool_command(bench: Bench, tool: str, case: Case, program: Path, pid: int) -> Command:
    if tool == OURS:
        return [bench.bpfprof, *case.options.format(file=program).split(), "-p", str(pid)]
    return peers.with_tracefs([installed("bpftrace"), "-p", str(pid), "-e",
                               case.script.format(file=program, pid=pid)])


def nanoseconds_each(bench: Bench, case: Case, program: Path, tool: str) -> float:
    printed, count = bench.scratch / "each", str(bench.seconds(4) * 50_000)
    command: Command = [program, count] if case.mode == "echo" else [program, case.mode, count]
    with held_back(command, printed) as workload, ExitStack() as stack:
        process = None
        if tool != ALONE:
            process = stack.enter_context(
                Timed(tool_command(bench, tool, case, program, workload.pid)))
            inner = process.inner_pid()
            process.wait_until(lambda: bool(held(inner, "[perf_event]") or held(inner, "bpf_link")),
                               "place its probes")
            time.sleep(SETTLE_SECONDS)
        workload.run_for(TIMEOUT_SECONDS)
        if process:
            process.usage(interrupt=True)
    return float(printed.read_text())


def run(bench: Bench) -> list[Target]:
    # bpftrace needs the frame pointers.
    flags = ("-D_GNU_SOURCE", "-fno-omit-frame-pointer", "-fno-optimize-sibling-calls")
    hits, echo = (compiled(bench, f"{name}.c", name, *flags) for name in ("hits", "echo"))
    rows, targets = [], []
    for name in bench.chosen(CASES):
        program = echo if CASES[name].mode == "echo" else hits
        times = {tool: Figure(rounds) for tool, rounds in interleave(bench.rounds(5), {
            tool: partial(nanoseconds_each, bench, CASES[name], program, tool)
            for tool in (ALONE, OURS, PEER)}).items()}
        rows.append([name, *(f"{figure:.0f}" for figure in times.values())])
        targets.append(at_most(f"{name}, against bpftrace", times[OURS] / times[PEER], 1.0, "x"))
    print_table("Nanoseconds of the target for each call; for wakers, each round trip",
                ["Event", ALONE, OURS, PEER], rows)
    return targets
