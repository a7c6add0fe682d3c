"""OTLP profiles, in a file and pushed to a stand-in for a collector."""
import gzip
import http.server
import json
import re
import socket
import subprocess
import threading
from collections import Counter
from contextlib import contextmanager
from pathlib import Path

import pytest

from daemons import FAST, daemon_on
from harness import Folded, new_directory, run
from support import ROOT, TIMEOUT, wait_until
from test_push import backlog
from test_saved import FIXTURE, message, pprof

pytestmark = pytest.mark.threads

PYTHON = ROOT / "build/runtimes/otlp/bin/python3"
TRACE, SPAN = "0af7651916cd43dd8448eb211c80319c", "b7ad6b7169203331"


def decode(*requests):
    if not PYTHON.exists():
        pytest.skip("needs tools/fetch-runtimes")
    directory = new_directory()
    for number, request in enumerate(requests):
        (directory / str(number)).write_bytes(request)
    return json.loads(subprocess.run(
        [PYTHON, "-I", Path(__file__).parent / "otlp_decode.py", *directory.iterdir()],
        check=True, stdout=subprocess.PIPE, timeout=TIMEOUT).stdout)


def stacks(samples):
    sums = Counter()
    for sample in samples:
        names = [frame["name"] for frame in reversed(sample["frames"])]
        sums[";".join(filter(None, [sample["attributes"].get("thread.name"), *names]))] += (
            sample["value"])
    return sums


def unmarked(text):
    return +Folded(re.sub(r"_\[[kij]]", "", text)).stacks


def test_a_file_has_every_event_and_its_losses():
    samples = decode(run("report", "--format", "otlp", FIXTURE, text=False, status=0).stdout)
    clock = [sample for sample in samples if sample["period_type"] == "cpu/nanoseconds"]
    assert {(sample["type"], sample["period"]) for sample in clock} == {("samples/count", 1000)}
    assert +stacks(clock) == {"[lost: buffer-full]": 3, **unmarked(
        run("report", "-f", "--value", "samples", FIXTURE, status=0).stdout)}
    assert sum(sample["value"] for sample in samples if sample["type"] == "page_faults/count") == 41
    assert {"native", "kernel"} <= {frame.get("profile.frame.type")
                                    for sample in samples for frame in sample["frames"]}


def test_labels_become_resources_links_and_attributes():
    labels = {"service": "shop", "container": "c0ffee", "trace_id": TRACE, "span_id": SPAN,
              "tenant": "acme"}
    data = pprof(*((6, text.encode()) for pair in labels.items() for text in pair), (2, message(
        (1, 70), (2, 9), *((3, message((1, 5 + 2 * i), (2, 6 + 2 * i))) for i in range(5)))))
    samples = decode(run("report", "--format", "otlp", input=data, text=False, status=0).stdout)
    assert {sample["value"]: (sample["resource"], sample["link"], sample["attributes"])
            for sample in samples} == {
        5: ({"service.name": "unknown_service"}, ["0" * 32, "0" * 16], {}),
        9: ({"service.name": "shop", "container.id": "c0ffee"}, [TRACE, SPAN], {"tenant": "acme"})}


@contextmanager
def collector(*answers):
    """Gives these (status, body) first. Yields its URL, and all bodies with their statuses."""
    answers, received = list(answers), []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            body = gzip.decompress(self.rfile.read(int(self.headers["Content-Length"])))
            status, reply = answers.pop(0) if answers else (200, b"")
            if (self.path, self.headers["Content-Type"], self.headers["Content-Encoding"]) != (
                    "/v1development/profiles", "application/x-protobuf", "gzip"):
                status = 415
            received.append((status, body))
            self.send_response(status)
            self.send_header("Content-Type", "application/x-protobuf")
            self.send_header("Content-Length", str(len(reply)))
            self.end_headers()
            self.wfile.write(reply)

        def log_message(self, *_):
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", received
        finally:
            server.shutdown()


@pytest.fixture
def pushing(tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    return lambda url, *options: daemon_on(tmp_path / "store", *FAST, "--push", url,
                                           "--push-format", "otlp", *options)


def test_the_store_arrives_once_through_answers_that_ask_for_a_retry(pushing):
    with collector((429, b""), (503, b""), (502, b""), (504, b"")) as (url, received), \
            pushing(url, "--label", "service_name=shop", "--label", "env=prod") as daemon:
        daemon.work("mo")
        daemon.wait_for_note("answers again")
        daemon.work("m")
        daemon.stop()
    assert len({body for _, body in received[:5]}) == 1
    samples = decode(*(body for status, body in received if status == 200))
    assert stacks(samples) == unmarked(daemon.report("-f", "--value", "samples").stdout)
    for sample in samples:
        assert {"service.name": "shop", "env": "prod",
                "host.name": socket.gethostname()}.items() <= sample["resource"].items()
        assert sample["attributes"]["process.pid"] == daemon.puppet.pid
    assert any(frame["file"].endswith("/puppet") and "process.executable.build_id.gnu" in frame
               for sample in samples for frame in sample["frames"])


@pytest.mark.parametrize("answer, said", [
    ((200, message((1, message((1, 1), (2, b"too old"))))), r"refused some of .*: too old"),
    ((200, message((1, message((2, b"deprecated"))))), "warns: deprecated"),
    ((400, message((1, 3), (2, b"bad data"))), r"refused \d+ samples .*HTTP 400: bad data"),
    ((500, b""), "refused .*HTTP 500"), ((404, b""), "refused .*takes no OTLP profiles")],
    ids=["partial", "warning", "400", "500", "404"])
def test_other_answers_are_final_and_noted(answer, said, pushing, tmp_path):
    made_up = backlog(tmp_path / "store", 100, 2)
    with collector(answer) as (url, received), pushing(url) as daemon:
        wait_until(lambda: len(received) >= 2)
        daemon.stop()
    assert re.search(said, daemon.notes), daemon.notes
    first, second = (stack.split(";")[-1].encode() for stack in made_up)
    assert [(first in body, second in body) for _, body in received[:2]] == [
        (True, False), (False, True)]
