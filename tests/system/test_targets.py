"""Who is sampled, and how sampling ends."""
import os
import pwd
import re
import shutil
import signal
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

from harness import build, parse_json, profile, run, sampling, started, workload
from support import need, need_root

WORK = {"m": "main_work", "o": "old_thread_work", "t": "new_thread_work", "f": "child_work"}
UNUSED_UID = 50000 + os.getpid() % 10000


class Puppet:
    """workloads/puppet.c"""

    def __init__(self, process):
        self.process = process
        self.pid = process.pid
        self.second_tid = int(process.stdout.readline())

    def do(self, orders):
        for order in orders:
            self.process.stdin.write(order)
            self.process.stdin.flush()
            assert self.process.stdout.readline() == "done\n"


@contextmanager
def puppet(*prefix, **options):
    with started(*prefix, workload("puppet"), **options) as process:
        yield Puppet(process)


def work_in(result):
    """The letters of the puppets' work in the profile. Each must be there once, and whole."""
    found = ""
    for letter, function in WORK.items():
        if result.folded.ms(f";{function}(;|$)"):
            assert 70 < result.folded.ms(f";{function}(;|$)") < 140, result.folded
            assert result.folded.share(r"\[truncated\]", among=f";{function}(;|$)") == 0
            found += letter
    return found


@pytest.mark.alone
def test_all_tasks():
    with (puppet() as early, sampling("-a", "-F", 999, "-s", "pid,tid,symbol") as sampler,
          puppet() as late):
        early.do("mo")
        late.do("tf")
        result = sampler.stop()
    # Other puppets may be running on this machine.
    for ids, function in [(dict(pid=early.pid, tid=early.pid), "main_work"),
                          (dict(pid=early.pid, tid=early.second_tid), "old_thread_work"),
                          (dict(pid=late.pid), "new_thread_work")]:
        assert 70e6 < result.row(symbol=function, **ids)["total"] < 140e6
    assert result.folded.ms("^puppet;_start;.*;main;child_work") > 70


def test_a_process_with_its_old_and_new_threads_and_children():
    with puppet() as target, puppet() as bystander, sampling("-p", target.pid) as sampler:
        target.do("motf")
        bystander.do("m")
        assert work_in(sampler.stop()) == "motf"


def test_several_processes():
    with puppet() as one, puppet() as two, sampling("-p", f"{one.pid},{two.pid}") as sampler:
        one.do("m")
        two.do("f")
        assert work_in(sampler.stop()) == "mf"


def test_a_thread_without_its_siblings():
    with puppet() as target, sampling("-t", target.second_tid) as sampler:
        target.do("mot")
        assert work_in(sampler.stop()) == "o"


def test_a_thread_with_what_it_starts():
    with puppet() as target, sampling("-t", target.pid) as sampler:
        target.do("motf")
        assert work_in(sampler.stop()) == "mtf"


@pytest.mark.parametrize("by_pid", [False, True], ids=["alone", "with-p"])
def test_a_cpu(by_pid):
    if len(os.sched_getaffinity(0)) < 2:
        pytest.skip("needs two CPUs")
    other, *_, chosen = sorted(os.sched_getaffinity(0))
    with puppet() as target, sampling("-C", chosen, "-s", "cpu,pid,symbol",
                                      *["-p", target.pid] * by_pid) as sampler:
        os.sched_setaffinity(target.pid, [other])
        target.do("t")
        os.sched_setaffinity(target.pid, [chosen])
        target.do("m")
        result = sampler.stop()
    assert {row["cpu"] for row in result.rows} == {chosen}
    assert 70e6 < result.row(pid=target.pid, symbol="main_work")["total"] < 140e6
    assert "new_thread_work" not in [row["symbol"] for row in result.rows
                                     if row["pid"] == target.pid]


@pytest.fixture
def cgroup():
    """A new cgroup with a child named `inner`, and its name."""
    need_root()
    mounts = re.findall(r"^\S+ (\S+) cgroup2 rw", Path("/proc/mounts").read_text(), re.M)
    if not mounts:
        pytest.skip("needs a writable cgroup v2")
    directory = Path(mounts[0], f"bpfprof-test-{os.getpid()}")
    (directory / "inner").mkdir(parents=True)
    yield directory
    (directory / "inner").rmdir()
    directory.rmdir()


def test_a_cgroup_and_those_below_it(cgroup):
    with puppet() as target, sampling("-G", cgroup.name, "-s", "cgroup,symbol") as sampler:
        target.do("t")
        (cgroup / "cgroup.procs").write_text(str(target.pid))
        target.do("m")
        (cgroup / "inner" / "cgroup.procs").write_text(str(target.pid))
        target.do("f")
        result = sampler.stop()
    assert work_in(result) == "mf"
    assert result.row(symbol="main_work")["cgroup"] == f"/{cgroup.name}"
    assert result.row(symbol="child_work")["cgroup"] == f"/{cgroup.name}/inner"


@pytest.fixture
def named_cgroup(cgroup):
    made = []

    def make(name):
        made.append(cgroup / name)
        made[-1].mkdir()
        return made[-1] / "cgroup.procs"

    yield make
    for directory in made:
        directory.rmdir()


def test_a_unit_that_starts_later(named_cgroup):
    unit = f"shop{os.getpid()}"
    with puppet() as target, sampling("--unit", unit) as sampler:
        named_cgroup(f"{unit}x.service").write_text(str(target.pid))
        target.do("t")
        named_cgroup(f"{unit}.service").write_text(str(target.pid))
        target.do("mf")
        assert work_in(sampler.stop()) == "mf"
        assert f"the unit '{unit}.service' is not running" in sampler.screen


def test_a_container_by_the_start_of_its_id(named_cgroup):
    start = f"abc{os.getpid():09}"
    tasks, _ = (named_cgroup(f"docker-{start}{digit * 52}.scope") for digit in "01")
    assert "give more of the id" in run("--container", start, "1", status=1).stderr
    assert "no running container" in run("--container", f"{start}2", "1", status=1).stderr
    with puppet() as target, sampling("--container", f"{start}0") as sampler:
        target.do("t")
        tasks.write_text(str(target.pid))
        target.do("m")
        assert work_in(sampler.stop()) == "m"


def test_a_name_catches_processes_that_start_later(tmp_path):
    name = f"p{os.getpid()}-longer-than-a-comm"
    shutil.copy(workload("puppet"), tmp_path / name)
    with (sampling("--comm", name) as sampler, started(tmp_path / name) as process,
          puppet() as bystander):
        Puppet(process).do("mt")
        bystander.do("f")
        assert work_in(sampler.stop()) == "mt"


def test_a_tree_has_the_children_that_were_there():
    with puppet("sh", "-c", '"$0"; :') as child:
        with sampling("-p", child.pid) as parent, sampling("-p", child.pid, "--tree") as tree:
            child.do("mf")
            assert work_in(tree.stop()) == "mf"
            assert "add --tree" in parent.stop().stderr


def test_a_command_as_another_user():
    result = profile("--run-as", "nobody", "--", "sh", "-c",
                     f'echo "$(id -un) $(id -G) $USER" >&2; {workload("chain")} 100')
    assert f"nobody {pwd.getpwnam('nobody').pw_gid} nobody\n" in result.stderr
    assert 70 < result.folded.ms(";main;c;b;a(;|$)") < 140
    assert "no-such-user" in run("--run-as", "no-such-user", "--", "true", status=2).stderr


def test_a_user():
    need_root()
    with puppet(user=UNUSED_UID) as target, puppet() as bystander:
        with sampling("-u", UNUSED_UID) as sampler:
            target.do("mf")
            bystander.do("t")
            assert work_in(sampler.stop()) == "mf"


def test_a_command_with_its_children_and_its_status():
    with puppet() as bystander:
        bystander.process.stdin.write("mmm")
        bystander.process.stdin.flush()
        result = profile("--", "sh", "-c", f"printf otf | {workload('puppet')}; exit 7", status=7)
    assert work_in(result) == "otf"
    assert {row["comm"] for row in result.rows} <= {"sh", "puppet"}


def test_record_needs_no_dashes():
    result = run("record", "-e", "cpu-clock", "--format", "json", workload("chain"), 100)
    [event] = parse_json(result.stdout)
    [leaf] = [row for row in event["rows"] if row["symbol"] == "a"]
    assert result.returncode == 0 and 70e6 < leaf["total"] < 140e6


def test_a_reused_pid():
    need("gcc", "unshare")
    directory = build("""
        mkdir old new
        gcc $NO_FP -no-pie -DWORK=old_work -DMS=150 -o old/app "$SRC/one_function.c"
        gcc $NO_FP -no-pie -DWORK=new_work -DMS=100 -o new/app "$SRC/one_function.c"
        """)
    result = profile("-s", "pid,symbol", "--", workload("same_pid"), "old/app", "new/app",
                     prefix=["unshare", "--pid", "--fork", "--mount-proc"], cwd=directory)
    assert result.row(symbol="old_work")["pid"] == result.row(symbol="new_work")["pid"] == 99
    result.folded.expect("""
        54 65 ^app;_start;.*;main;old_work(;|$)
        34 45 ^app;_start;.*;main;new_work(;|$)""")


def test_a_nested_pid_namespace_has_our_pids():
    need("unshare")
    with puppet("unshare", "--pid", "--fork") as target:
        pid = int(Path(f"/proc/{target.pid}/task/{target.pid}/children").read_text())
        with sampling("-p", pid, "-s", "pid,symbol") as sampler:
            target.do("m")
            assert sampler.stop().row(symbol="main_work")["pid"] == pid


def test_the_idle_task_is_left_out_unless_asked_for():
    def idle_ms():
        return int(Path("/proc/stat").read_text().split()[4]) * 1000 / os.sysconf("SC_CLK_TCK")

    with sampling("-a", "-F", 999) as without, sampling("-a", "-F", 999, "--idle") as kept:
        before = idle_ms()
        time.sleep(0.4)
        idle = idle_ms() - before
        assert without.stop().folded.ms("^swapper(?!.*softirq)") == 0
        # The kernel's own accounting says how much there was to find on this machine.
        assert kept.stop().folded.ms(r"^swapper[^;]*;.*do_idle_\[k\]") >= idle / 3 - 20


def test_a_duration_ends_the_sampling():
    with started(workload("chain"), 60000) as target:
        result = profile("-p", target.pid, "500ms")
        assert target.poll() is None
    assert 0.3e9 < result.event["last_time_ns"] - result.event["first_time_ns"] < 1.5e9
    result.folded.expect("97 100 ^chain;_start;.*;main;c;b;a(;|$)")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM], ids=lambda s: s.name)
@pytest.mark.threads
def test_a_signal_ends_in_a_complete_report(number):
    with puppet() as target, sampling("-p", target.pid, "1h") as sampler:
        target.do("m")
        assert work_in(sampler.stop(number)) == "m"
        target.do("m")


@pytest.mark.threads
def test_the_targets_exit_ends_in_a_complete_report():
    with puppet() as target, sampling("-p", target.pid) as sampler:
        target.do("m")
        target.process.stdin.close()
        assert work_in(sampler.wait()) == "m"


@pytest.mark.threads
def test_progress_counts_the_samples():
    with puppet() as target, sampling("-p", target.pid) as sampler:
        target.do("m")
        sampler.wait_for(r"Sampling: [\d.]+ s, [2-5]\d\d samples, 0 lost")
        assert work_in(sampler.stop()) == "m"


def test_timestamps_are_those_of_the_first_and_last_samples():
    with puppet() as target, sampling("-p", target.pid) as sampler:
        time.sleep(0.1)
        before = time.monotonic_ns()
        target.do("m")
        after_first = time.monotonic_ns()
        target.do("s")
        before_last = time.monotonic_ns()
        target.do("m")
        after = time.monotonic_ns()
        time.sleep(0.2)
        result = sampler.stop()
    first, last = result.event["first_time_ns"], result.event["last_time_ns"]
    assert before < first < after_first - 80e6
    assert before_last + 80e6 < last < after + 100e6
    shown = re.search(r"^# Total sampling time  : ([\d.]+) \(sec\)$", result.table, re.M)[1]
    assert float(shown) == pytest.approx((last - first) / 1e9, abs=2e-6)
