"""How much longer real work takes, by the clock, while every CPU is busy and a tool samples it."""
import time
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from os import sched_getaffinity

import peers
from measuring import (FREQUENCY, TIMEOUT_SECONDS, WORKLOADS, Bench, Command, Process, Unmeasurable,
                       held_back, installed, interleave, output_of, stopping_first)
from peers import OURS, PERF_DWARF, PERF_FP, Tool
from results import Figure, Target, below, no_more_within_noise, print_table

ALONE = "no profiler"


def seconds_under(tool: Tool | None, pid: int, work: Callable[[], object]) -> float:
    with ExitStack() as stack:
        process = stack.enter_context(peers.sampling(tool, pid)) if tool else None
        start = time.perf_counter()
        work()
        elapsed = time.perf_counter() - start
        if process and tool:
            process.usage(interrupt=True)
            peers.clear(tool)
    return elapsed


def build(bench: Bench, tool: Tool | None) -> float:
    """Our own source, a compiler to each CPU."""
    root = WORKLOADS.parents[2]
    sources = sorted(root.glob("src/[b-e]*/*.c"))[:8 if bench.quick else None]
    (bench.scratch / "Makefile").write_text(
        f"SOURCES = {' '.join(map(str, sources))}\n"
        "all: $(SOURCES)\n"
        "$(SOURCES):\n"
        f"\tgcc -O2 -g -D_GNU_SOURCE -DBPFPROF_VERSION='\"0\"' -I{root}/src -I{root}/include "
        f"-I{bench.bpfprof.parent}/gen -c -o $(subst /,_,$@).o $@\n")
    make: Command = [installed("make"), "-sB", f"-j{len(sched_getaffinity(0))}",
                     "-C", bench.scratch]
    with held_back(stopping_first(make)) as workload:
        return seconds_under(tool, workload.pid, partial(workload.run_for, TIMEOUT_SECONDS))


def redis(bench: Bench, tool: Tool | None) -> float:
    socket = bench.scratch / "redis.socket"
    socket.unlink(missing_ok=True)
    load: Command = [installed("redis-benchmark"), "-s", socket, "-q", "-P", "16", "-r", "10000",
                     "-n", str(bench.seconds(5) * 100_000), "-t", "set,get,sadd,hset,zadd"]
    with Process([installed("redis-server"), "--port", "0", "--unixsocket", socket,
                  "--save", ""]) as server:
        server.wait_until(socket.exists, "listen")
        return seconds_under(tool, server.pid, partial(output_of, load))


def run(bench: Bench) -> list[Target]:
    tools: dict[str, Tool | None] = {ALONE: None, **peers.recorders(bench)}
    rows, targets = [], []
    for job in (build, redis):
        if not bench.only.search(job.__name__):
            continue
        times = {name: Figure(rounds) for name, rounds in interleave(bench.rounds(15), {
            name: partial(job, bench, tool) for name, tool in tools.items()}).items()}
        slower = {name: Figure(100 * (ratio - 1) for ratio in (figure / times[ALONE]).values)
                  for name, figure in times.items() if name != ALONE}
        rows.append([job.__name__, f"{times[ALONE]:.2f}",
                     *(f"{percent:.1f}" for percent in slower.values())])
        targets += [below(f"{job.__name__}, time against perf with DWARF",
                          times[OURS] / times[PERF_DWARF], 1, "x"),
                    no_more_within_noise(f"{job.__name__}, slowdown beyond perf -g",
                                         slower[OURS] - slower[PERF_FP], " points")]
    if not rows:
        raise Unmeasurable("--only matches no row")
    print_table(f"Slowdown in percent, -p at {FREQUENCY} Hz. No report runs meanwhile.",
                ["Work", "Seconds alone", *list(tools)[1:]], rows)
    return targets
