"""Older kernels and arm64, in QEMU. Each guest boots once and records; the host checks."""
import json
import os
import platform
import re
import shutil
import subprocess
from collections import namedtuple
from concurrent.futures import ThreadPoolExecutor

import pytest

from browser import browser  # noqa: F401
from harness import FP, NO_FP, OUTPUTS, WORKLOADS, Profile, new_directory
from picture_support import Page
from support import BPFPROF, ROOT, need

pytestmark = [pytest.mark.unsanitized, pytest.mark.alone]

GUESTS = ["x86-6.1", "arm64",
          *(pytest.param(name, marks=pytest.mark.long) for name in ("x86-6.12", "x86-newest"))]
CROSS = ROOT / "tools/cross-arm64"

PROGRAMS = {
    "deep": f"deep.c {NO_FP}",
    "callback": f"callback.c {NO_FP}",
    "signal": f"signal.c {NO_FP}",
    "handlers": f"handlers.c {NO_FP}",
    "poller": f"poller.c {NO_FP}",
    "kernel_time": f"kernel_time.c {NO_FP}",
    "occurrences": f"occurrences.c {NO_FP}",
    "deferred": f"deferred.c {NO_FP}",
    "entries": f"entries.c {NO_FP}",
    "waits": f"waits.c {NO_FP}",
    "chain": f"chain.c {FP}",
    "first": f"one_function.c {NO_FP} -DWORK=first_work -DMS=300 -no-pie",
    "second": f"one_function.c {NO_FP} -DWORK=second_work -DMS=300 -no-pie",
}

PYTHON_SCRIPT = """
import os, time
def spin(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        sum(range(2000))
def nap():
    time.sleep(0.2)
def scene():
    spin(0.4)
    nap()
# Only native frames are walked until the loader has seen the interpreter's file.
spin(1.5)
scene()
os.execv("goroutines", ["goroutines", "400"])
"""

# Emulation is slow: the rates are low, the programs run from memory, and since loading takes
# seconds, a run serves several tests. The buffers hold every sample even if no rule comes in time.
PROLOGUE = f"""
results=$PWD
cp -r bin /tmp/bin
cd /tmp/bin
# The host's debug files would take long to read.
[ ! -d /usr/lib/debug ] || mount -t tmpfs tmpfs /usr/lib/debug
record() {{
    out=$results/$1
    shift
    mkdir "$out"
    ./bpfprof -F 199 --max-memory 64M \\
        {" ".join(f'-o "$out/{name}"' for name in OUTPUTS)} "$@" 2>"$out/stderr"
    echo $? >"$out/status"
}}
cpu1=/sys/devices/system/cpu/cpu1/online
sysctl=/proc/sys/kernel
"""
SCRIPT = f"""
if [ "$PRECISE" = cycles:P ]; then
    # Emulated interrupts are slow, so the first run takes the limit down.
    record fast -e cycles:pp -F 4000 -a 1
    [ "$(cat $sysctl/perf_event_max_sample_rate)" -lt 4000 ] ||
        echo 1000 >$sysctl/perf_event_max_sample_rate
    record again -e cycles:pp -F 4000 -a 1
    sed -n "s/.*'sysctl -w kernel.perf_event_max_sample_rate=\\(.*\\)'/\\1/p" \\
        "$results/fast/stderr" | tail -1 >$sysctl/perf_event_max_sample_rate
fi
# Or the kernel would lower the limit on rates by itself, at any time.
echo 100 >$sysctl/perf_cpu_time_max_percent

record stacks -- sh -c './handlers alternate; ./deep 400; ./callback; ./signal; ./poller
    ./first ./second; cat /usr/bin/bash /usr/bin/perf >/dev/null'
record events -e "$PRECISE,syscalls:sys_enter_getppid/period=10/" --off-cpu --strict -- \\
    sh -c './kernel_time; ./occurrences; ./waits vfork'
# As the command, Python has its walker from the start. Loading it later takes too long here.
record wall --wall -- python3 -S script.py

mkdir lower upper work merged
cp first lower/app
cp second app
mount -t overlay -o lowerdir=lower,upperdir=upper,workdir=work overlay merged
echo 2 >$sysctl/kptr_restrict
record restricted --call-graph fp -s dso,symbol -- sh -c './chain 300; merged/app; ./kernel_time'

# Ten events on arm64's seven counters.
./bpfprof stat -e task-clock{",cycles" * 10} -o "$results/counts.json" -- ./first
[ "$PRECISE" != cycles:P ] ||
    record shared -e cycles:u,cycles:k{",cycles/freq=2,call-graph=no/" * 8} \\
        -o "$results/shared/page.html" -- ./entries 2000

echo 0 >$cpu1
record changes -a -F 499 --call-graph no -s cpu,symbol -- sh -c "
    echo 1 >$cpu1; ./deferred; sleep 1; taskset 2 ./first
    echo 0 >$cpu1; echo 1 >$cpu1; sleep 1; taskset 2 ./second
    echo 99 >$sysctl/perf_cpu_time_max_percent; echo 100 >$sysctl/perf_event_max_sample_rate
    ./chain 300"
"""


def install_programs(directory, programs, bpfprof, compiler, go_arch):
    shutil.copy(bpfprof, directory)
    (directory / "script.py").write_text(PYTHON_SCRIPT)
    for name, words in programs.items():
        subprocess.run([*compiler, *words.split(), "-o", directory / name], cwd=WORKLOADS,
                       check=True)
    subprocess.run(["go", "build", "-o", directory / "goroutines", WORKLOADS / "goroutines.go"],
                   env={"GOCACHE": str(directory.parent.with_name("go")), **os.environ,
                        "GOARCH": go_arch, "CGO_ENABLED": "0"}, check=True)


def boot(guest, script=SCRIPT, sources=PROGRAMS, options=("--timeout", "600")):
    """The directory of the guest's results."""
    directory = new_directory()
    programs = directory / "bin"
    programs.mkdir()
    is_arm = guest.startswith("arm64")
    if is_arm:
        need("clang", "ld.lld", "llvm-ar")
        subprocess.run([CROSS, "make", "-s", "-j2", "WERROR=1", "CFLAGS=-O0"], check=True)
        # Return addresses are signed, and clang has no `noipa`.
        install_programs(programs, sources, ROOT / "build/arm64/bpfprof",
                         [CROSS, "cc", "-mbranch-protection=standard", "-Dnoipa=noinline,used"],
                         "arm64")
    else:
        install_programs(programs, sources, BPFPROF, ["gcc"], "amd64")
    (directory / "script").write_text(PROLOGUE + script)
    precise = "cycles:P" if is_arm else "cpu-clock:pp"
    process = subprocess.run(
        [ROOT / "tools/run-in-guest", guest, *options, "--", "env", f"PRECISE={precise}",
         "sh", "script"], cwd=directory, capture_output=True, text=True, errors="replace")
    assert process.returncode == 0, process.stderr
    return directory


Guest = namedtuple("Guest", "name results")


def need_guests():
    if platform.machine() != "x86_64":
        pytest.skip("the guests need an x86-64 host")
    need("qemu-system-x86_64", "qemu-system-aarch64", "cpio", "xz", "go")


@pytest.fixture(name="boots", scope="module")
def fixture_boots(request):
    """A guest mostly keeps one CPU busy, so those that the chosen tests need run side by side."""
    need_guests()
    wanted = {item.callspec.params["guest"] for item in request.session.items
              if item.module is request.module}
    with ThreadPoolExecutor(len(wanted)) as pool:
        return {name: pool.submit(boot, name) for name in wanted}


@pytest.fixture(name="guest", params=GUESTS)
def fixture_guest(request, boots):
    return Guest(request.param, boots[request.param].result())


def recorded(guest, name):
    directory = guest.results / name
    stderr = (directory / "stderr").read_text()
    assert (directory / "status").read_text() == "0\n", stderr
    return Profile(directory, stderr)


@pytest.mark.parametrize("comm, leaf, stack", [
    ("deep", "bottom", r"main;(descend;){400}bottom"),
    ("callback", "compare", r"main;sort_(first|second);[^;]*qsort[^;]*;(.*;)?compare"),
    ("signal", "handler_work", r"main;wait_for_signal;[^;]+;on_signal;handler_work"),
    ("handlers", "inner_work", r"main;interrupted;.*;outer_handler;.*;inner_handler;inner_work"),
    ("poller", "clock_gettime", r"main;poll_clock;[^;]*clock_gettime"),
    ("first", "first_work", "main;first_work"),
    ("second", "second_work", "main;second_work"),
])
def test_stacks_are_whole_and_right(guest, comm, leaf, stack):
    folded = recorded(guest, "stacks").folded
    assert folded.share(f"^{comm};_start;.*;{stack}", among=f"^{comm};.*{leaf}") >= 95, folded


def test_a_cold_start_has_whole_stacks(guest):
    result = recorded(guest, "stacks")
    assert result.walk_share("rules-not-loaded", "stack-copy-ended") < 1, result.event["walk_ends"]
    assert result.walk_share("root", "kernel-only") >= 95, result.event["walk_ends"]


def test_frame_pointers_give_the_callers(guest):
    folded = recorded(guest, "restricted").folded
    assert folded.share(";main;c;b;a(;|$)", among=";a(;|$)") >= 95, folded


def test_a_precise_event_has_kernel_and_user_stacks(guest):
    result = recorded(guest, "events")
    # Arm's PMUs accept any level, and ignore it.
    assert (result.event["name"], result.event["precise_ip"]) == (
        ("cycles", 0) if guest.name == "arm64" else ("cpu-clock:pp", 2))
    assert result.folded.share(r"^kernel_time;_start;.*;main;read_zeros;.*;vfs_read_\[k\]",
                               among="vfs_read_.*(read_zero_|clear_user)") >= 95, result.folded
    # A context marker would be in every kernel stack. A sample in a trampoline has no name either.
    assert result.folded.share(r"\[(unknown|kernel)", among=r"_\[k\]") < 20, result.folded


def test_the_default_event_is_the_hardwares_where_there_is_one(guest):
    event = recorded(guest, "stacks").event
    assert event["name"] == ("cycles" if guest.name == "arm64" else "cpu-clock")


def test_modules_have_names(guest):
    rows = [row for row in recorded(guest, "stacks").rows if row["dso"] == "[9pnet]"]
    assert any(row["symbol"].startswith("p9_client_") for row in rows)


def test_a_file_on_overlayfs_has_its_own_names(guest):
    result = recorded(guest, "restricted")
    assert result.row(dso="app", symbol="first_work")["self_samples"] > 0
    assert result.folded.weight("second_work") == 0


def test_a_cpu_that_comes_online_or_back_is_sampled(guest):
    result = recorded(guest, "changes")
    for symbol in ("first_work", "second_work"):
        assert result.row(cpu=1, symbol=symbol)["self_samples"] > 0


@pytest.mark.parametrize("guest", [guest for guest in GUESTS if guest != "arm64"], indirect=True)
def test_a_clock_keeps_only_the_interrupt_work_of_idle_cpus(guest):
    result = recorded(guest, "changes")
    assert result.folded.share("halt|idle", among="^swapper") < 10, result.folded
    assert result.event["idle"] > 1e9 and "# Idle: " in result.table


def test_hidden_kernel_addresses_give_no_names_and_a_note(guest):
    result = recorded(guest, "restricted")
    assert "kptr_restrict" in result.stderr
    assert result.folded.weight(r"^kernel_time;.*\]_\[k\]") > 0
    assert result.folded.weight(r"[^\]]_\[k\]") == 0


def test_a_lowered_rate_limit_and_its_throttling_are_reported(guest):
    result = recorded(guest, "changes")
    # After slow interrupts the kernel may have put its own floor, one sample a tick, in our place.
    assert re.search(r"perf_event_max_sample_rate fell from \d+ to (100|250) ", result.stderr)
    assert result.event["throttled"] > 0
    assert f"# Throttled: {result.event['throttled']} times" in result.table


@pytest.mark.parametrize("guest", ["arm64"], indirect=True)
def test_a_run_that_lowers_the_limit_does_not_stop_the_next(guest):
    first, second = recorded(guest, "fast"), recorded(guest, "again")
    assert len(re.findall(r"fell from 100000 to \d+ .*'sysctl -w kernel.perf_event_max_sample_rate"
                          "=100000'", first.stderr)) == 1, first.stderr
    assert re.search(r"sampling 'cycles' at \d+ Hz instead of 4000", second.stderr)
    assert first.event["samples"] > 0 and second.event["samples"] > 0
    assert "# Event replaced: 'cycles:pp' was requested, 'cycles' was used" in first.table
    assert "# Precise level: 0" in first.table
    assert first.folded.weight("^swapper") > 0, "what a PMU counts in the idle task is work"


@pytest.mark.parametrize("guest", ["arm64"], indirect=True)
def test_samples_that_skid_to_the_other_level_are_kept_or_counted(guest):
    result = recorded(guest, "shared")
    user, kernel = result.events[:2]
    assert result.folded.weight(r"_\[k\]") == 0
    assert result.folded.share(";main(;|$)", among="^entries;") > 50, result.folded
    assert user["samples"] > 0 and user["lost"].get("skid", 0) < user["samples"] / 4
    assert 0 < kernel["lost"]["skid"] < kernel["taken"]
    assert all(row["kind"] == "kernel" for row in kernel["rows"] if row["self"])


@pytest.mark.parametrize("guest", ["arm64"], indirect=True)
def test_the_header_tells_of_multiplexing(guest):
    result = recorded(guest, "shared")
    shares = re.findall(r"^# Multiplexed: it had a counter for ([\d.]+)%", result.table, re.M)
    assert list(map(float, shares)) == pytest.approx(
        [100 * event["running_ns"] / event["enabled_ns"] for event in result.events], abs=0.01)


@pytest.mark.firefox
@pytest.mark.parametrize("guest", ["arm64"], indirect=True)
def test_the_page_shows_hardware_events(guest, browser):  # noqa: F811
    events = recorded(guest, "shared").events
    page = Page(browser, guest.results / "shared/page.html")
    assert len(set(page.texts("#event option"))) == len(events) == 10
    for event in events[:2]:
        assert page.find("#event").get_property("value") == event["name"]
        assert page.status()[1].endswith(f" {event['samples']:,} samples")
        if event["running_ns"] < 0.98 * event["enabled_ns"]:
            assert "Multiplexed: " in page.find("#notices").text
        page.press("e")
    page = Page(browser, guest.results / "shared/page.html", "event=cycles:k")
    assert f"Lost samples: {events[1]['lost']['skid']} " in page.find("#notices").text


def total(event, symbol):
    return sum(row["total"] for row in event["rows"] if row["symbol"] == symbol)


def test_a_tracepoint_has_every_hit_and_its_callers(guest):
    calls = recorded(guest, "events").events[1]
    assert calls["count"] == 4001  # the shell asks once
    # Each CPU has its own count towards the period.
    for symbol, hits in (("call_often", 3000), ("call_seldom", 1000), ("_start", 4000)):
        assert total(calls, symbol) == pytest.approx(hits, abs=20)


def test_off_cpu_time_has_its_callers(guest):
    blocked = recorded(guest, "events").events[2]
    assert blocked["name"] == "off-cpu"
    assert total(blocked, "wait_for_vfork") >= 299e6


def test_wall_time_has_pythons_frames_running_and_asleep(guest):
    folded = recorded(guest, "wall").folded
    scene = "^python3;_start;.*;_PyEval_EvalFrameDefault;<module>;scene"
    assert folded.weight(f"{scene};spin") > 0, folded
    assert folded.ms(rf"{scene};nap;.*nanosleep_\[k\];\[sleeping\]$") >= 150, folded


def test_go_has_its_callers(guest):
    folded = recorded(guest, "wall").folded
    main = r"^goroutines;runtime\.goexit[^;]*;runtime\.main;main\.main"
    for leaf, callers in ((r"main\.frameless", r"main\.callLeaf"),
                          (r"crypto/sha256\.block", r"main\.hash;crypto/sha256\.Sum256;.*")):
        assert folded.share(f"{main};{callers};{leaf}", among=leaf) >= 95, folded


@pytest.mark.parametrize("guest", ["arm64"], indirect=True)
def test_counts_that_shared_the_hardware_are_scaled_and_marked(guest):
    clock, *cycles = json.loads((guest.results / "counts.json").read_text())["events"]
    assert len(cycles) == 10 and not clock["multiplexed"]
    for event in cycles:
        assert event["multiplexed"] and 0 < event["running_ns"] < event["enabled_ns"]
        assert event["scaled"] == pytest.approx(
            event["count"] * event["enabled_ns"] / event["running_ns"], abs=1)
    # An emulated cycle is a nanosecond.
    assert sum(event["count"] for event in cycles) == pytest.approx(7 * clock["count"], rel=0.25)
