"""CPython's frames among the native ones."""
import functools
import re
from pathlib import Path

import pytest

from harness import WORKLOADS, new_directory, profile, run, sampling, started
from support import ROOT

SCRIPT = WORKLOADS / "script.py"


def interpreter(version):
    path = (Path("/usr/bin/python3") if version == "system"
            else ROOT / "build/pythons" / version / "bin/python3")
    if not path.exists():
        pytest.skip(f"needs Python {version}: run tools/fetch-runtimes")
    return path


@pytest.fixture(params=["system", "3.11", "3.12", "3.13"])
def python(request):
    return interpreter(request.param)


@functools.cache
def recorded(python):
    # What is inlined in the eval loop would stand between it and the Python frames that it runs.
    return profile("--no-inline", "-s", "dso,symbol,srcline", "--", python, SCRIPT, "everything")


def test_functions_have_their_callers_and_shares(python):
    folded = recorded(python).folded
    among = ";(heavy|light);"
    assert folded.share(r"^python3;_start;.*;<module>;everything;(heavy|light);spin",
                        among=among) >= 99, folded
    assert folded.share(";heavy;", among=among) == pytest.approx(75, abs=8), folded


def test_native_frames_lie_between_the_python_frames_that_they_connect(python):
    folded = recorded(python).folded
    assert folded.share(r";everything;Sorter\.sort;.+;_PyEval_EvalFrameDefault;Sorter\.größe;spin",
                        among="größe") >= 99, folded
    assert folded.share(r";spin;.+;_PyEval_EvalFrameDefault;spin\.<locals>\.<genexpr>",
                        among="<genexpr>") >= 99, folded


def test_frames_have_their_file_and_line(python):
    line = 1 + [text.endswith("# the heavy call")
                for text in SCRIPT.read_text().split("\n")].index(True)
    row = max((row for row in recorded(python).rows if row["symbol"] == "heavy"),
              key=lambda row: row["total"])
    assert (row["dso"], row["srcline"]) == ("script.py", f"script.py:{line}")
    assert row["total"] > 200e6


def test_annotate_shows_lines_and_no_offsets():
    saved = new_directory() / "saved.pb.gz"
    profile("--wall", "-o", saved, "--", interpreter("system"), "-c", "import time\n"
            "def nap():\n    time.sleep(0.05)\nnap()", event=None)
    result = run("annotate", saved, "nap")
    assert re.search(r"Source line\n( +[\d.]+%){2}  <string>:3\n", result.stdout), result.stdout
    assert "Offset" not in result.stdout and not result.stderr


def test_coroutines_recursion_and_threads(python):
    folded = recorded(python).folded
    assert folded.ms(r";everything;run;.*;Handle\._run;.*;coroutine;spin") > 50, folded
    assert folded.ms(r";everything;(descend;){301}spin") > 50, folded
    assert folded.ms(r";Thread\._bootstrap;.*;Thread\.run;(.*;)?in_thread;spin") > 50, folded
    assert folded.weight("<module>.*in_thread") == 0


def test_code_that_takes_the_place_of_other_code_has_its_own_name(python):
    pairs = {match.groups() for stack in recorded(python).folded.stacks
             if (match := re.search(r";maker_(\d+);made_(\d+);", stack))}
    assert len(pairs) >= 30 and all(maker == made for maker, made in pairs), pairs


def test_a_sleep_is_under_the_function_that_slept(python):
    folded = profile("--", python, SCRIPT, "nap", event="off-cpu").folded
    assert folded.ms(r";<module>;nap;.*\[sleeping\]$") >= 299, folded


def test_a_thread_that_waits_throughout_has_its_python_frames(python):
    with started(python, SCRIPT, "wait_for_input") as process:
        process.stdout.readline()
        folded = profile("-p", process.pid, "0.3", event="off-cpu").folded
    assert folded.share(r"^python3;_start;.*;<module>;wait_for_input;.*read") >= 90, folded


def test_a_running_program_needs_no_restart():
    with started(interpreter("system"), "-c", "def busy():\n print(flush=True)\n"
                 " while True: pass\nbusy()") as process:
        process.stdout.readline()
        with sampling("-p", process.pid, "1") as sampler:
            folded = sampler.wait().folded
    assert folded.share(";<module>;busy") >= 90, folded


def test_a_stack_past_the_limit_is_marked():
    folded = profile("--max-stack", 100, "--", interpreter("system"), SCRIPT, "everything").folded
    assert folded.share(r"^python3;\[truncated\];", among="(descend;){50}spin") == 100, folded
