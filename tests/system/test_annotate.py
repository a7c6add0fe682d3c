"""Inlined frames in real profiles, and `bpfprof annotate`."""
import gzip
import os
import pty
import re
import shutil
import subprocess

import pytest

from elf_support import Names, functions, run as tool
from harness import Folded, build, new_directory, run
from support import BPFPROF, bpfprof, need

ROW = re.compile(r"^ +([\d.]+)% +([\d.]+)%  (.*)$", re.M)


@pytest.fixture(scope="module")
def recorded():
    """A directory with a program, its sources as Windows saves them, and its profile."""
    need("gcc")
    directory = build(r"""
        cp "$SRC/lines/inlined.c" .
        sed 's/in innermost/\x1b[2J in innermost/; s/$/\r/' "$SRC/lines/inlined.h" >inlined.h
        gcc -O1 -g -Wl,--build-id -o program inlined.c""")
    result = run("-e", "cpu-clock,task-clock", "-o", "p.pb.gz", "-o", "p.folded", "--",
                 "./program", 300_000_000, cwd=directory)
    assert result.returncode == 0, result.stderr
    return directory


def annotate(*args, status=0, **options):
    return bpfprof("annotate", *args, status=status, **options)


def tables(text):
    """The rows with shares, (total, self, text), of each table."""
    return [[(float(total), float(own), rest.strip()) for total, own, rest in ROW.findall(part)]
            for part in text.split("#   Total")[1:]]


def test_a_profile_has_inlined_frames_by_default(recorded):
    folded = Folded((recorded / "p.folded").read_text())
    assert folded.share(r";main;outer;middle_\[i\](;|$)", among=";outer") > 90
    assert folded.weight(r";main;outer;middle_\[i\];innermost_\[i\]$")


def test_goroutines_of_a_stripped_program_reach_their_root():
    need("go")
    directory = build('CGO_ENABLED=0 GOCACHE="${GOCACHE:-$PWD/../go}" '
                      'go build -ldflags="-s -w" -o gopher "$SRC/lines/inlined.go"')
    folded = Folded(run("-e", "cpu-clock", "-f", "--", directory / "gopher").stdout)
    assert folded.share(r"^gopher;runtime\.goexit;(main\.main\.\w+;)?main\.outer(;|$)",
                        among=r"main\.outer") > 95
    assert folded.weight(r";main\.outer;main\.\(\*worker\)\.middle_\[i\];main\.innermost_\[i\]$")


def test_the_hottest_function_is_shown_as_objdump_sees_it(recorded):
    result = annotate(recorded / "p.pb.gz")
    assert result.stdout.startswith("# Function: outer\n") and not result.stderr
    lines, instructions = tables(result.stdout)
    for table in lines, instructions:
        assert sum(total for total, _, _ in table) == pytest.approx(100, abs=0.2)
    assert any(text.endswith("inlined.h:7 (innermost)  sink = sink * 3 + value; "
                             "/*  [2J in innermost */") for _, _, text in lines)
    assert not re.search("[\x1b\r]", result.stdout)
    theirs = tool("objdump", "--disassemble=outer", "--no-show-raw-insn", recorded / "program")
    for pattern in r" ([0-9a-f]+):\s", r"<outer\+0x\w+>":
        expected = re.findall(pattern, theirs)
        assert expected and re.findall(pattern, result.stdout) == expected


def test_on_a_terminal_inlined_code_counts_for_the_line_that_called_it(recorded):
    ours, theirs = pty.openpty()
    with open(ours, "rb") as terminal, open(theirs, "wb"):
        subprocess.run([BPFPROF, "annotate", recorded / "p.pb.gz"], stdout=theirs, check=True)
        screen = os.read(terminal.fileno(), 4096).decode().replace("\r", "")
    assert annotate("--source", recorded / "p.pb.gz").stdout.startswith(screen)
    source = screen.split("#   Total")[1].splitlines()[1:-1]
    assert [row[18:24].strip() for row in source] == ["12", "13", "14", "15", "16"]
    [(total, own, text)] = [row for row in tables(screen)[0] if row[0] > 1]
    assert total > 99 and own > 50 and text.endswith("middle(rounds); /* in outer */")


def test_a_callers_share_is_on_its_call(recorded):
    total, own, text = max(tables(annotate(recorded / "p.pb.gz", "main").stdout)[1])
    assert total > 90 and own < 5 and re.search(r"(callq?|bl) .*<outer>$", text)


def test_events_and_no_root(recorded):
    program = shutil.copy(BPFPROF, new_directory())
    result = annotate("p.pb.gz", "outer", cwd=recorded, program=program, user=65534, group=65534)
    assert "<outer+0x" in result.stdout
    assert "of event 'task-clock'" in annotate(recorded / "p.pb.gz", "--event=task-clock").stdout
    assert "cpu-clock" in annotate(recorded / "p.pb.gz", "--event=cycle", status=2).stderr


@pytest.mark.parametrize("symbol, advice", [("outre", "like it: 'outer'"),
                                            ("middle", "holds it: 'outer'"),
                                            ("qqqqq", "hottest functions are: 'outer'")])
def test_other_symbols_get_candidates(recorded, symbol, advice):
    assert advice in annotate(recorded / "p.pb.gz", symbol, status=2).stderr


@pytest.mark.parametrize("change, message", [
    ("true", "has gone"), ("gcc -g -o program inlined.c", "has changed"),
    ("mkfifo program", "cannot be read")])
def test_without_the_binary_the_profile_speaks(recorded, change, message):
    expected = [row[:2] for row in tables(annotate(recorded / "p.pb.gz").stdout)[0]]
    (recorded / "program").rename(recorded / "kept")
    try:
        tool("sh", "-c", change, cwd=recorded)
        result = annotate(recorded / "p.pb.gz")
    finally:
        (recorded / "kept").replace(recorded / "program")
    assert message in result.stderr and "sink" not in result.stdout
    assert [row[:2] for row in tables(result.stdout)[0]] == expected
    assert "inlined.h:7 (innermost)\n" in result.stdout


def test_a_users_binary_shows_no_source_that_the_user_cannot_read(recorded):
    os.chown(recorded / "program", 12345, 12345)
    (recorded / "inlined.h").chmod(0o640)
    try:
        text = annotate(recorded / "p.pb.gz").stdout
    finally:
        os.chown(recorded / "program", 0, 0)
        (recorded / "inlined.h").chmod(0o644)
    assert "i < rounds" in text and "in innermost" not in text


def pprof(path, *places):
    """Writes a profile with one sample at each (file, build id, offset, function)."""
    def number(value):
        return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + number(value >> 7)

    def message(*fields):
        return b"".join(number(tag << 3) + number(value) if isinstance(value, int)
                        else number(tag << 3 | 2) + number(len(value)) + value
                        for tag, value in fields)

    strings, fields = ["", "samples", "count"], [(1, message((1, 1), (2, 2)))]
    for n, (file, build_id, offset, name) in enumerate(places, 1):
        at, start = len(strings), n << 32
        strings += [str(file), build_id, name]
        fields += [(2, message((1, n), (2, 1))),
                   (3, message((1, n), (2, start), (3, start + (1 << 31)), (5, at), (6, at + 1))),
                   (4, message((1, n), (2, n), (3, start + offset), (4, message((1, n))))),
                   (5, message((1, n), (2, at + 2), (3, at + 2)))]
    path.write_bytes(gzip.compress(message(*fields, *((6, each.encode()) for each in strings))))
    return path


def test_a_name_in_two_files_is_ambiguous(tmp_path):
    path = pprof(tmp_path / "p.pb.gz", ("/gone/a", "", 16, "work"), ("/gone/b", "", 32, "work"))
    message = annotate(path, "work", status=2).stderr
    assert "'work@/gone/a'" in message and "'work@/gone/b'" in message
    assert tables(annotate(path, "work@b").stdout) == [[(100, 100, "20")]]


def test_kernel_code_shows_its_addresses(tmp_path):
    result = annotate(pprof(tmp_path / "p.pb.gz", ("[kernel.kallsyms]", "", 16, "schedule")))
    assert "is no file to disassemble" in result.stderr
    assert [row[:2] for row in tables(result.stdout)[0]] == [(100, 100)]


@pytest.mark.parametrize("target, code, offset, expected", [
    ("aarch64", "nop; tbz x0, #3, work; bl other; ret", 4, r"tbz +w0, #3, \S+ <work>"),
    ("aarch64", "nop; bl other; ret", 4, r"bl +\S+ <other>"),
    ("x86_64", "vpternlogd $1, 0x1234(%rax,%rbx), %ymm17, %ymm18; vpdpbusd %zmm1, %zmm2, %zmm3;"
     "kmovd %k1, %eax; call other", 22, r"callq? +\S+ <other>")])
def test_instructions_of_any_machine(tmp_path, target, code, offset, expected):
    need("clang", "ld.lld")
    program = tmp_path / "program"
    tool("clang", f"--target={target}-linux-gnu", "-nostdlib", "-shared", "-fuse-ld=lld",
         "-Wl,--build-id", "-o", program, "-x", "assembler", "-", input=f"""
            .type work, %function; work: {code}; .size work, . - work
            .type other, %function; other: ret; .size other, . - other""")
    [start] = [first for name, first, _ in functions(program) if name == "work"]
    path = pprof(tmp_path / "p.pb.gz", (program, Names(program).build_id, start + offset, "work"))
    [[(_, own, text)]] = tables(annotate(path).stdout)
    assert own == 100 and re.fullmatch(rf"\w+:  {expected}", text)
