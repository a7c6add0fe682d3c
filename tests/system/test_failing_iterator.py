"""Blocks that are still open are found with an iterator. Its failure is never silent."""
import errno
import os

import pytest

from harness import preloading, run, sampling, started

ERRORS = {"create": errno.EMFILE, "read": errno.EBADF}


@pytest.fixture
def sleeper():
    with started("sleep", 600) as process:
        yield process.pid


@pytest.fixture(params=ERRORS)
def fault(request, tmp_path, monkeypatch):
    """The file whose presence makes the iterator fail, and the cause that must be named."""
    switch = tmp_path / "switch"
    variables = {**preloading("failing_bpf"), "FAULT": request.param, "FAULT_SWITCH": str(switch)}
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    return switch, os.strerror(ERRORS[request.param])


def test_at_the_start_it_is_an_error(sleeper, fault):
    switch, cause = fault
    switch.touch()
    result = run("-e", "off-cpu", "-p", sleeper, 0.1, status=1)
    assert cause in result.stderr and result.stdout == ""


def test_later_it_is_a_note_and_a_counted_loss(sleeper, fault):
    switch, cause = fault
    with sampling("-p", sleeper, event="off-cpu") as sampler:
        switch.touch()
        result = sampler.stop()
    assert result.stderr.count(cause) == 1
    assert sum(result.event["lost"].values()) > 0
