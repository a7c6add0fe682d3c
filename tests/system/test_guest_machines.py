"""Machines that take minutes to emulate: real NMIs, a guest of a guest, and many CPUs."""
import re

import pytest

from harness import NO_FP
from test_guests import PROGRAMS, Guest, boot, need_guests, recorded

pytestmark = [pytest.mark.unsanitized, pytest.mark.alone, pytest.mark.long]

NMI_SCRIPT = """
touch "$results/send-nmis"
record nmis -e nmi:nmi_handler/period=1/,cpu-clock -a -- sh -c './entries 10000; ./deep 400'
rm "$results/send-nmis"
[ ! -e /dev/kvm ] || record kvm -e cpu-clock -- ./guest
"""

HOTPLUG_SCRIPT = """
./bpfprof check --verify >"$results/verify"
echo 100 >$sysctl/perf_cpu_time_max_percent
echo 100000 >$sysctl/perf_event_max_sample_rate
cpu5=/sys/devices/system/cpu/cpu5/online
record all -a -F 49 -s cpu,symbol -- sh -c "
    for cpu in \\$(seq 0 15); do taskset -c \\$cpu ./first & done; wait
    echo 0 >$cpu5; echo 1 >$cpu5; sleep 3; taskset -c 5 ./second"
"""

PRESENT_SCRIPT = """
echo 100 >$sysctl/perf_cpu_time_max_percent
cat /sys/devices/system/cpu/present >"$results/present"
record late -a --max-memory 512M -s cpu,symbol -- sh -c "
    ./first; echo 1 >/sys/devices/system/cpu/cpu255/online; sleep 3; taskset -c 255 ./second"
"""


def booted(name, script, options, **more_programs):
    need_guests()
    programs = {name: PROGRAMS[name] for name in ("first", "second", "deep", "entries")}
    return Guest(name, boot(name, script, {**programs, **more_programs},
                            ["--timeout", "1800", *options.split()]))


@pytest.fixture(name="x86", scope="module", params=["x86-6.1", "x86-newest"])
def fixture_x86(request):
    return booted(request.param, NMI_SCRIPT, "--cpus 1 --nmi 5", guest=f"guest.c {NO_FP}")


@pytest.fixture(name="sixteen", scope="module")
def fixture_sixteen():
    return booted("arm64-6.12", HOTPLUG_SCRIPT, "--cpus 16 --memory 2048")


def test_every_nmi_gives_a_sample_with_its_callers(x86):
    result = recorded(x86, "nmis")
    nmis, clock = result.events
    assert nmis["lost"] == clock["lost"] == {} and nmis["samples"] > 300
    assert result.folded.share(r"^entries;_start;.*;main;take_turns;only_(faults|calls);",
                               among=r"^entries;.*;(do_syscall_64|exc_page_fault)_") > 90
    assert result.folded.share(r"^deep;_start;.*;main;(descend;){400}bottom;",
                               among="^deep;.*bottom") > 90, result.folded


def test_an_nmi_in_entry_code_does_not_get_the_callers_of_the_entry_before(x86):
    result = recorded(x86, "nmis")
    entry = r"(entry_SYSCALL\w+|asm_exc_page_fault|error_entry|sync_regs)_\[k\];"
    unsaved = rf"({entry})+(end_repeat|asm_exc)_nmi"
    assert result.folded.weight(rf"^entries;\[truncated\];{unsaved}") > 0, result.folded
    assert result.folded.weight(rf"[^\]];{unsaved}") == 0
    assert result.folded.weight("only_faults;entry_SYSCALL|madvise;asm_exc_(page_fault|int3)") <= 1
    assert result.event["walk_ends"]["kernel-entry"] > 0


@pytest.mark.parametrize("x86", ["x86-newest"], indirect=True)
def test_time_in_a_virtual_machine_is_the_guests(x86):
    folded = recorded(x86, "kvm").folded
    assert folded.share(r"^guest;_start;.*;run_guest;ioctl;(.*;)?\[guest\]$",
                        among=";run_guest;") > 50, folded


def test_sixteen_cpus_are_sampled_and_one_that_comes_back(sixteen):
    result = recorded(sixteen, "all")
    assert result.event["lost"] == {}
    for cpu in range(16):
        assert result.row(cpu=cpu, symbol="first_work")["total_samples"] > 0
    assert result.row(cpu=5, symbol="second_work")["total_samples"] > 0
    assert result.folded.share(";_start;.*;main;first_work", among="first_work") >= 95


def test_verify_tries_the_pmu(sixteen):
    text = (sixteen.results / "verify").read_text()
    assert re.search(r"^limited +PMU .*not by an NMI", text, re.M), text
    assert re.search(r"^limited +precise level +0", text, re.M), text
    for event in ("cpu-clock", "page-faults", "off-cpu", "breakpoint", "cycles"):
        assert re.search(rf"^ok +{event} +shares", text, re.M), text
    assert "FAILED" not in text and "cycles:p" not in text, text


def test_the_last_of_256_cpus_is_sampled_once_it_is_online():
    guest = booted("arm64", PRESENT_SCRIPT, "--cpus 256 --memory 3072 --append maxcpus=2")
    result = recorded(guest, "late")
    assert (guest.results / "present").read_text() == "0-255\n"
    assert result.event["lost"] == {} and result.folded.weight("main;first_work") > 0
    assert result.row(cpu=255, symbol="second_work")["self_samples"] > 0
