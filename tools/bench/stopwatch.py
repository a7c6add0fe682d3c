"""Times the kernel's whole handler for each sample, whichever tool asked for the sample."""
import re
import time
from dataclasses import dataclass

import peers
from descriptors import running_seconds
from measuring import Bench, Process, Unmeasurable, Workload, installed
from peers import Tool

# From a shell's loop, through rustc, cc and collect2, to ld.
GENERATIONS = 4

# The probes' own time is in every row alike, and the floor shows it. @recent is the sum that
# perf_sample_event_took() keeps for each CPU: 128 times the running average.
SCRIPT = """
tracepoint:timer:hrtimer_expire_entry
/TARGET && (uint64)args->function == kaddr("perf_swevent_hrtimer")/ { @start[cpu] = nsecs; }
tracepoint:timer:hrtimer_expire_exit /@start[cpu]/
{
    $took = nsecs - @start[cpu];
    @ns = sum($took); @samples = count(); @start[cpu] = 0;
    @recent[cpu] = $took + @recent[cpu] - @recent[cpu] / 128;
    @peak = max(@recent[cpu] / 128);
}
interval:ms:100 { printf("ready\\n"); }
"""


@dataclass(frozen=True)
class Timing:
    """In microseconds for each sample."""
    handler: float
    tool: float
    peak_average: float


def measure(bench: Bench, tool: Tool, start: Workload, seconds: int, warm_up: int = 0) -> Timing:
    printed = bench.scratch / "stopwatch"
    with start() as workload, peers.sampling(tool, workload.pid) as process:
        script = SCRIPT.replace("TARGET", peers.in_family(str(workload.pid), GENERATIONS))
        command = peers.with_tracefs([installed("bpftrace"), "-B", "line", "-e", script])
        if warm_up:
            workload.run_for(warm_up)
        with Process(command, printed) as stopwatch:
            stopwatch.wait_until(lambda: "ready" in printed.read_text(), "attach")
            time.sleep(0.1)
            recorder = process.inner_pid()
            before = running_seconds(recorder)
            workload.run_for(seconds)
            in_tool = running_seconds(recorder) - before
            stopwatch.interrupt()
        process.usage(interrupt=True)
    peers.clear(tool)
    sums = {name: int(value)
            for name, value in re.findall(r"@(ns|samples|peak): (\d+)", printed.read_text())}
    samples = sums.get("samples", 0)
    if samples < 100:
        raise Unmeasurable("too few samples came through the timer's tracepoints")
    return Timing(sums["ns"] / 1000 / samples, 1e6 * in_tool / samples, sums["peak"] / 1000)
