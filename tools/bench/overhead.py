"""Each tool's own CPU time, memory and file, from its start to the end of its report."""
from functools import partial

import peers
import programs
from chart import Panel, draw
from cost import deep_without_fp
from measuring import FREQUENCY, Bench, held_back, interleave
from peers import OURS, PERF_DWARF, Bill
from results import Figure, Target, at_most, below, print_table

SYNTHETIC = "32 frames"
CHARTED = (SYNTHETIC, "clang")


def judge(job: str, bills: dict[str, list[Bill]], panels: list[Panel]) -> list[Target]:
    def figures(field: str) -> dict[str, Figure]:
        return {name: Figure(getattr(bill, field) for bill in rounds)
                for name, rounds in bills.items()}

    cpu, resident, maps, saved = map(figures, ("cpu_seconds", "resident_mib", "maps_mib",
                                               "saved_bytes"))
    print_table(f"{job}: -p at {FREQUENCY} Hz, report included. Pages of maps that a tool has "
                "touched are in both columns of memory.",
                ["Tool", "CPU seconds", "Peak resident MiB", "Kernel maps MiB", "File bytes"],
                [[name, f"{cpu[name]:.2f}", f"{resident[name]:.1f}", f"{maps[name].median:.1f}",
                  f"{saved[name].median:,.0f}"] for name in bills])
    if job in CHARTED:
        panels += [Panel(f"{job}: CPU seconds", {name: cpu[name].median for name in bills}),
                   Panel(f"{job}: peak MiB, with kernel maps",
                         {name: (resident[name] + maps[name]).median for name in bills})]

    limits = {"CPU time": (cpu, 0.1), "peak resident memory": (resident, 0.15),
              "file": (saved, 0.01)}
    ratios = {what: (of[OURS] / of[PERF_DWARF], limit) for what, (of, limit) in limits.items()}
    if job != SYNTHETIC:
        return [at_most(f"{job}, {what} against perf with DWARF", ratio, 0.15, "x")
                if (job, what) == ("clang", "CPU time") else
                below(f"{job}, {what} against perf with DWARF", ratio, 1, "x")
                for what, (ratio, _) in ratios.items()]
    return [*(at_most(f"{job}, {what} against perf with DWARF", ratio, limit, "x")
              for what, (ratio, limit) in ratios.items()),
            at_most(f"{job}, memory with the maps", resident[OURS] + maps[OURS], 48, " MiB")]


def run(bench: Bench) -> list[Target]:
    tools = {**peers.recorders(bench), "bpftrace": peers.bpftrace(generations=2)}
    if bench.lean:
        tools = {name: tools[name] for name in (OURS, PERF_DWARF)}
    targets: list[Target] = []
    panels: list[Panel] = []
    for job in bench.chosen([SYNTHETIC, *programs.REAL]):
        workload = (partial(held_back, [deep_without_fp(bench)]) if job == SYNTHETIC
                    else programs.real(bench, job, programs.once))
        rounds = bench.rounds(1 if bench.lean and job != SYNTHETIC else 5)
        targets += judge(job, interleave(rounds, {
            name: partial(peers.follow, tool, workload, bench.seconds(10))
            for name, tool in tools.items()}), panels)
    if panels:
        chart = bench.bpfprof.parent / "overhead.svg"
        chart.write_text(draw(panels, highlight=OURS))
        print(f"The chart is {chart}\n")
    return targets
