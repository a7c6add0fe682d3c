"""A saved profile with slices of time and a label, which every later release must open."""
import gzip
import json

import pytest

from support import ROOT, bpfprof

FIXTURE = ROOT / "tests/fixtures/format-1-slices.pb.gz"
# The last slice of globex: 1 after the one before, 1 long, with 7 samples that weigh 7 ms.
LAST_SLICE = b"\1\1\7\xc0\x9f\xab\3"


def test_it_opens_with_its_slices_and_labels():
    result = json.loads(bpfprof("report", FIXTURE, "-s", "time,label:tenant", "--format", "json",
                                status=0).stdout)
    assert [(row["time"], row["label:tenant"], row["self_samples"])
            for row in result["events"][0]["rows"]] == [
        ("0.000", "acme", 10), ("0.010", "acme", 10), ("0.020", "acme", 10),
        ("0.030", "globex", 10), ("0.040", "globex", 7), ("0.040", "acme", 3)]
    assert "# Time quantum: 10 ms, but up to 20 ms in the first 0.020 s" in bpfprof(
        "report", FIXTURE).stdout


@pytest.mark.parametrize("damaged, words", [(b"\1\0\7\xc0\x9f\xab\3", "out of range"),
                                            (b"\1\1\x08\xc0\x9f\xab\3", "out of range"),
                                            (b"\1\1\6\xc0\x9f\xab\3", "do not add up")])
def test_slices_that_do_not_fit_their_sample_are_refused(tmp_path, damaged, words):
    image = gzip.decompress(FIXTURE.read_bytes())
    assert image.count(LAST_SLICE) == 1
    (tmp_path / "damaged").write_bytes(image.replace(LAST_SLICE, damaged))
    assert words in bpfprof("report", tmp_path / "damaged", status=1).stderr
