"""What the reports say about real runs, and what their other readers make of them."""
import json
import os
import re
import subprocess
import unicodedata
from pathlib import Path
from xml.etree import ElementTree

import pytest

from harness import TIMEOUT, build, new_directory, parse_table, profile, run, workload
from support import need

FLAMEGRAPH = Path("/usr/share/perl5/Devel/NYTProf/flamegraph.pl")


def rows_by_symbol(table):
    return {row["Symbol"]: row for row in parse_table(table)}


def test_callers_share_a_total_and_only_the_leaf_has_self():
    result = run("-e", "cycles:pp", "-F", 4000, "--", workload("chain"), 300)
    assert result.returncode == 0
    assert re.match(r"# Samples: \d+K? of event '[^']+'\n"
                    r"# Event count \(approx\.\): \d+\n"
                    r"# Total sampling time  : \d+\.\d{6} \(sec\)\n"
                    r"# Lost samples: 0\n", result.stdout)
    rows = rows_by_symbol(result.stdout)
    leaf = rows["[.] a"]
    assert leaf["Self"] > 92 and leaf["Total"] > 97
    for caller in "main", "c", "b":
        row = rows[f"[.] {caller}"]
        assert (row["Command"], row["Shared Object"]) == ("chain", "chain")
        assert row["Total"] == pytest.approx(leaf["Total"], abs=0.2)
        assert row["Self"] < 0.2


def test_recursion_counts_once():
    result = profile("--", workload("recursion"))
    rows = rows_by_symbol(result.table)
    assert max(row["Total"] for row in rows.values()) <= 100
    assert 55 < rows["[.] direct"]["Total"] < 65
    assert 35 < rows["[.] ping"]["Total"] < 45
    assert result.row(symbol="direct")["total"] == result.folded.weight(";direct(;|$)")


def test_stripped_functions_are_one_row_each_and_a_note_names_their_file():
    need("gcc", "nm")
    directory = build('gcc $NO_FP -o named "$SRC/tiny_calls.c"; strip -o nameless named')
    symbols = subprocess.check_output(["nm", directory / "named"], text=True)
    starts = {name: int(address, 16)
              for address, name in re.findall(r"^(\w+) [tT] (\w+)$", symbols, re.M)}
    result = profile("--", directory / "nameless")

    # In a position-independent program from GNU ld, addresses of code are also offsets.
    busy = {row["symbol"] for row in result.rows if row["dso"] == "nameless" and row["self"]}
    functions = {f"[nameless+{starts[name]:#x}]" for name in ("first", "second", "third")}
    assert functions <= busy
    assert len(busy) <= 7
    [note] = [line for line in result.stderr.splitlines() if "without names" in line]
    assert "nameless" in note and "debug symbols" in note


def test_a_good_run_needs_no_note():
    assert profile("--", workload("chain")).stderr == ""


HOSTILE_THREADS = {
    b"a;b\nc 12": "a;b\nc 12",
    b"\x1b[2J\x1b]0;x\x07": "\x1b[2J\x1b]0;x\x07",
    b"bad\xff\xfe": "bad\ufffd\ufffd",
    b"<b>\"&'\\": "<b>\"&'\\",
    "\u009b31m\u202ex\r".encode(): "\u009b31m\u202ex\r",
    "1234567890123€".encode(): "1234567890123\ufffd",  # the kernel cuts it mid-character
}


@pytest.fixture(scope="module")
def hostile():
    directory = workload("renamed").parent
    program = os.fsencode(directory) + b"/x;\n\x1b[1m\xff"
    subprocess.run([b"objcopy", b"--redefine-sym", b"work=<svg>;\n\x1b[31m\xff 7",
                    directory / "renamed", program], check=True)
    return profile("--", os.fsdecode(program), *map(os.fsdecode, HOSTILE_THREADS))


def controls_in(text):
    return {c for c in text if unicodedata.category(c) in ("Cc", "Cf")} - {"\n"}


def test_hostile_names_in_json(hostile):
    rows = [row for row in hostile.rows if row["symbol"] == "<svg>;\n\x1b[31m\ufffd 7"]
    assert {row["dso"] for row in rows} == {"x;\n\x1b[1m\ufffd"}
    assert ({re.sub("\ufffd+", "\ufffd", row["comm"]) for row in rows}
            == {re.sub("\ufffd+", "\ufffd", name) for name in HOSTILE_THREADS.values()})
    assert not controls_in((hostile.directory / "profile.json").read_bytes().decode())


def test_hostile_names_in_the_table(hostile):
    assert not controls_in(hostile.table + hostile.stderr)
    lines = [line for line in hostile.table.split("\n")[:-1] if not line.startswith("#")]
    assert len(lines) == len(hostile.rows)
    assert all(re.match(r" *[\d.]+% +[\d.]+%  ", line) for line in lines)


def test_hostile_names_in_folded_stacks(hostile):
    assert not controls_in("\n".join(hostile.folded.stacks))
    assert not [stack for stack in hostile.folded.stacks if re.search(r" \d+$", stack)]
    hostile.folded.expect(r"""
        92 100 ^[^;]+;_start;.*;main;<svg>:  \[31m�.7$
        12 21 ^a:b c 12;_start;""")


def draw(result):
    """The percentages in flamegraph.pl's picture, by title."""
    need("perl")
    if not FLAMEGRAPH.exists():
        pytest.skip("needs libdevel-nytprof-perl")
    drawn = subprocess.run(["perl", FLAMEGRAPH, result.directory / "profile.folded"],
                           capture_output=True, check=True, timeout=TIMEOUT)
    assert drawn.stderr == b""
    titles = ElementTree.fromstring(drawn.stdout).iter("{http://www.w3.org/2000/svg}title")
    return [(name, float(percent)) for title in titles
            for name, percent in re.findall(r"^(.*) \([\d,]+ samples, ([\d.]+)%\)$", title.text)]


def test_flamegraph_pl_draws_the_folded_output():
    result = profile("--", workload("split"))
    boxes = dict(draw(result))
    for name, share in ("heavy", 60), ("outer", 40), ("medium", 30), ("light", 10):
        assert boxes[name] == pytest.approx(share, abs=5)
        assert boxes[name] == pytest.approx(result.folded.share(f";{name}(;|$)"), abs=0.02)


def test_flamegraph_pl_draws_hostile_names(hostile):
    shares = [share for name, share in draw(hostile) if "svg" in name]
    assert len(shares) == len(HOSTILE_THREADS) and sum(shares) > 95


def test_a_filter_that_matches_nothing_says_so():
    result = run("-e", "cpu-clock", "-f", "--comms", "chain,nobody", "--focus", "no_such", "--",
                 workload("chain"), 20)
    assert (result.returncode, result.stdout) == (0, "")
    assert "--comms 'nobody' matches nothing" in result.stderr
    assert "--focus 'no_such' matches nothing" in result.stderr
    assert "'chain'" not in result.stderr


def test_a_wrong_ratio_is_refused_before_the_command_runs(tmp_path):
    result = run("-e", "cpu-clock,task-clock", "--ratio", "task-clock/cpu-clok", "--",
                 "touch", tmp_path / "ran")
    assert result.returncode == 2 and "did you mean 'cpu-clock'?" in result.stderr
    assert not (tmp_path / "ran").exists()


def test_a_wrong_ratio_is_refused_in_formats_that_show_none():
    result = run("report", "-f", "--ratio", "a/b", "-", input="main;work 3\n")
    assert result.returncode == 2 and "--ratio 'a/b'" in result.stderr and not result.stdout


def test_two_clocks_have_a_ratio_of_one_in_every_row():
    result = run("-e", "cpu-clock,task-clock", "--ratio", "task-clock/cpu-clock",
                 "--counts", "--format", "json", "--", workload("split"))
    report = json.loads(result.stdout)
    rows = {row["symbol"]: row for row in report["side_by_side"]}
    for name in "heavy", "medium":
        assert rows[name]["self_ratio"] == pytest.approx(1, abs=0.2)
    assert rows["main"]["total_ratio"] == pytest.approx(report["ratio"]["overall"], abs=0.05)
    assert [event["name"] for event in report["counts"]["events"]] == [
        event["name"] for event in report["events"]]


# Four standard errors of the difference between two shares of 1600 samples.
NOISE = 7
SPLIT = "main", "outer", "heavy", "medium", "light"


@pytest.fixture(scope="module")
def both_reports():
    """A function from our options and perf's to the two tables of one workload."""
    def perf(*args):
        return subprocess.run(["perf", *args], cwd=directory, capture_output=True, text=True,
                              env={**os.environ, "PERF_CONFIG": "/dev/null"}, timeout=TIMEOUT)

    def reports(ours, theirs):
        our = run("report", "--no-inline", *ours.split(), directory / "ours.pb.gz")
        their = perf("report", "-i", "perf.data", "--stdio", "--no-inline", *theirs.split())
        assert (our.returncode, their.returncode) == (0, 0), our.stderr + their.stderr
        return our.stdout, their.stdout

    need("perf")
    directory = new_directory()
    if perf("--version").returncode:
        pytest.skip("needs a perf for this kernel")
    program = workload("split", "$FP")
    perf("record", "-o", "perf.data", "-N", "--no-bpf-event", "-g", "-e", "cpu-clock", "-F", "4000",
         program).check_returncode()
    run("-e", "cpu-clock", "-o", directory / "ours.pb.gz", "--", program).check_returncode()
    return reports


def shares_by_keys(table):
    """{(the words of a row's keys, column): share}, of the workload's own rows."""
    rows = re.findall(r"^ *([\d.]+)% +([\d.]+)% +(.*)", table, re.M)
    return {(*re.findall(r"[a-z]+", keys), column): float(share) for total, own, keys in rows
            for column, share in (("total", total), ("self", own))
            if float(total) > 4 and set(keys.split()) <= {"split", "[.]", "[other]", "-", *SPLIT}}


@pytest.mark.parametrize("ours, theirs, rows", [
    ("", "", 5),
    ("-s comm,symbol --parent ^(outer|light)$", "-s comm,symbol -p ^(outer|light)$", 8),
    ("-s dso --parent ^(heavy|light)$ -x", "-s dso -p ^(heavy|light)$ -x", 2),
])
def test_keys_and_parents_agree_with_perf(both_reports, ours, theirs, rows):
    our, their = map(shares_by_keys, both_reports(ours, f"{theirs} --children -g graph,100,callee"))
    assert len(our) == 2 * rows
    assert our == pytest.approx(their, abs=NOISE)


def graphs_by_symbol(table):
    """{symbol: [(function, share or None)]}, of the workload's own functions."""
    graphs, lines, share = {}, [], None
    for line in table.splitlines():
        if row := re.search(r"% .*\[.\] (\S+)", line):
            lines, share = graphs.setdefault(row[1], []), None
            continue
        if percent := re.search(r"([\d.]+)%", line):
            share = float(percent[1])
        if (name := re.search(r"[a-z_]\w*$", line)) and name[0] in SPLIT:
            lines.append((name[0], share))
            share = None
    return graphs


@pytest.mark.parametrize("options, graph", [
    ("--children", "graph,4,caller"),
    ("--children", "fractal,15,caller"),
    ("--no-children", "graph,4,callee"),
    ("--no-children", "flat,4,callee"),
])
def test_call_graphs_agree_with_perf(both_reports, options, graph):
    options += " -s dso,symbol"
    our, their = map(graphs_by_symbol,
                     both_reports(f"{options} --graph {graph}", f"{options} -g {graph}"))
    for symbol in SPLIT if "--children" in options else SPLIT[2:]:
        names = [name for name, _ in our[symbol]]
        assert symbol in names and names == [name for name, _ in their[symbol]]
        for (name, share), (_, expected) in zip(our[symbol], their[symbol]):
            # A stray sample in a caller, or in the kernel, makes a branch where there was none.
            if share and expected:
                assert share == pytest.approx(expected, abs=NOISE), (symbol, name)
    if "--children" in options:
        assert all(share for name, share in our["main"] + their["main"] if name != "main")
