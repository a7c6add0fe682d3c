"""How much --heap slows a real program that allocates all the time, beside heaptrack."""
from functools import partial

from measuring import Bench, Command, installed, interleave, usage_of
from results import Figure, Target, at_most, print_table

ALONE, OURS, PEER = "no profiler", "bpfprof --heap", "heaptrack"
# Each key, value and array is a block from malloc().
SCRIPT = ('for my $round (1 .. $ARGV[0]) { my %seen;'
          ' $seen{"key $_"} = [$_, "value $_"] for 1 .. 20000 }')


def cpu_seconds(command: Command) -> float:
    return usage_of(command).cpu_seconds


def run(bench: Bench) -> list[Target]:
    program: Command = [installed("perl"), "-e", SCRIPT, str(20 * bench.seconds(4))]
    ours: Command = [bench.bpfprof, "-e", "alloc,live", "-o", bench.scratch / "heap.pb.gz"]
    commands: dict[str, Command] = {
        ALONE: program,
        OURS: [*ours, "--", *program],
        f"{OURS}=1": [*ours, "--heap=1", "--", *program],
        f"{OURS} --no-preload": [*ours, "--no-preload", "--", *program],
        PEER: [installed("heaptrack"), "-o", bench.scratch / "heaptrack", *program],
    }
    times = {name: Figure(rounds) for name, rounds in interleave(bench.rounds(5), {
        name: partial(cpu_seconds, command) for name, command in commands.items()}).items()}
    print_table("Perl filling hashes: the CPU time of the program and the tool together",
                ["Tool", "Seconds", "Against no profiler"],
                [[name, f"{time:.2f}", f"{time / times[ALONE]:.2f}"]
                 for name, time in times.items()])
    return [at_most("--heap, against heaptrack", times[OURS] / times[PEER], 1.0, "x")]
