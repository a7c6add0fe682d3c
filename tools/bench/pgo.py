"""What clang gains from our profile. The program is bpfprof itself, reporting a large profile."""
from functools import partial
from pathlib import Path

from measuring import Bench, Command, installed, interleave, output_of, usage_of
from report import synthetic_profile
from results import Figure, Target, at_least, print_table

SOURCE = Path(__file__).resolve().parent.parent.parent
FLAGS = "-O2 -g -fdebug-info-for-profiling"


def build(bench: Bench, name: str, flags: str) -> Path:
    output_of([installed("make"), "-s", "-j2", "-C", SOURCE, f"BUILD={bench.scratch / name}",
               f"CC={installed('clang')}", f"CFLAGS={flags}", "WERROR=", "all"])
    return bench.scratch / name / "bpfprof"


def run(bench: Bench) -> list[Target]:
    plain, counts = build(bench, "plain", FLAGS), bench.scratch / "counts.llvm-profile"
    job: Command = ["report", "-g", "--percent-limit", "0.1"]
    output_of([bench.bpfprof, "-o", counts, "--", plain, *job, synthetic_profile(bench, 400_000)])
    guided = build(bench, "guided", f"{FLAGS} -fprofile-sample-use={counts}")
    programs = {"-O2": plain, "with the profile": guided}
    other_input = synthetic_profile(bench, 200_000, 48)
    costs = interleave(bench.rounds(11), {name: partial(usage_of, [program, *job, other_input])
                                          for name, program in programs.items()})
    times = {name: Figure(cost.cpu_seconds for cost in rounds) for name, rounds in costs.items()}
    print_table("`report -g`, built by clang, on another input than the one that was profiled",
                ["Build", "CPU seconds", "Speed-up"],
                [[name, f"{time:.3f}", f"{times['-O2'] / time:.3f}"]
                 for name, time in times.items()])
    return [at_least("speed-up from the profile", times["-O2"] / times["with the profile"], 1, "x")]
