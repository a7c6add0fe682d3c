"""stat, the targets' user and system time, evlist and check."""
import json
import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from event_support import write_tree
from harness import TIMEOUT, new_directory, run, started
from support import BPFPROF, need, need_root

NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
FAULTS = [sys.executable, "-Sc", "import mmap; m = mmap.mmap(-1, 40 << 20); "
          "m.madvise(mmap.MADV_NOHUGEPAGE); m.write(bytes(40 << 20))"]
SPIN = ["sh", "-c", "echo; while :; do :; done"]
# The kernel's accounts of running tasks are in ticks of 10 ms.
TICKS_NS = 40e6


def stat(*args, **options):
    result = run("stat", "--format", "json", *args, **options)
    assert result.returncode == 0, result.stderr
    counts = json.loads(result.stdout)
    assert counts["version"] == 1
    return counts


def count(counts, name):
    [event] = [event for event in counts["events"] if event["name"] == name]
    return event["scaled"]


def assert_time_matches_clock(counts):
    """The clock includes what a hypervisor steals, and the accounts do not."""
    used, clock = counts["user_ns"] + counts["system_ns"], count(counts, "task-clock")
    assert clock > 0 and 0.5 * clock - TICKS_NS < used < 1.1 * clock + TICKS_NS


def test_page_faults_agree_with_perf():
    need("perf")
    need_root()
    perf = subprocess.run(["perf", "stat", "-x,", "-e", "page-faults", *FAULTS], check=True,
                          capture_output=True, text=True, timeout=TIMEOUT)
    theirs = int(perf.stderr.split(",")[0])
    assert theirs > 10000
    assert count(stat("-e", "page-faults", *FAULTS), "page-faults") == pytest.approx(theirs, 0.02)


def test_default_events_as_table_and_json_with_the_commands_status():
    directory = new_directory()
    result = run("stat", "-o", directory / "c.json", "--format", "table", "sh", "-c", "exit 7")
    assert result.returncode == 7
    events = json.loads((directory / "c.json").read_text())["events"]
    assert [event["name"] for event in events] == [
        "task-clock", "context-switches", "cpu-migrations", "page-faults", "cycles",
        "instructions", "branches", "branch-misses"]
    for event in events:
        shown = r"[0-9,.]+|<not counted>" if event["supported"] else "<not supported>"
        assert re.search(rf"^ +({shown}) +(msec )?{event['name']}\b", result.stdout, re.M)
    assert re.search(r"seconds time elapsed\n.*seconds user\n.*seconds sys\n", result.stdout)


def test_time_of_a_command_includes_its_children_and_tells_user_from_system():
    user = stat("sh", "-c", "(i=0; while [ $i -lt 100000 ]; do i=$((i+1)); done); true")
    system = stat("sh", "-c", "dd if=/dev/urandom of=/dev/null bs=1M count=80; true")
    assert_time_matches_clock(user)
    assert_time_matches_clock(system)
    assert user["user_ns"] > user["system_ns"] and system["system_ns"] > system["user_ns"]


def test_intervals_see_children_that_still_run():
    result = run("stat", "--format", "json", "-I", "0.2", "timeout", "0.5", *SPIN)
    assert result.returncode == 124
    intervals = [json.loads(line) for line in result.stdout.splitlines()]
    assert len(intervals) >= 2
    assert_time_matches_clock(intervals[0])


@pytest.mark.parametrize("option", ["-p", "-t"])
def test_running_tasks(option):
    with started(*SPIN) as spinner:
        spinner.stdout.readline()
        counts = stat(option, f"{spinner.pid},{spinner.pid}", "0.3")
    assert_time_matches_clock(counts)
    assert count(counts, "task-clock") < 1.1 * counts["elapsed_ns"]


def test_children_from_before_are_no_targets():
    with started("sh", "-c", "(echo; while :; do :; done) & wait") as parent:
        parent.stdout.readline()
        counts = stat("-p", parent.pid, "0.3")
    assert counts["user_ns"] + counts["system_ns"] < TICKS_NS


def test_cpus():
    cpu = min(os.sched_getaffinity(0))
    with started("taskset", "-c", cpu, *SPIN) as spinner:
        spinner.stdout.readline()
        one, every = stat("-C", cpu, "0.3"), stat("0.3")
    assert count(one, "cpu-clock") == pytest.approx(one["elapsed_ns"], 0.2)
    assert count(every, "cpu-clock") == pytest.approx(os.cpu_count() * every["elapsed_ns"], 0.2)
    assert 0.3 < (one["user_ns"] + one["system_ns"]) / one["elapsed_ns"] < 1.3
    assert every["user_ns"] > 0


def test_a_cgroup():
    need_root()
    mount = re.search(r"(\S+) cgroup2 ", Path("/proc/mounts").read_text())[1]
    group = Path(mount) / f"bpfprof-count-{os.getpid()}"
    group.mkdir()
    try:
        with started(*SPIN) as spinner:
            (group / "cgroup.procs").write_text(str(spinner.pid))
            counts = stat("-G", group, "-e", "task-clock", "0.3")
    finally:
        group.rmdir()
    assert_time_matches_clock(counts)


def test_a_user_has_counts_but_no_time():
    need("setpriv")
    with started("setpriv", "--reuid=61234", *SPIN) as spinner:
        spinner.stdout.readline()
        counts = stat("-u", 61234, "0.2")
    assert 0 < count(counts, "task-clock") < 1.1 * counts["elapsed_ns"]
    assert counts["user_ns"] is None and counts["system_ns"] is None


def test_an_event_is_shown_in_the_unit_that_sysfs_gives():
    """The described PMU has the software one's type, so the kernel counts page faults for it."""
    need("unshare")
    tree = write_tree(new_directory(), {
        "meter/type": 1, "meter/format/event": "config:0-7", "meter/events/touched": "event=2",
        "meter/events/touched.scale": "3.90625e-3", "meter/events/touched.unit": "MiB"})
    described = ["unshare", "--mount", "sh", "-c",
                 'mount --bind "$0" /sys/bus/event_source/devices && exec "$@"', tree]
    saved = new_directory() / "counts.json"
    result = run("stat", "-e", "meter/touched/", "-o", saved, "--format", "table", *FAULTS,
                 prefix=described)
    assert result.returncode == 0, result.stderr
    [event] = json.loads(saved.read_text())["events"]
    assert (event["unit"], event["scale"]) == ("MiB", 1 / 256) and event["count"] > 10000
    assert f" {event['count'] / 256:.2f} MiB  meter/touched/\n" in result.stdout


def test_a_signal_ends_counting_with_a_report():
    need_root()
    with started(BPFPROF, "stat", "--format", "json", "-I", "0.05", "-p", os.getpid()) as counter:
        counter.stdout.readline()
        counter.send_signal(signal.SIGINT)
        assert json.loads(counter.stdout.readlines()[-1])["events"]
        assert counter.wait(TIMEOUT) == 0


@pytest.mark.parametrize("args, status, message", [
    (["stat", "-o", "x.svg", "true"], 2, "FILE.txt or FILE.json"),
    (["stat", "--format", "folded", "true"], 2, "table, json"),
    (["stat", "-u", "root", "-p", os.getpid(), "0.1"], 2, "cannot combine"),
    (["stat", "-u", "61235", "0.1"], 1, "has no process"),
    (["stat", "no-such-program"], 127, "command not found"),
    (["evlist"], 2, "needs a file"),
    (["evlist", "a", "b"], 2, "takes one file"),
    (["evlist", "/no/such.pb.gz"], 1, "/no/such.pb.gz"),
    (["check", "all"], 2, "no operand"),
])
def test_refusals(args, status, message):
    result = run(*args)
    assert (result.returncode, result.stdout) == (status, "")
    assert message in result.stderr and result.stderr.count("\n") == 1


def test_evlist():
    saved = new_directory() / "saved.pb.gz"
    assert run("-e", "cpu-clock,task-clock:u", "-F", 123, "-o", saved, "--", "true").returncode == 0
    assert run("evlist", saved).stdout == "cpu-clock\ntask-clock:u\n"
    first, second = run("evlist", "-v", saved).stdout.splitlines()
    assert re.fullmatch(r"cpu-clock: .*sample_freq.*: 123\b.*", first)
    assert "exclude_kernel: 1" in second and "exclude_kernel" not in first


def findings(result):
    return {line[9:25].strip(): (line[:9].strip(), line[25:])
            for line in result.stdout.split("\n\n")[0].splitlines()}


def test_check_as_root():
    result = run("check")
    found = findings(result)
    assert (result.returncode, result.stderr) == (0, "")
    for subject in ("kernel", "BTF", "privileges", "sampling", "kernel symbols"):
        assert found[subject][0] == "ok"
    has_pmu = run("--strict", "-e", "cycles", "--", "true").returncode == 0
    assert found["PMU"][0] == ("ok" if has_pmu and "not by an NMI" not in result.stdout
                               else "limited")


def test_check_without_root():
    need("setpriv")
    need_root()
    copy = shutil.copy(BPFPROF, new_directory())
    result = subprocess.run([*NOBODY, copy, "check"], capture_output=True, text=True,
                            timeout=TIMEOUT)
    found = findings(result)
    assert result.returncode == 1
    assert found["privileges"][0] == "FAILED" and "sudo" in found["privileges"][1]
    assert (found["kernel"][0], found["sampling"][0]) == ("ok", "unknown")


def test_check_really_loads():
    """In a user namespace we have every capability, and the kernel honours none."""
    need("unshare")
    result = run("check", prefix=["unshare", "--map-root-user"])
    found = findings(result)
    assert (result.returncode, found["privileges"][0], found["sampling"][0]) == (1, "ok", "FAILED")
