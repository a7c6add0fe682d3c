"""Digests: they say what their pieces say, and go when those do."""
import json
import random
import shutil
import signal
import subprocess
import time
from urllib.parse import urlencode

import pytest

from harness import Folded, new_directory
from serving import get, ms, serving, write_windows
from support import ROOT, bpfprof, wait_until

pytestmark = pytest.mark.threads

MINUTE, HOUR = 60, 3600
SAMPLE_SECONDS = 0.010101010


def digests(store, tier=""):
    return sorted(store.glob(f"digests/*_{tier}*.pb.gz"))


def ask(daemon, path, start, end, **arguments):
    answer = get(daemon.port, f"{path}?{urlencode({'span': f'@{start}..@{end}', **arguments})}")
    assert answer.status == 200, answer.body
    return answer


def stacks(daemon, start, end, **arguments):
    answer = ask(daemon, "/report", start, end, format="folded", value="samples", **arguments)
    return Folded(answer.body).stacks, "digests=0" not in answer.headers["Bpfprof-Covers"]


def timeline(daemon, start, end, **arguments):
    def whole():
        answer = json.loads(ask(daemon, "/timeline", start, end, **arguments).body)
        return not answer["unread"] and answer

    return wait_until(whole)


@pytest.fixture(scope="module")
def daemon():
    """Three hours with a gap, of which a writer that was killed again and again made digests.

    Then ten minutes with more services and stacks than a digest holds.
    """
    store = new_directory() / "store"
    start = int(time.time()) // HOUR * HOUR - 5 * HOUR
    write_windows(store, start, 30, 200, "-s", 3, "-u", 3, "-t", 0)
    write_windows(store, start + 6300, 30, 150, "-s", 3, "-u", 3, "-t", 0)
    for turn in range(12):
        with pytest.raises(subprocess.CalledProcessError) as death:
            write_windows(store, start + 3 * HOUR + 30 * turn, 30, 1, "-d", "-k", 9 + 7 * turn)
        assert death.value.returncode == -signal.SIGKILL
    write_windows(store, start + 4 * HOUR, 5 * MINUTE, 3, "-s", 4000, "-u", 120, "-d", "-t", 3)
    with serving(store) as daemon:
        daemon.start = start
        daemon.wait_for_windows()
        yield daemon


def test_a_span_is_the_same_with_them_and_without(daemon):
    chance, used = random.Random(20), 0
    for _ in range(10):
        start = daemon.start + chance.randrange(-10 * MINUTE, 90 * MINUTE)
        end = start + chance.randrange(11 * MINUTE, 100 * MINUTE)
        label = chance.choice(["comm!=x", "tenant=tenant1", "unit!=worker0.service"])
        coarse, has_digests = stacks(daemon, start, end, coarse=1, label=label)
        assert (coarse, False) == stacks(daemon, start, end, label=label)
        used += has_digests
    assert used >= 7


def test_what_they_lack_is_read_from_the_pieces(daemon):
    span = daemon.start, daemon.start + HOUR
    for arguments in {"label": "tid=1001"}, {"label": "cpu=1"}, {"sort": "cpu,symbol"}:
        found, has_digests = stacks(daemon, *span, coarse=1, **arguments)
        assert found and not has_digests


def test_a_busy_time_keeps_its_totals_in_a_bounded_size(daemon):
    span = daemon.start + 4 * HOUR, daemon.start + 4 * HOUR + 10 * MINUTE
    coarse, exact = (stacks(daemon, *span, coarse=coarse)[0] for coarse in (1, 0))
    assert sum(coarse.values()) == sum(exact.values()) == 8002 and len(coarse) < len(exact)
    assert any(stack.endswith(";[folded]") for stack in coarse)
    assert any(stack.startswith("[other];") for stack in coarse)
    hottest = max(exact, key=exact.get)
    assert coarse[hottest] == exact[hottest]

    answer = timeline(daemon, span[0] + 1, span[1], group="unit")
    assert len(answer["rows"]) == 8 and answer["rows"][0] == {"value": "worker0.service"}
    for stack in answer["stacks"]:
        assert sum(stack["rates"]) == pytest.approx(4001 * SAMPLE_SECONDS / 300, rel=1e-3)


def test_the_timeline_and_a_series_add_up_to_the_report(daemon):
    span = daemon.start, daemon.start + 3 * HOUR
    samples = sum(stacks(daemon, *span, label="tenant=tenant1")[0].values())
    answer = timeline(daemon, *span, group="pid", label="tenant=tenant1")
    assert answer["rows"] == [{"value": "1000", "command": "worker0"}]
    assert sum(bar[4] for bar in answer["bars"]) == samples * 10101010
    assert answer["events"] == [{"name": "cpu-clock", "unit": "cores", "spans": [
        [ms(span[0]), ms(span[0] + 6000)], [ms(span[0] + 6300), ms(span[1])]]}]

    coarse, exact = (json.loads(ask(daemon, "/series", *span, function="main", step="10m",
                                    coarse=coarse).body) for coarse in (1, 0))
    [row] = coarse["rows"]
    assert row["total"] == pytest.approx(exact["rows"][0]["total"])
    assert row["total"] == pytest.approx([SAMPLE_SECONDS / 30] * 18)


def test_damaged_digests_and_deleted_pieces_change_no_answer(daemon):
    span = daemon.start + 2 * HOUR, daemon.start + 3 * HOUR
    exact, bars = stacks(daemon, *span)[0], timeline(daemon, *span, group="comm")["bars"]
    hour = time.strftime("%Y%m%dT%H", time.gmtime(span[0]))
    [outline] = daemon.store.glob(f"digests/{hour}*_hour_*.pb.gz")
    outline.write_bytes(outline.read_bytes()[:-9])
    activity = sorted(daemon.store.glob(f"digests/{hour}*_tenminutes_*.activity"))[1]
    activity.write_bytes(activity.read_bytes().replace(b"worker0", b"worker9"))
    assert stacks(daemon, *span, coarse=1) == (exact, True) and not outline.exists()
    answer = timeline(daemon, *span, group="comm")
    assert sum(bar[4] for bar in answer["bars"]) == sum(bar[4] for bar in bars)
    assert {"value": "worker9"} not in answer["rows"] and not activity.exists()

    for path in daemon.store.glob(f"{hour}[03]0*"):
        path.unlink()
    fewer = stacks(daemon, *span)[0]
    assert len(fewer) < len(exact) and stacks(daemon, *span, coarse=1) == (fewer, True)


def test_they_count_towards_the_size_and_expire_even_if_none_are_made(tmp_path):
    store, limit, start = tmp_path / "store", 600_000, 1772323200
    write_windows(store, start, 2 * MINUTE, 150, "-m", limit, "-s", 5, "-t", 5, "-d")
    write_windows(store, start + 5 * HOUR, MINUTE, 1, "-m", limit)
    used = sum(max(stat.st_size, stat.st_blocks * 512)
               for stat in (path.stat() for path in store.rglob("*.pb.gz*")))
    assert 0.8 * limit < used <= limit and digests(store, "hour")
    assert digests(store)[0].name[:15] >= min(store.glob("*.pb.gz")).name[:15]
    write_windows(store, start + 9 * HOUR, MINUTE, 1, "-r", HOUR)
    assert list((store / "digests").iterdir()) == []


def test_a_store_of_version_1_gets_them(tmp_path):
    store = shutil.copytree(ROOT / "tests/fixtures/store-1", tmp_path / "store")
    store.chmod(0o700)
    span = 1772322000, 1772582400
    held = Folded(bpfprof("report", "--store", store, "-f", "--value", "samples").stdout).stacks
    with serving(store, "--retain", "36500d") as daemon:
        wait_until(lambda: len(list(store.glob("digests/20260[23]*_hour_*.activity"))) == 4)
        assert stacks(daemon, *span, coarse=1) == (held, True)
        answer = timeline(daemon, *span)
        assert (answer["event"], answer["unit"]) == ("cpu-clock", "nanoseconds")
        assert [sum(column) for column in zip(*answer["bars"])][2:] == [12, 12, 12 * 10101010]
