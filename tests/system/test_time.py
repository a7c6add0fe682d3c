"""Slices of time, from one recording of a program that says when it slept and stalled."""
import gzip
import json
import os
import re
import shutil
import subprocess
from collections import Counter
from types import SimpleNamespace

import pytest

from browser import browser, use_mouse  # noqa: F401
from harness import Folded, new_directory, parse_json, run, workload
from picture_support import Page
from support import ROOT, TIMEOUT, bpfprof, need, wait_until

QUANTUM = 0.01
FIREFOX = ROOT / "build/firefox-profiler/profiler-cli.js"


@pytest.fixture(scope="module")
def burst():
    """Under --wall a function covers its time even while others have the CPU."""
    directory = new_directory()
    saved = directory / "saved.pb.gz"
    printed = run("--wall", "--time-quantum", "10ms", "-o", saved, "-o", directory / "live.folded",
                  "--", workload("burst"), status=0).stdout
    start = json.loads(report(saved, "--format", "json"))["start_time_ns"] / 1e9
    rested, stalled, recovered = (float(word) - start for word in printed.split())
    return SimpleNamespace(saved=saved, directory=directory, rested=rested, stalled=stalled,
                           recovered=recovered,
                           stall=f"{stalled + QUANTUM:.2f},{recovered - QUANTUM:.2f}")


def report(*args):
    return bpfprof("report", *args, status=0).stdout


def by_time(saved, *options):
    [event] = parse_json(report(saved, "-s", "time", "--format", "json", *options))
    return {float(row["time"]): row["self"] for row in event["rows"]}


def test_a_burst_and_a_sleep_are_found_to_within_a_slice(burst):
    for function, start, end in [("stall", burst.stalled, burst.recovered),
                                 ("rest", burst.rested, burst.stalled)]:
        times = list(by_time(burst.saved, "--focus", f"^{function}$"))
        assert times == sorted(times)
        # A slice is named by its start.
        assert abs(times[0] + QUANTUM / 2 - start) <= 1.1 * QUANTUM
        assert abs(times[-1] + QUANTUM / 2 - end) <= 1.1 * QUANTUM


def test_a_wait_fills_each_of_its_slices(burst):
    weights = sorted(by_time(burst.saved, "--focus", "^rest$").values())
    assert len(weights) >= 19 and 0.9 < weights[len(weights) // 2] / (QUANTUM * 1e9) < 1.1


def test_the_slices_add_up_to_the_untimed_profile(burst):
    whole = Folded((burst.directory / "live.folded").read_text())
    thirds = [Folded(report(burst.saved, "-f", "--time", part)).stacks
              for part in ("0%-30%", "30%-40% 70%-100%", "40%-70%")]
    assert sum(thirds, Counter()) == whole.stacks
    assert sum(by_time(burst.saved).values()) == whole.total
    wide = by_time(burst.saved, "--time-quantum", "100ms")
    assert sum(wide.values()) == whole.total and list(wide)[:3] == [0, 0.1, 0.2]


def test_a_range_holds_only_what_ran_in_it(burst):
    Folded(report(burst.saved, "-f", "--time", burst.stall)).expect(
        "100 100 ;main;stall(;|$)", among="^burst;")
    table = report(burst.saved, "--time", "0.1,0.3")
    assert "# Time quantum: 10 ms\n# Time range: 0.100 to 0.300 (sec)\n" in table


def test_a_stall_is_compared_with_the_rest_of_its_run(burst):
    table = bpfprof("diff", "--time", f"rest:{burst.stall}", "-s", "sym", "--comms", "burst",
                    "--percentage", "relative", burst.saved, status=0).stdout
    [(before, after)] = re.findall(r"^ *([\d.]+)% +([\d.]+)% .*\] stall$", table, re.M)
    assert float(before) < 10 and float(after) == 100


def test_saving_again_keeps_the_slices_and_pprof_passes_over_them(burst, tmp_path):
    need("go")
    again, rewritten = tmp_path / "again.pb.gz", tmp_path / "rewritten.pb.gz"
    report(burst.saved, burst.saved, "-o", again)
    assert by_time(again) == pytest.approx(
        {time: 2 * weight for time, weight in by_time(burst.saved).items()}, abs=100)
    subprocess.run(["go", "tool", "pprof", "-proto", "-output", rewritten, burst.saved], check=True)
    assert Folded(report(rewritten, "-f")).total == Folded(report(burst.saved, "-f")).total
    assert "--time-quantum 10ms" in bpfprof("report", rewritten, "-s", "time", status=2).stderr


def test_refusals_say_what_to_do(burst):
    old = ROOT / "tests/fixtures/format-1.pb.gz"
    for args, words in [(["report", old, "--time", "1,2"], "record with --time-quantum"),
                        (["report", old, "--format", "perf-script"], "record with --time-quantum"),
                        (["diff", old, "--time", "1,2:rest"], "record with --time-quantum"),
                        (["report", burst.saved, "--time", "900,"], "seconds from its start"),
                        (["report", burst.saved, "--time-quantum", "15ms"], "a multiple"),
                        (["-s", "time", "--", "true"], "add --time-quantum"),
                        (["--format", "perf-script", "--", "true"], "add --time-quantum"),
                        (["--time-quantum", "999us", "--", "true"], "takes 1ms")]:
        assert words in bpfprof(*args, status=2).stderr


def test_each_interval_counts_from_its_own_start():
    text = run("-e", "cpu-clock", "-I", "200ms", "--time-quantum", "50ms", "-s", "time", "--format",
               "json", "--", workload("chain"), 600, status=0).stdout
    reports = [json.loads(line) for line in text.splitlines()]
    assert len(reports) >= 3
    for result in reports:
        assert all(float(row["time"]) < result["duration_ns"] / 1e9 + 0.05
                   for row in result["events"][0]["rows"])
    assert len(reports[1]["events"][0]["rows"]) >= 2


@pytest.mark.long
def test_three_seconds_of_a_simple_program_are_small(tmp_path):
    saved = tmp_path / "saved.pb.gz"
    run("-e", "cpu-clock", "--time-quantum", "10ms", "-o", saved, "--", workload("chain"), 3000,
        status=0)
    assert len(by_time(saved)) >= 290 and saved.stat().st_size < 30_000


@pytest.mark.long
def test_old_slices_get_coarser_within_the_budget(tmp_path):
    saved = tmp_path / "saved.pb.gz"
    run("-e", "cpu-clock", "-F", 15000, "--max-memory", "8M", "--time-quantum", "1ms", "-o", saved,
        "--", workload("branches"), 4000, status=0)
    assert re.search(r"^# Time quantum: 1 ms, but up to \d+ ms in the first", report(saved), re.M)
    [event] = parse_json(report(saved, "--format", "json"))
    assert event["samples"] == event["taken"] and sum(by_time(saved).values()) == event["period"]


def test_perfs_text_has_every_sample_in_order(burst):
    result = bpfprof("report", burst.saved, "--format", "perf-script", status=0)
    record = r"\S+ \d+/\d+ \[\d+\] (\d+\.\d{6}): (\d+) wall:(\n\t *[0-9a-f]+ .+ \(.+\))+"
    heads = [re.fullmatch(record, text) for text in result.stdout.split("\n\n")[:-1]]
    times = [float(head[1]) for head in heads]
    assert times == sorted(times) and "slices of 10 ms" in result.stderr
    assert sum(int(head[2]) for head in heads) == Folded(report(burst.saved, "-f")).total


def test_firefoxs_format_has_every_sample(burst, tmp_path):
    report(burst.saved, "-o", tmp_path / "a.firefox.json.gz")
    threads = json.loads(gzip.decompress((tmp_path / "a.firefox.json.gz").read_bytes()))["threads"]
    assert {"burst", "ticker"} == {thread["name"] for thread in threads}
    assert sum(sum(thread["samples"]["weight"]) for thread in threads) == pytest.approx(
        Folded(report(burst.saved, "-f")).ms(""))


@pytest.mark.long
@pytest.mark.parametrize("ending", ["firefox.json.gz", "perf-script"])
def test_firefox_profiler_finds_the_stall(burst, tmp_path, ending):
    node = shutil.which(ROOT / "build/runtimes/node-24/bin/node")
    if not node or not FIREFOX.exists():
        pytest.skip("needs tools/fetch-runtimes --long and tools/fetch-firefox-profiler")

    def ask(*words):
        variables = {**os.environ, "PROFILER_CLI_SESSION_DIR": str(sessions)}
        return subprocess.run([node, FIREFOX, *words], capture_output=True, text=True,
                              timeout=TIMEOUT, env=variables).stdout

    sessions, path = new_directory(), tmp_path / f"burst.{ending}"
    report(burst.saved, "--comms", "burst", "-o", path)
    # It gives up waiting for its own daemon after half a second.
    ask("load", path, "--symbol-server", "http://127.0.0.1:9")
    try:
        wait_until(lambda: "burst" in ask("profile", "info"))
        ask("zoom", "push", f"{burst.stalled + 0.05:.2f},{burst.recovered - 0.05:.2f}")
        functions = json.loads(ask("thread", "samples", "--json"))["topFunctionsByTotal"]
    finally:
        ask("stop", "--all")
    shares = {function["name"]: function["totalPercentage"] for function in functions}
    assert shares["burst!stall"] > 99.9 and "burst!steady" not in shares


def drag(page, start, end):
    """Between two points of the timeline, in pixels from its corner."""
    box = page.driver.execute_script(
        "return document.getElementById('time-canvas').getBoundingClientRect().toJSON()")
    start, end = ((box["x"] + x, box["y"] + y) for x, y in (start, end))
    use_mouse(page.driver, start, "down", end, "up")


def selection(page):
    return re.search(r"time=([\d.]+)%2C([\d.]+)", page.driver.current_url).expand(r"\1,\2")


@pytest.fixture
def page(burst, browser, tmp_path):  # noqa: F811
    report(burst.saved, "-o", tmp_path / "burst.html")
    return Page(browser, tmp_path / "burst.html", "")


@pytest.mark.unsanitized
def test_dragging_over_the_tracks_selects_what_time_does(burst, page):
    def x_of(seconds):
        return page.driver.execute_script(
            "const canvas = document.getElementById('time-canvas');"
            "const data = JSON.parse(document.getElementById('profile').textContent);"
            "const {time} = data.trees[0].parts;"
            "return 170 + (canvas.clientWidth - 170) * arguments[0] * 100 / time.end", seconds)

    drag(page, (x_of(burst.stalled + 0.03), 30), (x_of(burst.recovered - 0.03), 30))
    text = report(burst.saved, "--time", selection(page), "--format", "json")
    [event] = json.loads(text)["events"]
    page.reload()
    assert f" {event['samples']:,} samples" in page.status()[1]
    assert "stall" in page.rows("functions") and "steady" not in page.rows("functions")
    drag(page, (20, 68), (20, 68))
    assert "tick" in page.rows("functions") and "stall" not in page.rows("functions")
    page.find("#time-clear").click()
    assert {"steady", "stall", "tick"} <= set(page.rows("functions"))


@pytest.mark.unsanitized
def test_the_heat_map_selects_from_cell_to_cell_and_a_label_groups(page):
    page.find("#time-heat").click()
    drag(page, (70, 138 - 13), (70, 138 - 59))
    assert selection(page) == "0.1,0.5"
    page.find("#group option[value=comm]").click()
    assert {page.point(0.01, 1)[0], page.point(0.99, 1)[0]} == {"comm=burst", "comm=ticker"}
    page.driver.get(page.driver.current_url.split("#")[0] + "#time=x,&task==&group=no&timeline=9")
    page.wait_for_frame("all")
    assert not page.find("#time-clear").is_displayed()
