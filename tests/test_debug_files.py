"""Symbols that are kept outside a binary, and files that only pretend to hold them."""
import lzma
import os
import random
import struct
import zlib

import pytest

from elf_support import Names, build, run, sections

PROGRAM = "/opt/app/program"
SHARED_ID = "-Wl,--build-id=0x0123456789abcdef"
BY_ID = "usr/lib/debug/.build-id/01/23456789abcdef.debug"


def split(root, *flags, link=True):
    """Puts a stripped program at PROGRAM under the root, and returns its debug file."""
    program = build(root / PROGRAM[1:], "-g", *flags)
    debug = root / "program.debug"
    run("objcopy", "--only-keep-debug", program, debug)
    run("objcopy", "--strip-all", *[f"--add-gnu-debuglink={debug}"] * link, program)
    return debug


def move(file, to):
    to.parent.mkdir(parents=True, exist_ok=True)
    file.rename(to)


def add_section(root, name, contents):
    (root / "section").write_bytes(contents)
    run("objcopy", f"--add-section={name}={root / 'section'}", root / PROGRAM[1:])


def found(root):
    names = Names(PROGRAM, root)
    assert names.has_debug_file == ("main" in names.all)
    return names.has_debug_file


@pytest.mark.parametrize("build_id", [SHARED_ID, "-Wl,--build-id=none"])
@pytest.mark.parametrize("directory", ["opt/app", "opt/app/.debug", "usr/lib/debug/opt/app"])
def test_debuglink(tmp_path, directory, build_id):
    debug = split(tmp_path, build_id)
    assert not found(tmp_path)
    move(debug, tmp_path / directory / debug.name)
    assert found(tmp_path)


def test_debuglink_in_our_own_root(tmp_path):
    debug = split(tmp_path)
    move(debug, tmp_path / "opt/app" / debug.name)
    assert "hidden_work" in Names(tmp_path / PROGRAM[1:]).all


@pytest.mark.parametrize("link", [True, False])
def test_build_id_directory(tmp_path, link):
    move(split(tmp_path, SHARED_ID, link=link), tmp_path / BY_ID)
    assert found(tmp_path)


@pytest.mark.parametrize("place", [BY_ID, "opt/app/program.debug"])
def test_another_build_with_the_same_id_is_ignored(tmp_path, place):
    split(tmp_path, SHARED_ID)
    move(split(tmp_path / "other", SHARED_ID, "-DHIDDEN=impostor"), tmp_path / place)
    assert not found(tmp_path)


@pytest.mark.parametrize("right, wrong", [(BY_ID, "opt/app/program.debug"),
                                          ("opt/app/program.debug", BY_ID)])
def test_the_checksum_decides_between_two_files(tmp_path, right, wrong):
    move(split(tmp_path, SHARED_ID), tmp_path / right)
    move(split(tmp_path / "other", SHARED_ID, "-DHIDDEN=impostor"), tmp_path / wrong)
    assert "hidden_work" in Names(PROGRAM, tmp_path).all


@pytest.mark.parametrize("flags", [["-Wl,--build-id=0xffff"], [SHARED_ID, "-O0"]])
def test_a_file_with_another_id_or_layout_is_ignored(tmp_path, flags):
    split(tmp_path, SHARED_ID, link=False)
    move(split(tmp_path / "other", *flags), tmp_path / BY_ID)
    assert not found(tmp_path)


def test_a_binarys_own_names_beat_its_debug_files(tmp_path):
    build(tmp_path / PROGRAM[1:], SHARED_ID)
    move(split(tmp_path / "other", SHARED_ID, "-DHIDDEN=a"), tmp_path / BY_ID)
    assert found(tmp_path)
    assert {"hidden_work", "a"} & Names(PROGRAM, tmp_path).all == {"hidden_work"}


def test_links_are_followed_inside_the_root_only(tmp_path):
    root = tmp_path / "root"
    move(split(root), tmp_path / "outside")
    link = root / "opt/app/program.debug"
    for target in (tmp_path / "outside", "../../../outside"):
        link.symlink_to(target)
        assert link.exists() and not found(root)
        link.unlink()
    move(tmp_path / "outside", root / "inside")
    link.symlink_to("/inside")
    assert found(root)


@pytest.mark.parametrize("name, accepted", [(b"./program.debug", False),
                                            (b"../app/program.debug", False),
                                            (b"..", False), (b"program.debug", True)])
def test_a_debuglink_is_a_plain_name(tmp_path, name, accepted):
    debug = split(tmp_path, link=False)
    checksum = struct.pack("<I", zlib.crc32(debug.read_bytes()))
    add_section(tmp_path, ".gnu_debuglink", name + bytes(4 - len(name) % 4) + checksum)
    move(debug, tmp_path / "opt/app/program.debug")
    assert found(tmp_path) == accepted


def test_a_fifo_is_passed_over(tmp_path):
    move(split(tmp_path), tmp_path / "opt/app/.debug/program.debug")
    os.mkfifo(tmp_path / "opt/app/program.debug")
    assert found(tmp_path)


def test_a_debug_file_that_is_mostly_a_hole_is_not_read(tmp_path):
    debug = split(tmp_path, link=False)
    os.truncate(debug, 40 << 20)
    run("objcopy", f"--add-gnu-debuglink={debug}", tmp_path / PROGRAM[1:])
    move(debug, tmp_path / "opt/app/program.debug")
    assert not found(tmp_path)


@pytest.mark.parametrize("padding, cut, accepted", [(0, None, True), (0, -20, False),
                                                    (16 << 20, None, False)])
def test_minidebuginfo(tmp_path, padding, cut, accepted):
    debug = split(tmp_path, "-rdynamic", link=False)
    run("objcopy", "--strip-all", "--keep-symbol=hidden_work", debug)
    packed = lzma.compress(debug.read_bytes() + bytes(padding), preset=0)
    add_section(tmp_path, ".gnu_debugdata", packed[:cut])
    names = Names(PROGRAM, tmp_path).all
    assert "exported_before" in names
    assert ("hidden_work" in names) == accepted


def section_header(image, index):
    return struct.unpack_from("<Q", image, 0x28)[0] + 64 * index


def test_a_sparse_string_table_is_not_read(tmp_path):
    program = build(tmp_path / "program", "-rdynamic")
    image = bytearray(program.read_bytes())
    index = list(sections(program)).index(".strtab") + 1
    struct.pack_into("<Q", image, section_header(image, index) + 32, 400 << 20)
    program.write_bytes(image)
    os.truncate(program, 500 << 20)
    assert {"hidden_work", "main"} & Names(program).all == {"main"}


@pytest.mark.parametrize("contents", [b"", b"#!/bin/sh\n" * 20, b"\x7fELF\x02\x01" + b"\xff" * 99])
def test_other_files_have_no_names(tmp_path, contents):
    (tmp_path / "file").write_bytes(contents)
    assert not Names(tmp_path / "file").ranges


def test_corrupt_files_cause_no_crash_and_no_growth(tmp_path):
    debug = split(tmp_path, "-rdynamic")
    add_section(tmp_path, ".gnu_debugdata", lzma.compress(debug.read_bytes(), preset=0))
    originals = [build(tmp_path / "lld", "-fuse-ld=lld").read_bytes(),
                 (tmp_path / PROGRAM[1:]).read_bytes()]
    extremes = [b"\xff" * 8, bytes(8), b"\xff\xff\xff\x7f", b"\x01", b"\x00\x80"]
    chance = random.Random(1)
    named = 0
    rounds = int(os.environ.get("CORRUPTIONS", 300))
    for _ in range(rounds):
        image = bytearray(chance.choice(originals))
        areas = [(16, 1024), (0, len(image)), (section_header(image, 0), len(image))]
        for _ in range(chance.choice([1, 4, 40])):
            value = chance.choice(extremes + [chance.randbytes(1)])
            at = chance.randrange(*chance.choice(areas)) & -len(value)
            image[at:at + len(value)] = value
        if chance.random() < 0.1:
            del image[chance.randrange(len(image)):]
        (tmp_path / "corrupt").write_bytes(image)
        names = Names(tmp_path / "corrupt")
        assert names.bytes < 4 * len(image) + 1024
        named += "main" in names.all
    assert 0 < named < rounds
