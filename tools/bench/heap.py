"""How much --heap slows a real program that allocates all the time, beside heaptrack."""
from functools import partial

from measuring import Bench, Command, installed, interleave, usage_of
from results import Figure, Target, at_most, print_table

ALONE, OURS, PEER = "no profiler", "bpfprof --heap", "heaptrack"
# Each key, value and array is a block from malloc().
SCRIPT = ('for my $round (1 .. $ARGV[0]) { my %seen;'
          ' $seen{"key $_"} = [$_, "value $_"] for 1 .. 20000 }')
# The ways that trap at every call do so much less of the work, and their time is scaled up.
SLOW_WAYS_SHARE = 20


def cpu_seconds(tool: Command, rounds: int, share: int) -> float:
    command: Command = [*tool, installed("perl"), "-e", SCRIPT, str(rounds // share)]
    return share * usage_of(command).cpu_seconds


def run(bench: Bench) -> list[Target]:
    ours: Command = [bench.bpfprof, "-e", "alloc,live", "-o", bench.scratch / "heap.pb.gz"]
    tools: dict[str, tuple[Command, int]] = {
        ALONE: ([], 1),
        OURS: ([*ours, "--"], 1),
        f"{OURS}=1": ([*ours, "--heap=1", "--"], SLOW_WAYS_SHARE),
        f"{OURS} --no-preload": ([*ours, "--no-preload", "--"], SLOW_WAYS_SHARE),
        PEER: ([installed("heaptrack"), "-o", bench.scratch / "heaptrack"], 1),
    }
    times = {name: Figure(rounds) for name, rounds in interleave(bench.rounds(5), {
        name: partial(cpu_seconds, tool, 40 * bench.seconds(3), share)
        for name, (tool, share) in tools.items()}).items()}
    print_table("Perl filling hashes: the CPU time of the program and the tool together",
                ["Tool", "Seconds", "Against no profiler"],
                [[name, f"{time:.2f}", f"{time / times[ALONE]:.2f}"]
                 for name, time in times.items()])
    return [at_most("--heap, against heaptrack", times[OURS] / times[PEER], 1.0, "x")]
