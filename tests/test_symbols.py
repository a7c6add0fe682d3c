"""Names from a binary's own tables, whatever its layout."""
import platform
import re
from collections import defaultdict

import pytest

from elf_support import Names, build, functions, offset_finder, run, sections
from support import need

X86 = platform.machine() == "x86_64"
x86_only = pytest.mark.skipif(not X86, reason="needs x86-64")

LAYOUTS = {
    "pie": [],
    "no-pie": ["-no-pie"],
    "static": ["-static"],
    "static-pie": ["-static-pie"],
    "shared": ["-shared", "-fPIC"],
    "link-base": ["-shared", "-fPIC", "-Wl,-Ttext-segment=0x7000000000"],
    "two-segments": ["-no-pie", "-Wl,--section-start=far_code=0x3000000"],
    "lld": ["-fuse-ld=lld"],
    "lld-base": ["-fuse-ld=lld", "-no-pie", "-Wl,--image-base=0x10000000"],
    "gold": ["-fuse-ld=gold"],
}


def assert_agrees_with_readelf(path):
    aliases = defaultdict(set)
    for name, first, end in functions(path):
        aliases[first, end].add(name.removeprefix("__GI_"))
    ours = {(each.first, each.end): each.name for each in Names(path).ranges}
    assert aliases
    assert [names for extent, names in aliases.items() if ours.get(extent) not in names] == []


def system_library(name):
    return run("gcc", f"-print-file-name={name}").strip()


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_the_same_names(tmp_path, layout):
    program = build(tmp_path / "program", *LAYOUTS[layout])
    names = Names(program)
    assert {"main", "hidden_work", "far_away"} <= names.all
    assert f"Build ID: {names.build_id}\n" in run("readelf", "-n", program)
    assert_agrees_with_readelf(program)
    for section, function in ((".init", "_init"), (".fini", "_fini")):
        _, offset, size = sections(program)[section]
        assert names.extents(function) == [(offset, offset + size)]


def test_a_system_library_agrees_with_readelf():
    assert_agrees_with_readelf(system_library("libelf.so"))


def test_libc_has_the_names_that_people_call(tmp_path):
    expected = {"qsort", "malloc", "free", "clock_gettime", "write", "read", "puts", "printf"}
    for path in (system_library("libc.so.6"),
                 build(tmp_path / "static", "-static", *(f"-Wl,-u,{name}" for name in expected))):
        names = Names(path).all
        assert expected <= names
        assert not [name for name in names if "@GLIBC" in name or "__GI_" in name]


def test_stripped_code_does_not_take_its_neighbours_name(tmp_path):
    program = build(tmp_path / "program", "-rdynamic", "-fno-toplevel-reorder")
    extents = {name: (first, end) for name, first, end in functions(program)}
    run("strip", program)
    names = Names(program)
    assert names.extents("exported_before") == [extents["exported_before"]]
    assert names.extents("exported_after") == [extents["exported_after"]]
    assert {names.at(offset) for offset in range(*extents["hidden_work"])} == {None}


def test_exports_survive_a_symtab_cut_down_to_one_name(tmp_path):
    program = build(tmp_path / "program", "-rdynamic")
    run("strip", "--keep-symbol=hidden_work", program)
    assert {"hidden_work", "exported_before"} <= Names(program).all


@pytest.mark.parametrize("hash_style", ["gnu", "sysv"])
def test_exports_are_found_without_section_headers(tmp_path, hash_style):
    library = build(tmp_path / "library", "-shared", "-fPIC", "-s",
                    f"-Wl,--hash-style={hash_style}")
    expected = functions(library)
    image = bytearray(library.read_bytes())
    image[0x28:0x30] = bytes(8)  # e_shoff
    image[0x3c:0x40] = bytes(4)  # e_shnum, e_shstrndx
    library.write_bytes(image)
    assert {(each.name, each.first, each.end) for each in Names(library).ranges} == set(expected)


@pytest.mark.parametrize("target", ["x86_64", "aarch64", "i386"])
def test_nested_sizeless_and_aliased_symbols(tmp_path, target):
    library = build(tmp_path / "shapes", f"--target={target}-linux-gnu", "-fuse-ld=lld", "-shared",
                    "-nostdlib", source="shapes.S", compiler="clang")
    base = sections(library)[".text"][1]
    assert [(each.first - base, each.end - base, each.start - base, each.name)
            for each in Names(library).ranges] == [
        (0, 16, 0, "outer"), (16, 32, 16, "inner"), (32, 48, 0, "outer"),
        (48, 80, 48, "overlapping"), (96, 97, 96, "sizeless"), (112, 113, 112, "bare_label"),
        (128, 160, 128, "with_cfi"), (160, 161, 160, "shares_cfi"), (192, 208, 192, "write"),
        (240, 256, 240, "too_long")]


@x86_only
def test_the_signal_trampoline_is_named_to_its_end(tmp_path):
    program = build(tmp_path / "program", "-static", "-Wl,-u,sigaction")
    [(first, end)] = Names(program).extents("__restore_rt")
    assert program.read_bytes()[first:end] == bytes.fromhex("48c7c00f000000 0f05")


@x86_only
def test_the_loaders_entry_is_named_by_its_instructions(tmp_path):
    source = tmp_path / "entry.s"
    source.write_text(".globl _start\n_start: mov %rsp, %rdi; call _start\n"
                      "_dl_start_user: mov %rax, %r12; call _start; jmp *%r12\n.fill 100\n")
    run("gcc", "-nostdlib", "-static", "-o", tmp_path / "entry", source)
    names = Names(tmp_path / "entry")
    [(first, middle)] = names.extents("_start")
    assert (middle - first, names.extents("_dl_start_user")) == (8, [(middle, middle + 11)])


def called_from(program, function, names, objdump="objdump"):
    """Our names for the targets of a function's calls, in order."""
    code = run(objdump, "-d", f"--disassemble{'-symbols' * (objdump != 'objdump')}={function}",
               program)
    offset_of = offset_finder(program)
    return [names.at(offset_of(int(target, 16)))
            for target in re.findall(r"\t(?:callq?|bl)\s+(?:0x)?([0-9a-f]+) ", code)]


@pytest.mark.parametrize("flags", [
    "-fuse-ld=bfd", "-Wl,-z,now", "-no-pie", "-fuse-ld=lld", "-fuse-ld=gold",
    pytest.param("-fcf-protection -Wl,-z,ibtplt", marks=x86_only),
    pytest.param("-fcf-protection -fuse-ld=lld -Wl,-z,force-ibt", marks=x86_only)])
def test_plt_stubs_are_named_after_their_targets(tmp_path, flags):
    program = build(tmp_path / "program", *flags.split())
    names = Names(program)
    assert called_from(program, "main", names) == [
        "hidden_work", "chosen@plt", "strlen@plt", "rand@plt", "getenv@plt"]
    assert names.at(sections(program)[".plt"][1]) is None
    halves = 2 if ".plt.sec" in sections(program) else 1
    assert [end - first for first, end in names.extents("getenv@plt")] == [16] * halves


@pytest.mark.parametrize("linker", ["bfd", "lld"])
def test_a_static_programs_stubs_are_named_after_indirect_functions(tmp_path, linker):
    program = build(tmp_path / "program", "-static", f"-fuse-ld={linker}")
    assert called_from(program, "main", Names(program)) == [
        "hidden_work", "chosen@plt", "strlen@plt", "rand", "getenv"]


@pytest.mark.parametrize("flags", [[], ["-mbranch-protection=standard", "-Wl,-z,pac-plt"]])
def test_arm64_plt_stubs(tmp_path, flags):
    need("llvm-objdump")
    source = tmp_path / "calls.c"
    source.write_text("""
        void first(void), second(void);
        static void *resolve(void) { return 0; }
        static void chosen(void) __attribute__((ifunc("resolve")));
        int caller(void) { second(); chosen(); first(); return 1; }""")
    library = build(tmp_path / "library", "--target=aarch64-linux-gnu", "-fuse-ld=lld", "-shared",
                    "-nostdlib", "-fPIC", *flags, source=source, compiler="clang")
    names = Names(library)
    assert called_from(library, "caller", names, "llvm-objdump") == [
        "second@plt", "chosen@plt", "first@plt"]
    assert not [name for name in names.all if name.startswith("$")]


def test_names_that_share_a_tail_and_very_long_names(tmp_path):
    def names_of(stem, *names):
        source = tmp_path / f"{stem}.c"
        source.write_text("".join(f"int {name}(void) {{ return {i}; }}\n"
                                  for i, name in enumerate(names)))
        return Names(build(tmp_path / stem, "-shared", "-nostdlib", source=source))

    found = names_of("tails", "read", "pread", "__GI_spread", "x" * 100000)
    assert found.all == {"read", "pread", "spread", "x" * 4096}  # the probe prints no more
    assert 16384 < found.bytes - names_of("least", "x").bytes < 16384 + 200


def test_the_vdso_has_names():
    assert ("__vdso_clock_gettime" if X86 else "__kernel_clock_gettime") in Names("[vdso]").all


def test_little_is_kept_beyond_the_names():
    names = Names(system_library("libc.so.6"))
    assert names.bytes <= sum(len(each.name) + 1 + 16 for each in names.ranges) + 1024
