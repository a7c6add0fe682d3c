"""bpfprof top, started from a shell in tmux."""
import os
import pty
import re
import resource
import select
import signal
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest

from harness import parse_json, run, started, workload
from support import BPFPROF, need, need_root, wait_until

pytestmark = pytest.mark.threads

PATIENCE = 30
ROW = r"[0-9.]+% +[0-9.]+% .*\[\.\] "


class Pane:
    """A shell without line editing, which would repair the terminal's modes by itself."""

    def __init__(self, directory):
        self.directory = directory
        self.tmux("new-session", "-d", "-x", 100, "-y", 30, "-c", directory,
                  "env LC_ALL=C.UTF-8 PS1=ready: ENV= dash -i")
        self.wait_for("ready:")
        self.state_before = self.state()

    def tmux(self, *words):
        command = ["tmux", "-u", "-f", os.devnull, "-S", self.directory / "socket", *words]
        return subprocess.run(list(map(str, command)), check=True, capture_output=True,
                              text=True, timeout=PATIENCE).stdout

    def ask(self, variables):
        return self.tmux("display-message", "-p", variables).strip()

    def state(self):
        modes = subprocess.check_output(["stty", "-g", "-F", self.ask("#{pane_tty}")])
        return modes, self.ask("#{alternate_on} #{cursor_flag} #{keypad_cursor_flag}")

    def screen(self):
        return self.tmux("capture-pane", "-p")

    def press(self, *keys):
        self.tmux("send-keys", *keys)

    def wait_for(self, pattern, without="(?!)"):
        def shown():
            screen = self.screen()
            return not re.search(without, screen) and re.search(pattern, screen, re.M)

        return wait_until(shown, lambda: f"no '{pattern}' in\n{self.screen()}", PATIENCE)

    def start(self, options, prefix=""):
        self.press(f"{prefix} {BPFPROF} top -I 100ms {options}", "Enter")
        self.wait_for(r"\A.* samples, ")
        shell = self.ask("#{pane_pid}")
        self.pid = int(Path(f"/proc/{shell}/task/{shell}/children").read_text())

    def expect_shell(self, status):
        wait_until(lambda: self.state() == self.state_before, self.screen, PATIENCE)
        self.wait_for(r"ready:\s*\Z")
        self.press("echo status $?", "Enter")
        assert self.wait_for(r"status (\d+)\nready:\s*\Z")[1] == str(status)


@pytest.fixture
def pane(tmp_path_factory):
    need_root()
    need("tmux", "dash")
    pane = Pane(tmp_path_factory.mktemp("top"))
    yield pane
    pane.tmux("kill-server")


@pytest.fixture(scope="module")
def target():
    with started(workload("watched")) as process:
        yield f"-e cpu-clock -p {process.pid}"


def test_browsing(pane, target):
    with started(workload("watched"), "other") as other:
        pane.start(f"{target},{other.pid} -e task-clock:k")
        pane.wait_for(r"^\d{4,} samples, 0 lost, in [0-9.]+ s of cpu-clock \(event 1 of 2\)")
        pane.press("o")
        pane.wait_for(r"Order: self.*\n.*Total +Self +Command +Shared Object +Symbol\n>.*heavy")

        pane.press("/", "OTHER", "Enter")
        pane.wait_for(rf"^> +{ROW}heavy", without="% +watched")
        pane.press("p", "Escape")
        pane.wait_for(r"Zoom: comm other \(", without="Search|% +watched")
        pane.press("d")
        pane.wait_for("Library: watched", without="libc|kernel")

        pane.press("/", "outer", "Enter", "Enter")
        heavy, light = pane.wait_for(
            r"^Callers\n>.*main .*\nCallees\n +(.*)% .*heavy .*\n +(.*)% .*light ").groups()
        assert 2 < float(heavy) / float(light) < 4.5
        pane.press("Down", "Enter")
        pane.wait_for(r"heavy .*\nCallers\n>.*outer")
        pane.press("Left", "Left", "Left", "Left", "Left")
        pane.wait_for("% +watched", without="Zoom|Library|Search")

        pane.press("e")
        pane.wait_for(r"task-clock:k.* \(event 2 of 2\)\n.*\n.*\n>.*\[k\] ")
        pane.press("h")
        pane.wait_for("callers and callees")
        pane.press("q")
        pane.expect_shell(0)


@pytest.mark.long
@pytest.mark.parametrize("event, title", [("alloc", "alloc"), ("live", "live"),
                                          ("uprobe:allocates:takes_much", "takes_much"),
                                          ("latency:allocates:takes_much", "latency")])
def test_the_heap_probes_and_latency(pane, event, title):
    with started(workload("allocates"), "steps") as process:
        process.stdout.readline()
        pane.start(f"-e {event} -p {process.pid}")
        process.stdin.write("+")
        process.stdin.flush()
        pane.wait_for(rf"(?s){title}.*\[\.\] takes_much")


def test_pausing_and_saving(pane, target):
    pane.start(f"{target} -o last.json")
    pane.wait_for(ROW + "heavy")
    pane.press("Space")
    samples = int(pane.wait_for(r"^PAUSED +(\d+) samples")[1])
    kept = pane.directory / "kept.pb.gz"
    kept.write_text("precious")

    pane.press("s", "C-u", "missing/x.pb.gz", "Enter")
    pane.wait_for("Not saved: cannot write missing/x.pb.gz")
    pane.press("s", "C-u", kept.name, "Enter", "n")
    pane.wait_for("Save as: kept")
    assert kept.read_text() == "precious"
    pane.press("Enter", "y")
    pane.wait_for("Saved kept")
    assert parse_json(run("report", "--format", "json", kept).stdout)[0]["samples"] == samples

    pane.press("Space")
    pane.wait_for(r"^\d+ samples", without=f"^{samples} samples")
    pane.press("q")
    pane.expect_shell(0)
    assert parse_json((pane.directory / "last.json").read_text())[0]["samples"] > samples


def test_resizing_and_suspending(pane, target):
    pane.start(target)
    for columns, lines in (1, 1), (3, 2), (20, 5), (200, 50), (40, 12):
        pane.tmux("resize-window", "-x", columns, "-y", lines)
        pane.press("End", "Enter", "h", "End", "Left", "Left", "/", "x", "C-u", "Enter")
        # curses cannot write a screen's last cell, and the smallest has no other.
        pane.wait_for(r"\A[0-9]" if lines > 1 else "")
    pane.wait_for(r"\A(.*\n){11}q quit.*\n\Z")
    pane.wait_for(ROW + "heavy")

    pane.press("C-z")
    pane.wait_for("Stopped")
    assert pane.state() == pane.state_before
    pane.tmux("resize-window", "-x", 90, "-y", 20)
    pane.press("bg", "Enter", "fg", "Enter")
    pane.wait_for(r"\A(.*\n){19}q quit.*\n\Z")
    pane.press("h")
    pane.wait_for("^Keys")

    pane.press("C-z")
    wait_until(lambda: pane.state() == pane.state_before, timeout=PATIENCE)
    os.kill(pane.pid, signal.SIGTERM)
    os.kill(pane.pid, signal.SIGCONT)
    wait_until(lambda: has_ended(pane.pid), timeout=PATIENCE)
    assert pane.state() == pane.state_before


def has_ended(pid):
    with suppress(OSError):
        return ") Z " in Path(f"/proc/{pid}/stat").read_text()
    return True


@pytest.mark.parametrize("name, status", [("INT", 0), ("TERM", 0), ("HUP", 0), ("ABRT", 134)])
def test_a_signal_leaves_the_terminal_as_it_was(pane, target, name, status):
    pane.start(target, prefix="ulimit -c 0;")
    assert pane.state() != pane.state_before
    os.kill(pane.pid, signal.Signals["SIG" + name])
    pane.expect_shell(status)


@pytest.mark.unsanitized
def test_running_out_of_memory_restores_the_terminal_and_says_so(pane):
    with started(workload("many_stacks", "$FP"), 60000) as process:
        pane.start(f"-e cpu-clock -p {process.pid}")
        resource.prlimit(pane.pid, resource.RLIMIT_DATA, (4096, 4096))
        pane.wait_for("^bpfprof: out of memory")
    pane.expect_shell(1)


def test_a_lost_terminal_ends_it_even_without_a_signal(target):
    need_root()
    ours, theirs = pty.openpty()
    with started(BPFPROF, "top", *target.split(), stdin=theirs, stdout=theirs, stderr=theirs,
                 env={**os.environ, "TERM": "xterm"}) as top:
        os.close(theirs)
        assert select.select([ours], [], [], PATIENCE)[0]
        os.close(ours)
        assert top.wait(PATIENCE) == 0


@pytest.mark.parametrize("locale, wide", [("C.UTF-8", "世界é"), ("C", "???")])
def test_names_stay_text_and_columns_stay_straight(pane, locale, wide):
    program = workload("watched")
    with started(program, "\x1b[2J\n%n\x9b") as hostile, started(program, "世界é") as foreign:
        pane.start(f"-e cpu-clock -p {hostile.pid},{foreign.pid}", prefix=f"LC_ALL={locale}")
        pane.wait_for(re.escape("%   [2J %n   watched "))
        pane.wait_for(re.escape(f"%  {wide}{' ' * (5 if 'é' in wide else 7)}watched "))


def test_notes_wait_their_turn_and_the_screen_outlives_its_targets(pane, tmp_path):
    need("strip")
    stripped = tmp_path / "stripped"
    subprocess.run(["strip", "-o", stripped, workload("watched")], check=True)
    with started(stripped) as process:
        pane.start(f"-e cpu-clock -p {process.pid}")
        pane.wait_for(r"^Note \(n shows all\): .* without names.*\n\Z", without="bpfprof: ")
    pane.wait_for(r"\ATARGETS EXITED(.*\n)+.*stripped")
    pane.press("n")
    pane.wait_for(r"^Notes\n.*without names")
    pane.press("q")
    pane.wait_for("^bpfprof: .*without names")
    pane.expect_shell(0)


def test_what_is_lost_while_it_is_suspended_is_shown(pane):
    with started("sh", "-c", 'read go; "$0" 1000; echo done; read end',
                 workload("many_stacks", "$FP")) as burst:
        pane.start(f"-e cpu-clock -F 20000 --call-graph fp --max-memory 4M -p {burst.pid}")
        pane.press("C-z")
        pane.wait_for("Stopped")
        print(file=burst.stdin, flush=True)
        burst.stdout.readline()
        pane.press("fg", "Enter")
        pane.wait_for(r"\A\d+ samples, ([1-9]\d+) lost.*\nLost since the start: \1 .*Lost, ")


def test_refusals(pane):
    result = run("top")
    assert result.returncode == 2 and "needs a terminal" in result.stderr and "-I" in result.stderr
    assert "-p" in run("top", "--", "true").stderr
    for command, complaint, status in [(f"TERM=dumb {BPFPROF} top", "type 'dumb'", 1),
                                       (f"TERM=none-such {BPFPROF} top", "type 'none-such'", 1),
                                       (f"{BPFPROF} top -e no-such", "event 'no-such'", 2)]:
        pane.press(command, "Enter")
        pane.wait_for(f"^bpfprof: .*{complaint}")
        pane.expect_shell(status)
