"""Stacks that differ only near the root never borrow each other's callers."""
import re

import pytest

from harness import build, profile
from support import need

WAYS = {"no-fp": ("$NO_FP", "auto"), "fp": ("$FP", "auto"), "fp-walk": ("$FP", "fp")}


def check_twins(way, mode, depth, *options):
    need("gcc")
    flags, walk = WAYS[way]
    directory = build(f"""
        gcc {flags} -o twins "$SRC/twins.c"
        for x in a b; do gcc {flags} -shared -fPIC -DROOT=root_$x -o $x.so "$SRC/twins.c"; done""")
    folded = profile("--call-graph", walk, *options, "--", "./twins", mode, depth, 400,
                     "./a.so", "./b.so", cwd=directory).folded
    for own, other in "ab", "ba":
        leaf = f";leaf_{own}(;|$)"
        stacks = [stack for stack in folded.stacks if re.search(leaf, stack)]
        assert [stack for stack in stacks if f";root_{other};" in stack] == []
        assert all(f";root_{own};" in stack or ";[truncated];" in stack for stack in stacks), folded
        assert folded.ms(leaf) > 50, folded
        whole = f"_turn;root_{own};(padded_)?trunk(;descend){{{depth}}}{leaf}"
        assert folded.share(whole, among=leaf) > 95, folded


@pytest.mark.parametrize("mode", ["plain", "alloca", "threads", "processes", "libraries"])
@pytest.mark.parametrize("way", WAYS)
def test_each_leaf_has_its_own_root(way, mode):
    check_twins(way, mode, 40)


@pytest.mark.parametrize("way, mode, depth", [
    ("no-fp", "plain", 1000), ("no-fp", "plain", 3000), ("no-fp", "alloca", 3000),
    ("no-fp", "libraries", 1000), ("fp", "plain", 3000), ("fp-walk", "alloca", 1000)])
def test_also_below_thousands_of_equal_frames(way, mode, depth):
    check_twins(way, mode, depth, "--max-stack", depth + 50, "-F", 999)
