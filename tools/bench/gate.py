"""How often `diff --absolute` errs on a real program, with five runs a side."""
import subprocess
from collections import Counter
from functools import partial
from itertools import count
from pathlib import Path

from measuring import Bench, Unmeasurable, installed, interleave, output_of
from results import Figure, Target, at_least, at_most, print_table

RUNS = 5
INPUT_BYTES = 600_000
COPIES = {"old": 10, "unchanged": 10, "10% slower": 11}
LIMITS = ("0%", "2%", "5%")
REGRESSION = 3


def fails(bench: Bench, limit: str, old: list[Path], new: list[Path]) -> bool:
    result = subprocess.run([bench.bpfprof, "diff", "--absolute", "--fail-over", limit,
                             "--old", *old, "--new", *new], capture_output=True, text=True)
    if result.returncode not in (0, REGRESSION):
        raise Unmeasurable(result.stderr)
    return result.returncode == REGRESSION


def run(bench: Bench) -> list[Target]:
    data = bench.scratch / "input"
    data.write_bytes(installed("perl").read_bytes()[:INPUT_BYTES])
    numbers = count()

    def record(copies: int) -> Path:
        profile = bench.scratch / f"{next(numbers) % (RUNS * len(COPIES))}.pb.gz"
        output_of([bench.bpfprof, "-o", profile, "--", installed("gzip"), "-c", *[data] * copies])
        return profile

    trials = 3 if bench.quick else bench.rounds(100)
    failures: Counter[tuple[str, str]] = Counter()
    for _ in range(trials):
        runs = interleave(RUNS, {side: partial(record, copies) for side, copies in COPIES.items()})
        old = runs.pop("old")
        failures.update((side, limit) for side, new in runs.items() for limit in LIMITS
                        if fails(bench, limit, old, new))
    print_table(f"Failures in {trials} trials of gzip, each with runs of its own",
                ["`--fail-over`", *runs],
                [[limit, *(str(failures[side, limit]) for side in runs)] for limit in LIMITS])
    unchanged, slower = (Figure([100 * failures[side, LIMITS[0]] / trials]) for side in runs)
    return [at_most("failures of an unchanged program", unchanged, 2, "%"),
            at_least("slowdowns of 10% caught", slower, 90, "%")]
