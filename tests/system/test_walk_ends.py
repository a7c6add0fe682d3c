"""The rarer ends of a walk, and the rarer losses, each provoked and found under its name."""
import os
import re
from pathlib import Path

import pytest

from harness import need_x86, preloading, profile, workload
from support import need


def test_frame_pointer_end():
    need_x86()
    result = profile("--call-graph", "fp", "--", workload("dead_ends", "$FP"), "zero")
    result.folded.expect("90 100 ^dead_ends;first_frame;work(;|$)")
    assert result.walk_share("frame-pointer-end") > 90
    assert result.event["truncated"] < 0.1 * result.event["samples"]


def test_unreadable_stack():
    need_x86()
    result = profile("--", workload("dead_ends"), "protected")
    result.folded.expect(r"90 100 ^dead_ends;\[truncated\];hide_caller;work(;|$)")
    assert result.walk_share("unreadable-stack") > 80
    assert result.event["truncated"] >= result.event["walk_ends"]["unreadable-stack"]


def test_kernel_max_stack(tmp_path):
    """The lower limit is seen only in a mount namespace of our own."""
    need("unshare")
    (tmp_path / "limit").write_text("3\n")
    script = 'mount --bind "$0" /proc/sys/kernel/perf_event_max_stack && exec "$@"'
    result = profile("--", workload("kernel_time"),
                     prefix=["unshare", "--mount", "sh", "-c", script, tmp_path / "limit"])
    result.folded.expect(r"""
        80 100 ^kernel_time;_start;.*;read_zeros;[^;]*read;\[truncated\](;[^;]+_\[k\]){3}$""",
                         among=";read_zeros;")
    assert result.walk_share("kernel-max-stack") == pytest.approx(
        result.folded.share(r";\[truncated\];[^;]+_\[k\]"), abs=10)
    assert result.walk_share("kernel-max-stack") > 20


def test_stack_unavailable():
    if b"\0btf_trace_sched_exit_tp\0" not in Path("/sys/kernel/btf/vmlinux").read_bytes():
        pytest.skip("needs the tracepoint sched_exit_tp, of Linux 6.16")
    environment = {**os.environ, **preloading("failing_bpf"), "FAULT": "resume",
                   "FAULT_SWITCH": os.devnull}
    result = profile("--", "sleep", "0.2", event="off-cpu", env=environment)
    assert result.event["walk_ends"]["stack-unavailable"] > 0
    assert result.folded.ms(r"^sleep;\[stack unavailable\]") > 190, result.folded


def test_a_sample_that_interrupts_another_is_kept():
    """The timer's interrupt comes while the program for a system call's tracepoint is at work."""
    result = profile("--", "dd", "if=/dev/zero", "of=/dev/null", "bs=1", "count=100000",
                     event="cpu-clock,syscalls:sys_enter_write/period=1/")
    clock, writes = result.events
    assert clock["lost"] == writes["lost"] == {} and writes["samples"] >= 100_000
    assert clock["truncated"] < clock["samples"] / 20
    # An older kernel skips such a sample by itself.
    if tuple(map(int, re.findall(r"\d+", os.uname().release)[:2])) >= (7, 3):
        assert result.folded.share(r"^dd;.*write;.*;bpf_prog_\w+_bpfprof_") > 3, result.folded


DEEP_PYTHON = """
import time
def descend(depth):
    if depth:
        return descend(depth - 1)
    while time.process_time() < 0.6:
        sum(range(10000))
descend(150)
"""


@pytest.mark.parametrize("limit, low, high", [(100, 50, 100), (200, 0, 0)])
def test_interpreter_frames_cut(limit, low, high):
    need("/usr/bin/python3")
    result = profile("--max-stack", limit, "--", "/usr/bin/python3", "-Sc", DEEP_PYTHON)
    assert low <= result.walk_share("interpreter-frames-cut") <= high, result.event["walk_ends"]
    assert result.folded.share(r"^python3;\[truncated\];" if low else ";<module>(;descend){151}",
                               among="(;descend){50}") > 99, result.folded
