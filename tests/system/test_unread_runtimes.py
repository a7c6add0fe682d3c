"""A runtime that is recognised, but cannot be read, gets one note that says what would help."""
import pytest

from harness import build, profile
from support import ROOT, need

SPIN = "for (volatile int i = 0; i < 5e7; i++);"
JIT = """#include <string.h>
#include <sys/mman.h>
int main(void) {
    /* Counts down from 1 << 29, and returns. */
#ifdef __x86_64__
    unsigned char code[] = { 0xb9, 0, 0, 0, 0x20, 0xff, 0xc9, 0x75, 0xfc, 0xc3 };
#else
    unsigned code[] = { 0x52a40000, 0x71000400, 0x54ffffe1, 0xd65f03c0 };
#endif
    char *page = memcpy(mmap(0, 4096, 7, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), code, sizeof(code));
    __builtin___clear_cache(page, page + sizeof(code));
    for (int i = 0; i < 3; i++)
        ((void (*)(void))page)();
}"""


def notes_of(*command):
    return profile("--", "sh", "-c", '"$@" & "$@"; wait', "sh", *command).stderr


@pytest.mark.parametrize("name, source, advice", [
    ("nginx", f"void luaJIT_setmode(void) {{}} int main(void) {{ {SPIN} }}", "luajit -jp"),
    ("libcoreclr.so", JIT, "DOTNET_PerfMapEnabled=1"),
    ("beam.smp", JIT, "+JPperf true")], ids=["luajit", "dotnet", "erlang"])
def test_a_stand_in(name, source, advice):
    need("gcc")
    program = build(f"gcc -rdynamic -o {name} -xc - <<'END'\n{source}\nEND") / name
    assert notes_of(program).count(advice) == 1


@pytest.mark.long
@pytest.mark.parametrize("program, arguments, advice", [
    ("luajit/bin/luajit", ["-e", "local x = 0 for i = 1, 2e8 do x = x + i % 7 end"], "luajit -jp"),
    ("erlang/bin/erl", ["-noshell", "-eval", "lists:sort([X * 7919 rem 10007 || "
                        "X <- lists:seq(1, 500000)]), halt()."], "+JPperf true")],
    ids=["luajit", "erlang"])
def test_the_real_runtime(program, arguments, advice):
    path = ROOT / "build/runtimes" / program
    if not path.exists():
        pytest.skip(f"needs {program}: run tools/fetch-runtimes --long")
    assert notes_of(path, *arguments).count(advice) == 1
