"""Pictures of a live recording, which has what folded input lacks: events, tasks and cut stacks."""
import json
import os

import pytest

from browser import browser, wait_for  # noqa: F401
from harness import run, workload
from picture_support import Page
from support import bpfprof
from test_probes import probed
from test_targets import cgroup, named_cgroup  # noqa: F401


def test_events_and_cut_stacks_are_shown(browser, tmp_path):  # noqa: F811
    outputs = [tmp_path / f"p.{ending}" for ending in ("html", "json", "speedscope.json", "svg")]
    run("-e", "cpu-clock,task-clock", "--event", "task-clock", "--max-stack", "2",
        *(f"-o{path}" for path in outputs), "--", workload("chain"), "200", status=0)
    events = json.loads(outputs[1].read_text())["events"]
    page = Page(browser, outputs[0])
    for event in reversed(events):
        assert page.find("#event").get_property("value") == event["name"]
        assert page.status()[1].endswith(f"{event['samples']:,} samples")
        assert f"Truncated stacks: {event['truncated']} " in page.find("#notices").text
        assert [page.point(0.1, row)[0] for row in (1, 2)] == ["chain", "[truncated]"]
        page.press("e")

    speedscope = json.loads(outputs[2].read_text())
    assert speedscope["activeProfileIndex"] == 1
    assert [(profile["unit"], sum(profile["weights"])) for profile in speedscope["profiles"]] == [
        ("nanoseconds", event["period"]) for event in events]
    assert f"Truncated stacks: {events[1]['truncated']} " in outputs[3].read_text()


@pytest.mark.unsanitized
def test_a_comparison_has_every_event_and_warns_of_different_ones(browser, tmp_path):  # noqa: F811
    both, clock, faults = (tmp_path / f"{name}.pb.gz" for name in ("both", "clock", "faults"))
    for path, events in (both, "cpu-clock,faults"), (clock, "cpu-clock"), (faults, "faults"):
        run("-e", events, "-o", path, "--", workload("chain"), "20", status=0)

    def compare(*paths):
        notes = bpfprof("diff", "-o", tmp_path / "diff.html", *paths, status=0).stderr
        page = Page(browser, tmp_path / "diff.html")
        for note in notes.splitlines():
            assert note.removeprefix("bpfprof: ").lower() in page.find("#notices").text.lower()
        return page

    assert compare(both, both).texts("#event option") == ["cpu-clock", "faults"]
    assert "'faults' is left out" in compare(both, clock).find("#notices").text
    page = compare(clock, faults)
    assert "Comparing shares of different events" in page.find("#notices").text
    assert page.texts("#summary b") == []


@pytest.mark.unsanitized
def test_units_and_containers_are_frames(browser, named_cgroup, tmp_path):  # noqa: F811
    unit, container = rf"getty\x2d{os.getpid()}@tty1.service", f"{os.getpid():012}" + "ab" * 26
    places = [named_cgroup(unit), named_cgroup(f"docker-{container}.scope")]
    run("-e", "cpu-clock", "-s", "unit,container,symbol", "-o", tmp_path / "p.html", "--", "sh",
        "-c", 'echo $$ >"$1"; "$0" 300; echo $$ >"$2"; "$0" 100', workload("chain"), *places,
        status=0)
    page = Page(browser, tmp_path / "p.html")
    assert [page.point(0.3, row)[0] for row in (1, 2)] == [unit, "[no container]"]
    assert page.point(0.82, 2, click=True)[0] == container
    page.reload()
    assert page.status()[0] == container
    assert unit not in page.rows("functions") and page.search("getty") == "No match"


def time_text(ns):
    power = min((len(str(ns)) - 1) // 3, 3)
    value = ns / 1000**power
    return f"{value:.{(value < 100) + (value < 10)}f} {('ns', 'µs', 'ms', 's')[power]}"


@pytest.mark.unsanitized
def test_timed_calls_have_a_histogram_and_the_tables_figures(browser, tmp_path):  # noqa: F811
    run("-e", "latency:probed:serve", "-s", "symbol", "-o", tmp_path / "p.html",
        "-o", tmp_path / "p.json", "--", probed(), "timed", status=0)
    [event] = json.loads((tmp_path / "p.json").read_text())["events"]
    page = Page(browser, tmp_path / "p.html")

    def figures(latency):
        return [str(latency["calls"]),
                *(time_text(latency[key]) for key in ("median_ns", "p99_ns", "max_ns"))]

    def calls(least, most=2**63):
        return sum(bucket["calls"] for bucket in event["latency"]["histogram"]
                   if least <= bucket["ns"] < most)

    assert {name: cells[1:] for name, cells in page.rows("functions").items()} == {
        row["symbol"] + " (inlined)" * row["inlined"]: figures(row["latency"])
        for row in event["rows"]}
    assert page.texts("#latency-figures span")[0] == (
        "{} calls · median {} · 99% {} · maximum {}".format(*figures(event["latency"])))
    bars = {2**int(bar.get_attribute("id")[len("latency-"):]): bar.get_attribute("title")
            for bar in browser.find_elements("css selector", "#latency-bars button")}
    assert {least: int(title.split()[-2]) for least, title in bars.items()} == {
        least: calls(least, 2 * least) for least in bars}
    assert calls(min(bars), 2 * max(bars)) == event["latency"]["calls"]

    page.find("#latency-26").click()
    assert page.status()[1].endswith(f" {calls(2**26)} calls") and page.focused() == "latency-26"
    page.choose("slow_calls")
    assert page.texts("#latency-figures > *")[0] == "slow_calls"
    assert page.texts("#latency-figures span")[0].startswith("4 calls")
    browser.back()
    wait_for(browser, lambda: page.status()[1].endswith(f" {calls(0)} calls"))


@pytest.mark.unsanitized
def test_bytes_have_the_tables_units(browser, tmp_path):  # noqa: F811
    run("-e", "syscalls:sys_enter_write/weight=count,unit=bytes/", "-o", tmp_path / "p.html", "--",
        "dd", "if=/dev/zero", "of=/dev/null", "bs=1M", "count=3", "status=none", status=0)
    assert Page(browser, tmp_path / "p.html").status()[1] == "Total 100.00% · 3.00 MiB · 3 samples"
