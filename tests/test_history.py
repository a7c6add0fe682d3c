"""The store, through days of made-up time, read with the real `report --store`. Needs no root."""
import itertools
import json
import os
import random
import re
import shutil
import signal
import subprocess
from collections import Counter, namedtuple
from datetime import datetime, timezone

import pytest

from support import BUILD, ROOT, bpfprof, need_root, wait_until

MINUTE, HOUR, DAY = 60, 3600, 86400
T0 = 1772323200  # 2026-03-01 00:00 UTC
Piece = namedtuple("Piece", "path start length tier")


@pytest.fixture
def store(tmp_path):
    return tmp_path / "store"


def writer(store, start, length, count, *options):
    return list(map(str, [BUILD / "tests/probes/history", *options, store, start, length, count]))


def write(*arguments, statuses=(0,)):
    """Returns the starts of the windows that were closed."""
    result = subprocess.run(writer(*arguments), capture_output=True, text=True, timeout=120)
    assert result.returncode in statuses, result.stderr
    return [int(line) for line in result.stdout.split()]


@pytest.fixture(autouse=True)
def utc(monkeypatch):
    monkeypatch.setenv("TZ", "UTC")


def read(store, *options):
    """The starts of the reported windows, each as often as it was counted; and the notes."""
    result = bpfprof("report", "--store", store, "-f", "--value", "samples", *options)
    assert result.returncode == 0, result.stderr
    found = re.findall(r"^app;main;at_(\d+) (\d+)$", result.stdout, re.M)
    return sorted(int(start) for start, count in found for _ in range(int(count))), result.stderr


def between(store, since, until):
    return read(store, "--since", f"@{since}", "--until", f"@{until}")


def pieces(store, tier=None):
    found = []
    for path in sorted(store.glob("*.pb.gz")):
        date, length, kind = re.match(r"(\w+)\.\d+Z_(\d+)ms_([a-z]+)_", path.name).groups()
        start = datetime.strptime(date, "%Y%m%dT%H%M%S").replace(tzinfo=timezone.utc).timestamp()
        found.append(Piece(path, int(start), int(length) // 1000, kind))
    return [piece for piece in found if tier in (None, piece.tier)]


def refusal(status, *arguments):
    result = bpfprof(*arguments)
    assert (result.returncode, result.stdout) == (status, ""), result.stderr
    return result.stderr


def test_tiers(store):
    now = T0 + 51 * HOUR
    closed = []
    # Short windows where the tiers meet, and long ones, which need no merging, to pass the time.
    edges = [0, 30, 160, 200, 24 * 60, 24 * 60 + 10, 50 * 60 - 10, 51 * 60]
    for first, end, length in zip(edges, edges[1:], itertools.cycle([30, 600])):
        closed += write(store, T0 + first * MINUTE, length, (end - first) * MINUTE // length,
                        "-t", 50)
    tiers = {tier: pieces(store, tier) for tier in ("window", "minute", "tenminutes", "hour")}
    tiers["window"] = [piece for piece in tiers["window"] if piece.length != 600]
    assert {tier: {piece.length for piece in found} for tier, found in tiers.items()} == {
        "window": {30}, "minute": {MINUTE}, "tenminutes": {10 * MINUTE}, "hour": {HOUR}}
    assert now - HOUR - MINUTE <= tiers["window"][0].start <= now - HOUR
    assert now - 2 * DAY - 10 * MINUTE <= tiers["minute"][0].start <= now - 2 * DAY
    assert [piece.start for piece in tiers["hour"]] == list(range(T0, now - HOUR, HOUR))
    assert read(store)[0] == closed

    for since, until, first, end in [
            (now - 90, now - 30, now - 90, now - 30),
            (now - 80, now - 40, now - 90, now - 30),
            (T0 + DAY + 90, T0 + DAY + 3 * HOUR, T0 + DAY + 60, T0 + DAY + 3 * HOUR),
            (T0 + 10 * MINUTE, T0 + 15 * MINUTE, T0 + 10 * MINUTE, T0 + 20 * MINUTE)]:
        assert between(store, since, until)[0] == [
            start for start in closed if first <= start < end]
    assert read(store, "--since", "2026-03-01 00:10", "--until", "00:15")[1] == (
        "bpfprof: covers 2026-03-01 00:10:00 to 00:20:00 +0000 (10m)\n")

    [event] = json.loads(bpfprof("report", "--store", store, "--format", "json").stdout)["events"]
    assert (event["taken"], event["samples"], event["lost"]) == (
        2 * len(closed), len(closed), {"buffer full": len(closed)})


def test_whole_hours_are_read_from_their_sums(store):
    closed = write(store, T0, MINUTE, 130, "-t", 200)
    for piece in pieces(store, "window")[:120]:
        piece.path.write_bytes(b"")
    assert between(store, T0, T0 + 2 * HOUR) == (
        closed[:120], "bpfprof: covers 2026-03-01 00:00:00 to 02:00:00 +0000 (2h)\n")


def test_sums_that_outgrow_their_memory_are_split(store):
    closed = write(store, T0, 30, 250, "-s", 2, "-b", 60_000, "-t", 30)
    closed += write(store, T0 + 3 * DAY, 30, 2, "-b", 60_000)
    assert len(pieces(store, "hour")) > 6 and pieces(store, "tenminutes")
    assert read(store)[0] == closed
    assert between(store, T0 + HOUR, T0 + 2 * HOUR)[0] == closed[120:240]


@pytest.mark.parametrize("fault, turns", [("-k", 50), ("-f", 15)], ids=["50 kills", "failures"])
def test_faults_lose_and_double_no_window(store, fault, turns):
    chance = random.Random(6)
    kept = write(store, T0 - HOUR, 20, 3)
    cut_merges = 0
    for turn in range(turns):
        # Each turn crosses an hour's end, and has the minutes and tens of earlier ones to merge.
        start = T0 + turn * 6 * HOUR - MINUTE
        closed = write(store, start, 20, 21, "-t", 6, fault, chance.randrange(1, 90),
                       statuses=[-signal.SIGKILL] if fault == "-k" else [0, 1])
        found = read(store)[0]
        # A window may have got its name just before the kill, and is then closed too.
        unannounced = [start + 20 * len(closed)] if fault == "-k" else []
        assert found in (kept + closed, kept + closed + unannounced), turn
        kept = found
        detail = [piece for piece in pieces(store) if piece.tier != "hour"]
        cut_merges += sum(piece.length for piece in detail) > 20 * len(kept)
    assert cut_merges >= 5 or fault == "-f"
    kept += write(store, T0 + 30 * DAY, 20, 1)
    assert read(store)[0] == kept
    assert sum(piece.length for piece in pieces(store) if piece.tier != "hour") == 20 * len(kept)
    assert not list(store.glob("draft*"))


def test_nothing_is_named_or_removed_before_it_would_survive_a_power_cut(store):
    write(store, T0, 20, 200, "-t", 1000)
    trace = subprocess.check_output(writer(store, T0 + 3 * DAY, 20, 3, "-v"), text=True)
    letters = {"sync file": "F", "sync directory": "D", "name": "N", "remove 2": "R", "1": "C"}
    steps = "".join(letter for line in trace.splitlines()
                    for start, letter in letters.items() if line.startswith(start))
    assert re.fullmatch(r"D(FND(C|R*))+", steps) and "R" in steps


def test_readers_need_no_lock_while_merges_run(store):
    write(store, T0, 20, 1)
    with subprocess.Popen(writer(store, T0 + 20, 20, 10 ** 6, "-t", 3),
                          stdout=subprocess.DEVNULL) as daemon:
        try:
            wait_until(lambda: daemon.poll() is not None or pieces(store, "minute"))
            assert daemon.poll() is None
            for _ in range(8):
                found, notes = read(store)
                assert found == list(range(T0, found[-1] + 1, 20)) and "gap" not in notes
        finally:
            daemon.kill()


def test_retention(store):
    closed = write(store, T0, MINUTE, 300, "-r", 150 * MINUTE + 30, "-t", 10)
    assert read(store)[0] == closed[-151:]
    assert min(piece.start for piece in pieces(store)) == closed[-151]


def test_size_limit_drops_the_oldest(store):
    limit = 400_000
    closed = write(store, T0, 2 * MINUTE, 150, "-m", limit, "-s", 5, "-t", 5)
    used = sum(max(stat.st_size, stat.st_blocks * 512)
               for stat in (piece.path.stat() for piece in pieces(store)))
    found = read(store)[0]
    assert 0.8 * limit < used <= limit
    assert found == closed[-len(found):] and len(found) < len(closed)


def test_gaps_are_told_even_after_merging(store):
    closed = write(store, T0, 10, 7) + write(store, T0 + 100, 10, 8)
    write(store, T0 + 3 * DAY, 10, 1)
    assert len(pieces(store, "tenminutes")) == 2
    assert between(store, T0 - HOUR, T0 + HOUR) == (closed, (
        "bpfprof: covers 2026-03-01 00:00:00 to 00:03:00 +0000 (3m)\n"
        "bpfprof: a gap of 30s, from 2026-03-01 00:01:10 to 00:01:40 +0000\n"))


def test_clock_set_back(store):
    closed = write(store, T0, 30, 180, "-t", 20)
    closed += write(store, T0 + 30 * MINUTE, 30, 300, "-j", -HOUR, "-t", 20)
    found, notes = read(store)
    assert found == sorted(closed) and "set back, so this holds 1h more" in notes
    assert Counter(between(store, T0 + HOUR, T0 + HOUR + MINUTE)[0]) == {
        T0 + HOUR + offset: 2 for offset in (0, 30)}


def test_history_from_the_future_still_expires(store):
    write(store, T0 + 365 * DAY, MINUTE, 5)
    closed = write(store, T0, MINUTE, 30, "-r", 10 * MINUTE)
    assert read(store)[0] == closed[-11:]


def test_clock_set_ahead_wipes_nothing(store):
    closed = write(store, T0, MINUTE, 5)
    closed += write(store, T0 + 365 * DAY, MINUTE, 5, "-r", DAY, "-j", 365 * DAY - 5 * MINUTE)
    assert read(store)[0] == closed


def flip_a_bit(path):
    data = bytearray(path.read_bytes())
    data[len(data) // 2] ^= 1
    path.write_bytes(data)


@pytest.mark.parametrize("damage", [
    flip_a_bit, lambda path: path.write_bytes(b""),
    lambda path: path.write_bytes(path.read_bytes()[:-4]),
    lambda path: (path.unlink(), os.mkfifo(path))], ids=["bit", "empty", "short", "fifo"])
def test_damaged_file(store, damage):
    closed = write(store, T0, 10, 12)
    victim = pieces(store)[3]
    damage(victim.path)
    closed.remove(victim.start)
    found, notes = read(store)
    assert found == closed and f"{victim.path}, which is damaged" in notes
    assert "a gap of 10s, from 2026-03-01 00:00:30" in notes

    merging = subprocess.run(writer(store, T0 + 2 * HOUR, 10, 2), capture_output=True, text=True)
    assert merging.stderr.count(f"{victim.path} is damaged") == 1
    assert len(pieces(store, "minute")) == 3 and len(list(store.glob("*.damaged"))) == 1
    assert between(store, T0, T0 + HOUR)[0] == closed


def test_damaged_sum_loses_nothing(store):
    closed = write(store, T0, MINUTE, 70, "-t", 100)
    flip_a_bit(pieces(store, "hour")[0].path)
    assert read(store)[0] == closed


def test_store_of_version_1(store):
    """Released stores must open for ever: never regenerate this fixture, add another."""
    shutil.copytree(ROOT / "tests/fixtures/store-1", store)
    store.chmod(0o700)
    held = [*range(T0 - 600, T0 + 1200, 300), *range(T0 + DAY, T0 + DAY + 120, 30),
            T0 + 3 * DAY - HOUR, T0 + 3 * DAY - HOUR + 10]
    assert {piece.tier for piece in pieces(store)} == {"window", "minute", "tenminutes", "hour"}
    assert read(store)[0] == held
    [event] = json.loads(bpfprof("report", "--store", store, "--format", "json", "-s",
                                 "pid,tid,cpu,cgroup,dso").stdout)["events"]
    assert (event["name"], event["period"], event["lost"]) == (
        "cpu-clock", 12 * 10101010, {"buffer full": 12})
    assert {"pid": 100, "tid": 101, "cpu": 0, "cgroup": "/system.slice/app.service",
            "dso": "app"}.items() <= event["rows"][0].items()
    held += write(store, T0 + 6 * DAY, 10, 1)
    assert read(store)[0] == held


def test_diff_of_two_spans(store):
    write(store, T0, MINUTE, 2)
    result = bpfprof("diff", "--store", store, "-f", "--value", "samples", "..2026-03-01T00:01Z",
                     "2026-03-01T00:01Z..")
    assert result.stdout == f"app;main;at_{T0} 1 0\napp;main;at_{T0 + MINUTE} 0 1\n"
    assert "old: covers 2026-03-01 00:00:00 to 00:01:00" in result.stderr
    assert "new: covers 2026-03-01 00:01:00 to 00:02:00" in result.stderr
    assert "both sides" not in result.stderr
    assert "SINCE..UNTIL" in refusal(2, "diff", "--store", store, "03:10", "03:15")


def test_a_diff_says_when_its_spans_share_a_window(store):
    write(store, T0, MINUTE, 3)
    result = bpfprof("diff", "--store", store, f"..@{T0 + 90}", f"@{T0 + 90}..")
    assert result.returncode == 0
    assert "both sides hold 2026-03-01 00:01:00 to 00:02:00" in result.stderr


def test_refusals(store):
    report = ("report", "--store", store)
    assert "No such file" in refusal(1, *report)
    store.mkdir(0o755)
    (store / "thesis.tex").touch()
    assert "is not a store" in refusal(1, *report)
    write(store, T0, 10, 1, statuses=[1])
    assert os.listdir(store) == ["thesis.tex"] and store.stat().st_mode & 0o777 == 0o755

    (store / "thesis.tex").unlink()
    write(store, T0, 10, 0)
    assert "is empty" in refusal(1, *report)
    write(store, T0, 10, 1)
    assert {path.stat().st_mode & 0o077 for path in (store, *store.iterdir())} == {0}
    assert "runs from 2026-03-01 00:00:00 to 00:00:10" in refusal(
        1, *report, "--until", "2026-02-01")
    assert "bad time 'noonish'" in refusal(2, *report, "--since", "noonish")
    assert "either --store or files" in refusal(2, *report, "a.pb.gz")
    assert "--store DIR" in refusal(2, "report", "--since", "1h")

    store.chmod(0o770)
    assert "other users can write" in refusal(1, *report)
    write(store, T0, 10, 1, statuses=[1])
    store.chmod(0o700)
    (store / "version").write_text("bpfprof store 2\n")
    assert "use a newer bpfprof" in refusal(1, *report)
    write(store, T0, 10, 1, statuses=[1])


def test_store_of_another_user(store):
    need_root()
    write(store, T0, 10, 1)
    os.chown(store, 12345, 12345)
    assert "belongs to user 12345" in refusal(1, "report", "--store", store)
    assert "belongs to user 12345" in refusal(1, "daemon", "--store", store)
