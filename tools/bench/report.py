"""What `report` costs beside `perf report`, how that grows, and the size of a saved profile."""
import random
from functools import partial
from pathlib import Path

import programs
from measuring import FREQUENCY, MIB, Bench, Command, installed, interleave, output_of, usage_of
from results import Figure, Target, at_most, print_table

FUNCTIONS = 20_000
CALLEES = 4
DEPTH = 32


def compare(bench: Bench, title: str,
            commands: dict[str, Command]) -> tuple[list[Figure], list[Figure]]:
    """Print a table, and return the commands' times and their peaks."""
    costs = interleave(bench.rounds(5), {name: partial(usage_of, command)
                                         for name, command in commands.items()})
    times = [Figure(cost.cpu_seconds for cost in rounds) for rounds in costs.values()]
    peaks = [Figure(cost.peak_bytes / MIB for cost in rounds) for rounds in costs.values()]
    print_table(title, ["Command", "CPU seconds", "Peak MiB"],
                [[name, f"{time:.3f}", f"{peak:.1f}"]
                 for name, time, peak in zip(commands, times, peaks, strict=True)])
    return times, peaks


def beside_perf(bench: Bench, job: programs.Job) -> list[Target]:
    ours, theirs = bench.scratch / "saved.pb.gz", bench.scratch / f"{job.name}.data"
    perf: Command = [installed("perf"), "--buildid-dir", bench.scratch / "build-ids"]
    sampling = ["-e", "cpu-clock", "-F", str(FREQUENCY)]
    output_of([bench.bpfprof, *sampling, "-o", ours, "--", *job.command])
    output_of([*perf, "record", *sampling, "--call-graph", "dwarf", "-m", "32M", "-o", theirs,
               "--", *job.command])
    our_size, their_size = ours.stat().st_size, theirs.stat().st_size
    (total, self_only, peer, converted), _ = compare(
        bench, f"{job.name}: our file has {our_size:,} bytes, and perf's with DWARF stacks "
        f"{their_size:,}. Neither report draws call graphs.",
        {"bpfprof report": [bench.bpfprof, "report", ours],
         "bpfprof report --no-children": [bench.bpfprof, "report", "--no-children", ours],
         "perf report --children": [*perf, "report", "--stdio", "--children", "-g", "none",
                                    "--no-inline", "-i", theirs],
         "bpfprof report, on perf's file": [bench.bpfprof, "report", "--no-inline", theirs]})
    theirs.unlink()
    return [at_most(f"{job.name}, time against perf report", total / peer, 0.1, "x"),
            at_most(f"{job.name}, time on perf's file against perf report", converted / peer, 0.2,
                    "x"),
            at_most(f"{job.name}, time against --no-children", total / self_only, 1.5, "x"),
            at_most(f"{job.name}, size against perf.data",
                    Figure([100 * our_size / their_size]), 1, "%")]


def synthetic_profile(bench: Bench, stack_count: int, depth: int = DEPTH) -> Path:
    """Distinct walks through one call graph, from half to one and a half of `depth` deep."""
    draw = random.Random(1)
    names = [f"module_{i % 97}::function_{i}" for i in range(FUNCTIONS)]
    callees = [draw.sample(range(FUNCTIONS), CALLEES) for _ in names]
    folded = bench.scratch / "stacks.folded"
    saved = bench.scratch / f"{stack_count}-{depth}.pb.gz"
    with folded.open("w") as out:
        for number in range(stack_count):
            # The number spells the first twelve turns, so no two walks are the same.
            turns, function, path = number | draw.getrandbits(3 * depth) << 24, 0, ["app"]
            for _ in range(draw.randint(depth // 2, 3 * depth // 2)):
                turns, turn = divmod(turns, CALLEES)
                function = callees[function][turn]
                path.append(names[function])
            out.write(f"{';'.join(path)} {draw.randint(1, 9)}\n")
    output_of([bench.bpfprof, "report", "--value", "samples", "-o", saved, folded])
    folded.unlink()
    return saved


def growth(bench: Bench) -> list[Target]:
    few = 20_000 if bench.quick else 100_000
    profiles = {f"{few:,} stacks": synthetic_profile(bench, few),
                "ten times the stacks": synthetic_profile(bench, 10 * few),
                "ten times the depth": synthetic_profile(bench, few, 10 * DEPTH)}
    targets = []
    for job, operands in ("report", 1), ("diff", 2), ("report -g", 1):
        commands: dict[str, Command] = {name: [bench.bpfprof, *job.split(), *[path] * operands]
                                        for name, path in profiles.items()}
        if job == "report":
            commands["ten times the stacks, --no-children"] = [
                bench.bpfprof, "report", "--no-children", profiles["ten times the stacks"]]
        times, peaks = compare(bench, f"Synthetic profiles, {job}", commands)
        targets += [at_most(f"{job}, time for ten times the stacks", times[1] / times[0], 12, "x"),
                    at_most(f"{job}, time for ten times the depth", times[2] / times[0], 12, "x")]
        if job == "report":
            targets += [
                at_most("memory for ten times the stacks", peaks[1] / peaks[0], 12, "x"),
                at_most("many stacks, time against --no-children", times[1] / times[3], 1.5, "x")]
    return targets


def run(bench: Bench) -> list[Target]:
    targets = []
    for job in (programs.python3(bench), programs.clang(bench)):
        if bench.only.search(job.name):
            targets += beside_perf(bench, job)
    return targets + growth(bench)
