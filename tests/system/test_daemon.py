"""The real daemon. tests/test_history.py takes its store through days, and through crashes."""
import os
import pwd
import re
import signal
import subprocess
import time
from datetime import datetime
from pathlib import Path

import pytest

from daemons import FAST, daemon_on
from harness import TIMEOUT, build, new_directory, parse_json, run
from support import BPFPROF, ROOT, need, wait_until

pytestmark = pytest.mark.threads

UNIT = ROOT / "packaging/bpfprof.service"


def test_defaults_lock_and_sigterm(tmp_path):
    with daemon_on(tmp_path / "store") as daemon:
        assert "every 10s" in daemon.notes
        second = run("daemon", "--store", daemon.store)
        assert second.returncode == 1 and "another daemon is writing" in second.stderr
        daemon.work("mmm")
        daemon.stop()
    [event] = parse_json(daemon.report("--format", "json", "--since", "1h").stdout)
    assert event["period"] / event["samples"] == pytest.approx(1e9 / 99, rel=0.01)
    assert 200 < daemon.ms("main;main_work") < 400


def test_windows_follow_on_and_survive_a_kill(tmp_path):
    store = tmp_path / "store"
    with daemon_on(store, *FAST) as daemon:
        daemon.work("mmm")
        daemon.wait_for_windows()
        daemon.process.kill()
    assert "gap" not in daemon.report().stderr
    first = daemon.ms("main_work")
    with daemon_on(store, *FAST) as daemon:
        daemon.work("o")
        daemon.puppet.stdin.close()
        assert daemon.process.wait(TIMEOUT) == 0
    assert 250 < first < 350 and daemon.ms("main_work") == first
    assert 75 < daemon.ms("old_thread_work") < 125
    assert daemon.report().stderr.count("a gap of") == 1
    parse_json(daemon.report("--format", "json").stdout)


def test_samples_keep_their_unit_and_container(tmp_path):
    container = "0123456789abcdef" * 4
    with daemon_on(tmp_path / "store", *FAST) as daemon:
        mount = re.search(r"(\S+) cgroup2 ", Path("/proc/mounts").read_text())[1]
        unit = Path(mount, f"bpfprof-test-{daemon.puppet.pid}.service")
        (unit / container).mkdir(parents=True)
        try:
            for group, order in (unit, "m"), (unit / container, "o"):
                (group / "cgroup.procs").write_text(str(daemon.puppet.pid))
                daemon.work(order)
            daemon.stop()
        finally:
            daemon.puppet.kill()
            daemon.puppet.wait()
            (unit / container).rmdir()
            unit.rmdir()
    keys = "cgroup,unit,container,symbol"
    [event] = parse_json(daemon.report("--format", "json", "-s", keys).stdout)
    rows = {row["symbol"]: row for row in event["rows"]}
    assert rows["main_work"]["cgroup"] == f"/{unit.name}"
    assert rows["main_work"]["unit"] == rows["old_thread_work"]["unit"] == unit.name
    assert rows["main_work"]["container"] != rows["old_thread_work"]["container"] == container


def test_retention(tmp_path):
    with daemon_on(tmp_path / "store", *FAST, "--retain", "500ms") as daemon:
        daemon.wait_for_windows(1)
        first = min(daemon.windows())
        wait_until(lambda: not first.exists(), timeout=20)
        gone = time.time()
        daemon.stop()
    start, length_ms = re.match(r"(.*?)_(\d+)ms_", first.name).groups()
    end = datetime.strptime(start, "%Y%m%dT%H%M%S.%f%z").timestamp() + int(length_ms) / 1000
    assert gone - end > 0.499 and daemon.windows()


def fill(disk, daemon):
    with pytest.raises(OSError, match="No space"):
        (disk / "filler").write_bytes(bytes(2 << 20))
    daemon.wait_for_note("No space left on device; windows wait in memory")


def test_full_disk(tmp_path):
    need("unshare", "mount")
    mount = ("unshare", "-m", "sh", "-c", 'mount -t tmpfs -o size=1m disk "$0" && exec "$@"',
             tmp_path)
    with daemon_on(tmp_path / "store", *FAST, prefix=mount) as daemon:
        # The descriptor keeps the disk for us after the daemon has gone.
        held = os.open(f"/proc/{daemon.process.pid}/root{tmp_path}", os.O_DIRECTORY)
        disk = Path(f"/proc/{os.getpid()}/fd/{held}")
        daemon.store = disk / "store"
        fill(disk, daemon)
        daemon.work("mmm")
        (disk / "filler").unlink()
        daemon.wait_for_note("the store can be written again")
        daemon.wait_for_windows()
        daemon.notes = ""
        fill(disk, daemon)
        daemon.stop(status=1)
    assert re.search(r"No space left on device; \d+ windows with \d+ samples are lost",
                     daemon.notes)
    assert "gap" not in daemon.report().stderr and 250 < daemon.ms("main_work") < 350
    os.close(held)


def test_stepped_clock(tmp_path):
    need("gcc")
    library = build('gcc -shared -fPIC -o clock.so "$SRC/fake_clock.c"') / "clock.so"
    environment = {**os.environ, "LD_PRELOAD": str(library), "FAKE_CLOCK": str(tmp_path / "clock"),
                   "ASAN_OPTIONS": "verify_asan_link_order=0"}
    with daemon_on(tmp_path / "store", *FAST, env=environment) as daemon:
        for seconds, note in (30 * 86400, "set ahead by 30d:"), (-3600, "set back by 30d 1h:"):
            daemon.work("m")
            (tmp_path / "next").symlink_to(str(seconds))
            (tmp_path / "next").replace(tmp_path / "clock")
            daemon.wait_for_note(note)
            daemon.wait_for_windows()
        daemon.work("m")
        daemon.stop()
    assert 250 < daemon.ms("main_work") < 350


@pytest.mark.parametrize("arguments, advice", [
    ("", "--store DIR"), ("--store s 10", "no operand"), ("--store s -I 1ms", "100ms to 1h"),
    ("--store s --retain 7", "with a unit"), ("--store s --retain 5s", "shorter than a window"),
    ("--store s --max-size 500", "64K or more")])
def test_usage(tmp_path, arguments, advice):
    result = run("daemon", *arguments.split(), cwd=tmp_path)
    assert result.returncode == 2 and advice in result.stderr
    assert not os.listdir(tmp_path)


def test_systemd_accepts_the_unit(tmp_path):
    need("systemd-analyze")
    copy = tmp_path / UNIT.name
    copy.write_text(UNIT.read_text().replace("ExecStart=bpfprof", f"ExecStart={BPFPROF}"))
    result = subprocess.run(["systemd-analyze", "verify", copy], capture_output=True, text=True)
    assert result.returncode == 0 and UNIT.name not in result.stderr, result.stderr


def test_the_units_capabilities_suffice(tmp_path):
    need("setpriv")
    [granted] = re.findall(r"^CapabilityBoundingSet=(.*)", UNIT.read_text().replace("\\\n", ""),
                           re.M)
    names = ",".join(name.replace("CAP_", "+").lower() for name in granted.split())
    with daemon_on(tmp_path / "store", *FAST,
                   prefix=("setpriv", "--no-new-privs", f"--bounding-set=-all,{names}")) as daemon:
        daemon.work("m")
        daemon.process.send_signal(signal.SIGINT)
        assert daemon.process.wait(TIMEOUT) == 0
    assert daemon.ms("_start;.*;main;main_work") > 75


def test_a_group_may_read_the_store():
    store, nobody = new_directory() / "store", pwd.getpwnam("nobody")

    def read(status):
        return run("report", "--store", store, "-f", user=nobody.pw_uid, group=nobody.pw_gid,
                   extra_groups=[], status=status)

    with daemon_on(store, *FAST) as daemon:
        daemon.work("m")
        daemon.stop()
    assert "--store-group" in read(status=1).stderr
    with daemon_on(store, *FAST, "--store-group", nobody.pw_gid) as daemon:
        daemon.work("t")
        daemon.stop()
    stacks = read(status=0).stdout
    assert "main_work" in stacks and "new_thread_work" in stacks
    assert not any(path.stat().st_mode & 0o027 for path in [store, *store.iterdir()])
