"""What call graphs cost `report`, and how that grows with the stacks."""
import random
import resource
import subprocess
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from measuring import Bench, Unmeasurable, interleave, output_of
from results import Figure, Target, at_most, print_table

MODES = {"none": [], "-g": ["-g"]}
CALLEES = 6


@dataclass(frozen=True)
class Usage:
    seconds: float
    mebibytes: float


def save_profile(bench: Bench, stacks: int) -> Path:
    """Walks through a made-up program, which has a function for every five stacks."""
    draw = random.Random(stacks)
    functions = stacks // 5
    callees = [[draw.randrange(functions) for _ in range(CALLEES)] for _ in range(functions)]
    odds = [4 ** -rank for rank in range(CALLEES)]
    lines: set[str] = set()
    while len(lines) < stacks:
        walk = [0]
        for choice in draw.choices(range(CALLEES), odds, k=draw.randint(15, 45)):
            walk.append(callees[walk[-1]][choice])
        lines.add(";".join(f"function_{number}" for number in walk))
    folded, saved = bench.scratch / f"{stacks}.folded", bench.scratch / f"{stacks}.pb.gz"
    folded.write_text("".join(f"{line} {draw.randint(1, 9)}\n" for line in sorted(lines)))
    output_of([bench.bpfprof, "report", "--value", "samples", "-o", saved, folded])
    return saved


def measure(bench: Bench, saved: Path, options: list[str]) -> Usage:
    """Through time(1): a child of this interpreter would inherit its peak memory."""
    start = cpu_seconds()
    result = subprocess.run(["/usr/bin/time", "-f", "%M", bench.bpfprof, "report", *options, saved],
                            stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
    if result.returncode:
        raise Unmeasurable(f"report failed: {result.stderr}")
    return Usage(cpu_seconds() - start, int(result.stderr.split()[-1]) / 1024)


def cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def run(bench: Bench) -> list[Target]:
    if not Path("/usr/bin/time").exists():
        raise Unmeasurable("needs the package time")
    few, many = (2_000, 20_000) if bench.quick else (10_000, 100_000)
    files = {stacks: save_profile(bench, stacks) for stacks in (few, many)}
    usages = interleave(bench.rounds(5), {
        (stacks, mode): partial(measure, bench, saved, options)
        for stacks, saved in files.items() for mode, options in MODES.items()})
    times = {key: Figure(1000 * usage.seconds for usage in runs) for key, runs in usages.items()}
    sizes = {key: Figure(usage.mebibytes for usage in runs) for key, runs in usages.items()}
    print_table("`report` on stacks of about 30 frames", ["Stacks", "Option", "CPU ms", "MiB"],
                [[str(stacks), mode, f"{times[stacks, mode]:.0f}", f"{sizes[stacks, mode]:.0f}"]
                 for stacks, mode in usages])
    return [at_most(f"call graphs, {what} for ten times the stacks",
                    figures[many, "-g"] / figures[few, "-g"], 12, "x")
            for what, figures in (("time", times), ("memory", sizes))]
