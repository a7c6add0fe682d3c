"""diff --absolute, several runs a side, and the summary for a pull request."""
import json
import random
import subprocess

import pytest

from harness import run, workload
from support import bpfprof, need

COUNTS = ("--value", "samples")
BASE = {"app;main;parse": 20000, "app;main;draw": 65000}


def scaled(stacks, factor):
    return {stack: round(count * factor) for stack, count in stacks.items()}


@pytest.fixture
def diff(tmp_path):
    def compare(old_runs, new_runs, *options, status=0):
        operands = []
        for side, runs in ("old", old_runs), ("new", new_runs):
            operands.append(f"--{side}")
            for number, stacks in enumerate(runs):
                operands.append(f"{side}{number}")
                (tmp_path / operands[-1]).write_text(
                    "".join(f"{stack} {count}\n" for stack, count in stacks.items()))
        return bpfprof("diff", *COUNTS, *options, *operands, cwd=tmp_path, status=status)

    return compare


def test_twice_as_slow_everywhere(diff):
    sides = [BASE], [scaled(BASE, 2)]
    by_share = diff(*sides, "--fail-over", "5")
    assert "+100.0%" in by_share.stdout and "add --absolute" in by_share.stderr
    assert "the total grew" in diff(*sides, "--absolute", "--fail-over", "5%", status=3).stderr


def test_an_optimisation(diff):
    sides = [BASE], [{**BASE, "app;main;draw": 31000}]
    assert "add --absolute" in diff(*sides, "--fail-over", "5", status=3).stderr
    report = diff(*sides, "--absolute", "--fail-over", "5%", "--format", "json")
    [event] = json.loads(report.stdout)["events"]
    changes = {row["symbol"]: row["total"]["change"] for row in event["rows"]}
    assert changes == pytest.approx({"main": -40, "draw": -40, "parse": 0})
    assert event["total"]["change"] == pytest.approx(-40)


def test_a_row_fails_although_the_total_stays(diff):
    moved = {"app;main;parse": 30000, "app;main;draw": 55000}
    notes = diff([BASE], [moved], "--absolute", "--fail-over", "5%", status=3).stderr
    assert "parse" in notes and "the total grew" not in notes


def test_the_interval_of_runs_is_welchs(diff):
    old, new = ([{"app;f": 1000 * count} for count in side]
                for side in ([96, 98, 100, 102, 104], [106, 108, 110, 112, 114]))
    report = json.loads(diff(old, new, "--absolute", "--format", "json").stdout)
    # The standard error is 2, and t for 8 degrees of freedom and 99% on one side is 2.896.
    assert report["events"][0]["total"]["interval"] == pytest.approx([4.207, 15.793], abs=0.01)
    assert report["runs"] == [5, 5]


def test_noise_between_runs_is_not_a_regression(diff):
    rng = random.Random(1)

    def failures(runs, slowdown):
        def side(factor):
            return [scaled(BASE, factor * rng.gauss(1, 0.03)) for _ in range(runs)]

        return sum(diff(side(1), side(slowdown), "--absolute", "--fail-over", "0",
                        status=None).returncode == 3 for _ in range(40))

    assert failures(1, 1) >= 10
    assert failures(5, 1) <= 2
    assert failures(5, 1.1) >= 36


def test_markdown_keeps_names_as_text(diff):
    need("cmark-gfm")
    name = "a|b`[link](to)`*c*"
    summary = diff([BASE], [{**BASE, f"app;main;{name}": 9000}], "--absolute", "--fail-over", "5%",
                   "--format", "markdown", status=3).stdout
    page = subprocess.run(["cmark-gfm", "-e", "table", "--unsafe"], input=summary, text=True,
                          capture_output=True, check=True).stdout
    assert "<table>" in page and "+10.6%" in page
    assert "<code>a|b'[link](to)'*c*</code>" in page
    assert "<em>" not in page and "<a " not in page


@pytest.mark.parametrize("words, cause", [
    (["--old", "a"], "--old FILE... --new FILE..."),
    (["a", "--old", "b", "--new", "c"], "--old FILE... --new FILE..."),
    (["--old", "-", "-", "--new", "c"], "stdin"),
])
def test_wrong_sides(words, cause):
    assert cause in bpfprof("diff", *words, status=2).stderr


def test_repeated_recordings(tmp_path):
    for name, ms in ("old", 50), ("new", 100):
        run("record", "-e", "cpu-clock", "--repeat", 3, "-o", tmp_path / f"{name}.pb.gz",
            workload("chain"), ms, status=0)
    report = json.loads(bpfprof("diff", "--absolute", "--format", "json", "old.pb.gz", "new.pb.gz",
                                cwd=tmp_path, status=0).stdout)
    total = report["events"][0]["total"]
    assert report["runs"] == [3, 3]
    assert [total[side]["cost"] for side in ("before", "after")] == pytest.approx([0.05, 0.1], 0.4)


def test_each_run_gets_the_whole_input(tmp_path):
    (tmp_path / "input").write_text("line\n")
    with open(tmp_path / "input") as file:
        result = run("--repeat", 2, "-o", tmp_path / "x.txt", "--", "cat", stdin=file, status=0)
    assert result.stdout == "line\n" * 2


def test_a_run_that_fails_ends_the_repeats(tmp_path):
    result = run("--repeat", 3, "--", "sh", "-c", "echo x >> log; exit 5", cwd=tmp_path, status=5)
    assert (tmp_path / "log").read_text() == "x\n" and "run 1 failed" in result.stderr
    assert "--repeat runs a command" in run("--repeat", 2, "-a", 1, status=2).stderr
