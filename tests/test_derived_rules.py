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
