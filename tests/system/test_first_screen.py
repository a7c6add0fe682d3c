"""What a person at a terminal gets: a summary, rows that fit, a pager, and the last profile."""
import fcntl
import os
import pty
import re
import struct
import subprocess
import termios
from contextlib import suppress

import pytest

from harness import build, new_directory, workload
from support import BPFPROF, ROOT, TIMEOUT, bpfprof, need, need_root
from test_top import ROW, pane  # noqa: F401

NOBODY = 65534
LONG = ("shop::detail::" + "layer::" * 12
        + "Table<std::map<int, std::basic_string<char> >, bool (*)(int)>::insert<long>")
STACKS = f"""app;_start;main;serve;parse;{LONG} 50
app;_start;main;load;{LONG} 10
app;_start;main;serve;write_[k] 30
{"".join(f"other{i};_start;main;f{i} 1{chr(10)}" for i in range(10))}"""


def on_terminal(*words, status=0, columns=80, **environment):
    """The lines that the screen gets. It is the program's controlling terminal."""
    ours, theirs = pty.openpty()
    fcntl.ioctl(ours, termios.TIOCSWINSZ, struct.pack("HHHH", 24, columns, 0, 0))
    environment = {**os.environ, "TERM": "xterm", "NO_COLOR": "1", "PAGER": "",
                   "XDG_CACHE_HOME": str(new_directory()), "SUDO_UID": "", **environment}
    with subprocess.Popen(["setsid", "-wc", BPFPROF, *map(str, words)], stdin=theirs, stdout=theirs,
                          stderr=theirs, env=environment) as process:
        os.close(theirs)
        shown = b""
        with suppress(OSError):
            while data := os.read(ours, 65536):
                shown += data
        os.close(ours)
        assert process.wait(TIMEOUT) == status, shown
    return shown.decode().splitlines()


@pytest.fixture
def stacks(tmp_path):
    (tmp_path / "stacks").write_text(STACKS)
    return tmp_path / "stacks"


@pytest.mark.parametrize("columns", [60, 80, 200])
def test_the_summary_fits_one_screen_and_rows_fit_its_width(stacks, columns):
    lines = on_terminal("report", stacks, columns=columns)
    summary = "\n".join(lines[:lines.index("#")])
    assert summary.count("\n") < 23 and max(map(len, lines)) <= columns
    assert re.search(r"90 +90.0%  app$", summary, re.M)
    assert re.search(r"60 +60.0%  \S*::Table::insert +83% parse$", summary, re.M)
    assert re.search(r"path: 50, 50.0%\n +main > serve > parse\s+> \S*Table::insert", summary)
    assert [line for line in lines if re.search(r"60.00% +60.00% .*Table::insert$", line)]


def test_chosen_rows_come_without_a_summary_and_names_can_be_whole(stacks):
    lines = on_terminal("report", "-s", "symbol", "--full-names", stacks)
    assert lines[0].startswith("# Samples") and any(line.endswith(LONG) for line in lines)
    assert LONG in bpfprof("report", stacks, status=0).stdout


@pytest.mark.parametrize("name, short", [
    ("std::ostream::operator<<(int)", "std::ostream::operator<<"),
    ("a::operator< <b::c>", "a::operator<"), ("f<int>::operator()", "f::operator()"),
    ("void ns::sort<int*, less<(1 > 2)> >(int*, int*)", "ns::sort"),
    ("(anonymous namespace)::run(int) const", "(anonymous namespace)::run"),
    ("f(int)::{lambda(char)#1}::operator()", "f::{lambda#1}::operator()"),
    ("S::operator unsigned int", "S::operator unsigned int"), ("operator new[]", "operator new[]"),
    ("<alloc::vec::Vec<T,A> as core::ops::Drop>::drop", "alloc::vec::Vec::drop"),
    ("core::ptr::drop_in_place::<Box<dyn Fn() -> u8>>", "core::ptr::drop_in_place"),
    *((same, same) for same in ("main.(*T).Run", "Cart.<init>", "<module>", "f (a.js:3)", "a<b"))])
def test_a_short_name_keeps_the_functions_own(name, short, tmp_path):
    (tmp_path / "one").write_text(f"app;[truncated];{name} 1\n")
    assert on_terminal("report", "-s", "symbol", tmp_path / "one")[-1].endswith(f"[.] {short}")


def test_the_pager_gets_the_report_with_the_rights_of_who_typed_sudo(stacks):
    need_root()
    pager = {"PAGER": "id -u; id -G; sed 's/^/paged /'", "SUDO_UID": str(NOBODY)}
    lines = on_terminal("report", stacks, **pager)
    assert lines[:2] == [str(NOBODY)] * 2 and all(line.startswith("paged ") for line in lines[2:])
    assert "paged" not in "".join(on_terminal("report", "--no-pager", stacks, **pager))
    assert "paged" not in "".join(on_terminal("report", "-f", stacks, **pager))


def test_a_pager_that_is_missing_or_leaves_early_does_no_harm(stacks):
    assert "Hottest path" in "".join(on_terminal("report", stacks, PAGER="no-such-pager"))
    assert on_terminal("report", stacks, PAGER="true") == []


def test_a_run_says_each_thing_once_and_is_kept_for_its_user_alone():
    need_root()
    cache = new_directory()
    os.chown(cache, NOBODY, NOBODY)
    user = {"XDG_CACHE_HOME": str(cache), "SUDO_UID": str(NOBODY)}
    assert "needs a saved profile" in on_terminal("report", status=2, **user)[0]
    lines = on_terminal("--", workload("split"), **user)
    shown = "\n".join(lines)
    assert shown.count("cycles") == 1
    assert 0.3 < float(re.search(r"cores busy \(([\d.]+) CPU seconds\)", shown)[1]) < 0.7
    assert re.search(r"\d+ ms +\d\d\.\d%  heavy +100% main$", shown, re.M)
    kept = (cache / "bpfprof/last.pb.gz").stat()
    assert (kept.st_uid, kept.st_mode & 0o777) == (NOBODY, 0o600)
    again = on_terminal("report", **user)
    assert again[-10:] == lines[-10:] and "last.pb.gz" in again[0]


def test_the_last_profile_is_not_written_where_its_user_may_not():
    need_root()
    cache = new_directory()
    shown = "".join(on_terminal("-e", "page-faults", "-c", 1, "--", "true",
                                XDG_CACHE_HOME=str(cache), SUDO_UID=str(NOBODY)))
    assert "cannot keep this profile" in shown and not list(cache.iterdir())


def test_a_saved_profile_is_browsed_with_tops_keys(pane, stacks):  # noqa: F811
    pane.press(f"{BPFPROF} report --tui {stacks}", "Enter")
    pane.wait_for(ROW + "serve", without="EXITED")
    pane.press("/", "load", "Enter")
    pane.wait_for(ROW + "load", without="serve")
    pane.press("q")
    pane.expect_shell(0)


def test_help_is_a_command():
    assert bpfprof("help", status=0).stdout == bpfprof("--help").stdout
    assert bpfprof("help", "diff", status=0).stdout == bpfprof("diff", "--help").stdout
    assert "did you mean 'report'" in bpfprof("help", "reprot", status=2).stderr


def test_stat_counts_user_mode_where_that_is_all_that_is_allowed():
    need_root()
    with open("/proc/sys/kernel/perf_event_paranoid") as setting:
        level = int(setting.read())
    with open(BPFPROF, "rb") as program:
        result = bpfprof("stat", "--", "true", program=f"/proc/self/fd/{program.fileno()}",
                         pass_fds=[program.fileno()], user=NOBODY, cwd="/")
    has_counted = result.returncode == 0 and "page-faults" in result.stdout
    assert has_counted == (level <= 2), result.stderr
    assert ("page-faults:u" in result.stdout) == (level == 2)


def test_the_tutorial():
    need_root()
    need("g++")
    directory = build(f"""
        g++ -O2 -g -o words {ROOT}/docs/words.cc
        g++ -O2 -g -DFIXED -o words-fixed {ROOT}/docs/words.cc
        seq 12000 >input""")
    old, new = directory / "words.pb.gz", directory / "words-fixed.pb.gz"
    for name in "words", "words-fixed":
        bpfprof("-e", "cpu-clock", "-o", f"{name}.pb.gz", "--", "sh", "-c", f"exec ./{name} <input",
                cwd=directory, status=0)
    lines = on_terminal("report", "--frames", "app", old)
    hottest = next(i for i, line in enumerate(lines) if "Hottest functions" in line) + 1
    assert "count_words" in lines[hottest] and "kernel" not in lines[0]
    listing = "\n".join(on_terminal("annotate", old, "count_words", columns=120))
    assert float(re.search(r"([\d.]+)% .* = std::find_if", listing)[1]) > 50
    bpfprof("diff", "--absolute", "--fail-over", "20%", old, new, status=0)
    bpfprof("diff", "--absolute", "--fail-over", "20%", new, old, status=3)
    rows = [line for line in on_terminal("diff", "--absolute", old, new) if line[0] != "#"]
    assert max(map(len, rows)) <= 80 and any("[.] count_words" in row for row in rows)
