"""A frame's language in each kind of report."""
import base64
import gzip
import json
import os
import pty
import re
import subprocess

import pytest

from support import BPFPROF, bpfprof

TAGS = {"py": "python", "java": "java", "js": "javascript", "rb": "ruby", "php": "php",
        "pl": "perl"}
STACKS = "".join(f"app;_start;work_[{tag}];helper_[i] 10\n" for tag in sorted(TAGS))


@pytest.fixture
def saved(tmp_path):
    """By way of pprof, which must keep the languages."""
    (tmp_path / "in.folded").write_text(STACKS)
    bpfprof("report", tmp_path / "in.folded", "-o", tmp_path / "saved.pb.gz", status=0)
    return tmp_path / "saved.pb.gz"


def report(saved, *options):
    return bpfprof("report", saved, *options, status=0).stdout


def rows(saved, keys):
    return json.loads(report(saved, "--format", "json", "-s", keys))["events"][0]["rows"]


def test_folded_stacks_have_languages_only_when_asked(saved):
    assert report(saved, "-f", "-s", "comm,language") == STACKS
    assert report(saved, "-f") == ("app;_start;work;helper_[i] 50\n"
                                   "app;_start;work_[j];helper_[i] 10\n")


def test_language_is_a_sort_key(saved):
    assert {row["language"]: (row["self"], row["total"]) for row in rows(saved, "language")} == {
        "native": (0, 60), **{name: (10, 10) for name in TAGS.values()}}
    assert re.search(r"Language\n.* native\n", report(saved, "-s", "language"))


def test_functions_of_one_name_stay_apart_by_language(saved):
    assert {(row["symbol"], row.get("language"), row["inlined"])
            for row in rows(saved, "symbol")} == {
        ("_start", None, False),
        *((symbol, name, False) for name in TAGS.values() for symbol in ("work", "helper"))}


def test_a_terminal_has_a_mark_for_each_language_and_a_pipe_has_perfs(saved):
    assert report(saved).count("[.] work") == len(TAGS)
    ours, theirs = pty.openpty()
    with open(ours, "rb", buffering=0) as terminal, open(theirs, "wb") as output:
        subprocess.run([BPFPROF, "report", saved], stdout=output, check=True, env={
            **os.environ, "TERM": "xterm", "NO_COLOR": "", "PAGER": "cat"})
        screen = ""
        while screen.count("work") < len(TAGS):
            screen += terminal.read(4096).decode()
    assert sorted(re.findall(r"\[(\w+)\] work", screen)) == sorted(TAGS)


def test_each_language_has_its_own_colour(saved):
    picture = report(saved, "--format", "svg")
    assert len(set(re.findall(r'<title>work[^<]*</title>\s*<rect[^>]* fill="(#\w+)"',
                              picture))) == len(TAGS)
    page = report(saved, "--format", "html")
    packed = b"".join(gzip.decompress(base64.b64decode(text))
                      for text in re.findall(r'"gzip": ?"(.*?)"', page))
    assert all(f'"{name}"'.encode() in packed for name in TAGS.values())
