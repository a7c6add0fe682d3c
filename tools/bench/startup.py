"""The time by the clock from start to report, for a command that does next to nothing."""
import time
from functools import partial

import peers
from measuring import Bench, Command, installed, interleave, output_of
from peers import OURS, PERF_DWARF, PERF_FP, Tool
from results import Figure, Target, at_most, below, print_table


def milliseconds(tool: Tool, command: Command) -> float:
    start = time.perf_counter()
    output_of(tool.record(["--", *command]))
    if tool.report:
        output_of(tool.report)
    elapsed = time.perf_counter() - start
    peers.clear(tool)
    return 1000 * elapsed


def run(bench: Bench) -> list[Target]:
    tools = {**peers.recorders(bench), OURS: Tool(lambda target: [bench.bpfprof, *target])}
    commands: dict[str, Command] = {"true": [installed("true")],
                                    "clang --version": [installed("clang"), "--version"]}
    times = {job: {name: Figure(rounds) for name, rounds in interleave(bench.rounds(11), {
        name: partial(milliseconds, tool, command) for name, tool in tools.items()}).items()}
        for job, command in commands.items()}
    print_table("Milliseconds from start to report", ["Tool", *commands],
                [[name, *(f"{times[job][name]:.0f}" for job in commands)] for name in tools])
    true, clang = times.values()
    return [at_most("true, against perf -g", true[OURS] / true[PERF_FP], 0.15, "x"),
            below("clang, against perf with DWARF", clang[OURS] / clang[PERF_DWARF], 1, "x")]
