"""Every workload with a known answer gives it."""
import pytest

from harness import profile
from known_answers import CASES


@pytest.mark.parametrize("name, mode", [(name, mode) for name, case in CASES.items()
                                        for mode in case.modes])
def test_case(name, mode):
    case = CASES[name]
    options = [] if mode == "auto" else ["--call-graph", mode]
    result = profile(*options, *case.options, "--", *case.command, cwd=case.build())
    result.folded.expect(case.expect)
    assert result.event["samples"] == result.event["taken"]
