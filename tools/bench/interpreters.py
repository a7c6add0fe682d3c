"""Ruby, PHP and Perl at real work: whole stacks, and total shares beside each one's own profiler.

A workload warms up, stops itself, and then runs its function `work` for some seconds. Given a path,
it does so under that profiler, and writes each function's total there.
Those that sample go by the wall clock, since timers of CPU time fire only at the scheduler's ticks.
"""
import json
import re
import signal
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import peers
from measuring import TIMEOUT_SECONDS, WORKLOADS, Bench, Command, Process, Unmeasurable, installed
from results import Figure, Target, at_least, at_most, print_table

HOTTEST = 10
PHP_JIT = ["-dopcache.enable_cli=1", "-dopcache.jit=tracing", "-dopcache.jit_buffer_size=64M"]


@dataclass
class Work:
    program: str
    options: list[str]
    script: str
    root: str
    peer: str = ""


WORKS = {
    "Ruby, RDoc": Work("ruby", [], "manual.rb", "Object#work", "StackProf"),
    "Ruby 4.0 with YJIT, RDoc": Work("runtimes/ruby-4.0/bin/ruby", ["--yjit"], "manual.rb",
                                     "Object#work"),
    "PHP, Twig": Work("php", [], "templates.php", "work", "Excimer"),
    "PHP with its JIT, Twig": Work("php", PHP_JIT, "templates.php", "work"),
    "Perl, Pod::Man": Work("perl", [], "manual.pl", "main::work", "NYTProf"),
}


def command_of(bench: Bench, work: Work, totals: Path | None) -> Command:
    program = (bench.bpfprof.parent / work.program if "/" in work.program
               else installed(work.program))
    if not program.exists():
        raise Unmeasurable(f"{program} is missing: run tools/fetch-runtimes")
    arguments: Command = [WORKLOADS / work.script, str(bench.seconds(8))]
    if not totals:
        return [program, *work.options, *arguments]
    if work.peer == "NYTProf":
        return ["env", "NYTPROF=start=no:stmts=0:slowops=0:calls=0:clock=3", program, "-d:NYTProf",
                *arguments, totals]
    return [program, *work.options, *arguments, totals]


def stacks_of(bench: Bench, work: Work, totals: Path | None = None) -> list[tuple[list[str], int]]:
    folded = bench.scratch / "ours.folded"
    tool = peers.bpfprof(bench, "--frames", "managed", "-o", str(folded), frequency=4000)
    with Process(command_of(bench, work, totals), bench.scratch / "printed") as workload:
        workload.wait_until_stopped()
        with peers.sampling(tool, workload.pid) as recorder:
            workload.send(signal.SIGCONT)
            workload.run_for(TIMEOUT_SECONDS)
            recorder.finish()
    return [(stack.split(";")[1:], int(weight))
            for stack, weight in (line.rsplit(" ", 1) for line in folded.read_text().splitlines())]


def whole(bench: Bench, work: Work) -> float:
    """Of all that has any frame of the language, or is cut short."""
    stacks = [pair for pair in stacks_of(bench, work) if pair[0] != ["[native code]"]]
    return 100 * (sum(weight for stack, weight in stacks
                      if work.root in stack and "[truncated]" not in stack)
                  / sum(weight for _, weight in stacks))


def widest_gap(bench: Bench, work: Work) -> float:
    path = bench.scratch / "theirs.json"
    stacks = [pair for pair in stacks_of(bench, work, path) if work.root in pair[0]]
    theirs: dict[str, float] = json.loads(path.read_text())
    selves: Counter[str] = Counter()
    totals: Counter[str] = Counter()
    for stack, weight in stacks:
        # StackProf names a block after its method, and the others lack built-in functions.
        named = [name for frame in stack
                 if (name := re.sub(r"^(block.*|rescue|ensure) in ", "", frame)) in theirs]
        selves[named[-1]] += weight
        totals.update(dict.fromkeys(named, weight))
    return max(100 * abs(totals[name] / totals[work.root] - theirs[name] / theirs[work.root])
               for name, _ in selves.most_common(HOTTEST))


def run(bench: Bench) -> list[Target]:
    rows, targets = [], []
    for name in bench.chosen(WORKS):
        work, rounds = WORKS[name], range(bench.rounds(3))
        share = Figure(whole(bench, work) for _ in rounds)
        targets.append(at_least(f"{name}, whole stacks", share, 99, "%"))
        rows.append([name, f"{share:.2f}", work.peer, ""])
        if work.peer:
            gap = Figure(widest_gap(bench, work) for _ in rounds)
            targets.append(at_most(f"{name}, widest gap to {work.peer}", gap, 3, " points"))
            rows[-1][-1] = f"{gap:.1f}"
    print_table("Attached to a running process",
                ["Work", "Whole and named stacks, %", "Its own profiler",
                 f"Widest gap in {HOTTEST} totals, points"], rows)
    return targets
