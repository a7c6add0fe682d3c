"""What the installed perf records is read as perf reads it."""
import functools
import gzip
import json
import re
import shutil
import subprocess
from collections import Counter

import pytest

from harness import Folded, build, new_directory, parse_json, run, workload
from support import TIMEOUT, need, need_root

WAYS = {
    "flat": ("$NO_FP", "-e cpu-clock"),
    "chains of two events": ("$FP", "-e cpu-clock -e page-faults/period=1/ -g"),
    "group": ("$FP", "-e {cpu-clock,task-clock}:S -g --no-inherit"),
    "dwarf": ("$NO_FP", "-e cpu-clock --call-graph dwarf"),
    "compressed": ("$NO_FP", "-e cpu-clock --call-graph dwarf -z"),
    "pipe": ("$FP", "-e cpu-clock -g --sample-cpu -o -"),
}


def perf(*words, **options):
    need("perf")
    need_root()
    return subprocess.run(["perf", "--buildid-dir", new_directory(), *map(str, words)], check=True,
                          stdin=subprocess.DEVNULL, capture_output=True, timeout=TIMEOUT,
                          **options).stdout


def record(options, *command):
    directory = new_directory()
    piped = perf("record", "-N", "--no-bpf-event", "-F", 2000, "-o", "perf.data",
                 *options.split(), "--", *command, cwd=directory)
    if piped:
        (directory / "perf.data").write_bytes(piped)
    return directory / "perf.data"


@functools.cache
def recorded(way):
    flags, options = WAYS[way]
    return record(options, workload("split", flags))


@functools.cache
def script(way, *options):
    return perf("script", "-i", recorded(way), "--no-inline", *options, text=True)


def events(path, *options, **popen):
    return parse_json(run("report", "--format", "json", "--no-inline", "-s", "symbol", *options,
                          path, status=0, **popen).stdout)


def self_shares(event):
    return {row["symbol"]: 100 * row["self"] / event["period"] for row in event["rows"]}


@pytest.mark.parametrize("way", WAYS)
def test_counts_and_shares_are_perfs(way):
    counts, periods, in_function = Counter(), Counter(), Counter()
    for line in script(way, "-G", "-F", "event,period,ip,sym").splitlines():
        period, name, _, symbol = line.split(None, 3)
        counts[name[:-1]] += 1
        periods[name[:-1]] += int(period)
        in_function[name[:-1], symbol] += int(period)
    ours = events(recorded(way))
    assert {event["name"]: event["samples"] for event in ours} == counts
    assert {event["name"]: event["period"] for event in ours} == periods
    name, shares = ours[0]["name"], self_shares(ours[0])
    for function in "heavy", "medium", "light":
        assert shares[function] > 1
        assert shares[function] == pytest.approx(
            100 * in_function[name, function] / periods[name], abs=0.1)


@pytest.mark.parametrize("way", ["dwarf", "compressed", "chains of two events"])
def test_stacks_are_whole(way):
    folded = Folded(run("report", "-f", "--no-inline", recorded(way), status=0).stdout)
    assert folded.share(";main;outer;medium(;|$)", among=";medium") > 99


def test_kernel_names_are_perfs():
    path = record("-e cpu-clock", "dd", "if=/dev/urandom", "of=/dev/null", "bs=1M", "count=30")
    theirs = Counter(line.split()[1] for line in
                     perf("script", "-i", path, "-F", "ip,sym", text=True).splitlines())
    [(name, count)] = theirs.most_common(1)
    [row] = [row for row in events(path)[0]["rows"] if row["symbol"] == name]
    assert (row["kind"], row["self_samples"]) == ("kernel", count)


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize("way", ["dwarf", "pipe"])
def test_stdin_and_gzip_make_no_difference(way, pack):
    piped = run("report", "-f", input=pack(recorded(way).read_bytes()), text=False, status=0)
    assert piped.stdout.decode() == run("report", "-f", recorded(way), status=0).stdout


@pytest.mark.parametrize("way", ["flat", "chains of two events", "pipe"])
@pytest.mark.parametrize("options, ending", [((), "\n"), (("--header", "--ns"), "\r\n")])
def test_the_text_of_perf_script_gives_the_same(way, options, ending):
    text = script(way, *options).replace("\n", ending)
    ours = json.loads(run("report", "--format", "json", "-s", "symbol", input=text,
                          status=0).stdout)["events"]
    expected = events(recorded(way))
    assert ({event["name"]: (event["samples"], event["period"]) for event in ours}
            == {event["name"]: (event["samples"], event["period"]) for event in expected})
    [clock] = [event for event in ours if event["name"] == "cpu-clock"]
    assert self_shares(clock)["heavy"] == self_shares(expected[0])["heavy"]


def test_times_are_kept():
    for source in ({"input": script("pipe")},
                   {"input": recorded("pipe").read_bytes(), "text": False}):
        early = run("report", "-f", "--time", "0%-10%", status=0, **source).stdout
        assert "heavy" in str(early) and "light" not in str(early)


@pytest.mark.parametrize("options", ["-e cpu-clock", "-e cpu-clock --no-buildid"])
def test_a_binary_that_was_rebuilt_gives_no_names(options):
    directory = new_directory()
    shutil.copy(workload("branchy"), directory / "app")
    path = record(options, directory / "app", 20_000_000)
    assert self_shares(events(path)[0])["work"] > 50
    shutil.copy(build('gcc $NO_FP -Dwork=impostor -O1 -o app "$SRC/branchy.c"') / "app", directory)
    result = run("report", "-f", path, status=0)
    assert not re.search("impostor|work", result.stdout) and "gone or changed" in result.stderr
    if "--no-buildid" not in options:
        assert self_shares(events(path, "--debug-dir", workload("branchy").parent)[0])["work"] > 50


def test_children_keep_their_names_across_fork_and_exec():
    path = record("-e cpu-clock", "sh", "-c", f"{workload('branchy')} 20000000; true")
    assert Folded(run("report", "-f", path, status=0).stdout).share("^branchy;work$") > 50


def test_diff_and_annotate_read_it():
    assert "heavy" in run("diff", recorded("dwarf"), recorded("flat"), status=0).stdout
    assert "ret" in run("annotate", recorded("flat"), "heavy", status=0).stdout


def test_a_file_that_is_cut_short_is_refused(tmp_path):
    whole = recorded("flat").read_bytes()
    for size in 12, 200, len(whole) // 2:
        (tmp_path / "cut").write_bytes(whole[:size])
        assert "cut short or corrupt" in run("report", tmp_path / "cut", status=1).stderr
