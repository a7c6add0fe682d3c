"""Inlined frames and source lines from DWARF, wherever it is kept and whatever is wrong with it."""
import http.server
import json
import os
import random
import shutil
import struct
import threading
import zlib
from contextlib import contextmanager

import pytest

from elf_support import PROBE, Names, functions, run, sections
from lines_support import C_CHAIN, SOURCES, asking, chains, compile_program, offsets_of, place
from support import need, need_root

SMALL = ["-ffunction-sections", "-Wl,--gc-sections"]


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    return compile_program(tmp_path_factory.mktemp("lines") / "program", *SMALL)


@pytest.fixture
def program(original, tmp_path):
    return tmp_path / os.path.basename(shutil.copy(original, tmp_path))


@pytest.fixture(scope="module")
def offsets(original):
    return offsets_of(original, "outer")


def has_chain(answers):
    """Whether the innermost call is there. gcc may add a suffix to the symbol."""
    return any(len(each) == 6 and (*each[:4], each[4].split(".")[0], each[5]) == C_CHAIN
               for each in answers)


@pytest.mark.parametrize("compiler, flags", [
    ("gcc", "-gdwarf-4 -no-pie"), ("gcc", "-gdwarf-5 -gz"), ("gcc", "-gdwarf-3 -gz=zlib-gnu"),
    ("gcc", "-flto"), ("gcc", "-gdwarf64"), ("clang", "-gdwarf-4"),
    ("clang", "-gdwarf-5 -fuse-ld=lld"), ("clang", "-flto -fuse-ld=lld")])
def test_inlined_calls_and_their_lines(tmp_path, compiler, flags):
    program = compile_program(tmp_path / "program", *SMALL, *flags.split(), compiler=compiler)
    assert (".debug_aranges" in sections(program)) == (flags != "-gdwarf-3 -gz=zlib-gnu"
                                                       and compiler == "gcc")
    assert has_chain(chains(program, offsets_of(program, "outer")))


def test_a_discarded_function_lends_nothing_to_the_code_at_its_addresses(original):
    assert "discarded" not in Names(original).all
    everywhere = [offset for _, first, end in functions(original) for offset in range(first, end)]
    for answer in chains(original, everywhere):
        assert place("inlined.c", "discarded") not in answer
        assert answer[-2] != "_start" or answer == ("_start", ":0")


def test_libc_agrees_with_llvm():
    need("llvm-symbolizer")
    libc = os.path.realpath(run("gcc", "-print-file-name=libc.so.6").strip())
    if not Names(libc).has_debug_file:
        pytest.skip("needs libc6-dbg")
    chance = random.Random(1)
    chosen = [chance.randrange(first, end) for _, first, end in chance.sample(functions(libc), 400)]
    theirs = json.loads(run("llvm-symbolizer", "--output-style=JSON", "--functions=short",
                            f"--obj={libc}", *map(hex, chosen)))
    answers = chains(libc, chosen)
    for ours, expected in zip(answers, theirs, strict=True):
        frames = expected["Symbol"]
        assert list(ours[:-2:2]) == [frame["FunctionName"] for frame in frames[:-1]]
        assert [os.path.basename(each) for each in ours[1::2]] == [
            f"{os.path.basename(frame['FileName'])}:{frame['Line']}" for frame in frames]
    assert sum(len(each) > 2 for each in answers) > 20


@pytest.mark.parametrize("compiler, closure", [("g++", "{lambda}"), ("clang++", "$_0")])
def test_cxx_names_are_qualified(tmp_path, compiler, closure):
    program = compile_program(tmp_path / "program", compiler=compiler, source="scopes.cc")
    answers = chains(program, offsets_of(program, "3run"))
    assert {each[-2] for each in answers} == {"geo::run"}
    names = {each[0] for each in answers if len(each) > 2}
    [call] = [name for name in names if "operator()" in name]
    assert call.startswith("geo::run") and call.endswith(f"::{closure}::operator()")
    assert names - {call} == {"geo::Grid<int>::relax", "geo::local",
                              "geo::(anonymous namespace)::Hidden::step"}


def test_rust(tmp_path):
    need("rustc")
    run("rustc", "-O", "-g", "-o", tmp_path / "program", SOURCES / "inlined.rs")
    assert ("inlined::shapes::Square::area", place("inlined.rs", "in area"),
            "inlined::outer", place("inlined.rs", "in outer")) in chains(
                tmp_path / "program", offsets_of(tmp_path / "program", "5outer"))


def test_one_reader_serves_many_files_and_outlives_a_corrupt_one(program, tmp_path):
    corrupt = bytearray(program.read_bytes())
    _, start, size = sections(program)[".debug_info"]
    corrupt[start:start + size] = b"\xff" * size
    (tmp_path / "corrupt").write_bytes(corrupt)
    windows = run(PROBE, "--windows", *[program] * 20, tmp_path / "corrupt", *[program] * 20)
    assert [line.split()[1] for line in windows.splitlines()] == ["40"] * 4


def split(program, padding=0, link=True):
    debug = program.with_suffix(".debug")
    run("objcopy", "--only-keep-debug", "--compress-debug-sections", program, debug)
    with open(debug, "ab") as stream:
        stream.write(b"\1" * padding)
    run("objcopy", "--strip-all", *[f"--add-gnu-debuglink={debug}"] * link, program)
    return debug


@pytest.mark.parametrize("padding", [0, 32 << 20])
def test_a_debug_file_is_used_if_its_checksum_is_right(program, offsets, padding):
    debug = split(program, padding)
    assert has_chain(chains(program, offsets))
    with open(debug, "ab") as stream:
        stream.write(b"\1")
    assert set(chains(program, offsets)) == {("-", ":0")}


def share_with_dwz(program, link):
    need("dwz")
    # dwz declines a program with many inlined calls, each of which would grow.
    compile_program(program, *SMALL, "-DTEN(x)=")
    shared = program.with_name("shared")
    run("dwz", "-m", shared, "-M", link, program, shutil.copy(program, program.with_name("twin")))
    assert ".gnu_debugaltlink" in sections(program)
    return shared


def inlined_names(program, offsets):
    return {name for each in chains(program, offsets) for name in each[:-2:2]}


@pytest.mark.parametrize("absolute", [False, True])
def test_dwz(program, offsets, absolute):
    shared = share_with_dwz(program, program.with_name("shared") if absolute else "shared")
    assert has_chain(chains(program, offsets))
    image = shared.read_bytes()
    at = sections(shared)[".note.gnu.build-id"][1] + 16
    shared.write_bytes(image[:at] + bytes([image[at] ^ 1]) + image[at + 1:])
    assert not inlined_names(program, offsets)
    shared.unlink()
    os.mkfifo(shared)
    assert not inlined_names(program, offsets)


def test_a_users_dwarf_opens_only_what_the_user_could(program, offsets):
    need_root()
    share_with_dwz(program, "shared")
    program.parent.chmod(0o700)
    assert inlined_names(program, offsets)
    os.chown(program, 12345, 12345)
    assert not inlined_names(program, offsets)


def test_a_fifo_in_place_of_split_dwarf_is_not_opened(tmp_path):
    program = compile_program(tmp_path / "program", *SMALL, "-gsplit-dwarf")
    [unit] = tmp_path.glob("*.dwo")
    unit.unlink()
    os.mkfifo(unit)
    assert C_CHAIN[1] in {each[1] for each in chains(program, offsets_of(program, "outer"))}


@pytest.mark.parametrize("change", ["cut", "overwritten"])
def test_a_changed_file_keeps_what_was_read_and_gives_no_more(program, offsets, change):
    with asking(program) as ask:
        known = ask(offsets[::2])
        image = program.read_bytes()
        program.write_bytes(image[:100] if change == "cut"
                            else image.replace(b"innermost", b"impostor_") + b"\0")
        assert has_chain(known) and ask(offsets[::2]) == known
        assert set(ask(offsets[1::2])) == {(known[0][-2], ":0")}
    assert ask.notes.count("changed after it was sampled") == 1


def test_a_section_that_unpacks_to_too_much_is_refused(program, offsets):
    _, start, size = sections(program)[".debug_str"]
    index = list(sections(program)).index(".debug_str") + 1
    image = bytearray(program.read_bytes())
    unpacked = image[start:start + size] + bytes(100 << 20)
    packed = struct.pack("<IIQQ", 1, 0, len(unpacked), 1) + zlib.compress(unpacked, 1)
    header = struct.unpack_from("<Q", image, 0x28)[0] + 64 * index
    struct.pack_into("<QQQQ", image, header + 8, 0x800, 0, len(image), len(packed))
    program.write_bytes(image + packed)
    os.truncate(program, 64 << 20)  # a hole earns it no more memory
    with asking(program) as ask:
        assert {each[1:] for each in ask(offsets)} == {(":0",)}
    assert "lacks source lines" in ask.notes


def test_corrupt_dwarf_leaves_the_symbols(program, offsets):
    image, chance, intact = program.read_bytes(), random.Random(1), 0
    areas = [extent[1:] for name, extent in sections(program).items() if ".debug_" in name]
    symbol = chains(program, offsets[:1])[0][-2]
    rounds = int(os.environ.get("CORRUPTIONS", 60))
    for _ in range(rounds):
        corrupt = bytearray(image)
        for start, size in chance.choices(areas, k=chance.choice([1, 5, 30])):
            corrupt[start + chance.randrange(min(size, 400))] = chance.choice(
                [0, 1, 0x80, 0xff, chance.randrange(32, 256)])
        program.write_bytes(corrupt)
        with asking(program) as ask:
            answers = ask(offsets)
        assert {each[-2] for each in answers} == {symbol}
        intact += has_chain(answers)
    assert 0 < intact < rounds


@contextmanager
def debuginfod(tmp_path, files):
    """A server on loopback. Yields its environment and requests; without `files` it is mute."""
    requests, over = [], threading.Event()

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            requests.append(self.path)
            if files is None:
                over.wait()
                return
            body = files.get(self.path.split("/")[2], b"")
            self.send_response(200 if body else 404)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield {"DEBUGINFOD_URLS": f"http://127.0.0.1:{server.server_port}",
                   "DEBUGINFOD_CACHE_PATH": str(tmp_path / "cache")}, requests
        finally:
            over.set()
            server.shutdown()


def test_debuginfod_gives_symbols_lines_and_dwz_files(program, offsets, tmp_path):
    shared = share_with_dwz(program, "shared")
    shared_id = run("readelf", "-n", shared).split("Build ID: ")[1].split()[0]
    debug = split(program)
    files = {Names(program).build_id: debug.read_bytes(), shared_id: shared.read_bytes()}
    debug.unlink()
    shared.unlink()
    with debuginfod(tmp_path, files) as (environment, requests):
        assert has_chain(chains(program, offsets, **environment))
        assert requests == [f"/buildid/{each}/debuginfo" for each in files]
        del environment["DEBUGINFOD_URLS"]
        assert set(chains(program, offsets, **environment)) == {("-", ":0")}


def test_debuginfod_is_not_believed(program, offsets, tmp_path):
    other = compile_program(tmp_path / "other", *SMALL, "-Dmiddle=impostor")
    split(program, link=False)
    files = {Names(program).build_id: other.read_bytes()}
    with debuginfod(tmp_path, files) as (environment, asked):
        assert set(chains(program, offsets, **environment)) == {("-", ":0")}
        assert len(asked) == 1


def test_debuginfod_is_given_up_in_time(program, offsets, tmp_path):
    split(program, link=False)
    with debuginfod(tmp_path, None) as (environment, requests):
        with asking(program, DEBUGINFOD_MAXTIME="1", **environment) as ask:
            assert set(ask(offsets) + ask(offsets)) == {("-", ":0")}
    assert ask.notes.count("debuginfod took more than 1 s") == 1
    assert len(requests) <= 1
