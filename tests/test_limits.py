"""The limits of docs/security.md that no other test tries, and files that a user has swapped."""
import os
import shutil
import struct
import subprocess
import unicodedata
import zlib
from contextlib import ExitStack
from pathlib import Path

import pytest

from elf_support import PROBE, build, run as tool, sections
from fuzz import seeds
from lines_support import SOURCES, asking, compile_program, offsets_of
from support import BUILD, capped, need, need_root, wait_until
from system.harness import need_x86, new_directory, run, started, workload

RULES = BUILD / "tests/probes/rules"
SHF_COMPRESSED = 0x800
USER = 12345
TIGHT = capped(mebibytes=32, seconds=2)


def move_section(path, name, contents, size=None, flags=0):
    """To the end of the file. What `size` adds to the contents is a hole."""
    image = bytearray(path.read_bytes())
    header = struct.unpack_from("<Q", image, 0x28)[0] + 64 * (list(sections(path)).index(name) + 1)
    image += bytes(-len(image) % 8)
    size = size or len(contents)
    image[header + 9] |= flags >> 8
    struct.pack_into("<QQ", image, header + 24, len(image), size)
    path.write_bytes(image + contents)
    os.truncate(path, len(image) + size)


def contents_of(path, name):
    _, start, size = sections(path)[name]
    return path.read_bytes()[start:start + size]


@pytest.mark.unsanitized
@pytest.mark.parametrize("name", [".symtab", ".strtab", ".plt", ".rela.plt", ".rela.dyn"])
def test_a_table_that_is_mostly_a_hole_costs_nothing(tmp_path, name):
    program = build(tmp_path / "program", "-rdynamic")
    move_section(program, name, contents_of(program, name), size=180 << 20)
    assert " main\n" in tool(*TIGHT, PROBE, program)


@pytest.mark.unsanitized
def test_gos_tables_are_not_sought_in_holes(tmp_path):
    program = tmp_path / "program"
    program.write_bytes(seeds.go_program())
    # Without a section of their own, each thing that looks like their header starts a search.
    (tmp_path / "decoys").write_bytes(b"\xf1\xff\xff\xff\0\0\1\x08" * 16)
    tool("objcopy", "--rename-section=.gopclntab=.go.buildinfo",
         f"--add-section=.data.rel.ro={tmp_path / 'decoys'}", program)
    image = bytearray(program.read_bytes())
    for name in ".noptrdata", ".rela.dyn":
        index = list(sections(program)).index(name) + 1
        struct.pack_into("<Q", image, struct.unpack_from("<Q", image, 0x28)[0] + 64 * index + 32,
                         500 << 20)
    program.write_bytes(image)
    os.truncate(program, 501 << 20)
    result = subprocess.run([*capped(mebibytes=32, seconds=1), PROBE, "--cost", program])
    assert result.returncode == 0


def distinct_rules(path):
    return {line.split(None, 1)[1] for line in tool(*TIGHT, RULES, path).splitlines()}


@pytest.mark.unsanitized
def test_unwind_data_ends_at_a_hole(tmp_path):
    program = build(tmp_path / "program")
    before = distinct_rules(program)
    move_section(program, ".eh_frame", contents_of(program, ".eh_frame"), size=40 << 20)
    assert distinct_rules(program) >= before and len(before) > 4


@pytest.mark.unsanitized
@pytest.mark.parametrize("padding, used", [(1 << 19, True), (100 << 20, False)])
def test_packed_unwind_data_may_grow_only_so_much(tmp_path, padding, used):
    need("gcc")
    (tmp_path / "a.s").write_text(".cfi_sections .debug_frame\n.cfi_startproc\n"
                                  ".cfi_def_cfa_offset 4800\nnop\n.cfi_endproc\n")
    library = tmp_path / "a.so"
    tool("gcc", "-shared", "-nostdlib", "-o", library, tmp_path / "a.s")
    frames = contents_of(library, ".debug_frame") + bytes(padding)
    move_section(library, ".debug_frame", flags=SHF_COMPRESSED,
                 contents=struct.pack("<IIQQ", 1, 0, len(frames), 1) + zlib.compress(frames, 1))
    assert any("+4800 " in rule for rule in distinct_rules(library)) == used


@pytest.mark.unsanitized
def test_rules_past_a_chunks_limit_are_unsupported(tmp_path):
    need("gcc")
    (tmp_path / "a.s").write_text(".cfi_startproc\n.rept 5000\n.cfi_adjust_cfa_offset 16\nnop\n"
                                  ".endr\n.cfi_endproc\n")
    tool("gcc", "-shared", "-nostdlib", "-o", tmp_path / "a.so", tmp_path / "a.s")
    rules = distinct_rules(tmp_path / "a.so")
    assert 1000 < len(rules) <= 1024 and "unsupported" in rules


@pytest.mark.unsanitized
def test_the_most_headers_that_a_file_can_claim(tmp_path):
    program = build(tmp_path / "program", "-rdynamic")
    image = bytearray(program.read_bytes())
    struct.pack_into("<HxxH", image, 0x38, 0xffff, 0xffff)
    program.write_bytes(image + bytes(4 << 20))
    assert " main\n" in tool(*TIGHT, PROBE, program)
    assert "none" in distinct_rules(program)


@pytest.mark.parametrize("depth, has_lines", [(500, True), (520, False)])
def test_nesting_in_dwarf(tmp_path, depth, has_lines):
    source = tmp_path / "nested.c"
    source.write_text("int main(void)" + "{ volatile int v = 1;" * depth + "}" * depth)
    program = compile_program(tmp_path / "program", "-O0", source=source)
    with asking(program) as ask:
        assert ask(offsets_of(program, "main")[:1]) == [
            ("main", f"{source}:1" if has_lines else ":0")]


SWAPS = ["intact", "fifo", "sparse", "link"]


def swap(path, kind):
    """As its owner could. The link leads to the same contents, which only root may read."""
    secret = new_directory() / path.name
    if kind == "sparse":
        os.truncate(path, 1 << 40)
    elif kind != "intact":
        shutil.copy2(path, secret)
        secret.chmod(0o700)
        path.unlink()
        os.mkfifo(path) if kind == "fifo" else path.symlink_to(secret)
    os.lchown(path, USER, USER)


# What each user's program is built with, and the file that is then swapped.
STRIP = "objcopy --only-keep-debug program debug; objcopy --strip-all"
SLOTS = {
    "debuglink": (f"{STRIP} --add-gnu-debuglink=debug program", "debug"),
    "dwz": ("cp program twin; dwz -m shared -M shared program twin", "shared"),
    "dwo": ("gcc -O1 -g -gsplit-dwarf -c inlined.c; gcc -o program inlined.o", "inlined.dwo"),
    "source": ("true", "inlined.h"),
    "binary": ("true", "program"),
}


def prepare(slot, kind):
    directory = new_directory()
    script, name = SLOTS[slot]
    for source in "inlined.c", "inlined.h":
        shutil.copy(SOURCES / source, directory)
    subprocess.run(["sh", "-ec", "gcc -O1 -g '-DTEN(x)=' -Wl,--build-id -o program inlined.c;"
                    f"{script}; chmod -R a+rX .; chown -R {USER}:{USER} ."],
                   cwd=directory, check=True)
    if slot != "binary":
        swap(directory / name, kind)
    return directory


def succeed(*args):
    return run(*args, prefix=capped(), status=0)


@pytest.fixture(scope="module")
def swapped():
    """One profile of a user's programs, each with a thread name and a swapped file of its own."""
    need_root()
    need("gcc", "objcopy", "dwz", "setpriv")
    cases = {(slot, kind): prepare(slot, kind) for slot in SLOTS for kind in SWAPS}
    saved = new_directory() / "profile.pb.gz"
    script = "".join(f"cd {directory}; ln -s program {slot[:7]}-{kind}; "
                     f"./{slot[:7]}-{kind} 10000000\n" for (slot, kind), directory in cases.items())
    # The loader looks for a file after its process has gone, too.
    script += "cp program gone; ./gone 3000000; rm gone; mkfifo gone"
    succeed("-e", "cpu-clock", "-o", saved, "--", "setpriv", f"--reuid={USER}", f"--regid={USER}",
            "--clear-groups", "sh", "-ec", script)
    return saved, cases


def stacks_of(swapped, slot, kind):
    stacks = succeed("report", "-f", "--comms", f"{slot[:7]}-{kind}", swapped[0]).stdout
    assert stacks
    return stacks


@pytest.mark.parametrize("kind", SWAPS)
def test_a_swapped_debug_file(swapped, kind):
    assert (";outer" in stacks_of(swapped, "debuglink", kind)) == (kind == "intact")


@pytest.mark.parametrize("kind", SWAPS)
def test_a_swapped_dwz_or_dwo_file(swapped, kind):
    stacks = stacks_of(swapped, "dwz", kind)
    # A hole after its last section does not spoil it.
    assert ";outer" in stacks and (";innermost" in stacks) == (kind in ("intact", "sparse"))
    stacks = stacks_of(swapped, "dwo", kind)
    assert ";outer" in stacks and (";innermost" in stacks) == (kind == "intact")


def annotation(swapped, slot, kind):
    saved, cases = swapped
    return succeed("annotate", saved, f"outer@{cases[slot, kind]}/program")


@pytest.mark.parametrize("kind", SWAPS)
def test_a_swapped_source_file(swapped, kind):
    text = annotation(swapped, "source", kind).stdout
    assert "i < rounds" in text and ("in innermost" in text) == (kind == "intact")


def test_roots_groups_open_nothing_for_a_user(swapped):
    saved, cases = swapped
    directory, closed = cases["dwz", "intact"], new_directory()
    shutil.move(directory / "inlined.h", closed)
    (directory / "inlined.h").symlink_to(closed / "inlined.h")
    os.chown(closed, 0, 4242)
    for mode, shown in (0o755, True), (0o750, False):
        closed.chmod(mode)
        result = run("annotate", saved, f"outer@{directory}/program",
                     prefix=["setpriv", "--groups=4242"])
        assert "i < rounds" in result.stdout and ("in innermost" in result.stdout) == shown


@pytest.mark.parametrize("kind", SWAPS)
def test_a_binary_swapped_before_it_is_annotated(swapped, kind):
    swap(swapped[1]["binary", kind] / "program", kind)
    result = annotation(swapped, "binary", kind)
    assert ("i < rounds" in result.stdout) == (kind == "intact")
    assert ("/program " in result.stderr) == (kind != "intact")


def test_swapped_jit_maps():
    """The JITs run as setuid programs do, so a map of root's would pass for theirs."""
    need_root()
    need_x86()
    need("setpriv")
    with ExitStack() as stack:
        pids = []
        for kind in SWAPS:
            toy = stack.enter_context(started(
                "setpriv", f"--ruid={USER}", workload("toy_jit", "$FP"),
                "map", f"named_{kind}", "run", 60_000))
            path = Path(f"/tmp/perf-{toy.pid}.map")
            stack.callback(path.unlink, missing_ok=True)
            wait_until(lambda: path.exists() and kind in path.read_text())
            swap(path, kind)
            pids.append(str(toy.pid))
        text = succeed("-e", "cpu-clock", "-f", "-p", ",".join(pids), 0.6).stdout
    assert [kind for kind in SWAPS if f"named_{kind}" in text] == ["intact"]


def test_hostile_paths_stay_text():
    """In the name of a program, of its thread, of its source and of their directory."""
    need("gcc")
    name = "\x1b]0;x\a\n\x9b\u202e<b>"
    directory = new_directory() / name
    directory.mkdir()
    shutil.copy(SOURCES / "inlined.h", directory)
    source = shutil.copy(SOURCES / "inlined.c", directory / f"{name}.c")
    program = compile_program(directory / name, "-O1", source=source)
    saved = directory / f"{name}.pb.gz"
    results = [succeed("-e", "cpu-clock", "-o", saved, "--format", "table", "--", program, 10**8),
               succeed("report", "-s", "comm,dso,srcline", "--graph", "graph", saved),
               succeed("diff", "-s", "comm,dso", saved, saved), succeed("annotate", saved)]
    program.unlink()
    results += [succeed("annotate", saved), run("annotate", saved, name), run("report", source)]
    for result in results:
        text = result.stdout + result.stderr
        assert "<b>" in text
        assert {c for c in text if unicodedata.category(c) in ("Cc", "Cf")} == {"\n"}, text
