"""Code that breaks the usual conventions, lies in unusual places, or runs on stacks of its own."""
import os
import re
import zipfile
from pathlib import Path

import pytest

from harness import build, need_x86, new_directory, profile, workload
from support import ROOT, need
from test_unwinding import CUT, END, WHOLE, program_with, through

long = pytest.mark.long


def built(script, *tools):
    need_x86()
    need("gcc", *tools)
    return build(script)


@pytest.fixture(scope="module")
def hand_written():
    return through(program_with("hand_written.S"), "cfa_in_rax", "cfa_in_r11",
                   "cfa_in_borrowed_rax", "aligned_with_pointer", "aligned_with_register",
                   "jump_table", "switches_stacks", "zero_in_rbp")


@pytest.mark.parametrize("routine", ["cfa_in_rax", "cfa_in_r11", "aligned_with_pointer",
                                     "aligned_with_register", "jump_table"])
def test_private_conventions_are_crossed(hand_written, routine):
    assert hand_written.folded.share(f"{WHOLE}outer;{routine}(;helper|;leaf)?{END}",
                                     among=routine) > 99


def test_a_register_that_the_callee_borrows_is_not_believed(hand_written):
    assert hand_written.folded.share(f"{CUT}cfa_in_borrowed_rax;borrows_rax",
                                     among=";borrows_rax") == 100


def test_marks_of_signal_frames_where_stacks_change(hand_written):
    assert hand_written.folded.share(f"{WHOLE}outer;switches_stacks;switches_back(;leaf)?{END}",
                                     among="switches_back") > 95


@pytest.mark.parametrize("mode", ["auto", "fp"])
def test_a_zero_in_the_frame_pointer_is_no_root(hand_written, mode):
    result = hand_written if mode == "auto" else profile(
        "--call-graph", "fp", "--", "./through", "zero_in_rbp", cwd=program_with("hand_written.S"))
    assert result.folded.share(f"{CUT}zero_in_rbp", among="zero_in_rbp$") == 100


@pytest.mark.parametrize("flags", ["-static", ""], ids=["static", "shared"])
def test_musl(flags):
    directory = built(f'musl-gcc $NO_FP {flags} -o callback "$SRC/callback.c"', "musl-gcc")
    folded = profile("--", "./callback", cwd=directory).folded
    # The two functions that call it have several calls each.
    assert len(set(re.findall(r";([^;]+);compare$", "\n".join(folded.stacks), re.M))) == 2
    folded.expect(r"""
        99 100 ^callback;(_start|\[callback\+0x\w+\]);[^;]+;main;sort_(first|second)(;|$)
        40 80 ;sort_first;qsort_r;((trinkle|sift|\[libc\.so\+0x\w+\]);){1,2}compare$""",
                  among=";sort_|;compare")


@pytest.mark.parametrize("flags", ["-fuse-ld=lld -Wl,-z,retpolineplt",
                                   "-fuse-ld=lld -Wl,-z,retpolineplt,-z,now", "-fuse-ld=gold",
                                   pytest.param("-fuse-ld=mold", marks=long),
                                   pytest.param("-fuse-ld=mold -Wl,-z,now", marks=long)])
def test_stubs_of_other_linkers(flags):
    directory = built('gcc $NO_FP -shared -fPIC -o libtiny.so "$SRC/library.c"\n'
                      f'gcc $NO_FP {flags} -o stubs "$SRC/stubs.c" ./libtiny.so',
                      "ld." + re.search(r"=(\w+)", flags)[1])
    folded = profile("--", "./stubs", cwd=directory).folded
    thunk = r"|;\[stubs\+0x\w+\]" * ("retpoline" in flags)
    folded.expect(rf"""
        95 100 ^stubs;_start;.*;main;call_library(;tiny|;tiny@plt{thunk})?{END}
        0 1 \[truncated\]""")
    if not thunk:
        assert folded.weight(";call_library;tiny@plt$")


@pytest.mark.parametrize("flags", ["", "-no-pie -Wl,-z,noseparate-code", "-fuse-ld=lld"])
def test_text_that_was_moved_to_anonymous_pages(flags):
    folded = profile("--", workload("moved_text", f"$NO_FP {flags}")).folded
    folded.expect(r"""
        85 100 ^moved_text;_start;.*;main;after_move(;|$)
        0 0 \[anon""")


def test_libraries_inside_an_archive():
    directory = built('gcc $NO_FP -o archived "$SRC/archived.c"\nfor name in first second; do\n'
                      'gcc $NO_FP -g -shared -fPIC -nostdlib -Wl,-e,entry -DNAME=$name -o $name '
                      '"$SRC/archived.c"; done')
    path, starts = new_directory() / "bundle.zip", []
    with zipfile.ZipFile(path, "w") as archive:
        for name in "first", "second":
            member = zipfile.ZipInfo(name)
            header_end = archive.fp.tell() + 30 + len(name)
            member.extra = bytes(-header_end % 4096)
            starts.append(header_end + len(member.extra))
            archive.writestr(member, (directory / name).read_bytes())
    result = profile("-s", "dso,symbol,srcline", "--", directory / "archived", path, *starts)
    result.folded.expect("""
        40 55 ^archived;_start;.*;main;run_member;entry;first(;|$)
        25 55 ^archived;_start;.*;main;run_member;entry;second(;|$)""")
    assert re.search(r"bundle\.zip .* first +archived\.c:\d+", result.table)


@pytest.mark.parametrize("mode, flags", [("auto", "$NO_FP"), ("fp", "$FP")])
def test_another_tracers_return_probes(mode, flags):
    if not Path("/sys/bus/event_source/devices/uprobe").exists():
        pytest.skip("needs uprobes")
    folded = profile("--call-graph", mode, "--", workload("return_probed", flags)).folded
    assert folded.share(";main;call_deep;probed;probed;(probed;)?leaf", among=";leaf") > 99
    if mode == "auto":
        assert folded.share(";main;call_often(;|$)", among=r"call_often|uprobe|uretprobe") > 80
        assert not folded.weight(r";main;(brief|probed)|\[anon")


def test_more_busy_programs_than_descriptors():
    need("prlimit")
    directory, copies = new_directory(), 150
    image = workload("one_function", "$NO_FP -g -DMS=4").read_bytes()
    for number in range(copies):
        (directory / f"copy{number}").write_bytes(image)
        (directory / f"copy{number}").chmod(0o755)
    result = profile("--", "sh", "-c", "for copy in ./copy*; do $copy & done; wait", cwd=directory,
                     prefix=["prlimit", f"--nofile={100 + 4 * os.cpu_count()}"])
    assert result.folded.share(r";_start;.*;main(;|$)", among=r"^copy\d+;(.*;main|.*\[copy)") > 99
    assert not re.search("corrupt|ulimit", result.stderr)


@long
@pytest.mark.parametrize("flags", ["-g -O1", "-g -O2", "-Xs- -O2"])
def test_free_pascal(flags):
    directory = built(f'cp "$SRC/nested.pas" .; fpc {flags} nested.pas >/dev/null', "fpc")
    profile("--no-inline", "--", "./nested", cwd=directory).folded.expect(r"""
        97 100 ^nested;[^[].*;main;[^;]*OUTER(;[^;]*INNER[^;]*(;[^;]*FILLCHAR[^;]*)?)?($|;\w+_\[k)
        0 0 ;main;[^;]*(INNER|FILLCHAR)|OUTER;[^;]*FILLCHAR""")


@long
def test_ocaml_5():
    prefix = ROOT / "build/runtimes/ocaml"
    if not prefix.exists():
        pytest.skip("needs OCaml 5: run tools/fetch-runtimes --long")
    directory = built(f'cp "$SRC/effects.ml" .; PATH={prefix}/bin:$PATH '
                      f'OCAMLLIB={prefix}/lib/ocaml ocamlopt -g -o effects effects.ml')
    profile("--no-inline", "--", "./effects", cwd=directory).folded.expect(r"""
        44 55 ^effects;_start;.*;main;.*;caml_start_program;.*plain[^;]*;[^;]*burn
        44 55 ^effects;_start;.*;main;.*handle[^;]*;.*caml_runstack;[^;]*in_fiber[^;]*;[^;]*burn
        0 3 \[truncated\]""")


@long
def test_a_fiber_of_boost_is_whole_from_its_entry():
    directory = built('g++ $NO_FP -o fiber "$SRC/boost_fiber.cc" -lboost_context', "g++")
    result = profile("--no-inline", "--", "./fiber", cwd=directory)
    assert result.folded.share(r"^fiber;make_fcontext;[^;]*fiber_entry.*;fiber_work",
                               among=";fiber_work") > 99


GREENLETS = """
import time
from greenlet import greenlet
def work():
    while True:
        sum(range(9999))
        main.switch()
def resume(depth):
    list(map(resume, [depth - 1])) if depth else other.switch()
main, other = greenlet.getcurrent(), greenlet(work)
while time.process_time() < 0.5:
    resume(3)
    resume(0)
"""


@long
def test_a_greenlet_is_whole_from_its_entry():
    pytest.importorskip("greenlet")
    result = profile("--no-inline", "--", "/usr/bin/python3", "-c", GREENLETS)
    assert result.folded.share(r"^python3;greenlet::[^;]+;(?!.*resume)", among=";work(;|$)") > 97
