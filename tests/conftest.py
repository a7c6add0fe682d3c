"""What all tests share: the closing line, and the rule that CI skips nothing."""
import os

import pytest

# Whoever runs the tests may have a config file, or a debuginfod server.
os.environ["BPFPROF_CONFIG"] = os.devnull
os.environ.pop("DEBUGINFOD_URLS", None)


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    report = (yield).get_result()
    if report.skipped and os.environ.get("CI"):
        report.outcome = "failed"
        report.longrepr = f"CI may not skip a test. {report.longrepr[2]}"


def pytest_unconfigure(config):
    stats = config.pluginmanager.get_plugin("terminalreporter").stats
    passed, failed, errors, skipped = (
        len(stats.get(outcome, [])) for outcome in ("passed", "failed", "error", "skipped"))
    print(f"{passed} passed, {failed + errors} failed" + (f", {skipped} skipped" * (skipped > 0)))
