"""`report --series` over made-up history, in which every window has a function of its own."""
import csv
import io
import json

import pytest

from support import bpfprof
from test_history import T0, refusal, write

SAMPLE_SECONDS = 0.010101010


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    """Two minutes of 10 s windows, a minute's gap, and one more minute."""
    path = tmp_path_factory.mktemp("series") / "store"
    write(path, T0, 10, 12, "-t", 0)
    write(path, T0 + 180, 10, 6, "-t", 0)
    return path


def series(store, *options):
    return bpfprof("report", "--store", store, "--series", "-s", "symbol", *options, status=0,
                   env={"TZ": "UTC"}).stdout


def test_a_function_has_its_cores_in_its_own_step_and_a_gap_has_none(store):
    result = json.loads(series(store, "--format", "json"))
    rows = {row["symbol"]: row for row in result["rows"]}
    assert (result["start_time_ns"], result["step_ns"], result["unit"]) == (
        T0 * 10**9, 10 * 10**9, "cores")
    cores = pytest.approx(SAMPLE_SECONDS / 10)
    assert rows["main"]["total"] == [cores] * 12 + [None] * 6 + [cores] * 6
    assert rows[f"at_{T0 + 30}"]["self"] == [0] * 3 + [cores] + [0] * 8 + [None] * 6 + [0] * 6


def test_a_step_that_is_partly_covered_shows_the_rate_of_that_part(store):
    result = json.loads(series(store, "--format", "json", "--time-quantum", "25s"))
    assert [round(ns / 1e9) for ns in result["covered_ns"]] == [
        25, 25, 25, 25, 20, 0, 0, 20, 25, 15]
    assert result["rows"][0]["total"][4] == pytest.approx(SAMPLE_SECONDS / 10)


def test_the_table_and_csv(store):
    options = ("--time-quantum", "1m", "--focus", f"at_{T0 + 70}", "--value", "samples")
    assert series(store, *options).splitlines() == [
        "# Total of event 'cpu-clock', in samples a second, for each 1m",
        "# Lost samples: 18",
        "#",
        f"# Row 1: at_{T0 + 70}",
        "# Row 2: main",
        "#",
        "# From                       Row 1        Row 2",
        "  2026-03-01 00:00:00        0.000        0.000",
        "  2026-03-01 00:01:00        0.017        0.017",
        "  2026-03-01 00:02:00            -            -",
        "  2026-03-01 00:03:00        0.000        0.000"]
    lines = list(csv.DictReader(io.StringIO(series(store, *options, "--format", "csv"))))
    assert [(line["from"], round(60 * float(line["total"]), 6)) for line in lines
            if line["symbol"] == "main"] == [
        ("2026-03-01T00:00:00Z", 0), ("2026-03-01T00:01:00Z", 1), ("2026-03-01T00:03:00Z", 0)]


def test_text_in_csv_is_never_a_formula():
    names = ["=1+1", "+x", "-x", "@x", "'x", 'a,"b"', "plain"]
    text = bpfprof("report", "--format", "csv", "-s", "symbol", "--no-children", status=0,
                   input="".join(f"app;{name} {9 - i}\n" for i, name in enumerate(names))).stdout
    assert [(line["symbol"], line["self"]) for line in csv.DictReader(io.StringIO(text))] == [
        (f"'{name}" if i < 5 else name, str(9 - i)) for i, name in enumerate(names)]


def test_refusals(store):
    for status, options, words in [(2, ["--format", "svg"], "table, json or csv"),
                                   (2, ["--time", "1,2"], "--since"),
                                   (2, ["--time-quantum", "1ms"], "wider --time-quantum"),
                                   (2, ["--event", "cycles"], "no event 'cycles'"),
                                   (1, ["--until", f"@{T0 - 60}"], "nothing in that span")]:
        assert words in refusal(status, "report", "--store", store, "--series", *options)
    assert "--store DIR" in refusal(2, "report", "--series", "saved.pb.gz")
