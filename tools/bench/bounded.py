"""Peak resident memory over long runs of a compiler, whose stacks keep being new."""
import json
from dataclasses import dataclass

import peers
import programs
from measuring import FREQUENCY, Bench, Workload
from results import Figure, Target, at_most, print_table

BUDGET = ("--max-memory", "48M")


@dataclass(frozen=True)
class Span:
    seconds: int
    options: tuple[str, ...]
    target_mib: int


SPANS = {"60 s": Span(60, (), 64), "120 s under 48M": Span(120, BUDGET, 56)}
LONG_SPANS = {"20 minutes under 48M": Span(1200, BUDGET, 56)}


def measure(bench: Bench, workload: Workload, span: Span) -> dict[str, float]:
    report = bench.scratch / "report.json"
    bill = peers.follow(peers.bpfprof(bench, *span.options, "-o", str(report)), workload,
                        bench.seconds(span.seconds))
    [event] = json.loads(report.read_text())["events"]
    return {"resident": bill.resident_mib, "maps": bill.maps_mib, "taken": event["taken"],
            "lost": sum(event["lost"].values()), "folded": event.get("folded", 0)}


def run(bench: Bench) -> list[Target]:
    spans = SPANS | LONG_SPANS if bench.long else SPANS
    jobs = {f"{compiler}, {length}": (compiler, span)
            for length, span in spans.items() for compiler in programs.COMPILERS}
    rows, targets = [], []
    for job in bench.chosen(jobs):
        compiler, span = jobs[job]
        workload = programs.real(bench, compiler, programs.repeated)
        rounds = [measure(bench, workload, span) for _ in range(bench.rounds(1))]
        of = {key: Figure(values[key] for values in rounds) for key in rounds[0]}
        rows.append([job, f"{of['resident']:.1f}", f"{of['maps']:.1f}",
                     *(f"{of[key]:,.0f}" for key in ("taken", "lost", "folded"))])
        targets.append(at_most(f"{job}, peak resident", of["resident"], span.target_mib, " MiB"))
        targets += [at_most(f"{job}, {key}", Figure([max(of[key].values)]), 0, " samples")
                    for key in (("lost",) if span.options else ("lost", "folded"))]
    print_table(f"bpfprof's memory, report included, -p at {FREQUENCY} Hz. Pages of maps that it "
                "has touched are in both columns.",
                ["Work", "Peak resident MiB", "Kernel maps MiB", "Samples", "Lost", "Folded"], rows)
    return targets
