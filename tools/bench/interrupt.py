"""A sample's whole time in the kernel's handler, of which BPF statistics show only a part.

The rest is the kernel's own work: perf's walks and copies, and its walk for a precise event. What
the tool does meanwhile is shown beside it, since perf pays for its copy when it writes it out.
"""
import re
import time
from functools import partial
from pathlib import Path

import peers
import programs
from cost import deep_with_fp, deep_without_fp
from descriptors import running_seconds
from measuring import (FREQUENCY, Bench, Command, Process, Unmeasurable, held_back, installed,
                       interleave, stopping_first)
from peers import OURS, PERF_DWARF, Tool
from results import Figure, Target, below, print_table

# The probes' own time is in every row alike, and the floor shows it.
STOPWATCH = """
tracepoint:timer:hrtimer_expire_entry
/TARGET && (uint64)args->function == kaddr("perf_swevent_hrtimer")/ { @start[cpu] = nsecs; }
tracepoint:timer:hrtimer_expire_exit /@start[cpu]/
{ @ns = sum(nsecs - @start[cpu]); @samples = count(); @start[cpu] = 0; }
interval:ms:100 { printf("ready\\n"); }
"""


def start_stopwatch(pid: int, printed: Path) -> Process:
    script = STOPWATCH.replace("TARGET", peers.is_or_child_of(str(pid)))
    return Process(peers.with_tracefs([installed("bpftrace"), "-B", "line", "-e", script]), printed)


def microseconds(bench: Bench, tool: Tool, command: Command, seconds: int) -> tuple[float, float]:
    """In the handler, and in the tool."""
    printed = bench.scratch / "stopwatch"
    with (held_back(command) as workload, peers.sampling(tool, workload.pid) as process,
          start_stopwatch(workload.pid, printed) as stopwatch):
        stopwatch.wait_until(lambda: "ready" in printed.read_text(), "attach")
        time.sleep(0.1)
        recorder = process.inner_pid()
        before = running_seconds(recorder)
        workload.run_for(seconds)
        in_tool = running_seconds(recorder) - before
        stopwatch.interrupt()
        process.usage(interrupt=True)
    peers.clear(tool)
    sums = dict(re.findall(r"@(ns|samples): (\d+)", printed.read_text()))
    if int(sums.get("samples", 0)) < 100:
        raise Unmeasurable("too few samples came through the timer's tracepoints")
    return int(sums["ns"]) / 1000 / int(sums["samples"]), 1e6 * in_tool / int(sums["samples"])


def run(bench: Bench) -> list[Target]:
    tools = {"an empty program": peers.bpftrace("return;"), **peers.recorders(bench),
             "bpfprof, :pp": peers.bpfprof(bench, event="cpu-clock:pp"),
             "bpfprof, :upp": peers.bpfprof(bench, event="cpu-clock:upp"),
             "bpftrace": peers.bpftrace()}
    clang = programs.clang(bench).command
    jobs = {"32 frames, frame pointers": [deep_with_fp(bench)],
            "32 frames, none": [deep_without_fp(bench)],
            "clang": stopping_first(programs.over_and_over(clang))}
    targets = []
    for job in filter(bench.only.search, jobs):
        seconds = bench.seconds(10 if job == "clang" else 2)
        values = interleave(bench.rounds(3), {
            name: partial(microseconds, bench, tool, jobs[job], seconds)
            for name, tool in tools.items()})
        handler, own = ({name: Figure(pair[part] for pair in rounds)
                         for name, rounds in values.items()} for part in (0, 1))
        both = {name: handler[name] + own[name] for name in tools}
        print_table(f"{job}: microseconds for each sample, -p at {FREQUENCY} Hz. Without frame "
                    "pointers, perf -g and bpftrace stop after a frame or two.",
                    ["Tool", "In the timer's handler", "In the tool, while recording", "Both"],
                    [[name, *(f"{part[name]:.2f}" for part in (handler, own, both))]
                     for name in tools])
        targets.append(below(f"{job}, both against perf with DWARF",
                             both[OURS] / both[PERF_DWARF], 1, "x"))
    if not targets:
        raise Unmeasurable("--only matches no row")
    return targets
