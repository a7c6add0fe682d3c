"""Building programs with debug information, and asking tests/probes/symbols for their lines."""
import os
import subprocess
from contextlib import contextmanager

from elf_support import PROBE, functions, run
from support import ROOT, capped, need

SOURCES = ROOT / "tests/workloads/lines"


def compile_program(output, *flags, compiler="gcc", source="inlined.c"):
    need(compiler)
    run(compiler, "-O2", "-g", "-Wl,--build-id", *flags, "-o", output, SOURCES / source)
    return output


def place(source, comment):
    """FILE:LINE of the line that has this comment."""
    lines = (SOURCES / source).read_text().splitlines()
    [number] = [n for n, line in enumerate(lines, 1) if f"* {comment} *" in line
                or line.endswith(f"// {comment}")]
    return f"{SOURCES / source}:{number}"


C_CHAIN = ("innermost", place("inlined.h", "in innermost"),
           "middle", place("inlined.c", "in middle"),
           "outer", place("inlined.c", "in outer"))


def offsets_of(program, part):
    """Every offset in the functions whose symbols contain `part`."""
    offsets = [offset for name, first, end in functions(program) if part in name
               for offset in range(first, end)]
    assert offsets
    return offsets


@contextmanager
def asking(program, **environment):
    """Yields a function from offsets to (function, place, ...), innermost first, for each.

    Its `notes` are set at the end.
    """
    ours = {name: value for name, value in os.environ.items()
            if not name.startswith("DEBUGINFOD") and not name.lower().endswith("_proxy")}
    with subprocess.Popen([*capped(), "timeout", "60", PROBE, "--lines", program],
                          errors="replace",
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE,
                          env={**ours, **environment}) as probe:
        def ask(offsets):
            print(*(f"{offset:x}" for offset in offsets), file=probe.stdin, flush=True)
            return [tuple(probe.stdout.readline()[:-1].split("\t")) for _ in offsets]

        yield ask
        ask.notes = probe.communicate()[1]
        assert probe.returncode == 0


def chains(program, offsets, **environment):
    with asking(program, **environment) as ask:
        answers = ask(offsets)
    assert not ask.notes
    return answers
