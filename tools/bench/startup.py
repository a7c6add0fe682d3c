"""The time by the clock from start to report, for a command that does next to nothing."""
import os
import subprocess
import tempfile
import time
from functools import partial
from pathlib import Path

import peers
from measuring import Bench, Command, Unmeasurable, installed, interleave, output_of
from peers import OURS, PERF_DWARF, PERF_FP, Tool
from results import Figure, Target, at_most, below, print_table

ROOT = Path(__file__).resolve().parents[2]
BASELINE_COMMIT = "d770272"
BASELINE = f"bpfprof {BASELINE_COMMIT}"


def baseline() -> Path:
    """The first release, built once from the repository's history."""
    if ready := os.environ.get("BPFPROF_BASELINE"):
        if not os.access(ready, os.X_OK):
            raise Unmeasurable(f"BPFPROF_BASELINE: {ready} is not a program")
        return Path(ready).resolve()
    program = ROOT / "build" / f"bpfprof-{BASELINE_COMMIT}"
    if not program.exists():
        print(f"Building {program}\n", flush=True)
        program.parent.mkdir(exist_ok=True)
        # A bare environment, lest the variables of the make that started us reach this one.
        with tempfile.TemporaryDirectory(dir=program.parent) as tree:
            result = subprocess.run(
                ["sh", "-ec", 'git -c safe.directory="$1" -C "$1" archive -o "$PWD/tree.tar" "$2"; '
                 'tar xf tree.tar; make -s -j"$(nproc)"; mv build/bpfprof "$3"',
                 "sh", ROOT, BASELINE_COMMIT, program],
                cwd=tree, env={"PATH": os.environ["PATH"]}, capture_output=True, text=True)
        if result.returncode:
            raise Unmeasurable(f"cannot build {BASELINE_COMMIT}: fetch the whole history, or name "
                               f"its binary in BPFPROF_BASELINE\n{result.stderr[-2000:]}".rstrip())
    return program


def milliseconds(tool: Tool, command: Command) -> float:
    start = time.perf_counter()
    output_of(tool.record(["--", *command]))
    if tool.report:
        output_of(tool.report)
    elapsed = time.perf_counter() - start
    peers.clear(tool)
    return 1000 * elapsed


def run(bench: Bench) -> list[Target]:
    old = baseline()
    tools = {**({} if bench.lean else peers.recorders(bench)),
             OURS: Tool(lambda target: [bench.bpfprof, *target]),
             BASELINE: Tool(lambda target: [old, *target])}
    commands: dict[str, Command] = {"true": [installed("true")],
                                    "clang --version": [installed("clang"), "--version"]}
    times = {job: {name: Figure(rounds) for name, rounds in interleave(bench.rounds(11), {
        name: partial(milliseconds, tool, command) for name, tool in tools.items()}).items()}
        for job, command in commands.items()}
    print_table("Milliseconds from start to report", ["Tool", *commands],
                [[name, *(f"{times[job][name]:.0f}" for job in commands)] for name in tools])
    true, clang = times.values()
    targets = [at_most(f"true, against {BASELINE}", true[OURS] / true[BASELINE], 0.6, "x")]
    if not bench.lean:
        targets += [
            at_most("true, against perf -g", true[OURS] / true[PERF_FP], 0.15, "x"),
            below("clang, against perf with DWARF", clang[OURS] / clang[PERF_DWARF], 1, "x")]
    return targets
