"""What a recording keeps for later: its events' identity, its lines, and a bounded sum."""
import json

from harness import build, run
from support import bpfprof, need

SOURCE = """
static volatile unsigned long sink;
static inline __attribute__((always_inline)) void spin(void)
{
    for (long i = 0; i < 100000000; i++)
        sink++;
}
__attribute__((noinline)) void fast(void) { spin(); sink++; }
__attribute__((noinline)) void slow(void) { spin(); }
int main(int argc, char **argv) { argc > 1 ? slow() : fast(); return 0; }
"""


def record(path, *options, arguments=()):
    need("gcc")
    program = build(f"cat >work.c <<'C'\n{SOURCE}\nC\ngcc -O1 -g -o work work.c") / "work"
    run(*options, "-o", path, "--", program, *arguments, status=0)
    return path


def test_the_gate_pairs_events_at_any_precision_and_rate_and_leaves_none_out(tmp_path):
    old = record(tmp_path / "old.pb.gz", "-e", "cpu-clock/period=250000/pp,page-faults")
    new = record(tmp_path / "new.pb.gz", "-e", "page-faults,cpu-clock/period=200000/p",
                 arguments=["slow"])
    fewer = record(tmp_path / "fewer.pb.gz", "-e", "page-faults")

    assert "slow" in bpfprof("diff", "--fail-over", 50, old, new, status=3).stderr
    assert "--event" in bpfprof("diff", "--fail-over", 99, old, fewer, status=1).stderr
    bpfprof("diff", "--fail-over", 99, "--event", "page-faults", old, fewer, status=0)
    merged = json.loads(bpfprof("report", "--format", "json", old, new, status=0).stdout)
    assert len(merged["events"]) == 2


def test_a_saved_profile_has_lines_whatever_the_report_shows(tmp_path):
    def kept(option):
        path = record(tmp_path / f"{option}.pb.gz", "-e", "cpu-clock", option)
        return ("work.c:6" in bpfprof("report", "-s", "srcline", path, status=0).stdout,
                "fast;spin_[i]" in bpfprof("report", "-f", path, status=0).stdout)

    assert kept("--no-inline") == (True, True)


def test_folded_stacks_tell_how_many_were_folded():
    stacks = "app;main;[folded] 3\napp;main;work 7\n"
    table = bpfprof("report", "--value", "samples", input=stacks, status=0).stdout
    assert "# Folded stacks: 3 (30.00% of the samples)" in table
    assert "[-] [folded]" in table
