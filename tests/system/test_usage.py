"""The command line as users meet it: help, mistakes, the launched command, signals, progress."""
import json
import os
import pty
import re
import resource
import signal
import subprocess
import sys
import threading
from contextlib import contextmanager, suppress

import pytest

from support import BPFPROF, ROOT, TIMEOUT, bpfprof, need_root

QUIET = ["-e", "cpu-clock", "-F", "499"]
AS_JSON = [*QUIET, "--format", "json"]
NO_SUCH_ID = "4194305"  # above the highest pid_max


@contextmanager
def started(*command, **options):
    """Run in a session of its own, all of which ends with the test."""
    pipes = dict(stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    with subprocess.Popen(command, text=True, start_new_session=True,
                          **{**pipes, **options}) as process:
        try:
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def ignoring(number):
    return lambda: signal.signal(number, signal.SIG_IGN)


def assert_refused(result, status, text):
    assert (result.returncode, result.stdout) == (status, "")
    assert re.fullmatch(r"bpfprof: [^\n]+\n", result.stderr)
    assert text in result.stderr


@pytest.mark.parametrize("args", [["--help"], ["record", "-h"], ["-a", "--help", "--nonsense"]])
def test_help_opens_with_examples(args):
    result = bpfprof(*args)
    assert (result.returncode, result.stderr) == (0, "")
    assert result.stdout.startswith("Examples:\n  bpfprof ")
    assert max(map(len, result.stdout.splitlines())) <= 80


def test_every_option_is_documented():
    options = set(re.findall(r"^  (?:-\w,|   ) (--[a-z-]+)", bpfprof("--help").stdout, re.M))
    documented = set(re.findall(r"--[a-z-]+", (ROOT / "docs/usage.md").read_text()))
    assert "--all-cpus" in options
    assert options - documented == set()


@pytest.mark.parametrize("args", [["--version"], ["record", "--version"]])
def test_version(args):
    assert bpfprof(*args).stdout == "bpfprof " + (ROOT / "VERSION").read_text()


@pytest.mark.parametrize("args, text", [
    ("--frek 99", "did you mean '--freq'"),
    ("--percent=1", "did you mean '--percent-limit'"),
    ("-pid 1", "did you mean '--pid'"),
    ("-aZ", "unknown option '-Z'"),
    ("--idle=yes", "takes no value"),
    ("-F", "needs a value"),
    ("--output", "needs a value"),
    ("--output=", "empty value"),
    ("recrod", "did you mean 'record'"),
    ("-a record", "comes first"),
    ("sleep 1", "-- sleep"),
    ("--", "nothing follows"),
    ("10x", "bad duration"),
    ("0", "sample nothing"),
    ("1 2", "second duration"),
    ("-F 0", "bad frequency"),
    ("-F -5", "bad frequency"),
    ("-c 1.5", "bad period"),
    ("-F 99 -c 100000", "only one"),
    ("-e cylces", "did you mean 'cycles'"),
    ("--event cylces", "did you mean 'cycles'"),
    ("-e cycles:x", "modifier"),
    ("-p nginx", "takes numbers"),
    ("-t 0", "takes numbers"),
    ("-C 3-1", "bad CPU list"),
    ("-G a -G b", "one cgroup"),
    ("--call-graph lbr", "auto, fp, no"),
    ("--max-stack 4097", "1 to 4096"),
    ("--max-memory lots", "64M"),
    ("-s symbl", "did you mean 'symbol'"),
    ("-o out.xyz", ".folded"),
])
def test_wrong_usage(args, text):
    assert_refused(bpfprof(*args.split()), 2, text)


@pytest.mark.parametrize("args, text", [
    (f"-p {NO_SUCH_ID}", "no such process"),
    (f"-t {NO_SUCH_ID}", "no such thread"),
    ("-C 8191", "no such CPU"),
    ("-u no-such-user", "no such user"),
    ("-G no/such/cgroup", "cgroup"),
    ("-o /no/such/directory/out.json", "/no/such/directory"),
    ("--strict -e cpu-clock -F 999999999", "perf_event_max_sample_rate"),
    ("-e cpu-clock -c 100", "nanoseconds"),
])
def test_a_failure_comes_before_the_command_runs(args, text, tmp_path):
    need_root()
    assert_refused(bpfprof(*args.split(), "--", "touch", tmp_path / "ran"), 1, text)
    assert not (tmp_path / "ran").exists()


def test_the_shown_event_is_checked_before_sampling():
    need_root()
    assert_refused(bpfprof(*QUIET, "--event", "task-clock", "1h"), 2, "cpu-clock")


def test_a_thread_given_as_a_process():
    done = threading.Event()
    thread = threading.Thread(target=done.wait)
    thread.start()
    try:
        assert_refused(bpfprof("-p", str(thread.native_id)), 1, f"-p {os.getpid()} for the process")
    finally:
        done.set()


def test_a_process_that_has_exited():
    with subprocess.Popen(["true"]) as zombie:
        os.waitid(os.P_PID, zombie.pid, os.WEXITED | os.WNOWAIT)
        assert_refused(bpfprof("-p", str(zombie.pid)), 1, "has exited")


def test_commands_that_cannot_run(tmp_path):
    (tmp_path / "text").touch()
    assert_refused(bpfprof("--", "no-such-command"), 127, "not found")
    assert_refused(bpfprof("record", tmp_path / "absent"), 127, "not found")
    assert_refused(bpfprof("--", tmp_path / "text"), 126, "cannot run")
    assert_refused(bpfprof("--", "text", env={"PATH": str(tmp_path)}), 126, "cannot run")
    assert_refused(bpfprof("--", tmp_path), 126, "cannot run")


def test_a_script_without_its_interpreter(tmp_path):
    need_root()
    script = tmp_path / "script"
    script.write_text("#!/no/such/interpreter\n")
    script.chmod(0o755)
    assert_refused(bpfprof(*QUIET, "-o", tmp_path / "out.json", "--", script), 127, "interpreter")
    assert not (tmp_path / "out.json").exists()


@pytest.mark.parametrize("script, status, prepare", [
    ("exit 7", 7, None),
    ("kill -USR1 $$", 128 + signal.SIGUSR1, None),
    ("exit 7", 7, ignoring(signal.SIGCHLD)),
])
def test_the_status_is_the_commands(script, status, prepare):
    need_root()
    result = bpfprof("record", *AS_JSON, "sh", "-c", script, preexec_fn=prepare)
    assert result.returncode == status
    assert json.loads(result.stdout)["events"][0]["name"] == "cpu-clock"


def test_the_command_writes_to_stdout_only_beside_the_table():
    need_root()
    assert bpfprof(*QUIET, "--", "echo", "hello").stdout.startswith("hello\n")
    result = bpfprof(*AS_JSON, "--", "echo", "hello")
    assert "hello\n" in result.stderr and json.loads(result.stdout)


@pytest.mark.parametrize("command", [
    ["grep", "-hE", "^Sig(Blk|Ign)|open files", "/proc/self/status", "/proc/self/limits"],
    ["ls", "/proc/self/fd"],
])
def test_the_command_inherits_what_we_did(command, tmp_path):
    def prepare():
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR2])
        resource.setrlimit(resource.RLIMIT_NOFILE, (64, 1024))

    need_root()
    alone = subprocess.check_output(command, text=True, preexec_fn=prepare)
    result = bpfprof(*QUIET, "-o", tmp_path / "out.json", "--", *command, preexec_fn=prepare)
    assert result.stdout == alone != ""


def test_a_duration_reports_first_and_then_waits():
    need_root()
    with started(BPFPROF, *AS_JSON, "50ms", "--", "sh", "-c", "read line; exit 5") as profiler:
        assert profiler.stdout.read(1) == "{"
        assert profiler.poll() is None
        profiler.stdin.close()
        assert profiler.wait(TIMEOUT) == 5


@pytest.mark.parametrize("sent, received, prepare", [
    (signal.SIGINT, signal.SIGINT, lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)),
    (signal.SIGTERM, signal.SIGTERM, None),
    (signal.SIGINT, signal.SIGTERM, ignoring(signal.SIGINT)),
])
@pytest.mark.parametrize("duration", ["1h", "1ms"])
def test_signals_are_passed_on(sent, received, prepare, duration):
    need_root()
    with started(BPFPROF, *AS_JSON, duration, "--", "sh", "-c", "echo ready; exec sleep 600",
                 preexec_fn=prepare) as profiler:
        assert "ready\n" in profiler.stderr
        profiler.send_signal(sent)
        assert profiler.wait(TIMEOUT) == 128 + received
        assert json.load(profiler.stdout)["events"]


@contextmanager
def on_terminal(*args, **options):
    """Yield the profiler, and the terminal that its stderr goes to."""
    ours, theirs = pty.openpty()
    with open(ours, "rb", buffering=0) as terminal, \
            started(BPFPROF, *args, stderr=theirs, env={**os.environ, "TERM": "xterm"},
                    **options) as profiler:
        os.close(theirs)
        yield profiler, terminal


def read_until_closed(terminal):
    text = b""
    with suppress(OSError):
        while chunk := terminal.read(4096):
            text += chunk
    return text


def wait_for_progress(terminal):
    text = b""
    while b"Sampling" not in text:
        text += terminal.read(4096)


@pytest.mark.parametrize("number, prepare", [
    (signal.SIGINT, None), (signal.SIGTERM, None), (signal.SIGINT, ignoring(signal.SIGINT)),
])
def test_a_signal_clears_the_progress_and_reports(number, prepare):
    need_root()
    with on_terminal(*AS_JSON, "-p", str(os.getpid()), preexec_fn=prepare) as (profiler, terminal):
        wait_for_progress(terminal)
        profiler.send_signal(number)
        assert re.search(rb"\r\x1b\[K(?!Sampling)", read_until_closed(terminal))
        assert json.load(profiler.stdout)["events"]
        assert profiler.wait(TIMEOUT) == 0


def test_no_progress_in_a_pipe_or_beside_a_command():
    need_root()
    assert "Sampling" not in bpfprof(*QUIET, "-p", str(os.getpid()), "10ms").stderr
    with on_terminal(*QUIET, "--", "true") as (profiler, terminal):
        assert b"Sampling" not in read_until_closed(terminal)
        assert profiler.wait(TIMEOUT) == 0


@pytest.mark.parametrize("option", ["-p", "-t"])
def test_sampling_ends_with_the_last_target(option):
    need_root()
    with started("cat") as first, started("cat") as last, \
            on_terminal(*AS_JSON, option, f"{last.pid},{first.pid}") as (profiler, terminal):
        wait_for_progress(terminal)
        first.stdin.close()
        with pytest.raises(subprocess.TimeoutExpired):
            profiler.wait(0.4)
        last.stdin.close()
        assert profiler.wait(TIMEOUT) == 0
        assert json.load(profiler.stdout)["events"]


def test_a_process_whose_main_thread_has_exited():
    need_root()
    program = ("import ctypes, threading\n"
               "def spin():\n"
               "    while 'zombie' not in open('/proc/self/status').read(): pass\n"
               "    print(flush=True)\n"
               "    while True: pass\n"
               "threading.Thread(target=spin).start()\n"
               "ctypes.CDLL(None).pthread_exit(None)\n")
    with started(sys.executable, "-c", program) as target:
        target.stdout.readline()
        result = bpfprof(*AS_JSON, "-p", str(target.pid), "0.5")
        assert json.loads(result.stdout)["events"][0]["samples"] > 0
        assert_refused(bpfprof("-t", str(target.pid)), 1, "has exited")
