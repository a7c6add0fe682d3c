"""The share of samples whose stack reaches the thread's root, beside perf's two ways."""
import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import programs
from measuring import FREQUENCY, Bench, Unmeasurable, interleave
from profilers import Bpfprof, Perf, Profiler
from programs import Job
from results import Figure, Target, at_least, print_table
from roots import Roots

JOBS = (programs.xz, programs.sqlite3, programs.perl, programs.python3, programs.redis,
        programs.gcc, *programs.COMPILERS.values())
OURS = "bpfprof"
TARGET_PERCENT = 99
COMPILERS_TARGET_PERCENT = 99.9


@dataclass(frozen=True)
class Outcome:
    percent: float
    samples: int
    # bpfprof's own account: it explains a miss, and plays no part in the verdict.
    account: str


def measure(profiler: Profiler, job: Job, profile: Callable[[Profiler, Job], None]) -> Outcome:
    profile(profiler, job)
    whole, samples = Roots(job.programs).count(profiler.stacks(job.comms))
    if samples < 100:
        raise Unmeasurable(f"{type(profiler).__name__} has only {samples} samples of {job.name}")
    samples += profiler.lost()
    account = ""
    if isinstance(profiler, Bpfprof):
        event = profiler.event()
        account = json.dumps({key: {reason: n for reason, n in event[key].items() if n}
                              for key in ("walk_ends", "lost")})
    return Outcome(100 * whole / samples, samples, account)


def run(bench: Bench) -> list[Target]:
    profilers = {
        OURS: Bpfprof(bench),
        "perf -g": Perf(bench, "-g"),
        "perf --call-graph dwarf": Perf(bench, "--call-graph", "dwarf"),
    }
    if bench.lean:
        profilers = {OURS: profilers[OURS]}
    rows, targets, notes = [], [], []
    for job in [prepare(bench) for prepare in JOBS]:
        is_compiler = job.name in programs.COMPILERS
        target = COMPILERS_TARGET_PERCENT if is_compiler else TARGET_PERCENT
        for mode, profile in programs.MODES.items():
            row = f"{job.name}, {mode}"
            # A compiler's threads and children have many names, so only its launch finds them all.
            if not bench.only.search(row) or (is_compiler and mode != "launched"):
                continue
            outcomes = interleave(bench.rounds(1 if bench.lean else 3), {
                name: partial(measure, profiler, job, profile)
                for name, profiler in profilers.items()})
            shares = {name: Figure(outcome.percent for outcome in rounds)
                      for name, rounds in outcomes.items()}
            samples = Figure(outcome.samples for outcome in outcomes[OURS])
            rows.append([row, f"{samples.median:.0f}",
                         *(f"{share:.2f}" for share in shares.values())])
            targets.append(at_least(row, shares[OURS], target, "%"))
            notes += [f"{row}, a run at {outcome.percent:.2f}%: {outcome.account}"
                      for outcome in outcomes[OURS] if outcome.percent < target]
    if not rows:
        raise Unmeasurable("--only matches no row")
    print_table(f"Percent of samples that reach the thread's root, at {FREQUENCY} Hz. Samples in "
                "exec and exit are left out; those that bpfprof lost count against it.",
                ["Program, target", "Samples", *profilers], rows)
    for note in notes:
        print(note)
    return targets
