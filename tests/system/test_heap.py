"""--heap and -s data."""
import ctypes.util

import pytest

from harness import build, new_directory, parse_json, profile, run, started, workload
from support import BPFPROF, bpfprof, need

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
