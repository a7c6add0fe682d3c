"""A saved profile reports exactly as the live run did."""
import shutil

import pytest

from harness import new_directory, run, workload
from support import BPFPROF

ENDINGS = ("txt", "folded", "json", "pb.gz", "html", "svg", "speedscope.json")
NOBODY = 65534


def outputs(directory, stem):
    return [word for ending in ENDINGS for word in ("-o", directory / f"{stem}.{ending}")]


@pytest.mark.parametrize("options", [
    [], ["-n", "-g", "--counts", "--event", "task-clock", "-s", "tid,cpu,unit,symbol,srcline"]])
def test_without_root_or_the_binary(options):
    directory = new_directory()
    directory.chmod(0o777)
    program = shutil.copy(workload("many_stacks", "$NO_FP -g"), directory / "gone")
    live = run("-e", "cpu-clock,task-clock", *options, *outputs(directory, "live"),
               "--", program, "200")
    assert live.returncode == 0, live.stderr
    assert ";early;" in (directory / "live.folded").read_text()
    program.unlink()
    (directory / "live.pb.gz").chmod(0o644)
    run("report", *options, *outputs(directory, "later"), directory / "live.pb.gz", status=0,
        program=shutil.copy(BPFPROF, directory), user=NOBODY, group=NOBODY, extra_groups=[])
    for ending in ENDINGS:
        live_file, later_file = (directory / f"{stem}.{ending}" for stem in ("live", "later"))
        same = live_file.read_bytes() == later_file.read_bytes()
        assert same, f"{live_file} and {later_file} differ"
