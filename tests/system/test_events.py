"""Every kind of event, on a workload that knows how often each occurs."""
import re
import subprocess
from pathlib import Path

import pytest

from harness import profile, run, workload
from support import need

MAIN = "^occurrences;_start;.*;main;"
CALLS = "syscalls:sys_enter_getppid"


@pytest.fixture(name="program")
def fixture_program():
    return workload("occurrences", "$NO_FP -no-pie")


def address_of(program, symbol):
    need("nm")
    symbols = subprocess.run(["nm", program], capture_output=True, text=True, check=True).stdout
    return "0x" + re.search(rf"(\w+) . {symbol}$", symbols, re.MULTILINE)[1]


def weight(event, symbol, column="self"):
    return sum(row[column] for row in event["rows"] if row["symbol"] == symbol)


def tracefs_mounts():
    return Path("/proc/self/mounts").read_text().count("tracefs")


def test_a_tracepoint_gives_every_hit_and_leaves_no_mount(program):
    before = tracefs_mounts()
    result = profile("--", program, event=CALLS)
    assert result.folded.weight(f"{MAIN}call_often;syscall$") == 3000
    assert result.folded.weight(f"{MAIN}call_seldom;syscall$") == 1000
    assert result.event["samples"] == result.event["count"] == 4000
    assert (result.stderr, tracefs_mounts()) == ("", before)


def test_a_kernel_tracepoint_has_both_stacks_and_takes_a_period(program):
    result = profile("--", program, event="raw_syscalls:sys_ente[r]/period=10/")
    assert result.event["name"] == "raw_syscalls:sys_enter/period=10/"
    assert result.event["period"] == 10 * result.event["samples"]
    assert 2900 <= result.folded.weight(rf"{MAIN}call_often;syscall;.*_\[k\]$") <= 3100


def test_hits_that_the_filter_drops_are_not_called_unsampled(program):
    result = profile("-a", "-u", 61236, "--", program, event=CALLS)
    assert result.event["count"] >= 4000
    assert (result.event["samples"], result.event["unsampled"]) == (0, 0)
    assert "unsampled" not in result.stderr


def test_breakpoints(program):
    stores = f"mem:{address_of(program, 'watched')}/8:w:u"
    result = profile("--", program, event=f"{stores},mem:{address_of(program, 'nap')}:x")
    assert result.folded.total == result.folded.weight(f"{MAIN}store$") == 500
    assert result.events[1]["period"] == weight(result.events[1], "nap") == 1


def test_a_group_of_software_events(program):
    faults, fewer, switches = profile(
        "-c", 1, "--", program, event="{page-faults:u,minor-faults/period=50/u,cs}").events
    assert weight(faults, "touch_pages") == 2000
    assert faults["period"] == faults["count"]
    assert 1900 <= weight(fewer, "touch_pages") <= 2100
    assert fewer["period"] == 50 * fewer["samples"]
    assert 10 <= weight(switches, "nap", "total") <= switches["count"]


def test_times_and_stacks_are_chosen_for_each_event(program):
    result = profile("--", program, event=f"{CALLS}/max-stack=2,name=short/,{CALLS}/time=0/,"
                                          f"{CALLS}/call-graph=no/")
    short, untimed, flat = result.events
    assert short["name"] == "short"
    assert result.folded.weight(r"^occurrences;\[truncated\];call_often;syscall$") == 3000
    assert untimed["first_time_ns"] is None and weight(untimed, "main", "total") == 4000
    assert flat["first_time_ns"] < flat["last_time_ns"]
    assert [(row["symbol"], row["self"]) for row in flat["rows"]] == [("syscall", 4000)]


@pytest.mark.parametrize("event, words", [("mem:0x1001/8:w", "align"),
                                          ("software/config=999/", "no such counter")])
def test_what_the_kernel_refuses_is_explained(event, words):
    result = run("-e", event, "--", "echo", "ran")
    assert (result.returncode, result.stdout) == (1, "")
    assert event in result.stderr and words in result.stderr


def test_a_rate_near_the_limit_is_counted_once_over_all_cpus():
    limit = int(Path("/proc/sys/kernel/perf_event_max_sample_rate").read_text())
    event = profile("--call-graph", "no", "-F", min(limit * 6 // 10, 100000), "--",
                    workload("chain"), 100, event="task-clock").event
    assert 0.09 < event["count"] / 1e9 and event["period"] <= event["count"]
    assert event["running_ns"] > 0.95 * event["enabled_ns"]


def test_a_frequency_over_the_limit_is_lowered_unless_strict():
    words = ("-e", "cpu-clock", "-F", 999999999, "--call-graph", "no", "--", "true")
    lowered, refused = run(*words), run("--strict", *words)
    assert lowered.returncode == 0 and " Hz instead of 999999999" in lowered.stderr
    assert refused.returncode == 1 and "perf_event_max_sample_rate" in refused.stderr


def listed(*pattern):
    result = run("list", *pattern)
    assert (result.returncode, result.stderr) == (0, "")
    return [line.split()[0] for line in result.stdout.splitlines()]


def test_list():
    assert {"cpu-clock", "page-faults", "sched:sched_switch"} <= set(listed())
    assert listed("SCHED:sched_sw*ch") == listed("sched:sched_switch") == ["sched:sched_switch"]
    assert "task-clock" in listed("sw") and "sched:sched_switch" not in listed("sw")
    result = run("list", "no-such-thing")
    assert (result.returncode, result.stdout) == (1, "") and "no-such-thing" in result.stderr


def test_list_shows_cycles_only_where_they_can_be_counted():
    need("perf")
    counted = subprocess.run(["perf", "stat", "-e", "cycles:u", "true"], capture_output=True,
                             text=True, check=True).stderr
    assert ("cycles" in listed()) == ("not supported" not in counted)
