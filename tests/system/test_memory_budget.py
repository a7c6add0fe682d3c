"""Stacks that never repeat: memory levels off, rare stacks are folded, and nothing is lost."""
import functools
import re

import pytest

from harness import new_directory, parse_json, profile, run, workload
from support import TIMEOUT, need

BUDGET_MIB, BEYOND_MIB = 16, 8
SHORT_MS, LONG_MS = 2000, 6000


def branches():
    """Static, so that the size of the machine's debug files plays no part."""
    return workload("branches", "$NO_FP -static")


@functools.cache
def under_budget(ms):
    """The profile, and the peak of resident memory in MiB."""
    need("time")
    peak = new_directory() / "peak"
    result = profile("--max-memory", f"{BUDGET_MIB}M", "--", branches(), ms,
                     prefix=["time", "-f", "%M", "-o", peak], timeout=TIMEOUT + 4 * ms / 1000)
    return result, int(peak.read_text()) / 1024


@pytest.mark.unsanitized
@pytest.mark.parametrize("ms", [LONG_MS, pytest.param(60_000, marks=pytest.mark.long)])
def test_a_long_run_takes_no_more_than_a_short_one(ms):
    (_, short), (result, long) = under_budget(SHORT_MS), under_budget(ms)
    assert max(short, long) <= BUDGET_MIB + BEYOND_MIB
    assert long <= 1.15 * short
    assert result.event["samples"] == result.event["taken"]


@pytest.mark.threads
def test_a_small_budget_folds_at_once():
    result = run("-e", "cpu-clock", "--max-memory", "8M", "--format", "json", "--", branches(),
                 SHORT_MS, status=0)
    assert parse_json(result.stdout)[0]["folded"] > 0


@pytest.mark.unsanitized
def test_folding_is_counted_and_keeps_the_outer_callers_shares():
    result, _ = under_budget(LONG_MS)
    event = result.event
    assert event["samples"] == event["taken"] and event["period"] > 0.85 * LONG_MS * 1e6
    assert 0 < event["folded"] <= event["samples"]
    [line] = re.findall(r"^#.*\bfolded\b.*", result.table, re.M | re.I)
    assert str(event["folded"]) in line
    result.folded.expect("""
        72 78 ^branches;_start;.*;main;early(;|$)
        22 28 ^branches;_start;.*;main;late(;|$)
        34 41 ;main;early;left(;|$)
        10 15 ;main;late;right(;|$)""")


@pytest.mark.unsanitized
def test_the_profile_is_written_when_memory_runs_out(tmp_path):
    need("prlimit")
    saved = tmp_path / "saved.pb.gz"
    result = run("-e", "cpu-clock", "-F", 15000, "-o", saved, "--", branches(), 3000,
                 prefix=["prlimit", f"--data={32 << 20}"])
    assert result.returncode in (0, 1) and saved.exists(), result.stderr
    [event] = parse_json(run("report", "--format", "json", saved, status=0).stdout)
    [early] = [row for row in event["rows"] if row["symbol"] == "early"]
    assert early["total"] > 200e6
    # Whatever is missing has been owned up to.
    assert event["period"] > 0.85 * 3000e6 or "memory" in result.stderr
