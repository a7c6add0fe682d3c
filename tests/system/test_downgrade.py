"""A store that a newer bpfprof has written to is neither misread nor harmed."""
import gzip
import re
import subprocess
import time
import urllib.error
import urllib.request

import pytest

from daemons import FAST, daemon_on
from harness import TIMEOUT, run
from pyroscope import Pyroscope
from support import BUILD

UPGRADE = r"it has format version 9, .*: upgrade bpfprof"
HOUR = 3600


def write_history(store, start, length, count, tidy_every=0):
    words = [BUILD / "tests/probes/history", "-t", tidy_every, store, start, length, count]
    return subprocess.run(list(map(str, words)), capture_output=True, text=True, check=True).stderr


def make_newer(path):
    content, count = re.subn(rb"#bpfprof \d", b"#bpfprof 9", gzip.decompress(path.read_bytes()))
    assert count == 1
    path.write_bytes(gzip.compress(content))


@pytest.fixture
def store(tmp_path):
    return tmp_path / "store"


@pytest.fixture
def start():
    """Recent enough for Pyroscope."""
    return (int(time.time()) // 60 - 10) * 60


@pytest.fixture
def newer(store, start):
    """The third and fourth of six windows that make up a minute."""
    write_history(store, start, 10, 6)
    paths = sorted(store.glob("*_window_*"))[2:4]
    for path in paths:
        make_newer(path)
    return {path: path.read_bytes() for path in paths}


def starts_in(store, since, until):
    result = run("report", "--store", store, "-f", "--since", f"@{since}", "--until", f"@{until}")
    assert result.returncode == 0 and "damaged" not in result.stderr, result.stderr
    return sorted(map(int, re.findall(r";at_(\d+) ", result.stdout)))


def test_a_report_says_to_upgrade(store, start, newer):
    result = run("report", "--store", store)
    assert (result.returncode, result.stdout) == (1, "")
    assert re.search(f"{min(newer).name}: {UPGRADE}", result.stderr)
    assert starts_in(store, start, start + 20) == [start, start + 10]


def test_a_newer_sum_gives_way_to_its_parts(store):
    start = (int(time.time()) // HOUR - 4) * HOUR
    write_history(store, start, 600, 14, tidy_every=1)
    make_newer(min(store.glob("*_hour_*")))
    assert starts_in(store, start, start + HOUR) == list(range(start, start + HOUR, 600))


def test_merges_go_around(store, start, newer):
    notes = write_history(store, start + 2 * HOUR, 10, 3, tidy_every=1)
    assert len(re.findall(UPGRADE, notes)) == 1 and "damaged" not in notes
    assert {path: path.read_bytes() for path in newer} == newer
    assert len(list(store.glob("*_minute_*"))) == 2
    assert starts_in(store, start + 40, start + 60) == [start + 40, start + 50]


def test_the_daemon_pushes_the_rest_and_serves_the_reason(store, start, newer, monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    (store / "pushed").write_text(f"{1:020}" + f" {0:020}" * 3 + "\n")
    with Pyroscope() as server, daemon_on(store, *FAST, "--push", server.url,
                                          "--listen", 0) as daemon:
        def pushed():
            return [int(at) for push in server.pushes for sample in push.samples
                    for at in re.findall(r";at_(\d+)", sample.stack)]

        port = re.search(r"serving http://\S+:(\d+)/", daemon.notes)[1]
        with pytest.raises(urllib.error.HTTPError) as refusal:
            urllib.request.urlopen(f"http://127.0.0.1:{port}/report?span=..", timeout=TIMEOUT)
        assert re.search(UPGRADE, refusal.value.read().decode())
        server.wait_until(lambda: start + 50 in pushed())
        daemon.stop()
        assert pushed() == [start, start + 10, start + 40, start + 50]
    assert len(re.findall(f"will not be pushed: .*{UPGRADE}", daemon.notes)) == 2
    assert {path: path.read_bytes() for path in newer} == newer
