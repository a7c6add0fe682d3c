"""Node.js: a sample's cost beside a native one's, and real programs beside V8's own profiler."""
import json
import re
import signal
from collections import Counter
from functools import partial
from pathlib import Path

import peers
from cost import CHAIN, microseconds_per_sample
from descriptors import bpf_statistics
from measuring import (TIMEOUT_SECONDS, WORKLOADS, Bench, Command, Unmeasurable, held_back,
                       installed, interleave, output_of)
from profilers import Bpfprof
from results import Figure, Target, at_least, at_most, below, print_table

APPS = ("tsc", "http")
DEPTH = 40
RATE = 1000
HOTTEST = 10
NATIVE = f"{DEPTH} native frames"
NAMELESS = re.compile(r";\[anon|;Builtins_InterpreterEntryTrampoline;(?![^;]*_\[k\])")
# V8's profiler gives a collection no stack, and does not see itself start and stop.
NOT_COMPARED = re.compile(r"Heap::CollectGarbage|;main_\[js\];post_")

Stacks = Counter[tuple[str, ...]]


def native_chain(bench: Bench) -> Path:
    source, program = bench.scratch / "chain.c", bench.scratch / "chain"
    source.write_text("".join([
        "#include <signal.h>\n#include <unistd.h>\nvolatile int spinning = 1;\n",
        f"int level_{DEPTH}(void) {{ while (spinning); return 0; }}\n",
        *(f"int level_{level}(void) {{ volatile char locals[48]; locals[0] = 0;"
          f" return level_{level + 1}() + locals[0]; }}\n" for level in range(DEPTH - 1, 0, -1)),
        "int main(void) { alarm(600); raise(SIGSTOP); return level_1(); }\n"]))
    output_of([installed("gcc"), "-O2", "-fno-inline", "-fno-ipa-pure-const",
               "-o", program, source])
    return program


def cost(bench: Bench) -> list[Target]:
    levels: Command = [installed("node"), "--no-turbo-inlining", WORKLOADS / "levels.js"]
    commands: dict[str, Command] = {NATIVE: [native_chain(bench)], "interpreted": levels,
                                    "compiled": [*levels, "compiled"]}
    with bpf_statistics():
        rounds = interleave(bench.rounds(5), {
            name: partial(microseconds_per_sample, name, Bpfprof(bench), command,
                          3 * bench.seconds(2),
                          [level + "_[j]" * (name != NATIVE) for level in CHAIN], "-t")
            for name, command in commands.items()})
    times = {name: Figure(values) for name, values in rounds.items()}
    print_table(f"Microseconds of BPF time for a sample at {DEPTH} frames of JavaScript",
                list(times), [[f"{figure:.2f}" for figure in times.values()]])
    return [at_most(f"{DEPTH} {name} frames of JavaScript, against native ones",
                    figure / times[NATIVE], 2, "x")
            for name, figure in times.items() if name != NATIVE]


def their_stacks(path: Path) -> Stacks:
    profile = json.loads(path.read_text())
    nodes = {node["id"]: node for node in profile["nodes"]}
    chains: dict[int, tuple[str, ...]] = {profile["nodes"][0]["id"]: ()}
    for node in profile["nodes"]:
        for child in node.get("children", ()):
            frame = nodes[child]["callFrame"]
            chains[child] = chains[node["id"]] + (frame["functionName"],) * bool(frame["url"])
    return Counter(chains[sample] for sample in profile["samples"] if chains[sample])


def total_shares(stacks: Stacks) -> dict[str, float]:
    totals: Counter[str] = Counter()
    for stack, samples in stacks.items():
        totals.update(dict.fromkeys(stack, samples))
    return {name: 100 * samples / stacks.total() for name, samples in totals.items()}


def compare(bench: Bench, app: str) -> tuple[float, float, float]:
    """The percentages of whole stacks and of unnamed ones, and the widest gap in total shares."""
    typescript = bench.bpfprof.parent / "runtimes/typescript"
    if not typescript.exists():
        raise Unmeasurable("TypeScript is missing: run tools/fetch-runtimes --long")
    theirs, ours = bench.scratch / "v8.cpuprofile", bench.scratch / "ours.folded"
    tool = peers.bpfprof(bench, "--value", "samples", "-s", "comm,language", "-o", str(ours),
                         frequency=RATE)
    with held_back([installed("node"), WORKLOADS / "node_apps.js", app, str(3 * bench.seconds(4)),
                    typescript, theirs]) as workload:
        with peers.sampling(tool, workload.pid) as recorder:
            workload.send(signal.SIGCONT)
            workload.run_for(TIMEOUT_SECONDS)
            recorder.finish()

    counts: Counter[str] = Counter()
    stacks: Stacks = Counter()
    leaves: Counter[str] = Counter()
    for line in ours.read_text().splitlines():
        text, samples = line.rsplit(" ", 1)
        if text.startswith("client;"):
            continue
        counts.update(all=int(samples), cut=int(samples) * ("[truncated]" in text),
                      nameless=int(samples) * bool(NAMELESS.search(text)))
        # An inlined frame is in the language of the frame before it.
        stack = tuple(re.sub(r"_\[\w+\]$", "", name)
                      for run in re.findall(r"[^;]+_\[js\](?:;[^;]+_\[i\])*", text)
                      for name in run.split(";"))
        if stack and not NOT_COMPARED.search(text):
            stacks[stack] += int(samples)
            leaves[stack[-1]] += int(samples) * (not stack[-1].startswith("("))
    our_shares, their_shares = total_shares(stacks), total_shares(their_stacks(theirs))
    gap = max(abs(our_shares[name] - their_shares.get(name, 0))
              for name, _ in leaves.most_common(HOTTEST))
    return 100 - 100 * counts["cut"] / counts["all"], 100 * counts["nameless"] / counts["all"], gap


def real_programs(bench: Bench) -> list[Target]:
    rows, targets = [], []
    for app in bench.chosen(APPS):
        whole, nameless, gap = map(Figure, zip(*(compare(bench, app)
                                                 for _ in range(bench.rounds(3)))))
        rows.append([app, f"{whole:.2f}", f"{nameless:.2f}", f"{gap:.1f}"])
        targets += [at_least(f"{app}, whole stacks", whole, 99, "%"),
                    below(f"{app}, samples with an unnamed frame", nameless, 1, "%"),
                    at_most(f"{app}, widest gap to V8's profiler", gap, 3, " points")]
    print_table(f"Node.js, -p at {RATE} Hz", ["Work", "Whole stacks, %", "With an unnamed frame, %",
                                              f"Widest gap in {HOTTEST} totals, points"], rows)
    return targets


def run(bench: Bench) -> list[Target]:
    return cost(bench) + real_programs(bench)
