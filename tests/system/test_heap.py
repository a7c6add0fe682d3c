"""--heap and -s data."""
import ctypes.util
import os
import re
import shutil
import struct
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from harness import (TIMEOUT, build, need_x86, new_directory, parse_json, preloading, profile, run,
                     started, workload)
from support import BPFPROF, ROOT, bpfprof, need, need_root

MIB = 1 << 20
# Bytes allocated, and still held, by the functions of allocates.c.
KNOWN = {
    "leaks": (100000, 100000),
    "churns": (100000, 0),
    "uses_calloc": (3000, 3000),
    "grows": (5500000, 1000000),
    "fails_to_grow": (777, 777),
    "aligns": (7168, 3072),
    "maps": (4 * MIB, 3 * MIB),
    "takes_much": (40 * MIB, 40 * MIB),
    "hands_over": (12345, 0),
}
WAYS = {"preloaded": [], "probed": ["--no-preload"]}


def by_function(events, names, column="self"):
    assert [(event["name"], event["unit"], event["lost"]) for event in events] == [
        ("alloc", "bytes", {}), ("live", "bytes", {})]
    sums = [{row["symbol"]: row[column] for row in event["rows"]} for event in events]
    return {name: tuple(each.get(name, 0) for each in sums) for name in names}


def exact(*command, options=()):
    return profile("--heap=1", "-s", "symbol", "--no-inline", *options, "--", *command,
                   event="alloc,live")


def with_allocator(name):
    """A compiler's flags to link it, without its development package."""
    library = ctypes.util.find_library(name)
    if not library:
        pytest.skip(f"needs lib{name}")
    return f"-Wl,--no-as-needed -l:{library}"


@pytest.mark.parametrize("way", WAYS)
def test_every_kind_of_allocation_is_counted_exactly(way):
    result = exact(workload("allocates"), options=WAYS[way])
    assert by_function(result.events, KNOWN) == KNOWN
    assert result.folded.weight("^allocates;_start;.*;main;leaks$") == 100000


@pytest.mark.parametrize("allocator, way", [
    pytest.param(allocator, way, marks=[] if (allocator, way) in (
        ("jemalloc", "preloaded"), ("tcmalloc_minimal", "probed")) else [pytest.mark.long])
    for allocator in ("stdc++", "jemalloc", "tcmalloc_minimal", "mimalloc") for way in WAYS])
def test_cpp_allocations_and_a_failing_new(allocator, way):
    need("g++")
    program = build(f'g++ $NO_FP -o news "$SRC/news.cc" {with_allocator(allocator)}') / "news"
    expected = {"keeps": (9896, 9896), "deletes": (7096, 0)}
    # Built as C, mimalloc aborts where it should throw.
    command = [program, "no-failure"] if allocator == "mimalloc" else [program]
    assert by_function(exact(*command, options=WAYS[way]).events, expected, "total") == expected


@pytest.mark.long
@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("allocator",
                         ["jemalloc", "tcmalloc_minimal", "mimalloc", "musl", "static"])
def test_other_allocators(allocator, way):
    need("musl-gcc")
    compiler = {"musl": "musl-gcc", "static": "gcc -static"}.get(allocator)
    program = build(f'{compiler or "gcc"} $NO_FP -o allocates "$SRC/allocates.c" '
                    f'{"" if compiler else with_allocator(allocator)}') / "allocates"
    assert by_function(exact(program, options=WAYS[way]).events, KNOWN) == KNOWN


@pytest.mark.long
def test_rust_allocates_through_malloc():
    need("rustc")
    source = ("#[inline(never)] #[no_mangle] fn fill() -> Vec<u8> { vec![1; 70000] }\n"
              "fn main() { println!(\"{:p}\", fill().leak()); }")
    program = build(f"echo '{source}' >fill.rs; rustc -O fill.rs") / "fill"
    assert by_function(exact(program).events, ["fill"], "total") == {"fill": (70000, 70000)}


def test_sampling_is_without_bias_and_follows_children():
    """Each sum has about 2000 samples, so 12% is five standard deviations."""
    result = profile("--heap=16K", "-s", "symbol", "--", "sh", "-c",
                     f"{workload('allocates')} many; true", event="alloc,live")
    sums = by_function(result.events, ["many_small", "few_large"])
    assert sums["many_small"] == pytest.approx((128e6, 32e6), rel=0.12)
    assert sums["few_large"] == (pytest.approx(64e6, rel=0.12), 0)
    assert result.event["samples"] < 20000


def test_threads_and_children_that_do_the_same_are_sampled_independently():
    """Half of 400 blocks are picked, so 25% is five standard deviations."""
    result = profile("--heap=8K", "-s", "symbol", "--", workload("allocates"), "workers",
                     event="alloc")
    sums = {row["symbol"]: row["self"] for row in result.rows}
    assert [sums.get("short_lived"), sums.get("in_child")] == pytest.approx([400 * 4096] * 2, 0.25)


@pytest.fixture
def public():
    """A directory that any user can reach and write to."""
    with tempfile.TemporaryDirectory() as directory:
        os.chmod(directory, 0o777)
        yield Path(directory)


def test_the_loader_that_a_program_names_gets_the_rights_of_run_as(public):
    loader = public / "ld-logs"
    source = (f'int main(void) {{ fprintf(fopen("{public}/uids", "a"), "%d\\n", geteuid()); }}')
    (public / "logs.c").write_text(source)
    build(f'gcc -static -include stdio.h -include unistd.h -o {loader} {public}/logs.c; '
          f'gcc -Wl,--dynamic-linker={loader} -o {public}/app "$SRC/allocates.c"; '
          f'chmod 755 {public}/*; touch {public}/uids; chmod 666 {public}/uids')
    run("-e", "alloc", "--run-as", 54321, "--", public / "app", status=None)
    assert set((public / "uids").read_text().split()) == {"54321"}


def test_a_program_with_file_capabilities_is_probed(public):
    need_root()
    program = shutil.copy(workload("allocates"), public)
    os.chmod(program, 0o755)
    try:
        # Revision 2, with CAP_NET_BIND_SERVICE permitted.
        os.setxattr(program, "security.capability", struct.pack("<5I", 2 << 24, 1 << 10, 0, 0, 0))
    except OSError:
        pytest.skip("needs a file system with file capabilities")
    assert by_function(exact(program, options=["--run-as", 54321]).events, KNOWN) == KNOWN


@pytest.mark.long
@pytest.mark.parametrize("options", ["mode=700", "mode=777", "mode=755,noexec", "mode=755,ro"])
def test_the_allocator_is_probed_where_the_library_cannot_be_kept(public, options):
    need_root()
    program = shutil.copy(workload("allocates"), public)
    os.chmod(program, 0o755)
    script = (f"mount -t tmpfs -o mode=755 none /var/cache; mkdir /var/cache/bpfprof; "
              f"mount -t tmpfs -o {options} none /var/cache/bpfprof; "
              f"{BPFPROF} -e alloc,live --heap=1 -s symbol --no-inline --format json "
              f"--run-as 54321 -- {program}; ls /var/cache/bpfprof")
    result = subprocess.run(["unshare", "--mount", "sh", "-ec", script], check=True, text=True,
                            stdout=subprocess.PIPE, timeout=TIMEOUT)
    assert by_function(parse_json(result.stdout), KNOWN) == KNOWN


@pytest.mark.long
def test_blocks_past_the_table_are_lost_and_counted():
    """Each block touches one page, so this takes 1 GiB."""
    event = profile("--heap=16K", "--", workload("allocates"), "hoard", event="live").event
    assert event["samples"] == 1 << 18 and event["lost"] == {"table-full": 270000 - (1 << 18)}
    assert event["taken"] == 270000


CONFINED = """
import ctypes, struct, sys
allow_all = ctypes.create_string_buffer(struct.pack("HBBI", 6, 0, 0, 0x7fff0000))
assert not ctypes.CDLL(None).prctl(22, 2, struct.pack("HP", 1, ctypes.addressof(allow_all)))
print(flush=True)
sys.stdin.read()
"""


def test_return_probes_are_refused_where_seccomp_would_kill_for_them():
    need_root()
    need_x86()
    with started(sys.executable, "-c", CONFINED) as target:
        target.stdout.readline()
        for release, status in ("6.11.0", 1), ("6.14.0", 0):
            result = run("-e", "alloc", "-p", target.pid, 0.01, status=status,
                         env={**os.environ, **preloading("fake_uname"), "FAKE_RELEASE": release})
            assert ("seccomp filter" in result.stderr) == bool(status)


@pytest.mark.long
def test_the_heap_probes_and_latency_in_diff_and_pprof():
    need("go")
    program, directory = workload("allocates"), new_directory()
    events = f"alloc,live,uprobe:{program}:leaks/name=calls/,latency:{program}:leaks"
    for runs in 1, 2:
        run("-e", events, "--heap=1", "-o", directory / f"{runs}.pb.gz", "--", "sh", "-c",
            f"{program};" * runs, status=0)
    for event, once in ("alloc", 100000), ("live", 100000), ("calls", 1):
        folded = run("diff", "--event", event, "--no-inline", "--focus", "^leaks$", "-f", "1.pb.gz",
                     "2.pb.gz", cwd=directory, status=0).stdout
        assert folded.endswith(f";leaks {once} {2 * once}\n")
    assert " leaks\n" in run("diff", "--event", "latency", "--absolute", "1.pb.gz", "2.pb.gz",
                             cwd=directory, status=0).stdout
    for event, unit, value in ("alloc", "B", "200000B"), ("live", "B", "200000B"), (
            "calls", "count", "2"), ("latency", "ns", r"\d+ns"):
        top = subprocess.check_output(["go", "tool", "pprof", "-top", "-nodefraction=0",
                                       f"-sample_index={event}", f"-unit={unit}", "2.pb.gz"],
                                      cwd=directory, text=True)
        assert re.search(rf"^ *{value} .* leaks$", top, re.M), top


@pytest.mark.long
def test_the_whole_machine():
    """In a guest, since it puts probes into every process."""
    program = workload("allocates")
    command = [ROOT / "tools/run-in-guest", "x86-6.1", "--", BPFPROF, "-e", "alloc,live",
               "--heap=1", "-a", "--comms", "allocates", "-s", "symbol", "--no-inline", "--format",
               "json", "--", program]
    printed = subprocess.run(command, cwd=program.parent, stdout=subprocess.PIPE, text=True,
                             check=True, timeout=1200).stdout
    [events] = (parse_json(line) for line in printed.splitlines() if line.startswith("{"))
    assert by_function(events, KNOWN) == KNOWN


def step(process, letter):
    process.stdin.write(letter)
    process.stdin.flush()
    assert process.stdout.readline() == "ready\n"


def test_each_window_has_what_is_held_at_its_end_and_a_sum_has_the_last():
    directory = new_directory()
    with started(workload("allocates"), "steps") as target:
        assert target.stdout.readline() == "ready\n"
        with started(BPFPROF, "-e", "alloc,live", "-I", "100ms",
                     "-s", "symbol", "--format", "json", "-o", directory / "sum.pb.gz", "-p",
                     target.pid) as sampler:
            def next_window():
                events = parse_json(sampler.stdout.readline())
                return by_function(events, ["takes_much"])["takes_much"]

            def settle_at(held):
                assert any(next_window() == (0, held) for _ in range(300))

            settle_at(0)
            for letter, blocks in ("+", 1), ("+", 2), ("-", 1):
                step(target, letter)
                settle_at(blocks * 40 * MIB)
                assert next_window() == (0, blocks * 40 * MIB)
            sampler.terminate()
            sampler.communicate()
    report = bpfprof("report", "-s", "symbol", "--format", "json", directory / "sum.pb.gz").stdout
    assert by_function(parse_json(report), ["takes_much"]) == {"takes_much": (80 * MIB, 40 * MIB)}


def test_heap_is_added_to_the_other_events_in_its_unit():
    table = run("--heap", "-s", "symbol", "--no-children", "--", workload("allocates")).stdout
    assert [line.split("'")[1] for line in table.splitlines() if "of event" in line][1:] == [
        "alloc", "live"]
    assert table.count("40.0 MiB  [.] takes_much\n") == 2


def test_page_faults_are_split_by_what_they_touched():
    path = new_directory() / "mapped"
    result = profile("-c", "1", "-s", "data,caller", "--", workload("allocates"),
                     "touch", path, event="page-faults")
    faults = {row["data"]: row["self"] for row in result.rows if "touch" in row["caller"]}
    faults["[heap]"] = sum(row["self"] for row in result.rows if row["data"] == "[heap]")
    expected = {"big_table": 2048, "[anon]": 512, str(path): 256, "[stack]": 256, "[heap]": 1024}
    assert {place: faults[place] for place in expected} == pytest.approx(expected, abs=12)
