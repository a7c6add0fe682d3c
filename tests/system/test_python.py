"""CPython's frames among the native ones."""
import functools
import os
import re
from pathlib import Path

import pytest

from harness import WORKLOADS, Folded, build, new_directory, profile, run, sampling, started
from interpreters import announced, contained
from support import ROOT, bpfprof

SCRIPT = WORKLOADS / "script.py"
LOOP = r"_PyEval_EvalFrameDefault(\.cold)?"


def interpreter(version):
    path = (Path("/usr/bin/python3") if version == "system"
            else ROOT / "build/pythons" / version / "bin/python3")
    if not path.exists():
        pytest.skip(f"needs Python {version}: run tools/fetch-runtimes --long")
    return path


@pytest.fixture(params=["system", "3.8", "3.14t", *(
    pytest.param(version, marks=pytest.mark.long)
    for version in ("3.9", "3.10", "3.11", "3.12", "3.13", "3.13t", "3.14"))])
def python(request):
    return interpreter(request.param)


@functools.cache
def recorded(python):
    # What is inlined in the eval loop would stand between it and the Python frames that it runs.
    saved = new_directory() / "saved.pb.gz"
    result = profile("--no-inline", "-s", "dso,symbol,srcline", "-o", saved,
                     "--", python, SCRIPT, "everything")
    result.saved = saved
    return result


def calls(*names):
    """A pattern. Before 3.11 each call is a native one too, and names have no class."""
    return "".join(rf";(?:[^;]+;){{0,8}}?(?:[\w.<>]+\.)?{name}" for name in names)


def test_functions_have_their_callers_and_shares(python):
    folded = recorded(python).folded
    among = ";(heavy|light);"
    path = calls("everything", "(heavy|light)", "spin")
    assert folded.share(f"^python3;_start;.*;<module>{path}", among=among) >= 99, folded
    assert folded.share(";heavy;", among=among) == pytest.approx(75, abs=8), folded


def test_native_frames_lie_between_the_python_frames_that_they_connect(python):
    folded = recorded(python).folded
    assert folded.share(calls("everything", "sort") + f";.+;{LOOP};(Sorter.)?größe" + calls("spin"),
                        among="größe") >= 99, folded
    assert folded.share(f";spin;.+;{LOOP};(spin.<locals>.)?<genexpr>",
                        among="<genexpr>") >= 99, folded
    assert recorded(python).walk_share("root", "kernel-only") >= 99


@pytest.mark.parametrize("version", ["3.8", pytest.param("3.9", marks=pytest.mark.long)])
def test_frames_that_are_placed_by_counting_are_under_the_loop(version):
    folded = recorded(interpreter(version)).folded
    elsewhere = "(?<!FrameDefault)(?<!FrameDefault.cold)"
    assert folded.share(f"{elsewhere};(spin|heavy|descend|<genexpr>)(;|$)") < 0.5, folded


def test_frames_have_their_file_and_line(python):
    line = 1 + [text.endswith("# the heavy call")
                for text in SCRIPT.read_text().split("\n")].index(True)
    row = max((row for row in recorded(python).rows if row["symbol"] == "heavy"),
              key=lambda row: row["total"])
    assert (row["dso"], row["srcline"]) == ("script.py", f"script.py:{line}")
    assert row["total"] > 200e6


def test_lines_are_right_after_long_steps_in_either_direction(python):
    assert {row["srcline"] for row in recorded(python).rows
            if row["symbol"] == "far_apart" and row["total"] > 5e6} == {
        f"<far>:{line}" for line in (2, 304, 605, 606)}


def report(*args, command="report"):
    return bpfprof(command, recorded(interpreter("system")).saved, *args, status=0).stdout


def test_managed_frames_take_the_time_of_native_callees():
    everything, managed = Folded(report("-f")), Folded(report("-f", "--frames", "managed"))
    assert managed.total == everything.total
    assert managed.share(r"^python3;<module>;everything;heavy;spin(;spin.<locals>.<genexpr>)?$",
                         among=";heavy;") >= 99, managed
    assert managed.weight(";heavy;") == everything.weight(";heavy;")
    assert managed.weight(r"^python3;\[native code\]$") and not managed.weight(r"_PyEval|_\[k\]")


def test_native_frames_take_the_time_of_managed_ones():
    everything, native = Folded(report("-f")), Folded(report("-f", "--frames", " Native"))
    assert native.total == everything.total and not native.weight(";(spin|<module>)")
    assert native.weight(f"{LOOP}$") >= everything.weight("<genexpr>$") > 0


def test_frames_are_chosen_in_a_diff_and_never_in_a_saved_profile(tmp_path):
    saved = recorded(interpreter("system")).saved
    assert "heavy" in (table := report(saved, "--frames", "managed", command="diff"))
    assert "_PyEval" not in table
    result = bpfprof("report", saved, "--frames", "managed", "-o", tmp_path / "a.pb.gz", status=0)
    assert "always whole" in result.stderr
    assert bpfprof("report", tmp_path / "a.pb.gz", "-f").stdout == report("-f")
    assert "managed" in bpfprof("report", saved, "--frames", "python", status=2).stderr


def test_annotate_lists_a_functions_source():
    lines = SCRIPT.read_text().split("\n")
    first = lines.index("def everything():")
    listing = report("everything", "--source", command="annotate").split(f"Line  {SCRIPT}\n")[1]
    assert [row[26:] for row in listing.splitlines()] == lines[first:lines.index("", first)]
    total = {row[26:].strip(): float(row[:8].strip() or 0) for row in listing.splitlines()}
    folded = recorded(interpreter("system")).folded
    assert total["heavy()"] == pytest.approx(folded.share(";heavy", among=";everything"), abs=0.1)
    assert report("everything", command="annotate").endswith(listing)


def test_annotate_finds_source_that_has_moved_and_shows_no_other_secrets(tmp_path):
    saved, moved = tmp_path / "saved.pb.gz", tmp_path / "moved" / "app"
    moved.mkdir(parents=True)
    for path in moved / "job.py", tmp_path / "secret":
        path.write_bytes(b"def nap():\r\n\tpass  # \x1b[2J the text\r\n")
        path.chmod(0o600)
        os.utime(path, (0, 0))
    profile("--wall", "-o", saved, "--", interpreter("system"), "-Sc", f"""import time
time.sleep(0.2)
for file in "/gone/app/job.py", "{tmp_path}/secret", "<string>":
    exec(compile("def nap():\\n time.sleep(0.05)\\nnap()", file, "exec"))""", event=None)
    result = run("annotate", saved, "nap@job.py", "--source-dir", moved.parent, status=0)
    assert re.search(r"%     2 {10}pass  #  \[2J the text\n$", result.stdout) and not result.stderr
    for file in "job.py", "secret":
        result = run("annotate", saved, f"nap@{file}", status=0)
        assert "the text" not in result.stdout and "--source-dir" in result.stderr
    result = run("annotate", saved, "nap@<string>", status=0)
    assert re.search(r"Source line\n( +[\d.]+%){2}  <string>:2\n", result.stdout), result.stdout
    assert "Offset" not in result.stdout and not result.stderr


def test_coroutines_recursion_and_threads(python):
    folded = recorded(python).folded
    for path in (calls("everything", "run") + ";.*" + calls("_run", "coroutine"),
                 calls("everything") + f"(?>{calls('descend')}){{151}}",
                 calls("_bootstrap", "_bootstrap_inner", "run", "in_thread")):
        assert folded.ms(path + calls("spin")) > 50, folded
    assert folded.weight("<module>.*in_thread") == 0


def test_code_that_takes_the_place_of_other_code_has_its_own_name(python):
    pairs = {match.groups() for stack in recorded(python).folded.stacks
             if (match := re.search(calls(r"maker_(\d+)", r"made_(\d+);"), stack))}
    assert len(pairs) >= 50 and all(maker == made for maker, made in pairs), pairs
    made = [row for row in recorded(python).rows if row["symbol"].startswith("made_")]
    assert all(re.search(r"\d+", row["dso"])[0] == row["symbol"][5:] for row in made), made
    # Both names could be stale together, and then one function would have the time of several.
    assert max(row["total"] for row in made) < 25e6, made


def test_a_sleep_is_under_the_function_that_slept(python):
    folded = profile("--", python, SCRIPT, "nap", event="off-cpu").folded
    assert folded.ms(calls("<module>", "nap") + r";.*\[sleeping\]$") >= 299, folded


def test_a_thread_that_waits_throughout_has_its_python_frames(python):
    with started(python, SCRIPT, "wait_for_input") as process:
        process.stdout.readline()
        folded = profile("-p", process.pid, "0.3", event="off-cpu").folded
    path = calls("<module>", "wait_for_input")
    assert folded.share(f"^python3;_start;.*{path};.*read") >= 90, folded


def test_a_running_program_needs_no_restart():
    with started(interpreter("system"), "-c", "def busy():\n print(flush=True)\n"
                 " while True: pass\nbusy()") as process:
        process.stdout.readline()
        with sampling("-p", process.pid, "1") as sampler:
            folded = sampler.wait().folded
    assert folded.share(";<module>;busy") >= 90, folded


def test_a_container():
    script = "import time\ndef busy():\n while time.process_time() < .3: pass\nbusy()"
    command = contained(interpreter("system"), "-ISc", script)
    folded = profile("--", announced("python"), *command).folded
    assert folded.ms("^app;_start;.*;<module>;busy") > 10, folded


def test_a_stack_past_the_limit_is_marked():
    folded = profile("--max-stack", 100, "--", interpreter("system"), SCRIPT, "everything").folded
    assert folded.share(r"^python3;\[truncated\];", among="(descend;){50}spin") == 100, folded


@functools.cache
def recorded_with_labels(python):
    saved = new_directory() / "saved.pb.gz"
    profile("--wall", "-o", saved, "--", python, SCRIPT, "labelled", event=None)
    return saved


def labelled(python, key):
    """Wall time, by stacks that start with the label's value."""
    text = bpfprof("report", recorded_with_labels(python), "-f", "--frames", "managed",
                   "-s", f"label:{key},symbol", status=0).stdout
    return Folded(re.sub(f"(?m)^[^;]*;{key}=", "", text))


def test_threads_have_the_names_that_they_had_at_the_time(python):
    folded = labelled(python, "thread")
    assert folded.share("^MainThread;", among=";labelled") >= 99, folded
    for name in "a name that is longer than the kernel's", "пул", "🐍":
        assert folded.ms(f"^{name};.*run;spin") > 15, folded
        assert folded.ms(f"^{name}!;.*run;light_renamed") > 15, folded
    assert not folded.weight("^[^;!]*;.*light_renamed|^no name|^MainThread.*_bootstrap")


def test_a_running_task_has_its_coroutines_and_its_name(python):
    folded = labelled(python, "task")
    for name in "büro", "Task-[23]":
        assert folded.ms(f"^{name};.*_run;outer;inner;spin") > 45, folded
    assert folded.share("^(büro|Task-[23]);", among=";inner;") >= 98, folded
    assert folded.share(r"^\[none\];", among=";digest|select") == 100, folded


def test_the_gil_is_held_released_or_waited_for(python):
    folded = labelled(python, "gil")
    if python.parents[1].name.endswith("t"):
        # It takes the GIL into use while it imports an extension.
        assert folded.share(r"^\[none\];", among=";labelled|_bootstrap") >= 99
        return
    assert folded.share("^held;", among=";inner;spin") >= 99, folded
    assert folded.share("^released;", among=";digest") >= 90, folded
    assert folded.ms(r"^waiting;.*run;.*spin.*;\[waiting for the GIL\];\[sleeping\]$") > 50, folded
    assert folded.weight("^waiting;") == folded.weight("GIL")
    assert folded.share("^released;", among=r"join.*\[sleeping\]") >= 50, folded


def test_a_forked_worker_that_exits_at_once_is_named(python):
    folded = recorded(python).folded
    assert folded.ms(calls("<module>", "everything", "forked", "in_child", "spin")) > 20, folded


@pytest.mark.parametrize("link", [
    "-lpython$V", "-no-pie -s /usr/lib/*/libpython$V.a -lm -lz -lexpat"], ids=["shared", "static"])
def test_an_embedded_interpreter(link):
    """The static one has no symbol of Python's at all, and so can load no extension."""
    if not list(Path("/usr/lib").glob("*/libpython3*.a")):
        pytest.skip("needs libpython3-dev")
    program = build(f"""V=$(/usr/bin/python3 -c 'import sys; print(*sys.version_info[:2], sep=".")')
                    gcc -o host "$SRC/embedded_python.c" {link}""") / "host"
    folded = profile("--", program, "-Sc", "import time\ndef busy():\n"
                     " while time.process_time() < 0.5: sum(range(10000))\nbusy()").folded
    assert folded.share("^host;.*;<module>;busy;") >= 50, folded


def patched(version, offset, value):
    """A copy of an interpreter, with a word of its own table of offsets changed."""
    python = interpreter(version).resolve()
    code = bytearray(python.read_bytes())
    [table] = re.finditer(rb"xdebugpy....\0{4}[\0\1]\0{7}", code, re.DOTALL)
    code[table.start() + offset:table.start() + offset + 8] = value.to_bytes(8, "little")
    copy = new_directory() / "python3"
    copy.write_bytes(code)
    copy.chmod(0o755)
    return profile("--", "env", f"PYTHONHOME={python.parents[1]}", copy, SCRIPT, "light")


@pytest.mark.parametrize("offset, value, words", [
    (8, 0x03630000, "is Python 3.99, so"), (40, 1 << 40, "is an unusual build of Python 3.14, so")],
    ids=["version", "offset"])
def test_an_unknown_interpreter_has_native_frames_and_a_note(offset, value, words):
    result = patched("3.14t", offset, value)
    assert result.stderr.count(words) == 1
    assert result.folded.share(f"^python3;_start;.*;{LOOP}", among="^python3") >= 80, result.folded
    assert result.folded.weight(";light") == 0
