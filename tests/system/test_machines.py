"""Machines on which sampling is impossible or restricted."""
import json
import os
import re

import pytest

from harness import build, profile, run, started, workload
from support import need


def assert_refused(result, *words):
    assert (result.returncode, result.stdout) == (1, "")
    assert re.fullmatch(r"bpfprof: [^\n]+\n", result.stderr)
    for word in words:
        assert word in result.stderr


def test_no_btf():
    need("unshare", "mount")
    hidden = ["unshare", "--mount", "sh", "-ec",
              'mount -n -t tmpfs tmpfs /sys/kernel/btf; exec "$@"', "sh"]
    assert_refused(run("--", "echo", "ran", prefix=hidden), "BTF", "CONFIG_DEBUG_INFO_BTF")


def as_kernel(release, version):
    need("gcc")
    shim = build('gcc $FP -shared -fPIC -o uname.so "$SRC/fake_uname.c"') / "uname.so"
    return {**os.environ, "LD_PRELOAD": str(shim),
            "FAKE_RELEASE": release, "FAKE_VERSION": version}


def test_an_old_number_is_judged_by_the_kernels_features():
    """As on RHEL 9. tests/unit/test_kernel_features.c has kernels that lack them."""
    env = as_kernel("5.14.0-503.el9.x86_64", "#1 SMP")
    assert profile("--", workload("chain"), env=env).folded.share("^chain;.*a(;|$)") > 90
    assert re.search(r"^(ok|limited) +kernel +Linux 5\.14", run("check", env=env).stdout, re.M)


@pytest.mark.parametrize("release, version", [
    ("6.1.0-9-amd64", "#1 SMP PREEMPT_DYNAMIC Debian 6.1.27-1 (2023-05-08)"),
    ("6.1.25", "#1 SMP"),
])
def test_an_early_6_1_gives_kernel_stacks_and_the_user_leaf(release, version):
    result = profile("--", workload("kernel_time", "$FP"), env=as_kernel(release, version))
    result.folded.expect(r"""
        28 38 ^kernel_time;\[truncated\];compute$
        25 38 ^kernel_time;\[truncated\];[^;]*read[^;]*;([^;]+_\[k\];)+vfs_read_\[k\]
        0 0 ;main;(compute|read_zeros|touch_pages)""")
    assert result.walk_share("unsafe-kernel") > 97
    assert re.fullmatch(r"bpfprof: .*deadlock.*6\.1\.2[57].*upgrade.*\n", result.stderr)


@pytest.mark.parametrize("release, version", [
    ("6.1.0-18-amd64", "#1 SMP PREEMPT_DYNAMIC Debian 6.1.76-1 (2024-02-01)"),
    ("6.12.0", "#1 SMP"),
])
def test_a_later_kernel_gives_whole_stacks(release, version):
    result = profile("--", workload("chain"), env=as_kernel(release, version))
    result.folded.expect("95 100 ^chain;_start;.*;main;c;b;a(;|$)")
    assert result.stderr == ""


@pytest.fixture(name="crowd", scope="module")
def fixture_crowd():
    need("prlimit")
    with started(workload("crowd")) as process:
        process.stdout.readline()
        yield process


def sampled_work(crowd):
    """A command that has the crowd work once, and ends when that is done."""
    return ["-p", crowd.pid, "--", "sh", "-c",
            f"echo >/proc/{crowd.pid}/fd/0; read line </proc/{crowd.pid}/fd/1"]


@pytest.mark.parametrize("limits", ["256:256", "256:8192"])
def test_more_threads_than_descriptors(crowd, limits):
    result = profile(*sampled_work(crowd), event="cpu-clock,task-clock",
                     prefix=["prlimit", f"--nofile={limits}"])
    assert result.folded.ms("^crowd;.*;last_thread") > 50, result.folded
    assert result.folded.share("^crowd;") == 100, result.folded
    assert result.events[1]["period"] > 50e6


def test_counting_more_threads_than_descriptors(crowd):
    arguments = ["stat", "-e", "task-clock", "--format", "json", *sampled_work(crowd)]
    result = run(*arguments, prefix=["prlimit", "--nofile=256:8192"])
    assert json.loads(result.stdout)["events"][0]["count"] > 90e6, result.stderr
    assert_refused(run(*arguments, prefix=["prlimit", "--nofile=256:256"]), "ulimit")
