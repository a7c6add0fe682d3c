"""What the reports say about real runs, and what their other readers make of them."""
import os
import re
import subprocess
import unicodedata
from pathlib import Path
from xml.etree import ElementTree

import pytest

from harness import TIMEOUT, build, parse_table, profile, run, workload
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


def test_self_and_total_agree_with_perf(tmp_path):
    def perf(*args):
        return subprocess.run(["perf", *args], cwd=tmp_path, capture_output=True, text=True,
                              env={**os.environ, "PERF_CONFIG": "/dev/null"}, timeout=TIMEOUT)

    need("perf")
    if perf("--version").returncode:
        pytest.skip("needs a perf for this kernel")
    program = workload("split", "$FP")
    ours = rows_by_symbol(profile("--", program).table)
    perf("record", "-o", "perf.data", "-N", "--no-bpf-event", "-g", "-e", "cpu-clock", "-F", "4000",
         program).check_returncode()
    report = perf("report", "-i", "perf.data", "--children", "--stdio", "-g", "none",
                  "-s", "symbol").stdout
    theirs = {symbol: (float(total), float(own)) for total, own, symbol
              in re.findall(r"^ *([\d.]+)% +([\d.]+)% +(\[\.\] \w+)", report, re.M)}
    for name in "main", "outer", "heavy", "medium", "light":
        row = ours[f"[.] {name}"]
        assert (row["Total"], row["Self"]) == pytest.approx(theirs[f"[.] {name}"], abs=4), name
