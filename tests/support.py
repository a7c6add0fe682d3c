"""Where things are, and how to run the program and wait for it, for all tests."""
import os
import shutil
import subprocess
import time
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
BUILD = Path(os.environ.get("BPFPROF_BUILD", ROOT / "build"))
BPFPROF = BUILD / "bpfprof"
SANITIZED = bool(os.environ.get("SANITIZE"))
THREADS_SANITIZED = os.environ.get("SANITIZE") == "thread"
TIMEOUT = 120


def bpfprof(*args, prefix=(), program=BPFPROF, status=None, text=True, **options):
    """Run the program to its end, under the command `prefix`, and expect `status` if one is given.

    `options` are subprocess.run's. Output is captured unless they send it elsewhere.
    """
    defaults = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "timeout": TIMEOUT,
                "errors": "replace" if text else None}
    command = [word if isinstance(word, bytes) else str(word) for word in (*prefix, program, *args)]
    result = subprocess.run(command, text=text, **{**defaults, **options})
    assert status is None or result.returncode == status, result.stderr
    return result


def wait_until(condition, describe=str, timeout=TIMEOUT):
    """Poll for a true result, and return it. `describe` gives the text of a failure."""
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        assert time.monotonic() < deadline, f"not so after {timeout} s\n{describe()}"
        time.sleep(0.01)
    return result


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
