"""Config files: what they set, what overrules them, and whose are trusted."""
import json
import os

import pytest

from support import ROOT, bpfprof, need, need_root

FIXTURE = ROOT / "tests/fixtures/format-1.pb.gz"
SOMEONE = 54321
KEPT = ("PATH", "ASAN_OPTIONS", "UBSAN_OPTIONS", "TSAN_OPTIONS")


def run(*args, prefix=(), **variables):
    return bpfprof(*args, prefix=prefix,
                   env={**{name: os.environ.get(name, "") for name in KEPT}, **variables})


def plain(*args):
    result = run("report", FIXTURE, *args, BPFPROF_CONFIG=os.devnull)
    assert result.returncode == 0, result.stderr
    return result.stdout


@pytest.fixture
def configured(tmp_path):
    def run_with(text, *args):
        (tmp_path / "config").write_bytes(text if isinstance(text, bytes) else text.encode())
        return run(*args, BPFPROF_CONFIG=str(tmp_path / "config"))
    return run_with


@pytest.mark.parametrize("text", [
    "[report]\norder = self\nshow-nr-samples = true\nno-inline = true\n",
    "\ufeff[Report]\r\nOrder=Self\r\n\r\nShow_Nr_Samples = YES\r\ninline = off",
    "# mine\n[ report ]\n  order = 'self'  # why\n  show-nr-samples\n\t--no-inline ; too\n",
    "[daemon]\nfreq = 9\r[report]\rorder: \"self\"\rshow-nr-samples = 1\rinline = false\r",
])
def test_a_config_as_people_type_it(configured, text):
    result = configured(text, "report", FIXTURE)
    assert (result.stderr, result.stdout) == ("", plain("--order", "self", "-n", "--no-inline"))
    assert result.stdout != plain()


@pytest.mark.parametrize("text, given, meant", [
    ("order = self", "--order total", ""),
    ("order = self\nsort = dso", "-s symbol", "-s symbol --order self"),
    ("children = false", "--children", ""),
    ("show-nr-samples", "--no-show-nr-samples", ""),
    ("no-inline", "--inline", ""),
    ("focus = work", "--no-focus", ""),
    ("symbols = helper", "--symbols script", "--symbols script"),
    ("graph = flat", "-g", "-g"),
    ("output = /nowhere/a.txt", "--format json", "--format json"),
])
def test_the_command_line_wins(configured, text, given, meant):
    result = configured(f"[report]\n{text}", "report", FIXTURE, *given.split())
    assert (result.stderr, result.stdout) == ("", plain(*meant.split()))


@pytest.mark.parametrize("text, line, cause", [
    ("[report]\n\nordr = self", 3, "did you mean 'order'"),
    ("[report]\r\nfreq = 9", 2, "move it to [record]"),
    ("[report]\nhelp", 2, "unknown key 'help'"),
    ("[reprot]\norder = self", 2, "did you mean 'report'"),
    ("order = self", 1, "in no section"),
    ("[report\norder = self", 1, "write '[section]'"),
    ("[report]\norder self", 2, "write 'key = value'"),
    ("[report]\norder =", 2, "needs a value"),
    ("[report]\norder = slef", 2, "did you mean 'self'"),
    ("[report]\nchildren = maybe", 2, "true or false"),
    ("[report]".encode("utf-16"), 1, "UTF-8"),
    ("[report]\nfocus = " + "x" * 9000, 2, "limit of 8000 bytes"),
    ("\n" * 3000, 2001, "limit of 2000 lines"),
], ids=range(13))
def test_a_mistake_is_named_with_its_line(configured, tmp_path, text, line, cause):
    result = configured(text, "report", FIXTURE)
    assert result.returncode == 2
    assert f"{tmp_path}/config:{line}: " in result.stderr and cause in result.stderr
    assert configured(text, "report", "--help").returncode == 0


def test_a_named_file_must_exist():
    result = run("report", FIXTURE, BPFPROF_CONFIG="/nowhere")
    assert result.returncode == 1 and "/nowhere, which BPFPROF_CONFIG names" in result.stderr


def test_a_live_run_reads_both_sections(configured):
    need_root()
    text = ("[record]\nevents = cpu-clock\nevents = task-clock\nfreq = 99\npid = 99999999\n"
            "value = samples\n[report]\nformat = json\nvalue = period\n")

    def sampled(*args):
        result = configured(text, *args, "--", "true")
        assert result.returncode == 0, result.stderr
        report = json.loads(result.stdout)
        return report["value"], [event["name"] for event in report["events"]]

    assert sampled() == ("samples", ["cpu-clock", "task-clock"])
    assert sampled("-e", "task-clock", "-c", "1000000") == ("samples", ["task-clock"])


class Machine:
    """A home, and an /etc of our own in a mount namespace."""

    def __init__(self, directory):
        self.etc, self.home = directory / "etc", directory / "home"
        self.config = self.home / ".config/bpfprof/config"
        self.config.parent.mkdir(parents=True)
        self.etc.mkdir()
        (self.etc / "passwd").write_text(f"someone:x:{SOMEONE}:{SOMEONE}::{self.home}:/bin/sh\n")
        self.config.write_text("[report]\norder = self\n")
        self.config.chmod(0o644)

    def report(self, **variables):
        mount = ["unshare", "-m", "sh", "-c", 'mount --bind "$0" /etc && exec "$@"', self.etc]
        result = run("report", FIXTURE, prefix=mount, **variables)
        assert result.returncode == 0, result.stderr
        return result


@pytest.fixture
def machine(tmp_path):
    need_root()
    need("unshare")
    return Machine(tmp_path)


def test_the_users_file_lies_over_the_systems(machine):
    (machine.etc / "bpfprof.conf").write_text("[report]\norder = total\nsort = symbol\n")
    both = plain("--order", "self", "-s", "symbol")
    assert machine.report(HOME=machine.home).stdout == both
    assert machine.report(XDG_CONFIG_HOME=machine.home / ".config").stdout == both
    assert machine.report(HOME=machine.home, BPFPROF_CONFIG=os.devnull).stdout == plain()


def test_under_sudo_the_users_file_shapes_the_report_and_writes_nothing(machine):
    machine.config.write_text(f"[report]\norder = self\noutput = {machine.etc}/x.txt\n")
    os.chown(machine.config, SOMEONE, SOMEONE)
    result = machine.report(HOME="/nowhere", SUDO_UID=str(SOMEONE))
    assert result.stdout == plain("--order", "self") and "ignoring 'output'" in result.stderr
    assert not (machine.etc / "x.txt").exists()


@pytest.mark.parametrize("line, is_ignored", [
    ("events = cpu-clock, uprobe:/bin/sh:main", True), ("events = {cs,Alloc/x=1/}", True),
    ("event = live", True), ("heap = true", True), ("cmdline = true", True),
    ("events = kmem:kmalloc", False)])
def test_under_sudo_the_users_file_places_no_probe(machine, line, is_ignored):
    machine.config.write_text(f"[record]\n{line}\n")
    os.chown(machine.config, SOMEONE, SOMEONE)
    environment = {"SUDO_UID": str(SOMEONE), "XDG_CONFIG_HOME": str(machine.config.parent.parent)}
    result = bpfprof("-o", "/no/such/folder/x.txt", env=environment, status=1)
    assert ("ignoring" in result.stderr) == is_ignored


@pytest.mark.parametrize("cause", ["another user", "anyone can write", "regular file", "a link"])
def test_root_ignores_a_file_that_others_control(machine, cause):
    if cause == "another user":
        os.chown(machine.config, SOMEONE + 1, SOMEONE)
    elif cause == "anyone can write":
        machine.config.chmod(0o666)
    elif cause == "regular file":
        machine.config.unlink()
        os.mkfifo(machine.config)
    else:
        machine.config.symlink_to(machine.config.rename(machine.etc / "roots"))
        os.lchown(machine.config, SOMEONE, SOMEONE)
    result = machine.report(HOME=machine.home, SUDO_UID=str(SOMEONE))
    assert result.stdout == plain() and cause in result.stderr
