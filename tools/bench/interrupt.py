"""A sample's whole time in the kernel's handler, of which BPF statistics show only a part.

The rest is the kernel's own work: perf's walks and copies, and its walk for a precise event.
"""
import re
import time
from functools import partial

import peers
import programs
from cost import deep_with_fp, deep_without_fp
from measuring import (FREQUENCY, Bench, Command, Process, Unmeasurable, held_back, installed,
                       interleave, stopping_first)
from peers import OURS, PERF_DWARF, Tool
from results import Figure, Target, below, print_table

# The probes' own time is in every row alike, and the floor shows it.
STOPWATCH = """
tracepoint:timer:hrtimer_expire_entry
/pid == PID && (uint64)args->function == kaddr("perf_swevent_hrtimer")/ { @start[cpu] = nsecs; }
tracepoint:timer:hrtimer_expire_exit /@start[cpu]/
{ @ns = sum(nsecs - @start[cpu]); @samples = count(); @start[cpu] = 0; }
interval:ms:100 { printf("ready\\n"); }
"""


def microseconds(bench: Bench, tool: Tool, command: Command) -> float:
    printed = bench.scratch / "stopwatch"
    with (held_back(command) as workload, peers.sampling(tool, workload.pid) as process,
          Process(peers.with_tracefs([installed("bpftrace"), "-B", "line", "-e",
                                      STOPWATCH.replace("PID", str(workload.pid))]),
                  printed) as stopwatch):
        stopwatch.wait_until(lambda: "ready" in printed.read_text(), "attach")
        time.sleep(0.1)
        workload.run_for(bench.seconds(3))
        stopwatch.interrupt()
        process.usage(interrupt=True)
    peers.clear(tool)
    sums = dict(re.findall(r"@(ns|samples): (\d+)", printed.read_text()))
    if int(sums.get("samples", 0)) < 100:
        raise Unmeasurable("too few samples came through the timer's tracepoints")
    return int(sums["ns"]) / int(sums["samples"]) / 1000


def run(bench: Bench) -> list[Target]:
    tools = {"an empty program": peers.bpftrace("return;"), **peers.recorders(bench),
             "bpfprof, :pp": peers.bpfprof(bench, event="cpu-clock:pp"),
             "bpfprof, :upp": peers.bpfprof(bench, event="cpu-clock:upp"),
             "bpftrace": peers.bpftrace()}
    jobs = {"32 frames, frame pointers": [deep_with_fp(bench)],
            "32 frames, none": [deep_without_fp(bench)],
            "clang": stopping_first(programs.clang(bench).command)}
    times = {job: {name: Figure(rounds) for name, rounds in interleave(bench.rounds(3), {
        name: partial(microseconds, bench, tool, jobs[job])
        for name, tool in tools.items()}).items()} for job in filter(bench.only.search, jobs)}
    if not times:
        raise Unmeasurable("--only matches no row")
    print_table(f"Microseconds in the timer's handler for each sample, -p at {FREQUENCY} Hz. "
                "Without frame pointers, perf -g and bpftrace stop after a frame or two.",
                ["Tool", *times],
                [[name, *(f"{column[name]:.2f}" for column in times.values())] for name in tools])
    return [below(f"{job}, against perf with DWARF", column[OURS] / column[PERF_DWARF], 1, "x")
            for job, column in times.items()]
