"""DWARF that is spread over several files, packed with zstd, or describes folded functions."""
import os
import shutil

import pytest

from elf_support import functions, run, sections
from lines_support import SOURCES, chains, compile_program, offsets_of
from support import need, need_root
from test_source_lines import has_chain

# dwz declines a program with many inlined calls, each of which would grow.
FEW_CALLS = ["-gdwarf-5", "-DTEN(x)="]


def compile_split(directory, *flags, compiler="gcc"):
    """Another unit comes first, so that ours has bases and pieces that are not 0."""
    need(compiler)
    (directory / "first.c").write_text("volatile int v; static int g(int n) { while (v) n += v; "
                                       "return n; } int f(int n) { return n ? g(n) : g(v) * 3; }")
    for source in directory / "first.c", SOURCES / "inlined.c":
        run(compiler, "-O2", "-g", *flags, "-c", source, "-o", directory / f"{source.stem}.o")
    run(compiler, "-o", directory / "program", directory / "first.o", directory / "inlined.o")
    return directory / "program"


def everything(program):
    return chains(program, [offset for _, first, end in functions(program)
                            for offset in range(first, end)])


@pytest.mark.parametrize("compiler, flags, packer", [
    ("gcc", "-gdwarf-4", "dwp"), ("gcc", "-gdwarf-5 -gz", None),
    ("clang", "-gdwarf-4 -ffunction-sections", "llvm-dwp"), ("clang", "-gdwarf-5", "llvm-dwp")])
def test_split_dwarf_says_all_that_whole_dwarf_does(tmp_path, compiler, flags, packer):
    expected = everything(compile_split(tmp_path, *flags.split(), compiler=compiler))
    program = compile_split(tmp_path, *flags.split(), "-gsplit-dwarf", compiler=compiler)
    assert has_chain(expected) and everything(program) == expected
    if packer:
        need(packer)
        run(packer, "-o", f"{program}.dwp", *sorted(tmp_path.glob("*.dwo")))
        for path in tmp_path.glob("*.dwo"):
            path.unlink()
        assert everything(program) == expected


def has_only_lines(program):
    answers = chains(program, offsets_of(program, "outer"))
    return all(len(answer) == 2 and not answer[1].endswith(":0") for answer in answers)


def test_a_dwo_of_another_build_is_not_used(tmp_path):
    program = compile_split(tmp_path, "-gsplit-dwarf")
    run("gcc", "-O2", "-g", "-gsplit-dwarf", "-Dinnermost=stranger", "-c", SOURCES / "inlined.c",
        "-o", tmp_path / "inlined.o")
    assert has_only_lines(program)


def test_a_dwo_is_found_beside_a_program_that_has_moved(tmp_path):
    (tmp_path / "built").mkdir()
    compile_split(tmp_path / "built", "-gsplit-dwarf")
    program = (tmp_path / "built").rename(tmp_path / "moved") / "program"
    assert has_chain(chains(program, offsets_of(program, "outer")))


@pytest.mark.parametrize("name", ["inlined.dwo", "program.dwp"])
def test_split_dwarf_is_opened_with_the_owners_rights(tmp_path, name):
    need_root()
    need("dwp")
    program = compile_split(tmp_path, "-gdwarf-4", "-gsplit-dwarf")
    if name == "program.dwp":
        run("dwp", "-o", tmp_path / name, tmp_path / "inlined.dwo")
        (tmp_path / "inlined.dwo").unlink()
    (tmp_path / name).chmod(0o600)
    os.chown(program, 12345, 12345)
    assert has_only_lines(program)
    os.chown(tmp_path / name, 12345, 12345)
    assert has_chain(chains(program, offsets_of(program, "outer")))


def test_zstd_sections(tmp_path):
    program = compile_program(tmp_path / "program")
    expected, size = everything(program), sections(program)[".debug_info"][2]
    run("objcopy", "--compress-debug-sections=zstd", program)
    assert sections(program)[".debug_info"][2] < size
    assert has_chain(expected) and everything(program) == expected


def test_a_supplementary_file_of_dwarf_5(tmp_path):
    def share(path):
        run("dwz", "--dwarf-5", "-m", tmp_path / "shared", path, shutil.copy(path, tmp_path / "b"))

    need("dwz")
    program = compile_program(tmp_path / "program", *FEW_CALLS)
    expected = everything(program)
    share(program)
    assert ".debug_sup" in sections(program)
    assert has_chain(expected) and everything(program) == expected

    other = compile_program(tmp_path / "other", *FEW_CALLS, "-Dinnermost=strangers")
    share(other)
    assert not any("strangers" in answer for answer in everything(program))


@pytest.mark.parametrize("linker", ["lld", "gold"])
def test_a_folded_function_has_no_frames_of_its_twin(tmp_path, linker):
    need(f"ld.{linker}")
    program = compile_program(tmp_path / "program", "-ffunction-sections", f"-fuse-ld={linker}",
                              "-Wl,--icf=all", source="twins.c")
    assert len({first for name, first, _ in functions(program) if name.endswith("_outer")}) == 2
    found = {answer[::2] for answer in everything(program)}
    assert ("my_plum_inner", "plum_outer") in found
    assert not found & {("apple_inner", "pear_outer"), ("pear_inner", "apple_outer")}
