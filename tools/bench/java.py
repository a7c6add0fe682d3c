"""HotSpot: a sample's cost beside native code's, real programs beside JFR, and memory."""
import re
import signal
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import peers
from cost import microseconds_per_sample
from descriptors import bpf_statistics
from measuring import (WORKLOADS, Bench, Command, Process, Unmeasurable, held_back, installed,
                       interleave, output_of)
from profilers import Bpfprof
from results import Figure, Target, at_least, at_most, below, print_table
from stacks import Stack

LEVELS = [f"level_{level}" for level in range(1, 41)]
HOTTEST = 10
METHODS = 20000
DEBUG_INFO = ["-XX:+UnlockDiagnosticVMOptions", "-XX:+DebugNonSafepoints",
              "-XX:FlightRecorderOptions=stackdepth=2048"]
SCENES = Path(__file__).resolve().parents[2] / "tests/workloads/java/com/shop"
METHOD = re.compile(r"(java|javax|jdk|sun|com|JavaApps)[.$].*")
# JFR leaves out the frames that the JVM generates for lambdas and method handles.
HIDDEN = re.compile(r"\$\$Lambda|java\.lang\.invoke\.")

Chain = list[str]  # innermost first


def jdk(bench: Bench, version: int) -> Path:
    java = bench.bpfprof.parent / f"runtimes/jdk-{version}/bin/java"
    if not java.exists():
        raise Unmeasurable(f"Java {version} is missing: run tools/fetch-runtimes --long")
    return java


class OfMainThread(Bpfprof):
    def stacks(self, comms: object) -> list[Stack]:
        return super().stacks(["main"])


class WithInlining(Bpfprof):
    def start(self, target: Command) -> Process:
        return Process([*(word for word in self._command if word != "--no-inline"), *target])


def levels_in_java(bench: Bench) -> list[str | Path]:
    """The same calls, until they have been compiled, and then one that does not return."""
    calls = "".join(f"static int {caller}() {{ return {callee}() + 1; }}"
                    for caller, callee in zip(LEVELS, LEVELS[1:]))
    (bench.scratch / "L.java").write_text(f"""class L {{ {calls}
        static volatile int state; static long rounds = 10;
        static int {LEVELS[-1]}() {{ for (long i = 0; i < rounds; i++) state++; return state; }}
        public static void main(String[] arguments) throws Exception {{
            for (int i = 0; i < 50000; i++) {LEVELS[0]}();
            new ProcessBuilder("sh", "-c", "sleep 1; kill -STOP $PPID").start();
            rounds = Long.MAX_VALUE; {LEVELS[0]}(); }} }}""")
    output_of([installed("javac"), bench.scratch / "L.java"])
    return ["-Xmx32m", "-Xbatch", "-XX:-Inline", "-cp", bench.scratch, "L"]


def levels_in_c(bench: Bench) -> Command:
    calls = "".join(f"int {caller}(void) {{ return {callee}() + state; }}"
                    for caller, callee in reversed(list(zip(LEVELS, LEVELS[1:]))))
    (bench.scratch / "levels.c").write_text(f"""#include <signal.h>
        volatile int state = 1; int {LEVELS[-1]}(void) {{ while (state); return 0; }} {calls}
        int main(void) {{ raise(SIGSTOP); return {LEVELS[0]}(); }}""")
    output_of([installed("gcc"), "-O2", "-fno-inline", "-o", bench.scratch / "levels",
               bench.scratch / "levels.c"])
    return [bench.scratch / "levels"]


def cost(bench: Bench) -> list[Target]:
    levels, seconds = levels_in_java(bench), bench.seconds(5)
    rows: dict[str, Command] = {"Java 17": [installed("java"), *levels],
                                "Java 25": [jdk(bench, 25), *levels],
                                "Java 25, interpreted": [jdk(bench, 25), "-Xint", *levels]}
    runs = {name: partial(microseconds_per_sample, name, OfMainThread(bench), command, seconds,
                          [f"L.{level}" for level in LEVELS]) for name, command in rows.items()}
    runs["C"] = partial(microseconds_per_sample, "C", Bpfprof(bench), levels_in_c(bench), seconds,
                        LEVELS)
    with bpf_statistics():
        times = {name: Figure(values) for name, values in interleave(bench.rounds(5), runs).items()}
    print_table(f"Microseconds of BPF time for a sample at {len(LEVELS)} frames", list(times),
                [[f"{figure:.2f}" for figure in times.values()]])
    return [at_most(f"{len(LEVELS)} frames of {name}, against C", times[name] / times["C"], 2, "x")
            for name in rows]


def totals(chains: list[tuple[Chain, int]]) -> dict[str, float]:
    sums: Counter[str] = Counter()
    for chain, samples in chains:
        sums.update(dict.fromkeys(chain, samples))
    whole = sum(samples for _, samples in chains)
    return {method: 100 * samples / whole for method, samples in sums.items()}


def record(bench: Bench, app: str, with_jfr: bool) -> tuple[Bpfprof, list[Chain]]:
    printed = bench.scratch / "jfr.txt"
    command: Command = [jdk(bench, 21), "-Xmx256m", *DEBUG_INFO * with_jfr,
                        WORKLOADS / "JavaApps.java", app, bench.scratch,
                        str(bench.seconds(20) + 2), *["jfr"] * with_jfr]
    profiler = WithInlining(bench)
    with held_back(command, printed) as workload:
        with profiler.attached(["-p", str(workload.pid)]):
            workload.send(signal.SIGCONT)
            workload.wait_until_stopped()
        workload.send(signal.SIGCONT)
        workload.finish()
    return profiler, [[name for name in line.split(";") if not HIDDEN.search(name)]
                      for line in printed.read_text().splitlines()]


def widest_gap(profiler: Bpfprof, theirs: list[Chain]) -> float:
    """JFR samples only threads that run Java code, and cannot walk from a stub."""
    ours = []
    for stack in profiler.stacks([]):
        names = [(frame.name or "").removesuffix("_[i]") for frame in reversed(stack.user)]
        if names and METHOD.fullmatch(names[0]) and not stack.kernel:
            ours.append((names, stack.samples))
    our_totals, their_totals = totals(ours), totals([(chain, 1) for chain in theirs])
    return max(abs(our_totals.get(method, 0) - their_totals[method]) for method, _ in
               Counter(chain[0] for chain in theirs if chain).most_common(HOTTEST))


def compare(bench: Bench, app: str) -> tuple[float, float, float, float]:
    profiler, theirs = record(bench, app, with_jfr=True)
    gap_in_one_run = widest_gap(profiler, theirs)
    profiler, _ = record(bench, app, with_jfr=False)
    event = profiler.event()
    unnamed = sum(stack.samples for stack in profiler.stacks([]) if any(
        frame.file == "anon" or (frame.name or "").startswith(("[anon", "[unknown Java"))
        for frame in stack.user))
    return (100 * (event["samples"] - event["truncated"]) / event["taken"],
            100 * unnamed / event["taken"], widest_gap(profiler, theirs), gap_in_one_run)


def real_programs(bench: Bench, apps: list[str]) -> list[Target]:
    rows, targets = [], []
    for app in apps:
        whole, unnamed, gap, gap_in_one_run = map(Figure, zip(*(
            compare(bench, app) for _ in range(bench.rounds(3)))))
        rows.append([app, f"{whole:.2f}", f"{unnamed:.2f}", f"{gap:.1f}", f"{gap_in_one_run:.1f}"])
        targets += [at_least(f"{app}, whole stacks", whole, 99, "%"),
                    below(f"{app}, samples with an unnamed frame", unnamed, 1, "%"),
                    at_most(f"{app}, widest gap to JFR", gap, 3, " points")]
    print_table("Java 21 without flags, -p; JFR has DebugNonSafepoints, in another run",
                ["Work", "Whole stacks, %", "Unnamed, %", f"Widest gap in {HOTTEST} totals, points",
                 "In JFR's own run"], rows)
    return targets


@contextmanager
def scene(bench: Bench, name: str, *flags: str) -> Iterator[Process]:
    printed = bench.scratch / "scene.txt"
    with Process([installed("java"), "-Xmx128m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1",
                  "-Xbatch", *flags, "-cp", bench.scratch, "com.shop.Cart", "3600000", name],
                 printed) as workload:
        workload.wait_until(lambda: "warm" in printed.read_text(), "warm up")
        workload.send(signal.SIGSTOP)
        yield workload


def memory(bench: Bench) -> list[Target]:
    output_of([installed("javac"), "-encoding", "UTF-8", "-d", bench.scratch, *SCENES.iterdir()])
    methods = METHODS // 10 if bench.quick else METHODS
    many = partial(scene, bench, "many", f"-Dmethods={methods}",
                   "-XX:Tier3InvocationThreshold=2")
    churn = partial(scene, bench, "churn", "-XX:ReservedCodeCacheSize=4m")
    long = bench.seconds(60)
    bills = {"C": peers.follow(peers.bpfprof(bench), partial(held_back, levels_in_c(bench)), 1),
             f"{methods} methods": peers.follow(peers.bpfprof(bench), many, bench.seconds(20)),
             f"Churn, {long} s": peers.follow(peers.bpfprof(bench), churn, long),
             f"Churn, {2 * long} s": peers.follow(peers.bpfprof(bench), churn, 2 * long)}
    native, compiled, early, late = peaks = [Figure([bill.resident_mib + bill.maps_mib])
                                             for bill in bills.values()]
    print_table("bpfprof's peak memory in MiB, with its maps and its report", list(bills),
                [[f"{peak:.1f}" for peak in peaks]])
    return [at_most(f"a JVM with {methods} compiled methods adds", compiled - native, 16, " MiB"),
            at_most("churn for twice as long, against the first", late / early, 1.1, "x")]


def run(bench: Bench) -> list[Target]:
    rows = bench.chosen(["cost", "javac", "web", "memory"])
    apps = [row for row in rows if row in ("javac", "web")][-1 if bench.quick else 0:]
    return [*(cost(bench) if "cost" in rows else []), *(real_programs(bench, apps) if apps else []),
            *(memory(bench) if "memory" in rows else [])]
