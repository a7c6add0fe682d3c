"""uprobe, usdt and kprobe events, --filter, /weight=/ and --latency."""
import functools
import os
import re
import signal
import subprocess
import time
from pathlib import Path

import pytest

from harness import (Folded, build, new_directory, open_files, parse_json, profile, run, sampling,
                     started, workload)
from support import BPFPROF, ROOT, bpfprof, need, need_root

WRITE = "syscalls:sys_enter_write"


def probed():
    need("g++")
    return build('g++ $NO_FP -o probed "$SRC/probed.cc"') / "probed"


class Recording:
    """Several events of one run, to be reported in any way."""

    def __init__(self, *args):
        self.saved = new_directory() / "saved.pb.gz"
        self.result = run("-o", self.saved, *args)

    def report(self, *args):
        return bpfprof("report", *args, self.saved).stdout

    def folded(self, event, *args):
        return Folded(self.report("-f", "--no-inline", "--event", event, *args))

    def events(self, *args):
        return {event["name"]: event
                for event in parse_json(self.report("--format", "json", *args))}


# An event, its filter, and its total. probed.cc has the calls.
COUNTS = {
    "plain": ("uprobe:probed:order", None, 400),
    "glob": ("uprobe:probed:order*", None, 402),
    "template": ("uprobe:probed:shop::cart<int, long>::add", None, 100),
    "weighed": ("uprobe:probed:order/weight=arg1:s32", None, 100 + sum(range(1000, 1100))),
    "signed": ("uprobe:probed:order", "arg1:s32 < 0", 100),
    "text": ("uprobe:probed:order", 'arg2 ~ "b*r?"', 50),
    "nested": ("uprobe:probed:order", '!(arg2 == "alice" || arg1 & 1) && (arg1 >= 1050)', 25),
    "library": ("uprobe:libc:write/weight=arg3", "arg1 > 2", sum(range(100, 5001, 100))),
    "static": ("usdt:probed:shop:sale", None, 400),
    "static-argument": ("usdt:probed:sale/weight=arg1", "arg2 < -9", sum(range(10, 100))),
    "static-global": ("usdt:probed:shop:sale", f"arg1 == 7 && arg2 == {ord('a') + 1}", 100),
    "bytes": (f"{WRITE}/weight=count,unit=bytes", "fd > 2", sum(range(100, 5001, 100))),
    "either": (WRITE, "count == 100 || count > 4000 && comm == probed", 11),
    "path": ("syscalls:sys_enter_openat", 'filename == "/dev/null" && dfd == -100', 1),
    "located": ("sched:sched_process_exit", 'comm ~ "pro*"', 1),
}


@functools.cache
def counts():
    words = []
    for name, (event, test, _) in COUNTS.items():
        words += ["-e", f"{event}{',' if '/' in event else '/'}name={name}/"]
        words += ["--filter", test] if test else []
    return Recording(*words, "--", probed())


@functools.cache
def counted_events():
    return counts().events()


@pytest.mark.parametrize("name", COUNTS)
def test_an_event_counts_exactly(name):
    event = counted_events()[name]
    assert event["period"] == event["count"] == COUNTS[name][2]
    assert (event["lost"], event["truncated"]) == ({}, 0)


def test_calls_stand_under_whole_stacks():
    folded = counts().folded("plain")
    assert folded.weight("^probed;_start;.*;main;small_orders;order$") == 300, folded
    assert folded.weight("^probed;_start;.*;main;large_orders;order$") == 100, folded
    assert counts().folded("static").weight(";main;large_orders$") == 100


def test_a_weight_is_shown_in_its_unit():
    assert counted_events()["bytes"]["unit"] == "bytes"
    assert re.search(r"# Total: 125 KiB\n(#.*\n)+.* 125 KiB +probed ", counts().report())


def test_list_finds_functions_and_static_probes():
    def names(pattern):
        return [line.rsplit("[", 1)[0].strip()
                for line in bpfprof("list", pattern).stdout.splitlines()]

    path = probed()
    assert names(f"uprobe:{path}:order*") == [f"uprobe:{path}:order", f"uprobe:{path}:order_twice"]
    assert names(f"uprobe:{path}:cart") == [f"uprobe:{path}:shop::cart<int, long>::add"]
    assert names(f"usdt:{path}") == [f"usdt:{path}:shop:sale"]
    assert "uprobe:libc:malloc" in names("uprobe:libc:*alloc")
    assert names("kprobe:vfs_rea?") == ["kprobe:vfs_read"]


@pytest.mark.parametrize("args, message", [
    ("-e uprobe:probed:odrer", "did you mean 'order'"),
    ("-e uprobe:probde:order", "cannot find a program or library 'probde': did you mean 'probed'"),
    ("-e uprobe:probed", "write uprobe:FILE:FUNCTION"),
    ("-e uprobe:/etc/passwd:main", "give the path of an ELF file"),
    ("-e uprobe:libc:strlen", "only chooses code for the processor"),
    ("-e usdt:probed:shop:sael", "did you mean 'shop:sale'"),
    ("-e usdt:probed:shop:sale/weight=arg3/", "has no arg3"),
    ("-e kprobe:vfs_raed", "did you mean 'vfs_read'"),
    (f"-e {WRITE} --filter cuont>1", "did you mean 'count'"),
    (f"-e {WRITE} --filter (count>1", "write ')' at its end"),
    (f"-e {WRITE} --filter count>many", "write a number in place of 'many'"),
    (f"-e {WRITE} --filter fd~'a'", "holds a number"),
    (f"-e {WRITE}/weight=comm/", "holds a text"),
    ("-e cpu-clock --filter cpu==1", "has no fields"),
    ("--filter fd==1", "put it after their -e"),
    ("--min-latency 1ms", "give --latency too"),
    ("--latency probed:_start", "it never returns by itself"),
    ("--latency syscall:raed", "there is no system call 'raed'"),
    ("--heap=0", "from 1 to 1G"),
    ("-e cpu-clock -s data", "none of the events has a data address"),
])
def test_a_mistake_gets_one_message(args, message):
    result = run(*args.split(), "--", probed(), status=2)
    assert message in result.stderr and result.stderr.count("bpfprof: ") == 1


def play_round(process, line="\n"):
    process.stdin.write(line)
    process.stdin.flush()
    assert process.stdout.readline() == "ready\n"


def code_of(pid, program):
    """The first mapping of the program's code, as the process has it."""
    line = next(line for line in Path(f"/proc/{pid}/maps").read_text().splitlines()
                if " r-xp " in line and line.endswith(str(program)))
    start, end = (int(word, 16) for word in line.split()[0].split("-"))
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        return os.pread(memory.fileno(), end - start, start)


def wait_until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def test_a_running_process_and_its_child_are_probed_and_a_bystander_is_not():
    with started(probed(), "rounds") as target, started(probed(), "rounds") as bystander:
        assert target.stdout.readline() == bystander.stdout.readline() == "ready\n"
        untouched = code_of(bystander.pid, probed())
        with sampling("-p", target.pid, "-s", "pid", event="uprobe:probed:order") as sampler:
            def links():
                return open_files(sampler.process.pid).count("anon_inode:bpf_link")

            assert code_of(bystander.pid, probed()) == untouched
            play_round(bystander)
            play_round(target)
            before = links()
            target.stdin.write("child\n")
            target.stdin.flush()
            wait_until(lambda: links() > before)
            play_round(target)
            result = sampler.stop()
    assert [row["self"] for row in result.rows] == [400, 400]
    assert "first calls" in result.stderr


def test_the_children_of_a_tree_are_probed():
    with started("sh", "-c", f"{probed()} rounds; true") as target:
        assert target.stdout.readline() == "ready\n"
        with sampling("-p", target.pid, "--tree", event=f"uprobe:{probed()}:order") as sampler:
            play_round(target)
            assert sampler.stop().event["samples"] == 400


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM])
def test_a_repeated_run_ends_with_bpfprof(number):
    need_root()
    script = f"echo $$; exec {probed()} rounds"
    with started(BPFPROF, "--repeat", 2, "-e", f"uprobe:{probed()}:order", "--", "sh", "-c",
                 script) as sampler:
        pid = int(sampler.stdout.readline())
        assert sampler.stdout.readline() == "ready\n"
        with_probes = code_of(pid, probed())
        sampler.send_signal(number)
        if number == signal.SIGKILL:
            wait_until(lambda: code_of(pid, probed()) != with_probes)
        else:
            assert sampler.wait(30) == 128 + number and not Path(f"/proc/{pid}").exists()


def test_no_probe_outlives_a_kill():
    with started(probed(), "rounds") as target:
        assert target.stdout.readline() == "ready\n"
        before = code_of(target.pid, probed())
        with sampling("-p", target.pid, event="latency:probed:order") as sampler:
            assert code_of(target.pid, probed()) != before
            sampler.process.send_signal(signal.SIGKILL)
            sampler.process.wait()
        wait_until(lambda: code_of(target.pid, probed()) == before)
        play_round(target)


@functools.cache
def timed():
    return Recording("-e", "latency:probed:serve/name=serve/,latency:probed:relay/name=relay/,"
                     "latency:clock_nanosleep/name=sleep/", "--", probed(), "timed")


def test_latency_is_the_time_in_calls_by_stack():
    slow_ns, recursive_ns = map(int, timed().result.stdout.split()[:2])
    folded = timed().folded("serve")
    assert 400e6 <= folded.weight(";slow_calls;serve$") <= slow_ns, folded
    # Each level has its own part, so the sum is the outermost call's time.
    assert 50e6 <= folded.weight(";recursive_call;") <= recursive_ns, folded
    assert folded.weight(";recursive_call(;serve){10}$") >= 5e6, folded


def test_calls_that_never_return_are_lost_and_harm_nothing():
    event = timed().events()["serve"]
    assert (event["samples"], event["lost"], event["truncated"]) == (214, {"no-return": 5}, 0)
    assert timed().folded("serve").weight("abandoned_calls") == 0


def test_a_call_that_ends_in_a_jump_is_timed_to_its_return():
    assert timed().folded("relay", "--value", "samples").weight(";main;relay$") == 10
    assert timed().folded("relay").total >= 10e6


def test_a_system_call_is_timed():
    folded = timed().folded("sleep", "--value", "samples")
    assert (folded.weight(";slow_calls;serve;"), folded.total) == (4, 19), folded


def test_the_distribution_is_in_the_table_and_the_json():
    event = timed().events("-s", "symbol")["serve"]
    rows = {row["symbol"]: row["latency"] for row in event["rows"]}
    buckets = event["latency"]["histogram"]
    assert event["latency"]["calls"] == sum(bucket["calls"] for bucket in buckets) == 214
    assert event["latency"]["median_ns"] < 5e6 < 96e6 < event["latency"]["p99_ns"]
    assert [rows[name]["calls"] for name in ("quick_calls", "slow_calls", "serve")] == [200, 4, 214]
    assert 96e6 < rows["slow_calls"]["median_ns"] <= rows["slow_calls"]["max_ns"]
    assert rows["recursive_call"]["max_ns"] > 48e6
    table = timed().report()
    assert re.search(r"# Calls: 214, median .*, 99th percentile .*, maximum ", table)
    assert re.search(r"\n# +[\d.]+ .s to +[\d.]+ .s +\d+ \*{40}\n", table)
    assert re.search(r" 4( +[\d.]+ m?s){3} +probed +probed +\[\.\] slow_calls\n", table)


@pytest.mark.long
def test_calls_past_the_table_are_lost_and_counted():
    event = profile("--max-stack", 8, "--", "prlimit", f"--stack={1 << 26}", probed(), "deep",
                    event=f"latency:{probed()}:serve").event
    assert (event["samples"], event["lost"]) == (131072, {"table-full": 100})
    assert event["taken"] == 131172


def test_min_latency_keeps_the_tail():
    result = profile("--latency", "probed:serve", "--min-latency", "99ms", "-s", "symbol", "--",
                     probed(), "timed", event=None)
    event = result.events[1]
    calls = {row["symbol"]: row["total_samples"] for row in event["rows"]}
    assert event["name"] == "latency" and calls["slow_calls"] == 4
    assert min(bucket["ns"] for bucket in event["latency"]["histogram"]) > 95e6
    assert event["samples"] < 20


@pytest.mark.long
def test_go_calls_are_counted_and_timed_while_stacks_move():
    need("go")
    program = build('CGO_ENABLED=0 GOCACHE="${GOCACHE:-$PWD/../go}" '
                    'go build -o growing "$SRC/growing.go"') / "growing"
    recording = Recording("-e", "uprobe:growing:main.descend/name=calls,weight=arg1/,"
                          "latency:growing:main.descend/name=timed/", "--", program)
    events = recording.events()
    assert recording.result.stdout.startswith("done")
    assert events["calls"]["period"] == 4 * sum(range(201))
    assert (events["timed"]["samples"], events["timed"]["lost"]) == (4 * 201, {})
    assert events["timed"]["period"] >= 4 * 20e6
    assert recording.folded("timed").share(r"main\.main\.func\d(;main\.descend)+$") == 100


@pytest.mark.long
def test_python_frames_stand_under_a_probe():
    script = ("import os, time\ndef talk():\n"
              "  for _ in range(50): os.getppid(); time.sleep(.01)\ntalk()")
    folded = profile("--", "/usr/bin/python3", "-c", script, event="uprobe:libc:getppid").folded
    # The first sample is what reveals the interpreter.
    assert folded.weight(r";talk\b.*getppid$") + folded.weight(r"\[truncated\]") == 50, folded
    assert folded.weight(r";talk\b") > 25


@pytest.mark.long
@pytest.mark.parametrize("guest", ["x86-6.1", "x86-6.12"])
def test_kernel_probes_and_older_kernels(guest):
    """Before Linux 6.10 each probe is a perf event."""
    program = probed()
    script = f"""
        {BPFPROF} --format json -e kprobe:vfs_write/weight=arg3/ --filter 'arg3 >= 100' \\
            -e uprobe:probed:order --filter 'arg2 ~ "b*"' -e usdt:probed:shop:sale \\
            -e latency:vfs_write,latency:probed:order,latency:write -s symbol -- {program}
        {BPFPROF} --format json -e alloc,live,page-faults,wakeup --data --heap=1 \\
            --no-preload -s symbol -- {workload("allocates")}"""
    printed = subprocess.run([ROOT / "tools/run-in-guest", guest, "--", "sh", "-ec", script],
                             cwd=program.parent.parent,
                             stdout=subprocess.PIPE, text=True, check=True, timeout=1200).stdout
    counted, heap = (parse_json(line) for line in printed.splitlines() if line.startswith("{"))
    assert [event["samples"] for event in counted] == [50, 100, 400, 50, 400, 50]
    assert counted[0]["period"] == sum(range(100, 5001, 100))
    for event in counted[0], counted[3]:
        rows = {row["symbol"]: row for row in event["rows"]}
        assert rows["vfs_write"]["self_samples"] == rows["writes"]["total_samples"] == 50
    assert {row["symbol"]: row["self"] for row in heap[1]["rows"]}["leaks"] == 100000
