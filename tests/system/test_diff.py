"""bpfprof diff, through the real binary."""
import json
import random
import re
import subprocess
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

import pytest

from harness import build, run
from support import ROOT, bpfprof, need

FLAMEGRAPH = Path("/usr/share/perl5/Devel/NYTProf/flamegraph.pl")
COUNTS = ("--value", "samples")
BEFORE = {"app;main;parse": 2000, "app;main;draw": 7990, "app;main;gone": 10}
AFTER = {"app;main;parse": 6000, "app;main;draw": 13980, "app;main;fresh": 20}


@pytest.fixture
def diff(tmp_path):
    def compare(before, after, *options, status=0):
        for name, stacks in ("old", before), ("new", after):
            (tmp_path / name).write_text("".join(f"{s} {n}\n" for s, n in stacks.items()))
        return bpfprof("diff", *options, "old", "new", cwd=tmp_path, status=status)

    return compare


def rows_of(result):
    return {row["symbol"]: row for row in json.loads(result.stdout)["events"][0]["rows"]}


def test_the_gate_tells_a_shift_from_noise(diff):
    """200 rows and 10,000 samples, 100 pairs without a change and 100 with 5 points in one row."""
    rng = random.Random(1)
    stacks = [f"app;f{i}" for i in range(200)]
    weights = [1 / (i + 1) for i in range(200)]
    shares = [weight / sum(weights) for weight in weights]

    def flagged(after):
        sides = (Counter(rng.choices(stacks, side, k=10000)) for side in (shares, after))
        status = diff(*sides, *COUNTS, "--fail-over", "0", status=None).returncode
        assert status in (0, 3)
        return status == 3

    def shifted(row):
        rest = (1 - shares[row] - 0.05) / (1 - shares[row])
        return [share + 0.05 if i == row else share * rest for i, share in enumerate(shares)]

    assert sum(flagged(shares) for _ in range(100)) <= 5
    assert sum(flagged(shifted(2 * pair)) for pair in range(100)) >= 95


def test_the_table(diff):
    table = diff(BEFORE, AFTER, *COUNTS, "-n", "--fail-over", "5", status=3).stdout
    assert table == (ROOT / "tests/golden/diff.txt").read_text()


def test_json_has_shares_changes_and_intervals(diff):
    rows = rows_of(diff(BEFORE, AFTER, *COUNTS, "--format", "json"))
    parse = rows["parse"]["self"]
    assert parse["before"] == {"percent": 20, "weight": 2000, "samples": 2000}
    assert parse["after"] == {"percent": 30, "weight": 6000, "samples": 6000}
    assert parse["change"] == 10 and parse["beyond_noise"]
    # With this many samples it is the textbook's interval: 3.09 errors for 1% over five rows.
    margin = 309 * (0.2 * 0.8 / 10000 + 0.3 * 0.7 / 20000) ** 0.5
    assert parse["interval"] == pytest.approx([10 - margin, 10 + margin], abs=0.04)
    assert rows["main"]["total"]["change"] == 0 and not rows["main"]["total"]["beyond_noise"]
    assert rows["gone"]["self"]["after"]["weight"] == rows["fresh"]["self"]["before"]["weight"] == 0


def test_the_gate_has_a_margin_a_column_and_a_direction(diff):
    assert "parse" in diff(BEFORE, AFTER, *COUNTS, "--fail-over", "8", status=3).stderr
    diff(BEFORE, AFTER, *COUNTS, "--fail-over", "9")
    diff(AFTER, BEFORE, *COUNTS, "--fail-over", "0", "--symbols", "parse")
    moved = {"app;a;leaf": 900, "app;b;leaf": 100}, {"app;a;leaf": 100, "app;b;leaf": 900}
    diff(*moved, *COUNTS, "--fail-over", "0", status=3)
    diff(*moved, *COUNTS, "--fail-over", "0", "--order", "self")
    diff(*moved, *COUNTS, "--fail-over", "0", "--no-children")


def test_weights_alone_give_no_interval_and_no_gate(diff):
    assert "No intervals" in diff(BEFORE, AFTER).stdout
    parse = rows_of(diff(BEFORE, AFTER, "--format", "json"))["parse"]["total"]
    assert (parse["change"], parse["interval"], parse["after"]["samples"]) == (10, None, None)
    refused = diff(BEFORE, AFTER, "--fail-over", "0", status=2)
    assert "--value samples" in refused.stderr and not refused.stdout


def test_a_gate_that_watches_nothing_does_not_pass(diff):
    gate = (*COUNTS, "--fail-over", "0")
    assert "filters" in diff(BEFORE, AFTER, *gate, "--comms", "typo", status=1).stderr
    assert "new" in diff(BEFORE, {"app;main": 0}, *gate, status=1).stderr


def test_filters_and_the_percent_limit(diff):
    def symbols(*options):
        return rows_of(diff(BEFORE, AFTER, "--format", "json", *options))

    limited = symbols("--percent-limit", "25")
    assert limited.keys() == {"main", "parse", "draw"}
    assert limited["parse"]["self"]["before"]["percent"] == 20
    assert symbols("--focus", "^pa").keys() == {"main", "parse"}
    assert symbols("--focus", "^pa", "--percentage", "relative")["parse"]["self"]["change"] == 0
    assert diff(BEFORE, AFTER, "-f", "--ignore", "draw|gone|fresh").stdout == (
        "app;main;parse 2000 6000\n")


def test_folded_stacks_have_two_columns_that_flamegraph_pl_reads(diff):
    folded = diff(BEFORE, AFTER, "-f").stdout
    assert folded == ("app;main;draw 7990 13980\napp;main;fresh 0 20\n"
                      "app;main;gone 10 0\napp;main;parse 2000 6000\n")
    need("perl")
    if not FLAMEGRAPH.exists():
        pytest.skip(f"needs {FLAMEGRAPH}")
    picture = subprocess.run(["perl", FLAMEGRAPH], input=folded, capture_output=True, text=True)
    assert "parse (6,000 samples, 30.00%; +20.00%)" in picture.stdout


def test_all_formats_are_written_even_when_the_gate_fails(diff, tmp_path):
    names = [f"out.{ending}" for ending in ("txt", "json", "folded", "svg", "html")]
    after = {**AFTER, "app;<b>\x1b[31m&": 900}
    result = diff(BEFORE, after, *COUNTS, "--fail-over", "0", *(f"-o{n}" for n in names), status=3)
    assert not result.stdout and "\x1b" not in result.stderr
    for name in names:
        text = (tmp_path / name).read_text()
        assert "parse" in text and "\x1b" not in text
    assert "<b>" in "".join(ElementTree.parse(tmp_path / "out.svg").getroot().itertext())


def test_the_help_lists_just_the_formats_of_a_diff(diff):
    def listed(*command):
        text = " ".join(bpfprof(*command, "--help").stdout.split())
        return set(re.split(", | or ", text.split("for stdout: ")[1].split(" (default")[0]))

    assert listed("diff") == {name for name in listed("report") if "cannot hold" not in diff(
        BEFORE, AFTER, "--format", name, status=None).stderr}


@pytest.mark.parametrize("options, complaint", [
    (["third"], "two profiles"),
    (["-o", "out.pb.gz"], "cannot hold a diff"),
    (["--format", "speedscope"], "cannot hold a diff"),
    (["--fail-over", "-1"], "percentage points"),
    (["--fail-over", "nan"], "percentage points"),
    (["--event", "cycles"], "old: the profile has no event"),
])
def test_wrong_usage(diff, options, complaint):
    assert complaint in diff(BEFORE, AFTER, *options, status=2).stderr


def test_names_that_vary_between_builds_match(diff):
    before = ["f.constprop.0", "g.isra.1.part.2", "h [clone .cold]", "a::b::h0123456789abcdef",
              "bpf_prog_0123456789abcdef_tc_[k]", "[libz.so.1+0x10]", "0x7f0010", "same.part.0"]
    after = ["f.constprop.3", "g", "h", "a::b::hfedcba9876543210",
             "bpf_prog_fedcba9876543210_tc_[k]", "[libz.so.1+0x20]", "0x7e0020", "same.part.0"]
    result = diff({f"app-1;{name}": 5 for name in before}, {f"app-2;{name}": 5 for name in after},
                  "-f")
    names = ["[libz.so.1]", "[unknown]", "a::b", "bpf_prog_tc_[k]", "f", "g", "h", "same.part.0"]
    assert result.stdout == "".join(f"app-2;{name} 5 5\n" for name in names)


def test_two_different_programs_stay_apart(diff):
    result = diff({"cc;main;lex": 5}, {"ld;main;link": 5}, "-f")
    assert result.stdout == "cc;main;lex 5 0\nld;main;link 0 5\n"
    assert "no row is in both" in result.stderr


def test_a_stripped_program_that_waits_equals_its_own_folded_stacks(tmp_path):
    saved, folded = tmp_path / "saved.pb.gz", tmp_path / "saved.folded"
    assert run("--wall", "-o", saved, "-o", folded, "--", "sleep", 0.05).returncode == 0
    assert "[sleep+0x" in folded.read_text()
    for pair in ((folded, saved), (saved, folded)):
        rows = rows_of(run("diff", *pair, "--format", "json"))
        assert {row["total"]["change"] for row in rows.values()} == {0}


def test_two_builds_of_a_real_program(tmp_path):
    need("gcc")
    directory = build("""
        gcc $NO_FP -o split-old "$SRC/split.c"
        mkdir new
        sed 's/SPIN(40)/SPIN(240)/' "$SRC/split.c" | gcc $NO_FP -no-pie -xc -o new/split-new -""")
    old, new, folded = (tmp_path / name for name in ("old.pb.gz", "new.pb.gz", "old.folded"))
    for options in (["-o", old, "-o", folded, "--", directory / "split-old"],
                    ["-F", 2000, "-o", new, "--", directory / "new/split-new"]):
        assert run("-e", "cpu-clock", *options).returncode == 0

    result = run("diff", old, new, "--fail-over", 10, "--format", "json")
    assert result.returncode == 3, result.stderr
    assert json.loads(result.stdout)["renamed"] == ["split-old", "split-new"]
    rows = rows_of(result)
    assert {name for name, row in rows.items() if row["regressed"]} - {"outer"} == {"light"}
    assert rows["light"]["total"]["change"] == pytest.approx(30, abs=8)
    assert abs(rows["main"]["total"]["change"]) < 5

    same = rows_of(run("diff", folded, old, "--format", "json"))
    assert {row["total"]["change"] for row in same.values()} == {0}
