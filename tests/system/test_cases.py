"""Every workload with a known answer gives it."""
import pytest

from harness import profile
from known_answers import CASES

# What the kernel spends to start, switch and end a task grows with the machine's load.
OWN_WORK = r"^(?!.*;(bprm_execve|schedule|do_exit)_\[k\])"


@pytest.mark.parametrize("name, mode", [(name, mode) for name, case in CASES.items()
                                        for mode in case.modes])
def test_case(name, mode):
    case = CASES[name]
    options = [] if mode == "auto" else ["--call-graph", mode]
    result = profile(*options, *case.options, "--", *case.command, cwd=case.build())
    result.folded.expect(case.expect, among=OWN_WORK)
    assert result.event["samples"] == result.event["taken"]
