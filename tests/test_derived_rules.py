"""Rules that come from instructions alone, held against the CFI that a library really has."""
import bisect
import platform
import re
from collections import Counter

import pytest

from elf_support import sections
from support import need
from test_rules import code_bias, our_rules, output, system_file

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="only x86-64's are derived")


def without_cfi(path, copy):
    image = bytearray(path.read_bytes())
    for name in ".eh_frame", ".eh_frame_hdr":
        _, start, size = sections(path)[name]
        image[start:start + size] = bytes(size)
    copy.write_bytes(image)
    return copy


def instructions(path):
    """Their offsets and text, but for padding."""
    bias = code_bias(path)
    listing = output("objdump", "-d", "-j.text", "--no-show-raw-insn", path)
    return [(int(address, 16) - bias, text)
            for address, text in re.findall(r"^ +(\w+):\t(.*)", listing, re.M)
            if not re.search("nop|xchg +%ax,%ax|int3", text)]


def verdict(derived, true):
    """Each is `CFA RA FP BX`. A register that was saved may also still be in place."""
    if " " not in derived:
        return "declined"
    if " " not in true:
        return "unknown"
    (cfa, *places), (true_cfa, *true_places) = derived.split(), true.split()
    if cfa[:2] != true_cfa[:2] or cfa == "exp":
        return "unknown"
    is_same = cfa == true_cfa and all(
        ours == theirs or ours in ("u", "lost") or theirs in ("u", "exp")
        for ours, theirs in zip(places, true_places))
    return "same" if is_same else "wrong"


def compare(path, tmp_path):
    need("objdump", "readelf")
    tables = our_rules(without_cfi(path, tmp_path / "bare")), our_rules(path)
    outcomes, wrong = Counter(), []
    for offset, text in instructions(path):
        derived, true = (rules[bisect.bisect(offsets, offset) - 1] for offsets, rules in tables)
        outcomes[outcome := verdict(derived, true)] += 1
        if outcome == "wrong":
            wrong.append((hex(offset), text, derived, true))
    return outcomes, wrong


@pytest.mark.parametrize("name", ["gzip", "ld-linux", "libm.so",
                                  *(pytest.param(name, marks=pytest.mark.long)
                                    for name in ("bash", "perl"))])
def test_derived_rules_equal_the_compilers(name, tmp_path):
    outcomes, wrong = compare(system_file(name), tmp_path)
    assert not wrong[:10]
    assert outcomes["same"] > 0.9 * outcomes.total()


def rules_at_labels(source, tmp_path):
    need("gcc", "nm")
    (tmp_path / "a.s").write_text(source.replace(";", "\n") + "\n")
    output("gcc", "-shared", "-nostdlib", "-o", "a.so", "a.s", cwd=tmp_path)
    offsets, rules = our_rules(tmp_path / "a.so")
    return [rules[bisect.bisect(offsets, int(address, 16) - code_bias(tmp_path / "a.so")) - 1]
            for address in re.findall(r"(\w+) t here", output("nm", "-n", tmp_path / "a.so"))]


def test_instructions_of_every_shape_are_measured(tmp_path):
    """Their last bytes would read as pushes."""
    shapes = ["vpternlogd $0x50, 0x50505050(%rax,%rbx), %zmm1, %zmm2{%k1}", "vzeroupper",
              "vpshufd $0x50, %zmm17, %zmm20", "vpaddw 0x50(%r13), %ymm1, %ymm2", "kmovq %k1, %k2",
              "movabs $0x5050505050505050, %rax", "movabs 0x5050505050505050, %al", "mov %al, %ah",
              "testw $0x5050, 0x50(%rsp)", "notb 0x50(%rax)", "pextrb $0x50, %xmm1, %eax",
              "lock cmpxchg16b 0x50505050(%rip)", "shld $0x50, %eax, %ecx", "fldt 0x50(%rax)",
              "crc32q 0x50(,%rax,8), %rcx", "rorx $0x50, %rax, %rcx", "movq %xmm4, %xmm5"]
    body = "".join(f"{shape};here{n}:;" for n, shape in enumerate(shapes))
    assert rules_at_labels(f"push %r12;{body}pop %r12;ret", tmp_path) == (
        ["r7+16 c-8 u u"] * len(shapes))


@pytest.mark.parametrize("source, expected", [
    ("push %rbx;mulx %rax, %rbx, %rcx;here:;pop %rbx;ret", "r7+16 c-8 u c-16"),
    ("call 1f;ret;1:;vmovd %xmm0, %ebp;here:;ret", "r7+8 c-8 lost u"),
    ("vmovd %xmm0, %ebp;here:;ret", "none"),
    ("mov %rbp, -8(%rsp);xor %ebp, %ebp;here:;mov -8(%rsp), %rbp;ret", "r7+8 c-8 c-16 u"),
    ("push %rax;here:;ret", "none"),
    ("here:;pop %rax;ret", "none"),
    ("jz 1f;push %rax;1:;here:;ret", "none"),
    ("here:;inc %eax;jmp *%rcx", "none"),
    ("sub %rax, %rsp;here:;add %rax, %rsp;ret", "none")])
def test_only_what_the_code_bears_out_is_derived(source, expected, tmp_path):
    assert rules_at_labels(source, tmp_path) == [expected]


@pytest.mark.parametrize("move", ["mov %rsp, %rbp", ".byte 0x48, 0x8b, 0xec"],
                         ids=["as compilers encode it", "as V8 does"])
def test_large_code_with_frames_is_followed_outside_them(move, tmp_path):
    def framed(*labels):
        return ("{}push %rbp;{}" + move + ";{}call *%rax;pop %rbp;{}ret;").format(*labels)

    align = ".balign 16, 0xcc;"
    source = (f".rept 2100;{framed(*[''] * 4)}.balign 2048, 0xcc;.endr;"
              f"{framed(*(f'here{n}:;' for n in range(4)))}{align}"
              f"push %rbx;here4:;pop %rbx;ret;{align}{framed(*[''] * 4)}")
    assert rules_at_labels(source, tmp_path) == [
        "r7+8 c-8 u u", "r7+16 c-8 u u", "frame-pointer", "r7+8 c-8 u u", "r7+16 c-8 u u"]
