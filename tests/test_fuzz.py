"""Replays each fuzz target's seeds, and the inputs with which tools/fuzz has found faults."""
import subprocess

import pytest

from fuzz import seeds, v8_seeds
from support import BUILD, ROOT, need

FOUND = ROOT / "tests/fuzz/found"


def replay(*words):
    return subprocess.run([BUILD / "tests/fuzz/replay", *words], capture_output=True,
                          errors="replace", timeout=60)


def test_targets_seeds_and_findings_go_together():
    assert sorted(replay().stdout.split()) == sorted(seeds.TARGETS)
    assert {path.parent.name for path in FOUND.glob("*/*")} <= set(seeds.TARGETS)


@pytest.mark.parametrize("target", seeds.TARGETS)
def test_seeds_are_understood_and_findings_survived(target, tmp_path, monkeypatch):
    need("gcc", "g++", "ld.lld", "objcopy")
    monkeypatch.setenv("FUZZ_MACHINE", str(tmp_path))
    valid = seeds.write(target, tmp_path, tmp_path)
    result = replay(target, *valid, *sorted(FOUND.glob(f"{target}/*")))
    assert result.returncode == 0, result.stderr
    assert result.stdout.splitlines()[:len(valid)] == list(map(str, valid))


@pytest.mark.parametrize("tier", [None, v8_seeds.BASELINE])
def test_a_v8_frame_gets_no_line_from_another_functions_bytecode(tier, tmp_path):
    own, stale = tmp_path / "own", tmp_path / "stale"
    own.write_bytes(v8_seeds.heap_with(tier))
    stale.write_bytes(v8_seeds.heap_with(tier, is_stale=True))
    result = replay("v8_heap", own, stale)
    assert (result.returncode, result.stdout) == (0, f"{own}\n")
