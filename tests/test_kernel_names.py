"""Names from the running kernel. tests/unit/test_kernel_code.c covers code that comes and goes."""
from collections import defaultdict
from pathlib import Path

import pytest

from elf_support import PROBE, run
from support import need, need_root


@pytest.fixture(scope="module")
def kallsyms():
    need_root()
    rows = [line.split() for line in Path("/proc/kallsyms").read_text().splitlines()]
    if not any(int(row[0], 16) for row in rows):
        pytest.skip("needs kernel addresses")
    return [(int(address, 16), kind, name) for address, kind, name, *module in rows if not module]


def address_of(kallsyms, wanted):
    return next(address for address, _, name in kallsyms if name == wanted)


def ask(addresses, *wrapper, way="--kernel"):
    text = "".join(f"{address:x}\n" for address in addresses)
    return [line.split() for line in run(*wrapper, PROBE, way, input=text).splitlines()]


def test_functions_have_one_of_their_names(kallsyms):
    text = range(address_of(kallsyms, "_stext"), address_of(kallsyms, "_etext"))
    aliases = defaultdict(set)
    for address, kind, name in kallsyms:
        if address in text and kind in "tTwW":
            aliases[address].add(name)
    for names, (owner, function) in zip(aliases.values(), ask(aliases), strict=True):
        assert owner == "[kernel.kallsyms]"
        assert function in names or (function == "-" and all(name[0] in "_$." for name in names))


def test_the_kernels_own_answers_agree_with_kallsyms(kallsyms):
    addresses = [address + step for address, _, _ in kallsyms for step in (-1, 0)]
    differing = [(asked, read) for asked, read
                 in zip(ask(addresses), ask(addresses, way="--kallsyms"), strict=True)
                 if asked != read]
    # A few functions have two names that are equally good.
    assert len(differing) < len(addresses) / 2000, differing
    for asked, read in differing:
        assert asked[0] == read[0]
        assert ({address for address, _, name in kallsyms if name == asked[1]}
                & {address for address, _, name in kallsyms if name == read[1]})


def test_a_few_names_do_not_take_a_reading_of_kallsyms(kallsyms):
    need("strace")
    trace = run("env", "ASAN_OPTIONS=detect_leaks=0", "strace", "-o", "/dev/stdout", "-e", "openat",
                PROBE, "--kernel", input=f"{address_of(kallsyms, 'schedule'):x}\n")
    assert "] schedule" in trace and "/proc/modules" in trace and "/proc/kallsyms" not in trace


def test_only_text_is_named(kallsyms):
    assert ask([address_of(kallsyms, "schedule") + 1, address_of(kallsyms, "_etext")]) == [
        ["[kernel.kallsyms]", "schedule"], ["[unknown]", "-"]]


def test_without_privilege_a_name_is_right_or_absent(kallsyms):
    need("setpriv")
    drop = ["setpriv", "--bounding-set=-syslog,-sys_admin,-bpf"]
    hidden = int(run(*drop, "tail", "-1", "/proc/kallsyms").split()[0], 16) == 0
    assert ask([address_of(kallsyms, "schedule")], *drop) == [
        ["[kernel.kallsyms]", "-" if hidden else "schedule"]]


def test_a_bpf_program_keeps_its_name_after_it_is_unloaded(kallsyms):
    tag, owner, function = run(PROBE, "--bpf").split()
    assert (owner, function) == ("[bpf]", f"bpf_prog_{tag}_never_attached")
