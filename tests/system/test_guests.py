"""Older kernels and arm64, in QEMU. Each guest boots once and records; the host checks."""
import functools
import platform
import shutil
import subprocess

import pytest

from harness import FP, NO_FP, OUTPUTS, WORKLOADS, Profile, new_directory
from support import BPFPROF, ROOT, need

pytestmark = pytest.mark.unsanitized

GUESTS = ["x86-6.1", "x86-6.12", "arm64"]
CROSS = ROOT / "tools/cross-arm64"

PROGRAMS = {
    "deep": f"deep.c {NO_FP}",
    "callback": f"callback.c {NO_FP}",
    "signal": f"signal.c {NO_FP}",
    "handlers": f"handlers.c {NO_FP}",
    "poller": f"poller.c {NO_FP}",
    "kernel_time": f"kernel_time.c {NO_FP}",
    "chain": f"chain.c {FP}",
    "first": f"one_function.c {NO_FP} -DWORK=first_work -DMS=300 -no-pie",
    "second": f"one_function.c {NO_FP} -DWORK=second_work -DMS=300 -no-pie",
}

# Emulation is slow, so the rates are low, and the programs run from memory.
SCRIPT = f"""
results=$PWD
cp -r bin /tmp/bin
cd /tmp/bin
record() {{
    out=$results/$1
    shift
    mkdir "$out"
    ./bpfprof -F 199 --no-inline {" ".join(f'-o "$out/{name}"' for name in OUTPUTS)} "$@" \\
        2>"$out/stderr"
    echo $? >"$out/status"
}}
cpu1=/sys/devices/system/cpu/cpu1/online

record stacks -- sh -c './deep 400; ./callback; ./signal; ./handlers alternate; ./poller
    ./first ./second; cat /usr/bin/bash /usr/bin/perf >/dev/null'
record fp --call-graph fp -- ./chain 400
record precise -e "$PRECISE" --strict -- ./kernel_time

mkdir lower upper work merged
cp first lower/app
cp second app
mount -t overlay -o lowerdir=lower,upperdir=upper,workdir=work overlay merged
record overlay -s dso,symbol -- merged/app

echo 0 >$cpu1
record hotplug -a -s cpu,symbol -- sh -c "echo 1 >$cpu1; sleep 1; taskset 2 ./first
    echo 0 >$cpu1; echo 1 >$cpu1; sleep 1; taskset 2 ./second"

echo 2 >/proc/sys/kernel/kptr_restrict
record hidden -- ./kernel_time
echo 0 >/proc/sys/kernel/kptr_restrict
"""


def install_programs(guest, directory):
    if guest == "arm64":
        need("clang", "ld.lld", "llvm-ar")
        subprocess.run([CROSS, "make", "-s", "-j2", "WERROR=1"], check=True)
        shutil.copy(ROOT / "build/arm64/bpfprof", directory)
        # Return addresses are signed, and clang has no `noipa`.
        compiler = [CROSS, "cc", "-mbranch-protection=standard", "-Dnoipa=noinline,used"]
    else:
        shutil.copy(BPFPROF, directory)
        compiler = ["gcc"]
    for name, words in PROGRAMS.items():
        subprocess.run([*compiler, *words.split(), "-o", directory / name], cwd=WORKLOADS,
                       check=True)


@functools.cache
def boot(guest):
    """The directory of the guest's results, and what it printed."""
    directory = new_directory()
    (directory / "bin").mkdir()
    install_programs(guest, directory / "bin")
    (directory / "script").write_text(SCRIPT)
    precise = "cycles:pp" if guest == "arm64" else "cpu-clock:pp"
    return directory, subprocess.run(
        [ROOT / "tools/run-in-guest", guest, "--timeout", "600", "--", "env", f"PRECISE={precise}",
         "sh", "script"], cwd=directory, capture_output=True, text=True, errors="replace")


@pytest.fixture(params=GUESTS)
def guest(request):
    if platform.machine() != "x86_64":
        pytest.skip("the guests need an x86-64 host")
    need("qemu-system-x86_64", "qemu-system-aarch64", "cpio", "xz")
    return request.param


def results(guest, name):
    directory, process = boot(guest)
    assert process.returncode == 0, process.stderr
    return directory / name


def recorded(guest, name):
    directory = results(guest, name)
    stderr = (directory / "stderr").read_text()
    assert (directory / "status").read_text() == "0\n", stderr
    return Profile(directory, stderr)


@pytest.mark.parametrize("comm, leaf, stack", [
    ("deep", "bottom", r"main;(descend;){400}bottom"),
    ("callback", "compare", r"main;sort_(first|second);[^;]*qsort[^;]*;(.*;)?compare"),
    ("signal", "handler_work", r"main;wait_for_signal;[^;]+;on_signal;handler_work"),
    ("handlers", "inner_work", r"main;interrupted;.*;outer_handler;.*;inner_handler;inner_work"),
    ("poller", "clock_gettime", r"main;poll_clock;[^;]*clock_gettime"),
    ("first", "_work", "main;first_work"),
    ("second", "_work", "main;second_work"),
])
def test_stacks_are_whole_and_right(guest, comm, leaf, stack):
    folded = recorded(guest, "stacks").folded
    assert folded.share(r"\[truncated\]", among=f"^{comm};") <= 5, folded
    assert folded.share(f"^{comm};_start;.*;{stack}", among=f"^{comm};.*{leaf}") >= 95, folded


def test_frame_pointers_give_the_callers(guest):
    folded = recorded(guest, "fp").folded
    assert folded.share(";main;c;b;a(;|$)", among=";a(;|$)") >= 95, folded


def test_a_precise_event_has_kernel_and_user_stacks(guest):
    result = recorded(guest, "precise")
    assert result.event["name"] == ("cycles:pp" if guest == "arm64" else "cpu-clock:pp")
    assert result.event["precise_ip"] == 2
    assert result.folded.share(r"^kernel_time;_start;.*;main;read_zeros;.*;vfs_read_\[k\]",
                               among="read_zero_") >= 95, result.folded
    assert result.folded.share(r"\[(unknown|kernel)") == 0, result.folded


def test_the_default_event_is_the_hardwares_where_there_is_one(guest):
    event = recorded(guest, "stacks").event
    assert event["name"] == ("cycles:ppp" if guest == "arm64" else "cpu-clock")


def test_modules_have_names(guest):
    rows = [row for row in recorded(guest, "stacks").rows if row["dso"] == "[9pnet]"]
    assert any(row["symbol"].startswith("p9_client_") for row in rows)


def test_a_file_on_overlayfs_has_its_own_names(guest):
    result = recorded(guest, "overlay")
    assert result.row(dso="app", symbol="first_work")["self_samples"] >= 10
    assert result.folded.weight("second_work") == 0


def test_a_cpu_that_comes_online_or_back_is_sampled(guest):
    result = recorded(guest, "hotplug")
    for symbol in ("first_work", "second_work"):
        assert result.row(cpu=1, symbol=symbol)["self_samples"] >= 10


def test_hidden_kernel_addresses_give_no_names_and_a_note(guest):
    result = recorded(guest, "hidden")
    assert "kptr_restrict" in result.stderr
    assert result.folded.weight(r";main;read_zeros;.*\]_\[k\]") > 0
    assert result.folded.weight(r"[^\]]_\[k\]") == 0
