"""A stripped program's profile is named afterwards, from files that are elsewhere."""
import functools
import os
import re
import shutil

import pytest

from harness import Folded, build, new_directory, run
from support import need
from test_source_lines import debuginfod

CHAIN = r";main;work;step_\[i\]$"
LINKERS = {"bfd": "", "lld": "-fuse-ld=lld", "no-pie": "-no-pie"}


def recorded(linker="bfd"):
    return record(linker)


@functools.cache
def record(linker):
    need("gcc", "ld.lld", "objcopy")
    directory = build(f"""
        mkdir run whole debug other
        gcc -O2 -g -fno-optimize-sibling-calls -Wl,--build-id {LINKERS[linker]} \\
            "$SRC/branchy.c" -o whole/any-name
        gcc -O2 -g -Wl,--build-id -Dwork=impostor "$SRC/branchy.c" -o other/app
        objcopy --only-keep-debug whole/any-name debug/app.debug
        strip -o run/app whole/any-name""")
    run("-e", "cpu-clock", "-o", "saved.pb.gz", "--", "run/app", 20_000_000, cwd=directory,
        status=0)
    shutil.move(directory / "run", directory / "stripped")
    return directory


def folded(directory, *options, file="saved.pb.gz", **popen):
    return Folded(run("report", "-f", *options, file, cwd=directory, status=0, **popen).stdout)


@pytest.mark.parametrize("linker", LINKERS)
@pytest.mark.parametrize("place", ["whole", "debug"])
def test_names_and_inlined_frames_come_by_build_id(linker, place):
    before, after = folded(recorded(linker)), folded(recorded(linker), "--debug-dir", place)
    assert before.weight(";work") == 0 and after.total == before.total
    assert after.share(CHAIN) > 50 and after.share(r"\[app\+", among=";work") == 0


def test_symfs_is_a_copy_of_the_root():
    root = new_directory()
    copy = root / (recorded() / "run/app").relative_to("/")
    copy.parent.mkdir(parents=True)
    shutil.copy(recorded() / "whole/any-name", copy)
    assert folded(recorded(), "--symfs", root).share(CHAIN) > 50


def test_another_build_gives_no_names():
    result = run("report", "-f", "--debug-dir", "other", "--symfs", "other", "saved.pb.gz",
                 cwd=recorded(), status=0)
    assert "impostor" not in result.stdout and "same build ids" in result.stderr
    assert "takes a directory" in run("report", "--debug-dir", "missing", "saved.pb.gz",
                                      cwd=recorded(), status=1).stderr


def test_a_diff_says_once_that_nothing_was_found():
    result = run("diff", "--symfs", "other", "saved.pb.gz", "saved.pb.gz", cwd=recorded(), status=0)
    assert result.stderr.count("same build ids") == 1


def test_saving_keeps_names_and_lines():
    named = new_directory() / "named.pb.gz"
    run("report", "--debug-dir", "debug", "-o", named, "saved.pb.gz", cwd=recorded(), status=0)
    assert folded(recorded(), file=named).share(CHAIN) > 50
    assert "branchy.c:10" in run("report", "-s", "srcline", named, status=0).stdout


def test_diff_and_annotate_look_too():
    def output(*words):
        return run(*words, cwd=recorded(), status=0).stdout

    assert re.search(r"\bwork$", output("diff", "--debug-dir", "debug", "saved.pb.gz",
                                        "saved.pb.gz"), re.MULTILINE)
    listing = output("annotate", "--debug-dir", "debug", "--debug-dir", "stripped", "saved.pb.gz",
                     "work")
    assert "branchy.c" in listing and "ret" in listing


def test_debuginfod_is_asked(tmp_path):
    need("readelf")
    notes = build(f"readelf -n {recorded()}/debug/app.debug >notes") / "notes"
    build_id = re.search(r"Build ID: (\w+)", notes.read_text())[1]
    files = {build_id: (recorded() / "debug/app.debug").read_bytes()}
    with debuginfod(tmp_path, files) as (environment, _):
        assert folded(recorded(), env={**os.environ, **environment}).share(CHAIN) > 50
