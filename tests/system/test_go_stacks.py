"""Go's stacks, where its runtime moves between a goroutine's and a thread's.

The frames differ before and since Go 1.21, so there are two toolchains.
"""
import bisect
import functools
import re
import shutil
from pathlib import Path

import pytest

from harness import build, need_x86, profile
from support import ROOT, need
from test_rules import SP, code_bias, expected_rule, our_rules, output, readelf_rows

MAIN = r"^goroutines;runtime\.goexit;runtime\.main;main\.main"


@pytest.fixture(params=["system", "conda-forge"])
def go(request):
    path = shutil.which("go") if request.param == "system" else ROOT / "build/go/bin/go"
    if not path or not Path(path).exists():
        pytest.skip("needs go, and tools/fetch-runtimes")
    return path


def switcher(go, name):
    """Before Go 1.21 the function that asked for the system stack is missing."""
    minor = int(re.search(r"go1\.(\d+)", output(go, "version"))[1])
    return f"{name};" if minor >= 21 else ""


def program(go, cgo=False):
    """A stripped program. Beside it, `whole` has its symbols."""
    need("gcc", "strip")
    sources = '"$SRC/goroutines.go"' + ' "$SRC/goroutines_with_c.go"' * cgo
    return build(f"""CC=gcc CGO_ENABLED={int(cgo)} GOCACHE="${{GOCACHE:-$PWD/../go}}" \\
        {go} build -o whole {sources}
        strip -o goroutines whole""") / "goroutines"


@functools.cache
def profile_of(path):
    return profile("--", path, 250).folded


def recorded(go, cgo=False):
    return profile_of(program(go, cgo))


@pytest.mark.parametrize("cgo", [False, True])
def test_nearly_every_stack_is_whole(go, cgo):
    recorded(go, cgo).expect(r"""
        0 2 \[truncated\]
        0 0 ^goroutines;[^[].*;runtime\.(goexit|mstart|mcall|morestack)(;|$)
    """)


@pytest.mark.parametrize("leaf, stack", [
    (r"main\.frameless", rf"{MAIN};main\.callLeaf;main\.frameless"),
    (r"sha256\.block", rf"{MAIN};main\.hash;crypto/sha256\.Sum256;.*sha256\.block"),
    (r"time\.now;.*clock_gettime", rf"{MAIN};main\.readClock;time\.Now;(time\.\w+;)?time\.now;"),
    (r"runtime\.park_m", r"^goroutines;runtime\.mcall;runtime\.park_m"),
    (r"runtime\.copystack", r"^goroutines;runtime\.(morestack;runtime\.newstack|goexit);"),
])
def test_callers(go, leaf, stack):
    assert recorded(go).share(stack, among=leaf) >= 95, recorded(go)


def test_a_cold_start_copies_only_the_goroutines_stack(go):
    """No rule is loaded in time, and copies of the heap around it would overflow the buffer."""
    script = f"kill -STOP $PPID; {program(go)} 80; kill -CONT $PPID"
    folded = profile("-F", 2000, "--", "sh", "-c", script).folded
    assert folded.share(rf"{MAIN};main\.callLeaf;", among=r"main\.frameless") >= 95, folded


def test_the_system_stack_leads_back_to_the_goroutine(go):
    worker = r"runtime\.gcBgMarkWorker"
    stack = rf"^goroutines;runtime\.goexit;(.*gowrap1;)?{switcher(go, worker)}runtime\.systemstack;"
    assert recorded(go).share(stack, among=rf"{worker}\.func2") >= 95, recorded(go)


def test_c_between_go_and_go(go):
    need_x86()
    folded = recorded(go, cgo=True)
    into_c = (rf"{MAIN};main\.callC;main\._Cfunc_in_c;{switcher(go, 'runtime.cgocall')}"
              r"runtime\.asmcgocall(;\[goroutines\+[^;]*)+")
    assert folded.weight(f"{into_c}$") > 0.1 * folded.weight(r"main\.callC"), folded
    assert folded.share(rf"{into_c};calledBack;crosscall2;runtime\.cgocallback;.*;main\.frameless",
                        among=r"calledBack.*frameless") >= 95, folded


def test_rules_equal_those_of_gos_dwarf(go):
    """That tells where return addresses are, but nothing of frame pointers or other stacks."""
    need("readelf")
    need_x86()
    stripped = program(go)
    offsets, rules = our_rules(stripped)
    bias = code_bias(stripped)
    pairs = [(rules[bisect.bisect(offsets, address - bias) - 1].split()[:2],
              expected_rule(row, False).split()[:2])
             for start, end, row, _ in readelf_rows(stripped.with_name("whole"))
             for address in (start, end - 1) if row["CFA"].startswith(SP)]
    compared = [(ours, theirs) for ours, theirs in pairs if len(ours) == 2]
    assert len(compared) > max(5000, 0.98 * len(pairs))
    assert not [pair for pair in compared if pair[0] != pair[1]][:10]
