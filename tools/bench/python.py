"""CPython: a sample's cost beside the baseline's, and real programs beside py-spy."""
import json
import re
import signal
from collections import Counter
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path

import peers
from cost import microseconds_per_sample
from descriptors import bpf_statistics
from measuring import (WORKLOADS, Bench, Command, Process, Unmeasurable, held_back, installed,
                       interleave)
from profilers import Bpfprof
from results import Figure, Target, at_least, at_most, below, print_table
from startup import BASELINE_COMMIT, baseline

APPS = ("web", "documentation", "tests")
RATE = 1000
# Its default. At 1 kHz it falls behind on a busy machine, and then disagrees with itself.
PY_SPY_RATE_FOR_SHARES = 100
HOTTEST = 10

# A function's name without its class, and its file's without the directory.
Function = tuple[str, str]


def py_spy(bench: Bench, pid: int, rate: int) -> Process:
    program = bench.bpfprof.parent / "runtimes/py-spy/bin/py-spy"
    if not program.exists():
        raise Unmeasurable("py-spy is missing: run tools/fetch-runtimes --long")
    return Process([program, "record", "-r", str(rate), "-f", "raw", "-p", str(pid),
                    "-o", bench.scratch / "py-spy.txt"], bench.scratch / "py-spy.log")


def seconds_of(bench: Bench, app: str, ours: bool, theirs: bool) -> float:
    """Under both tools it runs for longer, so that their shares are precise."""
    seconds, their_rate = (25, PY_SPY_RATE_FOR_SHARES) if ours and theirs else (3, RATE)
    printed = bench.scratch / "seconds"
    command: Command = [installed("python3"), WORKLOADS / "python_apps.py", app,
                        str(bench.seconds(seconds) * 8)]
    tool = peers.bpfprof(bench, "--frames", "managed", "-s", "dso,symbol",
                         "-o", str(bench.scratch / "ours.json"), frequency=RATE)
    with held_back(command, printed) as workload, ExitStack() as stack:
        recorder = stack.enter_context(peers.sampling(tool, workload.pid)) if ours else None
        # It cannot attach to a process that is stopped.
        workload.send(signal.SIGCONT)
        spy = stack.enter_context(py_spy(bench, workload.pid, their_rate)) if theirs else None
        workload.finish()
        if recorder:
            recorder.finish()
        if spy:
            spy.wait_until(lambda: "Wrote" in (bench.scratch / "py-spy.log").read_text(), "save")
    return float(printed.read_text())


def their_totals(path: Path) -> dict[Function, float]:
    totals: Counter[Function] = Counter()
    whole = 0
    for line in path.read_text().splitlines():
        stack, samples = line.rsplit(" ", 1)
        whole += int(samples)
        for name, file in {(name, Path(file).name)
                           for name, file in re.findall(r"([^;]+) \(([^;]+):\d+\)", stack)}:
            totals[name, file] += int(samples)
    return {function: 100 * samples / whole for function, samples in totals.items()}


def compare(bench: Bench, app: str) -> tuple[float, float]:
    """The percentage of whole and named stacks, and the widest gap between two total shares."""
    seconds_of(bench, app, ours=True, theirs=True)
    event = json.loads((bench.scratch / "ours.json").read_text())["events"][0]
    rows = [((row["symbol"].rsplit(".", 1)[-1], row["dso"]), row) for row in event["rows"]]
    uses = Counter(function for function, _ in rows)
    # py-spy gives no classes, so methods that share a name in one file cannot be compared.
    hottest = sorted((pair for pair in rows if uses[pair[0]] == 1 and pair[0][0][0] != "["),
                     key=lambda pair: -int(pair[1]["self"]))[:HOTTEST]
    in_python = event["period"] - sum(row["self"] for _, row in rows
                                      if row["symbol"] == "[native code]")
    theirs = their_totals(bench.scratch / "py-spy.txt")
    gap = max(abs(100 * row["total"] / in_python - theirs.get(function, 0))
              for function, row in hottest)
    return 100 * (event["samples"] - event["truncated"]) / event["taken"], gap


def real_programs(bench: Bench) -> list[Target]:
    rows, targets = [], []
    for app in bench.chosen(APPS):
        whole, gap = map(Figure, zip(*(compare(bench, app) for _ in range(bench.rounds(1)))))
        alone, ours, theirs = map(Figure, interleave(bench.rounds(5), {
            tools: partial(seconds_of, bench, app, *tools)
            for tools in ((False, False), (True, False), (False, True))}).values())
        rows.append([app, f"{whole:.2f}", f"{gap:.1f}", f"{ours / alone:.2f}",
                     f"{theirs / alone:.2f}"])
        targets += [at_least(f"{app}, whole stacks", whole, 99, "%"),
                    at_most(f"{app}, widest gap to py-spy", gap, 3, " points"),
                    below(f"{app}, time against py-spy", ours / theirs, 1, "x")]
    print_table(f"Flask, docutils and pytest, -p at {RATE} Hz",
                ["Work", "Whole stacks, %", f"Widest gap in {HOTTEST} totals, points",
                 "Time under bpfprof", "Under py-spy"], rows)
    return targets


def cost(bench: Bench) -> list[Target]:
    command: Command = [installed("python3"), WORKLOADS / "levels.py"]
    builds = {"bpfprof": bench, BASELINE_COMMIT: replace(bench, bpfprof=baseline())}
    with bpf_statistics():
        ours, before = map(Figure, interleave(bench.rounds(5), {
            name: partial(microseconds_per_sample, name, Bpfprof(build), command, bench.seconds(5))
            for name, build in builds.items()}).values())
    print_table("Microseconds of BPF time for a sample at 32 frames of Python", list(builds),
                [[f"{ours:.2f}", f"{before:.2f}"]])
    return [at_most(f"32 frames of Python, against {BASELINE_COMMIT}", ours / before, 0.5, "x")]


def run(bench: Bench) -> list[Target]:
    return cost(bench) + real_programs(bench)
