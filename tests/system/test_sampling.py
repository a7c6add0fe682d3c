"""Events, rates and the accounting of every sample."""
import re
import shutil
import sys

import pytest

from harness import build, profile, run, workload
from support import need

IN_KERNEL = r"_\[k\]$"
READING = r"^kernel_time;_start;.*;main;read_zeros;(.*;)?vfs_read_\[k\]"


def total_ms(event, symbol):
    return sum(row["total"] for row in event["rows"] if row["symbol"] == symbol) / 1e6


@pytest.mark.parametrize("event", ["cpu-clock:u", "cpu-clock:upp"])
def test_user_samples_only(event):
    result = profile("--", workload("kernel_time"), event=event)
    assert result.folded.weight(r"_\[k\]") == 0
    assert 110 < result.folded.ms("^kernel_time;_start;.*;main;compute$") < 200
    assert "unsampled" not in result.stderr


def test_kernel_samples_only():
    result = profile("--", workload("kernel_time"), event="cpu-clock:k")
    assert result.folded.share(IN_KERNEL) == 100
    assert 110 < result.folded.ms(READING) < 200
    assert "unsampled" not in result.stderr


def test_a_precise_event_has_kernel_and_user_stacks():
    result = profile("--strict", "--", workload("kernel_time"), event="cpu-clock:pp")
    assert (result.event["name"], result.event["precise_ip"]) == ("cpu-clock:pp", 2)
    result.folded.expect(rf"""
        25 38 {READING}
        28 38 ^kernel_time;_start;.*;main;compute$
        0 0 ffffffffffffff|\[unknown\]
        0 0 ;vfs_read_\[k\];vfs_read_\[k\]|;compute;compute""")


@pytest.mark.threads
def test_several_events_keep_their_own_samples_in_children_too():
    result = profile("--", "sh", "-c", f"{workload('kernel_time')}; true",
                     event="cpu-clock:u,task-clock:k,cpu-clock")
    user, kernel, both = result.events
    names = [event["name"] for event in result.events]
    assert names == re.findall(r"of event '(.*)'", result.table)
    assert names == ["cpu-clock:u", "task-clock:k", "cpu-clock"]
    assert 110 < total_ms(user, "compute") < 200 and total_ms(user, "vfs_read") == 0
    assert 110 < total_ms(kernel, "vfs_read") < 200 and total_ms(kernel, "compute") < 15
    assert 110 < total_ms(both, "compute") < 200 and 110 < total_ms(both, "vfs_read") < 200


@pytest.mark.parametrize("options, period", [([], 250000), (["-F", 1000], 1000000),
                                             (["-c", 700000], 700000), (["-c", 700001], 700001)])
def test_the_rate(options, period):
    event = profile(*options, "--", workload("chain")).event
    detuned = abs(event["period"] / event["samples"] / period - 1)
    assert detuned == 0 if period % 2 else 1 / 257 < detuned < 1 / 127
    assert 150e6 < event["period"] < 280e6
    assert event["unsampled"] == max(event["count"] - event["period"], 0)


def test_a_replacement_is_named_and_strict_refuses_it():
    result = profile("--", workload("chain"), 50, event="cycles:ppp")
    strict = run("--strict", "-e", "cycles:ppp", "--", "true")
    used = result.event["name"]
    assert result.event["requested"] == "cycles:ppp"
    assert f"of event '{used}'" in result.table
    if used == "cycles:ppp":
        assert (result.event["precise_ip"], strict.returncode) == (3, 0)
        assert "instead" not in result.stderr and "replaced" not in result.table
    else:
        assert re.search(f"^bpfprof: .*'cycles:ppp'.*'{used}'", result.stderr, re.M)
        assert re.search(f"^# Event replaced: .*'cycles:ppp'.*'{used}'", result.table, re.M)
        assert (strict.returncode, strict.stdout) == (1, "")
        assert re.fullmatch(r"bpfprof: cannot sample cycles:ppp: .*--strict\n", strict.stderr)


def test_tasks_that_end_within_a_period_are_unsampled_time():
    program = workload("chain")
    result = profile("-F", 49, "--", "sh", "-c", f"for i in $(seq 150); do {program} 4; done")
    assert result.event["count"] > 600e6
    assert result.event["unsampled"] == result.event["count"] - result.event["period"]
    assert result.event["unsampled"] > result.event["count"] / 4
    assert "# Unsampled time: " in result.table
    assert re.search(r"\d+% of 'cpu-clock' is unsampled.*-a or a higher -F", result.stderr)


REPLACEMENTS = {
    "renamed-over": "cp app.new app.tmp; mv app.tmp app",
    "deleted-and-made-again": "rm app; cp -p app.new app",
    "overwritten": "cat app.new >app",
    "size-and-mtime-restored": "cp -p app.new app",
}


@pytest.mark.parametrize("replacement", REPLACEMENTS)
@pytest.mark.threads
def test_a_file_replaced_before_the_loader_sees_it_never_gets_the_new_names(replacement):
    need("gcc")
    directory = build("""
        gcc $FP -DWORK=old_work -DMS=100 -o app.old "$SRC/one_function.c"
        gcc $FP -DWORK=new_work -DMS=100 -o app.new "$SRC/one_function.c"
        touch -r app.old app.new""")
    script = f"cp -p app.old app; kill -STOP $PPID; ./app; {REPLACEMENTS[replacement]}"
    profile("--", "sh", "-c", f"{script}; kill -CONT $PPID", cwd=directory).folded.expect(r"""
        0 0 new_work
        85 100 ^app;(.*;)?(old_work|\[app\+0x[0-9a-f]+\])$""", among=r"^app;(?!.*_\[k\])")


RUN_ALL = """
import os
for number in range(2400):
    os.waitpid(os.posix_spawn(f"./{number:04}", ["program"], {}), 0)
    if number % 100 == 99:
        print(len(os.listdir(f"/proc/{os.getppid()}/fd")), file=open("open-files", "a"))
"""


@pytest.mark.threads
@pytest.mark.long
def test_thousands_of_binaries_keep_their_names_while_open_files_level_off(tmp_path):
    image = workload("one_function", "$NO_FP -DWORK=work_NNNN -DMS=1").read_bytes()
    programs = tmp_path / "programs"
    programs.mkdir()
    for number in range(2400):
        program = programs / f"{number:04}"
        program.write_bytes(image.replace(b"work_NNNN", b"work_%04d" % number))
        program.chmod(0o755)
    result = profile("--", sys.executable, "-c", RUN_ALL, cwd=programs)
    open_files = [int(line) for line in (programs / "open-files").read_text().split()]
    shutil.rmtree(programs)

    named = [(row["comm"], row["symbol"]) for row in result.rows if re.fullmatch(
        r"work_\d+|\[\d{4}\+.*", row["symbol"]) and row["self_samples"] > 1]
    assert [(comm, symbol) for comm, symbol in named if symbol != f"work_{comm}"] == []
    assert len(named) > 2200
    # Files are held for a second, so the level follows the pace: at most one program a millisecond.
    # If none were let go, over 2100 would be open by these last readings.
    assert min(open_files[20:]) < 1700, open_files
