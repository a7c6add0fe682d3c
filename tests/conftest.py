"""What all tests share: the closing line, sanitizers' reports, turns, and that CI skips nothing."""
import fcntl
import os
import tempfile
from pathlib import Path

import pytest

from support import ROOT, SANITIZED, THREADS_SANITIZED

# Whoever runs the tests may have a config file, or a debuginfod server.
os.environ["BPFPROF_CONFIG"] = os.devnull
os.environ.pop("DEBUGINFOD_URLS", None)


if SANITIZED:
    # Reports go to files, since a test may ignore stderr and the status. Any user may write one.
    reports = tempfile.TemporaryDirectory(prefix="bpfprof-sanitizers-")
    os.chmod(reports.name, 0o1777)
    os.environ["ASAN_OPTIONS"] = os.environ["UBSAN_OPTIONS"] = os.environ["TSAN_OPTIONS"] = (
        f"log_path={reports.name}/report:print_stacktrace=1:allocator_may_return_null=1")


@pytest.fixture(autouse=SANITIZED)
def no_sanitizer_report():
    yield
    texts = []
    for path in Path(reports.name).iterdir():
        texts.append(path.read_text(errors="replace"))
        path.unlink()
    if texts:
        pytest.fail("\n".join(texts), pytrace=False)


def pytest_addoption(parser):
    parser.addoption("--long", action="store_true", help="run the tests marked `long` instead")


def pytest_generate_tests(metafunc):
    if "browser" in metafunc.fixturenames:
        tier = [] if metafunc.definition.get_closest_marker("firefox") else [pytest.mark.long]
        firefox = [pytest.param("firefox", marks=tier)]
        if metafunc.definition.get_closest_marker("chromium"):
            firefox = []
        metafunc.parametrize("browser", ["chromium", *firefox], indirect=True)


def pytest_collection_modifyitems(config, items):
    def is_wanted(item):
        marks = {mark.name for mark in item.iter_markers()}
        return (("long" in marks) == config.getoption("long")
                and not (SANITIZED and "unsanitized" in marks)
                and not (THREADS_SANITIZED and "threads" not in marks))

    config.hook.pytest_deselected(items=[item for item in items if not is_wanted(item)])
    items[:] = filter(is_wanted, items)


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_protocol(item):
    """Tests share the machine, but for those marked `alone`. Any two files serve as the locks."""
    with open(ROOT / "pytest.ini") as machine:
        # While one waits for the machine, no other may pass it.
        with open(__file__) as queue:
            fcntl.flock(queue, fcntl.LOCK_EX)
            fcntl.flock(machine,
                        fcntl.LOCK_EX if item.get_closest_marker("alone") else fcntl.LOCK_SH)
        yield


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
