"""The set-up script's choices, and the rules by which the benchmark judges profilers."""
import os
import subprocess
import sys

import pytest

from support import ROOT, need

sys.path.append(str(ROOT / "tools" / "bench"))

import cost  # noqa: E402
import results  # noqa: E402
import roots  # noqa: E402
import stacks  # noqa: E402
from descriptors import ProgramTime, running_seconds  # noqa: E402

pytestmark = pytest.mark.unsanitized


def install(directory, absent, unknown, *groups):
    """Run install-packages against stand-ins; return it and the commands given to apt-get."""
    log = directory / "log"
    log.touch()
    scripts = {
        "dpkg-query": f'case $4 in {absent}) exit 1 ;; esac; echo installed',
        "apt-cache": f'shift; for each; do name=${{each#*(}}; echo "${{name%)}}:"; case $each in '
                     f'{unknown}) echo "  Candidate: (none)" ;; *) echo "  Candidate: 1" ;; esac; '
                     'done',
        "apt-get": f'echo "$*" >>{log}',
        "ln": f'echo "ln $*" >>{log}',
        "mkdir": "",
        "sudo": 'exec "$@"',
    }
    for name, script in scripts.items():
        (directory / name).write_text(f"#!/bin/sh\n{script}\n")
        (directory / name).chmod(0o755)
    result = subprocess.run([ROOT / "tools" / "install-packages", *groups], text=True,
                            capture_output=True, env={"PATH": f"{directory}:{os.defpath}"})
    return result, log.read_text().splitlines()


def test_apt_is_left_alone_when_nothing_is_missing(tmp_path):
    result, commands = install(tmp_path, "bpftool", "none", "build", "test")
    assert (result.returncode, commands) == (0, [])


@pytest.mark.parametrize("unknown, chosen", [
    ("none", "bpftool"),
    ("*bpftool*", f"linux-tools-{os.uname().release}"),
    ("*bpftool*|*linux-tools-[0-9]*", "linux-tools-generic"),
])
def test_only_missing_packages_are_installed_under_the_name_apt_has(tmp_path, unknown, chosen):
    result, commands = install(tmp_path, "bpftool|linux-tools-*|libdw-dev", unknown, "build")
    assert result.returncode == 0
    assert commands[-1].endswith(f"=300 {chosen} libdw-dev")


def test_the_prometheus_service_is_masked_before_it_could_start(tmp_path):
    result, commands = install(tmp_path, "prometheus", "none", "test")
    assert result.returncode == 0 and "Masking prometheus.service" in result.stdout
    assert commands[-2] == "ln -s /dev/null /etc/systemd/system/prometheus.service"
    assert commands[-1].endswith("=300 prometheus")


def test_a_package_that_apt_lacks_is_named(tmp_path):
    result, commands = install(tmp_path, "libdw-dev", "*", "build")
    assert result.returncode == 1 and "no package libdw-dev" in result.stderr
    assert not any("install" in command for command in commands)


@pytest.mark.parametrize("groups", [[], ["biuld"]])
def test_a_wrong_group_gets_the_right_ones(tmp_path, groups):
    result, commands = install(tmp_path, "*", "none", *groups)
    assert (result.returncode, commands) == (1, []) and "build" in result.stderr


def test_rejected_samples_neither_dilute_nor_inflate_the_cost():
    paused = ProgramTime(nanoseconds=2000 * 50, runs=2000)
    busy = ProgramTime(nanoseconds=1000 * 3000 + 7000 * 50, runs=8000)
    assert cost.time_per_kept_sample(busy, paused, kept=1000) == 3000


HELPED = """
import os, sys, threading, time
def burn():
    while time.thread_time() < 0.1:
        pass
def fork_helper():
    if not os.fork():
        burn()
        print(flush=True)
        os._exit(len(sys.stdin.read()))
if not os.fork():
    burn()
    os._exit(0)
os.wait()
print(time.process_time(), flush=True)
for work in burn, fork_helper:
    thread = threading.Thread(target=work)
    thread.start()
    thread.join()
sys.stdin.read()
"""


def test_a_tools_time_has_its_ended_threads_and_its_helpers_living_or_not():
    with subprocess.Popen([sys.executable, "-c", HELPED], stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE) as tool:
        start_up = float(tool.stdout.readline())
        tool.stdout.readline()
        assert 0.27 < running_seconds(tool.pid) - start_up < 0.39


def test_a_target_is_judged_by_the_median_of_each_rounds_ratio():
    ratio = results.Figure([1, 30, 6]) / results.Figure([2, 10, 5])
    assert f"{ratio:.1f}" == "1.2 (0.5-3.0)"
    assert str(results.at_most("cost", ratio, 1.0, "x")).startswith("MISSED")
    assert results.at_least("cost", ratio, 1.0, "x").met


@pytest.mark.parametrize("flag", ["-pie", "-no-pie"])
def test_one_rule_finds_the_root_in_a_stripped_program_for_both_tools(tmp_path, flag):
    need("gcc", "objdump", "readelf", "strip")
    program = tmp_path / "job"
    subprocess.run(["gcc", flag, "-o", program, ROOT / "tools/bench/workloads/deep.c"], check=True)
    listing = subprocess.check_output(["objdump", "-dF", program], text=True)
    start, main = (int(listing.split(f" <{name}> (File Offset: ")[1].partition(")")[0], 16)
                   for name in ("_start", "main"))
    subprocess.run(["strip", program], check=True)

    ours = stacks.from_folded(
        f"job;[job+{start:#x}];[job+{main:#x}] 1\n"
        f"job;[job+{main:#x}] 1\n"
        "job;schedule_[k] 1\n"
        "job;do_exit_[k];exit_mm_[k] 1\n")
    kernel = "\tffffffff81000000 {} ([kernel.kallsyms])\n".format
    user = f"\t{{:16x}} [unknown] ({program})\n".format
    perfs = stacks.from_perf_script(
        f"job \n{user(main + 4)}{user(start + 32)}\n"
        f"job \n{user(main + 4)}\n"
        f"job \n{kernel('schedule')}\n"
        f"job \n{kernel('exit_mm')}{kernel('do_exit')}\n")
    for profile in ours, perfs:
        verdicts = [roots.Roots([program]).count([stack]) for stack in profile]
        assert verdicts == [(1, 1), (0, 1), (0, 1), (0, 0)]
