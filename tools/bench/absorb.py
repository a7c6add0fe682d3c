"""The samples a second that the collector's thread can add up, which limits the CPUs it serves."""
import programs
from measuring import FREQUENCY, Bench, Unmeasurable, output_of
from results import Figure, Target, at_least, print_table

TARGET_MILLIONS = 1.08


def run(bench: Bench) -> list[Target]:
    probe = bench.bpfprof.parent / "tests/probes/replay"
    if not probe.exists():
        raise Unmeasurable(f"there is no {probe}: run make test-programs")
    rows, targets = [], []
    for name in bench.chosen(programs.COMPILERS):
        job = programs.COMPILERS[name](bench)
        printed = output_of([probe, "-e", "cpu-clock", "-F", str(FREQUENCY), "-o",
                             bench.scratch / "report.txt", "--", *job.command])
        replays = [[int(word) for word in line.split()] for line in printed.splitlines()]
        millions = Figure(1000 * samples / ns for samples, ns in replays)
        rows.append([name, f"{replays[0][0]:,}", f"{millions:.2f}",
                     f"{millions.median * 1e6 / FREQUENCY:.0f}"])
        targets.append(at_least(f"{name}, samples a second", millions, TARGET_MILLIONS, " million"))
    print_table("A compiler's buffers, decoded again from an empty aggregate on one thread",
                ["Work", "Samples", "Millions a second", f"CPUs at {FREQUENCY} Hz"], rows)
    return targets
