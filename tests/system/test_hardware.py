"""Known answers from whatever this machine samples with: its PMU if it has one."""
import re

import pytest

from harness import profile, run, workload
from known_answers import CASES
from test_cases import OWN_WORK


@pytest.mark.parametrize("name", ["split", "deep", "in-the-kernel"])
def test_the_default_event_gives_the_known_answer(name):
    case = CASES[name]
    result = profile(*case.options, "--", *case.command, cwd=case.build(), event=None)
    result.folded.expect(case.expect, among=OWN_WORK)
    has_pmu = run("--strict", "-e", "cycles", "--", "true").returncode == 0
    assert result.event["name"].startswith("cycles" if has_pmu else "cpu-clock")


def test_verify_tries_each_kind_of_event():
    result = run("check", "--verify")
    assert (result.returncode, result.stderr) == (0, ""), result.stdout
    tried = re.findall(r"^(?:ok|limited) +(\S+).* shares: [78]\d/.* stacks: ", result.stdout, re.M)
    assert {"cpu-clock", "page-faults", "syscalls:sys_enter_getppid", "off-cpu"} <= set(tried)
    assert ("cycles" in tried) == ("no hardware counters" not in result.stdout)


@pytest.mark.parametrize("event, rate", [("cpu-clock", "-F 4000"), ("cpu-clock", "-c 250000"),
                                         ("cycles:P", "-F 4000")])
def test_a_round_rate_does_not_keep_step_with_a_timetable(event, rate):
    folded = profile("-a", *rate.split(), "--", workload("timetable"), event=event).folded
    assert 35 < folded.share(";even_turn", among="^timetable;.*_turn") < 65, folded


def test_a_period_does_not_keep_step_with_calls_that_take_turns():
    calls, faults = profile("--", workload("turns_of_calls"), event=(
        "syscalls:sys_enter_getppid/period=10/,page-faults/period=10/")).events
    for event in (calls, faults):
        totals = {row["symbol"]: row["total"] for row in event["rows"]}
        assert totals["even_turn"] + totals["odd_turn"] == pytest.approx(20000, abs=100)
        assert totals["even_turn"] == pytest.approx(10000, rel=0.15)
