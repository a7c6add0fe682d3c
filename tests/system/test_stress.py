"""Under stress nothing crashes, hangs, gets a wrong name or goes missing without a count."""
import fcntl
import json
import os
import re
import resource
import signal
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

from harness import (OUTPUTS, TIMEOUT, Folded, Profile, build, new_directory, open_files,
                     parse_json, profile, run, sampling, started, workload)
from support import BPFPROF, ROOT, need, need_root, wait_until
from test_targets import puppet, work_in
from test_unwinding import program_with

pytestmark = pytest.mark.alone

FAST = 15000
THREADS = 2000
PERIOD_NS = 250_000
ENDINGS = {"table": "txt", "folded": "folded", "json": "json", "pprof": "pb.gz", "html": "html",
           "svg": "svg", "speedscope": "speedscope.json"}
CLOCK = ["-e", "cpu-clock"]


def assert_books_balance(event, worked_ms):
    """Against the counter's own reading, and the CPU time that the workload measured for itself."""
    period = 10**9 // FAST * 127 // 128  # the shortest that a counter may have been given
    lost = event["taken"] - event["samples"]
    # Newer kernels weigh a late sample with all the periods that have passed.
    assert event["period"] >= event["samples"] * period
    taken_ns = event["period"] + lost * period
    gap = max(event["count"] - taken_ns, 0)
    assert event["unsampled"] <= gap if lost else event["unsampled"] == gap
    # A hypervisor's pauses are in the counter's reading, but give no samples.
    assert 0.85 * worked_ms * 1e6 < taken_ns < 1.01 * event["count"]


@pytest.fixture(scope="module", autouse=True)
def stopped_run():
    """A bpfprof that is stopped for ten seconds, which pass while the other tests run."""
    need_root()
    directory = new_directory()
    # Without their rules the many stacks would all be cut alike, and would never fill the buffer.
    script = (f"{workload('many_stacks')} 100; sleep 1; kill -STOP $PPID; {workload('chain')} 100;"
              f"sleep 10; {workload('many_stacks')} 1200; kill -CONT $PPID; sleep 1;"
              f"{workload('one_function')}")
    outputs = [word for name in OUTPUTS for word in ("-o", directory / name)]
    with started(BPFPROF, *CLOCK, "--off-cpu", "-F", FAST, "--max-memory", "8M", *outputs, "--",
                 "sh", "-c", script, stderr=subprocess.PIPE) as process:
        yield process, directory


@pytest.mark.parametrize("budget", [[], ["--max-memory", "8M"]], ids=["default", "8M"])
def test_nearly_every_stack_is_new(budget):
    result = profile("-F", FAST, *budget, "--", workload("many_stacks"), 1200)
    event = result.event
    assert_books_balance(event, 1200)
    assert len(result.folded.stacks) + event.get("folded", 0) > 0.9 * event["samples"] > 5000
    if not budget:
        assert "folded" not in event
        assert event["samples"] >= 0.999 * event["taken"]
        result.folded.expect("""
            45 55 ;main;early;
            45 55 ;main;late;
            90 100 ^many_stacks;_start;.*;main;(early|late);((left|right);){20}leaf(;|$)""")


@contextmanager
def crowd():
    with started(workload("turns"), THREADS) as process:
        assert process.stdout.readline() == "ready\n"
        yield process


def assert_crowd_worked(result):
    rows = [row for row in result.rows if row["symbol"] == "take_turn"]
    # workloads/turns.c gives each thread over two periods of work.
    assert len({row["tid"] for row in rows}) > 0.98 * THREADS
    assert sum(row["total"] for row in rows) > 0.8 * THREADS * 600e3
    assert result.folded.share(";start_thread;member;take_turn", among="take_turn") > 99
    assert result.event["samples"] == result.event["taken"]


def test_thousands_of_running_threads():
    with crowd() as target, sampling("-p", target.pid, "-s", "tid,symbol") as sampler:
        print(file=target.stdin, flush=True)
        worked_ns = int(target.stdout.readline())
        result = sampler.stop()
    assert_crowd_worked(result)
    # Each thread's last, unfinished period gives no sample, and is shown as unsampled.
    missing_ns = worked_ns - result.folded.weight(";take_turn")
    assert -0.2 * worked_ns < missing_ns < THREADS * PERIOD_NS
    assert missing_ns <= result.event["unsampled"]


def test_thousands_of_threads_in_a_command_with_their_waits():
    result = profile("--wall", "-s", "tid,symbol", "--", workload("turns"), THREADS, event=None,
                     stdin=subprocess.DEVNULL)
    assert_crowd_worked(result)
    waiting = {row["tid"] for row in result.rows if row["symbol"] == "wait_for_turn"}
    # The last ones may find their turn before they have begun to wait.
    assert len(waiting) > 0.99 * THREADS


def test_thousands_of_blocked_threads_with_little_memory_and_few_descriptors():
    def few_descriptors():
        resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256))

    with crowd() as target:
        result = profile("--wall", "-p", target.pid, "--max-memory", "8M", "-s", "tid,symbol",
                         "0.1", event=None, preexec_fn=few_descriptors)
    duration = json.loads((result.directory / "profile.json").read_text())["duration_ns"]
    waits = [row["total"] for row in result.rows if row["symbol"] == "wait_for_turn"]
    assert waits == [pytest.approx(duration, abs=1e6)] * THREADS


def storm(*args):
    need("gcc")
    directory = build("""
        for x in a b; do
            gcc $NO_FP -no-pie -DWORK=work_$x -o storm_$x "$SRC/storm.c"
            gcc $NO_FP -shared -fPIC -DMS=0 -DWORK=work_$x -o $x.so "$SRC/plugin.c"
        done""")
    result = profile("-F", FAST, "--", "./storm_a", *args, cwd=directory)
    assert result.event["samples"] == result.event["taken"]
    assert result.walk_share("root", "kernel-only") > 97
    return result.folded


@pytest.mark.parametrize("kind", ["fork", "mmap"])
def test_a_storm_of_libraries_at_one_address(kind):
    folded = storm(kind, 800)
    for right, wrong in "ab", "ba":
        whole = f"^storm_a;_start;.*;{kind}_storm;use_{right};run_plugin;plugin_entry;work_{right}"
        assert folded.ms(whole) > 20, folded
        assert folded.weight(f";use_{right};.*;work_{wrong}(;|$)") == 0


def test_a_storm_of_programs_in_one_process():
    folded = storm("exec", 600, "./storm_b")
    for right, wrong in "ab", "ba":
        assert folded.ms(f"^storm_{right};_start;.*;main;exec_storm;work_{right}") > 15, folded
        assert folded.weight(f"^storm_{right};.*;work_{wrong}(;|$)") == 0


def test_more_rules_than_the_store_holds_cut_stacks_and_stall_nothing():
    directory = program_with("too_many_rules.S")
    with started("./through", *["link_0"] * 3000, cwd=directory) as target, \
            sampling("-p", target.pid, "-F", 4999, "--off-cpu") as sampler:
        time.sleep(0.5)
        result = sampler.stop()
    assert result.event["samples"] == result.event["taken"]
    assert result.walk_share("rules-not-loaded") > 10
    assert result.walk_share("rules-not-loaded", "root") > 99
    assert "of the stacks are cut" in result.stderr
    links = ";".join(f"link_{number}" for number in range(12))
    cut_or_whole = rf"^through;(\[truncated\]|_start;.*;outer;{links});"
    assert result.folded.share(cut_or_whole, among=";leaf") == 100


def test_two_at_once_each_see_everything():
    with puppet() as target, sampling("-p", target.pid, "--off-cpu") as first:
        with sampling("-p", target.pid, "--off-cpu", "-F", 3001) as second:
            target.do("msf")
            results = [second.stop()]
        target.do("o")
        results.append(first.stop())
    assert [work_in(result) for result in results] == ["mf", "mof"]
    for result in results:
        [nap] = [row for row in result.events[1]["rows"] if row["symbol"] == "usleep"]
        assert nap["total"] > 199e6


def test_one_profiles_another(tmp_path):
    outer = profile("--", BPFPROF, *CLOCK, "-o", tmp_path / "inner.folded", "--", workload("chain"))
    for folded in outer.folded, Folded((tmp_path / "inner.folded").read_text()):
        assert 150 < folded.ms("^chain;_start;.*;main;c;b;a") < 280


class Disk:
    """A small file system that only `run` and `path` reach."""

    def __init__(self, holder):
        self.path = Path(f"/proc/{holder.pid}/cwd")
        self.prefix = ["nsenter", "-t", str(holder.pid), "--mount", "--wd"]

    def run(self, *args, **options):
        return run(*CLOCK, *args, prefix=self.prefix, **options)

    def files(self):
        return {file.name: file.read_text() for file in self.path.iterdir() if file.name != "fill"}


FILL = "cat /dev/zero >fill 2>/dev/null; true"


@pytest.fixture
def disk(tmp_path):
    need("unshare", "nsenter", "mount")
    (tmp_path / "disk").mkdir()
    with started("unshare", "--mount", "sh", "-ec",
                 "mount -n -t tmpfs -o size=4m disk disk; cd disk; echo; exec cat",
                 cwd=tmp_path) as holder:
        assert holder.stdout.readline() == "\n"
        yield Disk(holder)


def test_a_disk_that_fills_leaves_older_files_of_every_format_whole(disk, tmp_path):
    older = {f"old.{ending}": f"older {ending}" for ending in ENDINGS.values()}
    for name, text in older.items():
        (disk.path / name).write_text(text)
    names = [*older, "new.txt"]
    result = disk.run(*(word for name in [*names, tmp_path / "safe.json"] for word in ("-o", name)),
                      "--", "sh", "-c", f"{workload('chain')} 20; {FILL}")
    assert result.returncode == 1
    assert re.findall(r"cannot write (\S+): No space left on device; free", result.stderr) == names
    assert disk.files() == older
    assert parse_json((tmp_path / "safe.json").read_text())[0]["samples"] > 0

    refused = disk.run("-o", "old.txt", "--", "echo", "ran")
    assert (refused.returncode, refused.stdout) == (1, "")
    assert "No space left" in refused.stderr and disk.files() == older


def test_a_bind_mounted_file_is_overwritten_only_if_there_is_room(disk):
    (disk.path / "old.html").write_text("older")
    subprocess.run([*disk.prefix, "mount", "-nc", "--bind", "old.html", "old.html"], check=True)
    result = disk.run("-o", "old.html", "--", "sh", "-c", FILL)
    assert result.returncode == 1 and "No space left" in result.stderr
    assert disk.files() == {"old.html": "older"}

    (disk.path / "fill").unlink()
    (disk.path / "old.html").write_text("longer" * 100000)
    assert disk.run("-o", "old.html", "--", "true").returncode == 0
    assert disk.files()["old.html"].endswith("</html>\n")


def test_a_disk_that_fills_between_intervals_keeps_whole_reports(disk):
    script = (f"until [ -s all.json ]; do sleep 0.01; done; {FILL}; "
              f"{workload('kernel_time')}")
    result = disk.run("-I", "50ms", "-o", "all.json", "--", "sh", "-c", script)
    assert result.returncode == 1 and "No space left" in result.stderr
    assert [parse_json(line) for line in disk.files()["all.json"].splitlines()]


def test_a_limit_on_file_size_is_a_full_disk(tmp_path):
    (tmp_path / "old.html").write_text("older")
    result = run(*CLOCK, "-o", tmp_path / "old.html", "--", "true",
                 preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000)))
    assert result.returncode == 1 and "ulimit -f" in result.stderr
    assert (tmp_path / "old.html").read_text() == "older"


def run_into(stdout, *args):
    with open(stdout, "wb") as stream:
        result = run(*args, stdout=stream)
    return result.returncode, result.stderr


def closed_pipe():
    reader, writer = os.pipe()
    os.close(reader)
    return writer


def test_stdout_as_a_closed_pipe_and_on_a_full_disk(tmp_path):
    saved = tmp_path / "saved.pb.gz"
    assert run_into(closed_pipe(), *CLOCK, "--format", "table", "-o", saved, "--",
                    workload("chain"), "20") == (0, "")
    assert Folded(run("report", "-f", saved).stdout).weight(";main;c;b;a") > 0

    for format_name in ENDINGS:
        report = ["report", "--format", format_name, saved]
        assert run_into(closed_pipe(), *report) == (0, ""), format_name
        status, message = run_into("/dev/full", *report)
        assert status == 1, format_name
        assert re.fullmatch("bpfprof: cannot write to stdout: No space left.*\n", message)


def test_a_signal_ends_the_wait_for_a_reader_that_has_stalled(tmp_path):
    reader, writer = os.pipe()
    os.write(writer, bytes(fcntl.fcntl(writer, fcntl.F_GETPIPE_SZ)))
    saved = tmp_path / "saved.json"
    with open(reader), open(writer, "w"), started(
            BPFPROF, *CLOCK, "--format", "html", "-o", saved, "--", "true", stdout=writer,
            stderr=subprocess.PIPE) as process:
        wait_until(saved.exists)
        process.terminate()
        assert process.wait(TIMEOUT) == 1
        assert "cannot write to stdout" in process.stderr.read()


def bpf_objects(pid):
    """As (kind, id)."""
    text = "".join(open_files(pid, "fdinfo", Path.read_text))
    return set(re.findall(r"^(prog|map|link)_id:\s+(\d+)$", text, re.M))


def in_kernel(bpftool, kind, number):
    return not subprocess.run([bpftool, kind, "show", "id", number], capture_output=True).returncode


def settings():
    names = ["kptr_restrict", "perf_event_paranoid", "perf_event_max_stack", "perf_event_mlock_kb",
             "bpf_stats_enabled"]
    return [Path("/proc/sys/kernel", name).read_text() for name in names]


@pytest.mark.parametrize("options", [
    [], ["--off-cpu"], ["-a", "-e", "sched:sched_switch", "--call-graph", "fp"]], ids=str)
def test_kill_9_leaves_nothing_although_the_command_lives_on(options, tmp_path):
    need("unshare")
    bpftool = subprocess.check_output([ROOT / "tools/find-bpftool"], text=True).strip()
    need(bpftool)
    settings_before = settings()
    # The mounts are listed before bpfprof starts, in a namespace where nothing else changes them.
    prefix = ["unshare", "--mount", "sh", "-c", 'wc -l </proc/self/mounts; exec "$@"', "sh"]
    with started(*prefix, BPFPROF, *CLOCK, *options, "-o", "out.json", "--", "sh", "-c",
                 f"echo $$; {workload('puppet')}; echo ended", cwd=tmp_path,
                 env={**os.environ, "TMPDIR": str(tmp_path), "HOME": str(tmp_path)}) as process:
        mounts, command, thread = (int(process.stdout.readline()) for _ in range(3))
        objects = bpf_objects(process.pid)
        assert {"prog", "map"} <= {kind for kind, _ in objects}
        assert all(in_kernel(bpftool, *found) for found in objects)

        process.send_signal(signal.SIGKILL)
        os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
        # The command's inherited events would hold on to their programs.
        for found in objects:
            wait_until(lambda: not in_kernel(bpftool, *found))
        for task in command, thread:
            links = open_files(task)
            assert links and [link for link in links if link.startswith("anon_inode")] == []
            assert os.getpriority(os.PRIO_PROCESS, task) == os.getpriority(os.PRIO_PROCESS, 0)
        assert len(Path(f"/proc/{command}/mounts").read_text().splitlines()) == mounts
        assert list(tmp_path.iterdir()) == []
        assert settings() == settings_before
        assert process.communicate("f", TIMEOUT)[0] == "done\nended\n"


def test_the_loader_stopped_for_ten_seconds(stopped_run):
    process, directory = stopped_run
    result = Profile(directory, process.communicate(timeout=TIMEOUT)[1])
    assert process.returncode == 0
    assert_books_balance(result.event, 100 + 100 + 1200 + 200)

    lost = result.event["lost"]["buffer-full"]
    assert lost > 1000
    assert f"# Lost samples: {lost}\n" in result.table
    assert re.search(f"^bpfprof: {lost} samples .* lost.*--max-memory", result.stderr, re.M)
    # What ran meanwhile has its names, though it had long exited, and sampling recovers.
    assert 70 < result.folded.ms("^chain;(.*;)?a(;|$)") < 140
    assert result.folded.ms("^one_function;_start;.*;main;work") > 100
    slept = sum(row["self"] for row in result.events[1]["rows"] if row["comm"] == "sleep")
    assert slept > 10e9
