"""Where things are, for all tests."""
import os
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
BUILD = Path(os.environ.get("BPFPROF_BUILD", ROOT / "build"))
BPFPROF = BUILD / "bpfprof"
SANITIZED = bool(os.environ.get("SANITIZE"))


def need(*tools):
    """Skip the test unless these programs are installed."""
    for tool in tools:
        if not shutil.which(tool):
            pytest.skip(f"needs {tool}")


def need_root():
    if os.geteuid() != 0:
        pytest.skip("needs root")


def capped(mebibytes=512, seconds=30):
    """A prefix that caps a command's memory and CPU time. ASan's own memory would pass any cap."""
    return [] if SANITIZED else ["prlimit", f"--data={mebibytes << 20}", f"--cpu={seconds}"]
