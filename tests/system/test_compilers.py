"""Profiles go through the programs that optimise with them, and through pprof's disassembler."""
import functools
import os
import re
import shutil
import subprocess

import pytest

from harness import build, need_x86, new_directory, run
from support import ROOT, TIMEOUT, need

CLANG = 'clang -O2 -g -fdebug-info-for-profiling -Wl,-q,--build-id "$SRC/branchy.c" -o branchy'
SOURCE = ROOT / "tests/workloads/branchy.c"
NEW_GO = ROOT / "build/go/bin/go"


def output(*command, **options):
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True,
                            timeout=TIMEOUT, **options)
    assert result.returncode == 0, result.stderr
    return result.stdout + result.stderr


def recorded(flags=""):
    return record(flags)


@functools.cache
def record(flags):
    need("clang")
    directory = build(f"{CLANG} {flags}")
    run("-e", "cpu-clock", "-o", "saved.pb.gz", "-o", "live.llvm-profile", "-o", "live.fdata",
        "--", "./branchy", 30_000_000, cwd=directory, status=0)
    return directory


@pytest.mark.parametrize("name, suffix", [("llvm-profile", "llvm-profile"), ("bolt", "fdata")])
def test_a_saved_profile_gives_what_the_run_gave(name, suffix):
    saved = run("report", "--format", name, "saved.pb.gz", cwd=recorded(), status=0).stdout
    assert saved == (recorded() / f"live.{suffix}").read_text() != ""


def test_clang_applies_the_counts_to_the_hot_line():
    need("llvm-profdata")
    profile = recorded() / "live.llvm-profile"
    shown = output("llvm-profdata", "show", "--sample", "--function=work", profile)
    total, inlined = (int(re.search(pattern, shown)[1]) for pattern in
                      (r"Function: work: (\d+)", r"\n *5(?:\.\d+)?: inlined callee: step: (\d+)"))
    assert total > 100 and inlined > total / 2
    remarks = output("clang", "-O2", "-gline-tables-only", "-fdebug-info-for-profiling",
                     f"-fprofile-sample-use={profile}", "-Rpass-analysis=sample-profile",
                     "-c", SOURCE, "-o", os.devnull)
    applied = re.findall(r"branchy\.c:(\d+):\d+: remark: Applied (\d+) samples", remarks)
    assert max(applied, key=lambda remark: int(remark[1]))[0] in ("8", "10"), remarks


def test_bolt_finds_the_local_function():
    need("llvm-bolt-19")
    optimised = new_directory() / "optimised"
    said = output("llvm-bolt-19", recorded() / "branchy", "-o", optimised,
                  f"-data={recorded() / 'live.fdata'}", "-reorder-blocks=ext-tsp")
    assert re.search(r"[1-9]\d* out of \d+ functions .* have non-empty execution profile", said)
    assert "\n1 work/1 " in (recorded() / "live.fdata").read_text()
    output(optimised, 1000)


def test_what_a_compilers_profile_lacks_is_said():
    directory = build(f"{CLANG} -g0")
    run("-e", "cpu-clock", "-o", "saved.pb.gz", "--", "./branchy", 10_000_000, cwd=directory)

    def refusal(name, *options):
        return run("report", "--format", name, *options, "saved.pb.gz", cwd=directory,
                   status=1).stderr

    assert "build it with -g" in refusal("llvm-profile")
    assert "choose another with --dsos" in refusal("bolt", "--dsos", "libm.so.6")
    (directory / "kept").mkdir()
    shutil.move(directory / "branchy", directory / "kept/renamed")
    assert "has gone or changed" in refusal("bolt")
    assert " work/1 " in run("report", "--format", "bolt", "--debug-dir", "kept", "saved.pb.gz",
                             cwd=directory, status=0).stdout


@pytest.mark.parametrize("flags", ["", "-no-pie", "-fuse-ld=lld"])
def test_pprof_disassembles_the_hot_function(flags):
    need("go", "ld.lld")
    need_x86()
    listing = output("go", "tool", "pprof", "-disasm=work", "saved.pb.gz",
                     cwd=recorded(flags))
    assert re.search(r"^ *[\d.]+m?s +[\d.]+m?s +[0-9a-f]+: [A-Z]", listing, re.MULTILINE), listing


@pytest.mark.long
def test_go_takes_the_calls_from_a_saved_profile():
    if not NEW_GO.exists():
        pytest.skip("needs tools/fetch-runtimes")
    go_build = f'CGO_ENABLED=0 GOCACHE="${{GOCACHE:-$PWD/../go}}" {NEW_GO} build'
    directory = build(f'{go_build} -ldflags=-w -o goroutines "$SRC/goroutines.go"')
    run("-e", "cpu-clock", "-o", "default.pgo.pb.gz", "--", "./goroutines", 50, cwd=directory,
        status=0)
    edges = output(NEW_GO, "tool", "preprofile", "-i", directory / "default.pgo.pb.gz")
    offsets = re.findall(r"^main\.\S+\nmain\.\S+\n(-?\d+) \d+$", edges, re.MULTILINE)
    assert offsets and all(0 <= int(offset) < 30 for offset in offsets), edges
    build(f'{go_build} -pgo={directory}/default.pgo.pb.gz "$SRC/goroutines.go"')
