"""Runs the cmocka programs in tests/unit, which need neither root nor BPF."""
import subprocess

import pytest

from support import BUILD, ROOT


@pytest.mark.parametrize("name", sorted(path.stem for path in ROOT.glob("tests/unit/test_*.c")))
def test_unit(name):
    result = subprocess.run([BUILD / "tests/unit" / name], cwd=ROOT, timeout=120,
                            stdout=subprocess.PIPE, stderr=subprocess.STDOUT, errors="replace")
    assert result.returncode == 0, result.stdout
