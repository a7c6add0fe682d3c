"""What was waited for, and who ended the wait."""
import functools
import os
from contextlib import contextmanager
from pathlib import Path

import pytest

from harness import profile, workload
from test_probes import Recording


@functools.cache
def contended():
    return Recording("--wall", "--wakers", "--", workload("contends"))


@functools.cache
def milliseconds(event, *keys):
    rows = contended().events("-s", ",".join(keys))[event]["rows"]
    return {tuple(row[key] for key in keys): row["self"] / 1e6 for row in rows}


@pytest.mark.parametrize("function, wait", [
    ("for_global_lock", "lock"), ("for_heap_lock", "lock"), ("for_condition", "condition"),
    ("for_pipe", "pipe"), ("for_network", "network"), ("for_poll", "poll"), ("for_timer", "timer"),
    ("for_child", "child")])
def test_a_wait_has_its_kind_and_its_caller(function, wait):
    waits = {kind: ms for (caller, kind), ms in milliseconds("wall", "caller", "wait").items()
             if caller == function and kind not in ("cpu", "[none]") and ms > 50}
    assert list(waits) == [wait]


def test_locks_are_named_where_they_are_global():
    locks = {caller: lock for (caller, lock), ms in milliseconds("wall", "caller", "lock").items()
             if lock != "[none]" and ms > 50}
    assert locks["for_global_lock"] == "accounts_lock"
    assert locks["for_condition"].startswith("queue_filled")
    assert locks["for_heap_lock"].startswith("0x")


def test_the_waker_is_charged_with_the_time_that_it_ended():
    woken = milliseconds("wakeup", "caller", "wait", "lock")
    waited = milliseconds("wall", "caller", "lock")["for_global_lock", "accounts_lock"]
    assert woken["slow_holder", "lock", "accounts_lock"] == pytest.approx(waited, rel=0.2)
    assert contended().folded("wakeup").ms(";_start;.*;main;producer;.*cond_signal") > 50


def test_a_timer_wakes_from_an_interrupt_and_no_task_is_blamed():
    timers = {comm: ms for (comm, wait), ms in milliseconds("wakeup", "comm", "wait").items()
              if wait == "timer"}
    assert timers["[interrupt]"] > 0 and "contends" not in timers


def test_a_wait_for_a_cpu():
    rows = profile("-s", "wait", "--", workload("waits"), "rivals", event="off-cpu").rows
    assert {row["wait"]: row["self"] for row in rows}["cpu"] > 200e6


@pytest.mark.long
def test_a_wait_for_a_disk():
    path = Path(os.environ["BPFPROF_BUILD"], f"synced-{os.getpid()}")
    try:
        result = profile("-s", "wait", "--", "dd", "if=/dev/zero",
                         f"of={path}", "bs=1M", "count=20", "oflag=direct", "conv=fsync",
                         event="off-cpu")
    finally:
        path.unlink()
    assert [row["wait"] for row in result.rows if row["wait"] != "cpu"][0] == "disk"


@contextmanager
def throttled_cgroup():
    """Yields the file to join it by."""
    root = Path("/sys/fs/cgroup")
    is_v1 = (root / "cpu/cpu.cfs_quota_us").exists()
    cgroup = (root / "cpu" if is_v1 else root) / f"bpfprof-throttled-{os.getpid()}"
    cgroup.mkdir()
    try:
        limit = cgroup / ("cpu.cfs_quota_us" if is_v1 else "cpu.max")
        if not limit.exists():
            pytest.skip("needs the cpu controller of cgroups")
        limit.write_text("5000")
        yield cgroup / "cgroup.procs"
    finally:
        cgroup.rmdir()


@pytest.mark.long
def test_throttling_is_told_from_a_wait_for_a_cpu():
    with throttled_cgroup() as members:
        rows = profile("-s", "wait", "--", "sh", "-c", f"echo $$ >{members}; i=0; "
                       "while [ $i -lt 50000 ]; do i=$((i + 1)); done", event="off-cpu").rows
    assert rows[0]["wait"] == "throttled"
