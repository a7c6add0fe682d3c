"""The daemon's page on real work: cgroups, labels, several events, and bad days."""
import os
import re
import signal
import subprocess
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest

from browser import browser  # noqa: F401
from daemons import FAST, Daemon, daemon_of
from harness import build, started, workload
from history_page import ENTER, visiting
from serving import ms, serving, with_address, write_history
from support import BPFPROF, ROOT, need, need_root, wait_until

pytestmark = pytest.mark.unsanitized

CONTAINER = "c0ffee" * 10 + "1234"
AWAY = ["ERR_CONNECTION", "ERR_EMPTY_RESPONSE"]


@pytest.fixture
def visit(browser):  # noqa: F811
    return lambda *arguments, **options: visiting(browser, *arguments, **options)


@pytest.fixture
def cgroups():
    """A slice of the test's own, with a service and a container in it."""
    need_root()
    mounts = re.findall(r"^\S+ (\S+) cgroup2 rw", Path("/proc/mounts").read_text(), re.M)
    if not mounts:
        pytest.skip("needs a writable cgroup v2")
    top = Path(mounts[0], f"bpfproftest{os.getpid()}.slice")
    inner = [top / "shop.service", top / f"docker-{CONTAINER}.scope"]
    for path in inner:
        path.mkdir(parents=True)
    yield top, *inner
    for path in *inner, top:
        wait_until(lambda: "populated 0" in (path / "cgroup.events").read_text())
        path.rmdir()


@contextmanager
def serving_for(store, *options):
    with started(BPFPROF, "daemon", "--store", store, "--listen", 0, *FAST, *options,
                 stderr=subprocess.PIPE) as process:
        daemon = Daemon(process, None, store)
        daemon.wait_for_note("writing a window")
        yield with_address(daemon)
        daemon.stop()


def inside(cgroup, *command):
    return ["sh", "-c", 'echo $$ >"$0/cgroup.procs" && exec "$@"', cgroup, *map(str, command)]


def test_services_containers_and_labels(cgroups, tmp_path, visit):
    top, service, container = cgroups
    tenants, puppet = workload("tenants", f"$NO_FP -I{ROOT / 'include'}"), workload("puppet")
    with serving_for(tmp_path / "store", "-e", "cpu-clock", "-G", top.name,
                     "--time-quantum", "10ms") as daemon:
        subprocess.run(inside(service, tenants, 400), check=True)
        subprocess.run(inside(container, puppet), input=b"mm", capture_output=True, check=True)
        daemon.wait_for_windows()
        with visit(daemon, "group=unit") as page:
            page.until(lambda: {"shop.service", container.name} <= set(page.legend()))
            assert page.legend()["shop.service"].endswith(("cores", "core"))
            page.until(lambda: {"serve", "main_work"} <= set(page.functions()))
            assert page.in_report("#timeline:not([hidden])")

            page.choose("#group", "container")
            page.until(lambda: set(page.legend()) == {CONTAINER[:12], "no container"})
            page.click(f"#legend [data-key='container={CONTAINER}']")
            page.until(lambda: "main_work" in page.functions() and "serve" not in page.functions())

            page.click("#filters button")
            page.choose("#group", "route")
            page.until(lambda: any("</script>" in name for name in page.legend()))
            page.choose("#group", "tenant")
            page.click("#legend [data-key='tenant=globex']")
            page.until(lambda: list(page.legend()) == ["globex"])
            page.until(lambda: "serve" in page.functions() and "main_work" not in page.functions())

            page.click("#filters button")
            page.find("#filter").send_keys(f"trace_id={b'0123456789abcdef'.hex()}", ENTER)
            page.wait_for_text("#warnings", "Only the graph follows the filter trace_id=")
            page.until(lambda: "serve" in page.functions() and "main_work" not in page.functions())


@pytest.mark.long
def test_each_event_in_its_own_unit(tmp_path, visit):
    program = build("""gcc $NO_FP -o keeper -xc - <<END
#include "spin.h"
#include <stdlib.h>
#include <unistd.h>
static void *volatile sink;
KEEP void keep(void) { sink = malloc(3 << 20); *(char *)sink = 1; SPIN(20); }
int main(void) { char c; while (write(1, "done\\n", 5) > 0 && read(0, &c, 1) > 0) keep(); }
END""") / "keeper"
    with serving(tmp_path / "store", "-e", "page-faults/period=1/", "--heap",
                 "--latency", f"{program}:keep", program=program) as daemon:
        daemon.work("xxxx")
        daemon.wait_for_windows()
        with visit(daemon, "group=comm") as page:
            page.choose_function("keep")
            events = page.until(lambda: page.texts("#event option"))
            units = {"cpu-clock": "cores?", "page-faults": "events? a second",
                     "latency": "threads?", "alloc": "[KM]iB a second", "live": "MiB"}
            assert len(events) == len(units)
            for event in events:
                [unit] = (unit for name, unit in units.items() if event.startswith(name))
                page.choose("#event", event)
                page.until(lambda: re.fullmatch(rf"[\d.K]+ {unit}", page.text("#rule text")))
                page.until(lambda: re.match(rf"keepup to [\d.K]+ {unit},", page.text("#plotted")))
                page.until(lambda: page.in_report("#event option:checked") == [event])
                if event == "live":
                    assert "up to 12 MiB," in page.text("#plotted")


def test_a_daemon_that_stops_and_comes_back_with_another_event(tmp_path, visit):
    store = tmp_path / "store"
    starts = write_history(store)
    with ExitStack() as stack:
        daemon = stack.enter_context(serving(store))
        daemon.wait_for_windows()
        page = stack.enter_context(visit(daemon, failures=AWAY))
        page.summary()
        daemon.process.send_signal(signal.SIGSTOP)
        page.driver.execute_script(f"location.hash = 'span={ms(starts[0])}-{ms(starts[1])}'")
        page.wait_for_text("#troubles", "The daemon has not answered since")
        daemon.process.kill()
        daemon.process.wait()
        page.wait_for_text("#message", "The daemon does not answer.")

        with daemon_of(daemon.puppet, store, *FAST, "--listen", daemon.port,
                       event="page-faults"):
            page.wait_for_windows(starts[:1])
            page.until(lambda: not page.text("#troubles"))
            page.until(lambda: page.texts("#event option:checked") == ["page-faults"])
            assert "cpu-clock" in page.texts("#bands .event text") and "app" not in page.legend()
            page.drag(0.2, 0.2)
            page.until(lambda: page.legend().get("app", "").endswith("cores"))
            assert page.texts("#event option:checked") == ["cpu-clock"]
            assert "page-faults" in page.text("#bands .event title")


@pytest.mark.parametrize("lasts", [False, pytest.param(True, marks=pytest.mark.long)])
def test_a_full_disk(tmp_path, visit, lasts):
    need("unshare", "mount")
    mount = ("unshare", "-m", "sh", "-c", 'mount -t tmpfs -o size=1m disk "$0" && exec "$@"',
             tmp_path)
    with serving(tmp_path / "store", prefix=mount) as daemon, visit(daemon) as page:
        filler = Path(f"/proc/{daemon.process.pid}/root{tmp_path}/filler")
        page.summary()
        with pytest.raises(OSError, match="No space"):
            filler.write_bytes(bytes(2 << 20))
        page.wait_for_text("#troubles", "The store cannot be written: No space left on device.")
        if lasts:
            page.wait_for_text("#troubles", "Dropped because the disk was too full")
        filler.unlink()
        page.until(lambda: "cannot be written" not in page.text("#troubles"))
