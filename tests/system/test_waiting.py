"""--off-cpu and --wall."""
import json
import os
import time

import pytest

from harness import (Folded, new_directory, parse_json, profile, run, sampling, started,
                     workload)
from test_targets import UNUSED_UID, puppet


def waits(mode, *args, event="off-cpu"):
    """The profile, and the numbers that the workload printed."""
    printed = new_directory() / "printed"
    result = profile(*args, "--", "sh", "-c", f"exec {workload('waits')} {mode} >{printed}",
                     event=event)
    return result, [int(word) for word in printed.read_text().split()]


@pytest.mark.threads
def test_wall_gives_each_phase_its_share_of_the_elapsed_time():
    result, phases = waits("mixed", "--wall", event=None)
    assert [event["name"] for event in result.events] == ["wall"]
    for function, ns in zip(("sleep_once", "nap_often", "work"), phases, strict=True):
        share = result.folded.share(f"^waits;_start;.*;{function}(;|$)", among="^waits;")
        assert share == pytest.approx(100 * ns / sum(phases), abs=3), result.folded
    assert result.folded.weight("^waits;.*;main;") == pytest.approx(sum(phases), rel=0.06)
    assert result.folded.ms(r";sleep_once;.*nanosleep_\[k\];\[sleeping\]$") >= 999
    assert result.folded.weight(r"(bpf_prog|__schedule).*;\[[a-z]+\]$") == 0, result.folded


def test_off_cpu_is_added_to_the_other_events():
    result, _ = waits("vfork", "--off-cpu", event="cpu-clock")
    running, blocked = result.events
    assert (running["name"], blocked["name"]) == ("cpu-clock", "off-cpu")
    assert running["period"] < 100e6 and blocked["period"] >= 599e6


def test_an_uninterruptible_wait_is_told_from_a_sleep():
    folded = waits("vfork")[0].folded
    assert folded.ms(r";main;wait_for_vfork;vfork;.*;\[uninterruptible\]$") >= 299, folded
    assert 299 <= folded.ms(r"\[sleeping\]$") < 450, folded


def test_waiting_for_a_cpu_is_told_from_blocking():
    folded = waits("rivals")[0].folded
    assert folded.ms(r";rival;.*\[runnable\]$") > 200, folded
    assert folded.share(r"\[runnable\]$", among=";rival;") > 95, folded


def test_short_blocks_are_sampled_without_bias_beside_long_ones():
    result, (in_short, in_long) = waits("uneven", "-F", "1000", event="wall")
    share = result.folded.share(";short_nap;", among="_nap;")
    assert share == pytest.approx(100 * in_short / (in_short + in_long), abs=5), result.folded


def test_very_many_blocks_give_a_bounded_number_of_samples():
    result, [calls] = waits("echo", "-F", "200")
    assert calls > 2000
    assert result.event["samples"] < 500
    # One of the two threads is always off the CPU.
    assert result.folded.ms(";(echo|call_out);") > 450


@pytest.mark.parametrize("target", ["-p", pytest.param("-a", marks=pytest.mark.alone), "-u"])
def test_a_block_that_outlasts_the_run_has_its_time_and_its_stack(target):
    with puppet(user=UNUSED_UID) as program:
        program.do("s")
        options = {"-p": ["-p", program.pid], "-a": ["-a"], "-u": ["-u", UNUSED_UID]}[target]
        result = profile(*options, "-s", "tid,symbol", "0.3", event="off-cpu")
    duration = json.loads((result.directory / "profile.json").read_text())["duration_ns"]
    for tid, function in (program.pid, "main"), (program.second_tid, "old_thread"):
        assert result.row(tid=tid, symbol=function)["total"] == pytest.approx(duration, abs=1e6)
    assert result.folded.weight(r"^puppet;_start;.*;main;[^;]*read;.*_\[k\];\[sleeping\]$")
    assert result.folded.weight(r"^puppet;.*\[truncated\]") == 0
    if target != "-a":
        assert result.folded.share("^puppet;") == 100


def test_a_deep_stack_is_read_from_a_blocked_thread():
    with started(workload("deep"), 400, "pause") as process:
        process.stdout.readline()
        folded = profile("-p", process.pid, "0.1", event="off-cpu").folded
    assert folded.share(r"^deep;_start;.*;main;(descend;){400}bottom;") == 100, folded


def test_a_block_that_began_earlier_counts_from_the_start():
    with puppet() as program:
        time.sleep(0.5)
        before = time.monotonic()
        with sampling("-t", program.pid, event="off-cpu") as sampler:
            time.sleep(0.1)
            program.do("sf")
            result = sampler.stop()
        elapsed = time.monotonic() - before
    assert 100 <= result.folded.ms(";main;[^;]*read;") < 1000 * elapsed - 300, result.folded
    assert result.folded.ms(";main;usleep;") >= 199
    assert result.folded.ms(";main;[^;]*wait") > 50
    assert result.folded.weight("old_thread") == 0


@pytest.mark.threads
def test_intervals_share_a_long_block():
    with puppet() as program:
        program.do("s")
        result = run("-e", "off-cpu", "-t", program.second_tid, "-I", "0.1", "--format", "json",
                     "0.4")
    lines = result.stdout.splitlines()
    assert len(lines) >= 2, result.stderr
    for line in lines:
        [event] = parse_json(line)
        assert event["period"] == pytest.approx(json.loads(line)["duration_ns"], abs=1e6)


def test_only_the_chosen_cpus_count():
    first, *others = sorted(os.sched_getaffinity(0))
    if not others:
        pytest.skip("needs two CPUs")
    with puppet("taskset", "-c", first) as program:
        program.do("s")
        weights = [Folded(run("-e", "off-cpu", "-f", "-C", cpu, "-p", program.pid, "0.1").stdout)
                   .total for cpu in (first, others[0])]
    assert weights[0] >= 200e6 and weights[1] == 0


def test_blocked_time_is_not_counted_twice():
    result = run("--wall", "--off-cpu", "0.1")
    assert result.returncode == 2 and "--wall" in result.stderr
