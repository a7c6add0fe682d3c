"""What /time=0/ and /call-graph=no/ save of a sample's BPF time, beside bpftrace with stacks."""
from functools import partial

from cost import CHAIN, PEER, deep_with_fp, microseconds_per_sample
from descriptors import bpf_statistics
from measuring import FREQUENCY, Bench, interleave
from profilers import Bpfprof, Bpftrace
from results import Figure, Target, at_most, print_table

NO_STACKS = "cpu-clock/call-graph=no/"
# Each event, and the frames that its samples must end in.
EVENTS = {
    "cpu-clock": CHAIN,
    "cpu-clock/time=0/": CHAIN,
    NO_STACKS: CHAIN[-1:],
    "cpu-clock/call-graph=no,time=0/": CHAIN[-1:],
}


def run(bench: Bench) -> list[Target]:
    program = [deep_with_fp(bench)]
    seconds = bench.seconds(10)
    rows = {PEER: partial(microseconds_per_sample, PEER, Bpftrace(bench), program, seconds)}
    for event, chain in EVENTS.items():
        rows[event] = partial(microseconds_per_sample, event, Bpfprof(bench, event=event), program,
                              seconds, chain)
    with bpf_statistics():
        values = interleave(bench.rounds(5), rows)

    times = {name: Figure(rounds) for name, rounds in values.items()}
    print_table(f"BPF time per sample: one busy thread, {len(CHAIN)} frames below main, "
                f"{FREQUENCY} Hz, -p, {seconds} s",
                ["Event", "Microseconds", "Against cpu-clock", "Against bpftrace"],
                [[name, f"{time:.2f}", f"{time / times['cpu-clock']:.2f}",
                  f"{time / times[PEER]:.2f}"] for name, time in times.items()])
    return [at_most(NO_STACKS, times[NO_STACKS] / times[PEER], 0.3, "x")]
