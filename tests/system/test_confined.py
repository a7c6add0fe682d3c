"""bpfprof with capabilities instead of root, and inside a pid namespace."""
import functools
import os
import re
import shlex
import shutil
import subprocess
from contextlib import contextmanager

import pytest

from harness import OUTPUTS, TIMEOUT, Profile, need_x86, new_directory, run, started, workload
from support import BPFPROF, need, need_root
from test_machines import assert_refused
from test_targets import UNUSED_UID

OTHER_UID = UNUSED_UID + 10000
LEAST = ["bpf", "perfmon"]
FOR_FILES = ["dac_read_search", "sys_ptrace", "checkpoint_restore"]
WHOLE_CHAIN = "92 100 ^chain;_start;.*;main;c;b;a(;|$)"
REPORTS = [word for name in OUTPUTS for word in ("-o", name)]


@functools.cache
def installed():
    """The checkout may be closed to other users."""
    return shutil.copy(BPFPROF, new_directory())


def run_with(capabilities, *args, **options):
    """As an ordinary user."""
    need("setpriv")
    granted = ",".join(["-all", *(f"+{name}" for name in capabilities)])
    return run(*args, program=installed(), **options, prefix=[
        "setpriv", f"--reuid={UNUSED_UID}", f"--regid={UNUSED_UID}", "--clear-groups",
        f"--inh-caps={granted}", f"--ambient-caps={granted}"])


def profile_with(capabilities, *args, event="cpu-clock"):
    directory = new_directory()
    directory.chmod(0o777)
    result = run_with(capabilities, *REPORTS, "-e", event, *args, cwd=directory)
    assert result.returncode == 0, result.stderr
    return Profile(directory, result.stderr)


@pytest.mark.parametrize("capabilities", [[], ["bpf"], ["perfmon"]], ids=str)
@pytest.mark.parametrize("target", [["-a", "1"], ["--", "echo", "ran"]], ids=["all", "command"])
def test_too_little_privilege(capabilities, target):
    assert_refused(run_with(capabilities, *target), "root", "CAP_BPF", "CAP_PERFMON")


def test_bpf_and_perfmon_give_whole_stacks_with_kernel_addresses_hidden():
    result = profile_with(LEAST, "--", workload("kernel_time"))
    result.folded.expect(r"""
        28 38 ^kernel_time;_start;.*;main;compute$
        25 38 ^kernel_time;_start;.*;main;read_zeros;[^;]*read(;\[[^;]*\]_\[k\]){3,}$
        0 0 [^]]_\[k\]""")
    assert len(re.findall("kernel addresses are hidden.*CAP_SYSLOG", result.stderr)) == 1


def test_syslog_names_the_kernel():
    result = profile_with([*LEAST, "syslog"], "--", workload("kernel_time"))
    assert result.folded.share(r";read_zeros;.*;vfs_read_\[k\]") > 25
    assert "hidden" not in result.stderr


@contextmanager
def others_program(where):
    """workloads/chain.c, run by another user from a place that is hard to reach."""
    need_root()
    need("unshare", "setpriv", "mount")
    directory = new_directory()
    os.chown(directory, OTHER_UID, OTHER_UID)
    directory.chmod(0o700 if where == "private" else 0o755)
    mount = "mount -n -t tmpfs box .; cd $PWD;" * (where == "container")
    script = (f"{mount} cp {workload('chain')} .; exec setpriv --reuid={OTHER_UID} "
              f"--regid={OTHER_UID} --clear-groups ./chain 60000")
    with started("unshare", "--mount", "sh", "-ec", script, cwd=directory) as process:
        while not os.readlink(f"/proc/{process.pid}/exe").endswith("/chain"):
            assert process.poll() is None
        if where == "deleted":
            (directory / "chain").unlink()
        yield process.pid


@pytest.mark.parametrize("where, needed", [
    ("private", ["dac_read_search"]),
    ("container", ["sys_ptrace"]),
    ("deleted", FOR_FILES),
], ids=["private", "container", "deleted"])
def test_what_it_takes_to_read_another_users_program(where, needed):
    with others_program(where) as pid:
        granted = profile_with([*LEAST, *needed], "-p", pid, "0.2")
        lacking = profile_with([*LEAST, *needed[:-1]], "-p", pid, "0.2")
    granted.folded.expect(WHOLE_CHAIN)
    assert "could not open" not in granted.stderr
    lacking.folded.expect(r"92 100 ^chain;\[truncated\];\[chain\+0x[0-9a-f]+\]")
    assert re.search(f"could not open /.*/chain .*CAP_{needed[-1].upper()}", lacking.stderr)
    assert "debug symbols" not in lacking.stderr


def test_a_tracepoint_that_cannot_be_looked_up():
    result = run_with(LEAST, "-e", "sched:sched_switch", "--", "echo", "ran")
    assert_refused(result, "tracefs", "root")


def in_pid_namespace(script, own_proc=True):
    """The profile that `bpfprof` in the script writes. It may note a number in the file `pid`."""
    need_root()
    need("unshare")
    directory = new_directory()
    function = f'bpfprof() {{ {shlex.join([str(BPFPROF), *REPORTS])} -s pid,comm,symbol "$@"; }}'
    result = subprocess.run(
        ["unshare", "--pid", "--fork", "--kill-child", *["--mount-proc"] * own_proc, "sh", "-ec",
         f"{function}; {script}"], cwd=directory, capture_output=True, text=True, timeout=TIMEOUT)
    assert result.returncode == 0, result.stderr
    return Profile(directory, result.stderr), int((directory / "pid").read_text())


EITHER_PROC = pytest.mark.parametrize("own_proc", [True, False], ids=["own-proc", "outer-proc"])
START_PUPPET = "mkfifo in out; {} <in >out & echo $! >pid; exec 3>in 4<out; read tid <&4"


@EITHER_PROC
def test_a_command_and_its_jit_map_in_a_pid_namespace(own_proc):
    need_x86()
    # The map goes into a /tmp of our own, where the working directory and the toy stay in reach.
    result, pid = in_pid_namespace(
        f"cp {workload('toy_jit', '$FP')} toy; bpfprof -e cpu-clock -- unshare --mount sh -ec '"
        "echo $$ >pid; mount -n -t tmpfs tmp /tmp; exec ./toy map inside run 300'", own_proc)
    assert pid < 20
    assert result.row(pid=pid, symbol="inside")["total"] > 200e6
    assert result.folded.share(r"^toy;_start;.*;main;inside_\[j\];burn", among=";burn") > 95


@EITHER_PROC
def test_every_thread_of_a_process_in_a_pid_namespace_with_its_waits(own_proc):
    result, pid = in_pid_namespace(
        f"{START_PUPPET.format(workload('puppet'))}; bpfprof -e cpu-clock --off-cpu -p $! -- "
        "sh -c 'printf mos >&3; head -n 3 <&4'", own_proc)
    for function in "main_work", "old_thread_work":
        assert 70e6 < result.row(pid=pid, symbol=function)["total"] < 140e6
    [nap] = [row for row in result.events[1]["rows"] if row["symbol"] == "usleep"]
    assert nap["pid"] == pid and nap["total"] > 199e6


def test_tasks_outside_the_pid_namespace_have_pid_0_and_no_waits():
    with started("sh", "-c", f"while :; do {workload('one_function')}; done"):
        result, pid = in_pid_namespace(
            f"bpfprof -e cpu-clock --off-cpu -a -- sh -c 'echo $$ >pid; exec {workload('chain')}'")
    assert result.row(pid=pid, symbol="a")["total"] > 140e6
    assert result.row(pid=0, comm="one_function", symbol="work")["total"] > 0
    waiting = {row["pid"] for row in result.events[1]["rows"]}
    assert 1 in waiting and 0 not in waiting
    assert "blocked time is counted only for the tasks in our pid namespace" in result.stderr


def test_the_proc_that_we_mount_is_ours_alone():
    need("unshare")
    # Shared mounts, as under systemd, would pass a careless mount on.
    script = 'mount --make-rshared /; cat /proc/self/mounts; "$@"'
    result = run("-e", "cpu-clock", "-o", os.devnull, "--", "cat", "/proc/self/mounts",
                 prefix=["unshare", "--mount", "--pid", "--fork", "sh", "-ec", script, "sh"])
    lines = result.stdout.splitlines()
    assert result.returncode == 0 and lines[:len(lines) // 2] == lines[len(lines) // 2:] != []


def test_another_namespaces_proc_without_the_right_to_mount():
    need("unshare", "setpriv")
    prefix = ["unshare", "--pid", "--fork", "setpriv", "--bounding-set=-sys_admin",
              "--inh-caps=-all"]
    assert_refused(run("--", "echo", "ran", prefix=prefix), "another pid namespace", "--mount-proc")
