"""Names, lines and inlined frames from .gopclntab. GO names another toolchain to try."""
import os
import random

import pytest

from elf_support import Names, functions, offset_finder, run, sections
from lines_support import SOURCES, asking, chains, offsets_of, place
from support import need
from test_rules import RULES

GO = os.environ.get("GO", "go")
CHAIN = ("main.innermost", place("inlined.go", "in innermost"),
         "main.(*worker).middle", place("inlined.go", "in middle"),
         "main.outer", place("inlined.go", "in outer"))


def build(directory, *flags, cgo=False):
    """The program, and a stripped copy."""
    need(GO)
    program, stripped = directory / "program", directory / "stripped"
    run(GO, "build", "-o", program, *flags, SOURCES / "inlined.go", *[SOURCES / "with_c.go"] * cgo,
        env={"GOCACHE": str(directory.parent / "go"), **os.environ, "CC": "gcc",
             "CGO_ENABLED": str(int(cgo))})
    run("strip", "-o", stripped, program)
    return program, stripped


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    return build(tmp_path_factory.mktemp("plain"))


def test_a_stripped_program_has_the_names_of_its_symbols(plain):
    program, stripped = plain
    starts = {each.start: each.name for each in Names(stripped).ranges}
    expected = [(name, first) for name, first, _ in functions(program)
                if name.startswith(("main.", "runtime.")) and "[" not in name]
    assert len(expected) > 500
    for name, first in expected:
        assert starts[first] == name.removesuffix(".abi0")


def test_lines_agree_with_gos_dwarf(plain):
    need("llvm-symbolizer")
    program, stripped = plain
    chance = random.Random(1)
    address, offset, size = sections(program)[".text"]
    assert offset_finder(program)(address) == offset
    chosen = [chance.randrange(first, end) for name, first, end in functions(program)
              if name.startswith("runtime.") and not name.endswith(".abi0")]
    theirs = run("llvm-symbolizer", "--output-style=GNU", "--no-inlines", "--functions=none",
                 f"--obj={program}", *(hex(each - offset + address) for each in chosen))
    answers = chains(stripped, chosen)
    assert [os.path.basename(each[1]) for each in answers] == [
        os.path.basename(line) for line in theirs.splitlines()]
    assert sum(len(each) > 2 for each in answers) > 50


def test_inlined_calls(plain):
    for each in plain:
        assert CHAIN in chains(each, offsets_of(plain[0], "main.outer"))


@pytest.mark.parametrize("flags, cgo", [
    pytest.param(["-buildmode=pie"], False, marks=pytest.mark.long), ([], True),
    (["-buildmode=pie", "-ldflags=-extldflags=-fuse-ld=lld"], True)])
def test_pie_and_cgo(tmp_path, flags, cgo):
    program, stripped = build(tmp_path, *flags, cgo=cgo)
    assert CHAIN in chains(stripped, offsets_of(program, "main.outer"))
    if cgo:
        in_c = {first for name, first, _ in functions(program) if name == "from_c"}
        assert chains(program, in_c) == [("from_c", f"{SOURCES}/with_c.go:3")]
        assert chains(stripped, in_c)[0] in [("-", ":0"), ("from_c", ":0")]


def test_a_corrupt_table_causes_no_crash(plain, tmp_path):
    image, chance = plain[1].read_bytes(), random.Random(1)
    _, start, size = sections(plain[1])[".gopclntab"]
    offsets = [first for _, first, _ in functions(plain[0])][::8]
    named, rounds = 0, int(os.environ.get("CORRUPTIONS", 40))
    for _ in range(rounds):
        corrupt = bytearray(image)
        area, count = chance.choice([(72, 1), (size, 3000)])
        for _ in range(count):
            corrupt[start + chance.randrange(area)] = chance.choice([0, 0x7f, 0x80, 0xff])
        (tmp_path / "corrupt").write_bytes(corrupt)
        with asking(tmp_path / "corrupt") as ask:
            named += any(each[-2] != "-" for each in ask(offsets))
        assert not ask.notes
        assert run(RULES, tmp_path / "corrupt")
    assert 0 < named < rounds
