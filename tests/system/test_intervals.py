"""-I: a report for each interval."""
import json
import re

import pytest

from harness import TIMEOUT, Folded, new_directory, parse_json, run, started, workload
from support import BPFPROF, need_root

pytestmark = pytest.mark.threads


def test_no_sample_is_lost_or_doubled_between_intervals():
    """With a period of 1, the samples must add up to the counter exactly."""
    result = run("-e", "page-faults", "-c", "1", "-I", "20ms", "--format", "json", "--", "sh",
                 "-c", "for i in $(seq 200); do /bin/true; done")
    events = [parse_json(line)[0] for line in result.stdout.splitlines()]
    assert len(events) >= 3, result.stderr
    assert sum(event["taken"] for event in events) > 5000
    assert sum(event["period"] for event in events) == sum(event["count"] for event in events)


def test_a_command_that_ends_within_the_first_interval():
    saved = new_directory() / "all.pb.gz"
    run("-I", "100ms", "-o", saved, "--", "true", status=0)


def test_intervals_follow_each_other_and_hold_their_own_work():
    path = new_directory() / "all.json"
    script = (f"{workload('deep')} 3; enough=$(($(wc -l <{path}) + 4)); "
              f"until [ $(wc -l <{path}) -ge $enough ]; do sleep 0.05; done")
    run("-e", "cpu-clock/time=0/,task-clock", "-I", "0.1", "-o", path, "--", "sh", "-c", script)
    reports = [json.loads(line) for line in path.read_text().splitlines()]
    for earlier, later in zip(reports, reports[1:]):
        end = earlier["start_time_ns"] + earlier["duration_ns"]
        assert later["start_time_ns"] == pytest.approx(end, abs=1e6)
    for event in 0, 1:
        busy = [any(row["symbol"] == "bottom" for row in report["events"][event]["rows"])
                for report in reports]
        assert any(busy[:3]) and not any(busy[-2:])


def test_tables_and_folded_stacks_are_parted():
    folded = new_directory() / "all.folded"
    result = run("-e", "cpu-clock", "-I", "0.1", "-o", folded, "--format", "table", "--",
                 workload("deep"), 3)
    assert len(re.findall("^# Samples: ", result.stdout, re.M)) >= 3
    parts = [Folded(part.strip("\n") + "\n") for part in folded.read_text().split("\n\n")
             if part.strip()]
    assert len([part for part in parts if part.weight(";bottom")]) >= 3


def test_a_file_of_another_format_holds_the_whole_run():
    saved = new_directory() / "all.pb.gz"
    result = run("-e", "cpu-clock", "-I", "0.1", "-o", saved, "--format", "json", "--",
                 workload("deep"), 3)
    parts = [parse_json(line)[0] for line in result.stdout.splitlines()]
    [whole] = parse_json(run("report", "--format", "json", saved).stdout)
    assert len(parts) >= 3
    assert whole["samples"] == sum(part["samples"] for part in parts)


def test_a_closed_pipe_ends_the_intervals():
    need_root()
    with (started(workload("chain"), 2000 * TIMEOUT) as target,
          started(BPFPROF, "-e", "cpu-clock", "-p", target.pid, "-I", "50ms") as process):
        assert process.stdout.readline().startswith("#")
        process.stdout.close()
        assert process.wait(TIMEOUT) == 0


@pytest.mark.parametrize("value", ["0", "1ms", "soon"])
def test_a_bad_interval_is_refused(value):
    result = run("-I", value, "1")
    assert result.returncode == 2 and "-I takes 10ms or more" in result.stderr
