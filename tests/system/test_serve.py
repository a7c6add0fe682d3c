"""`daemon --listen`, with its real clients: Prometheus, promtool and go tool pprof."""
import base64
import json
import os
import re
import signal
import socket
import subprocess
import time
from contextlib import ExitStack, suppress
from pathlib import Path
from urllib.parse import urlencode

import pytest

from daemons import FAST, daemon_on
from harness import TIMEOUT, Folded, build, new_directory, open_files, run, started
from serving import (BEARER, SHOWN_FUNCTION, SHOWN_PROGRAM, TOKEN, get, ms, serving,
                     serving_with_token, write_history)
from support import need, wait_until

pytestmark = pytest.mark.threads

PATHS = ("/", "/metrics", "/timeline", "/report?span=..", "/debug/pprof/profile?seconds=0.1",
         "/status", "/series?span=..&function=main")


def connect(daemon, request=""):
    client = socket.create_connection(("127.0.0.1", daemon.port), TIMEOUT)
    client.sendall(request.encode())
    return client


def request_for(path):
    return f"GET {path} HTTP/1.1\r\nHost: localhost\r\n\r\n"


def read_to_end(client):
    parts = []
    with suppress(ConnectionResetError):
        while part := client.recv(1 << 20):
            parts.append(part)
    return b"".join(parts)


@pytest.fixture(scope="module")
def guarded():
    with serving_with_token() as daemon:
        yield daemon


@pytest.fixture(scope="module")
def prometheus(guarded):
    """A function that runs a query."""
    need("prometheus")
    directory = new_directory()
    (directory / "config").write_text(json.dumps({"scrape_configs": [{
        "job_name": "bpfprof", "scrape_interval": "1s", "authorization": {"credentials": TOKEN},
        "static_configs": [{"targets": [f"127.0.0.1:{guarded.port}"]}]}]}))
    with open(directory / "log", "w") as log, started(
            "prometheus", "--config.file=config", "--storage.tsdb.path=data",
            "--web.listen-address=127.0.0.1:0", cwd=directory, stderr=log):
        port = wait_until(lambda: re.search(r'"Listening on" address=127.0.0.1:(\d+)',
                                            (directory / "log").read_text()))[1]

        def query(text):
            answer = get(int(port), f"/api/v1/query?{urlencode({'query': text})}", {})
            found = json.loads(answer.body)["data"]["result"] if answer.status == 200 else []
            return [(series["metric"], float(series["value"][1])) for series in found]
        yield query


# Prometheus takes five seconds to find its targets, so it starts here and is asked last.
@pytest.mark.usefixtures("prometheus")
def test_promtool_accepts_the_metrics_and_their_books_balance(guarded):
    need("promtool")
    answer = get(guarded.port, "/metrics")
    assert answer.headers["Content-Type"].startswith("text/plain; version=0.0.4")
    check = subprocess.run(["promtool", "check", "metrics"], input=answer.body, text=True,
                           capture_output=True)
    assert (check.returncode, check.stdout + check.stderr) == (0, "")

    def total(name):
        return sum(map(float, re.findall(rf"^bpfprof_{name}\b.* (\S+)$", answer.body, re.M)))

    assert total("samples_taken_total") == total("samples_total") + total("samples_lost_total") > 0
    assert total("function_self_ratio") == pytest.approx(1)
    for name in ("cpu_seconds_total", "resident_memory_bytes", "bpf_memory_bytes", "open_fds",
                 "store_bytes", "windows_stored_total", "last_window_timestamp_seconds"):
        assert total(name) > 0, name
    assert "\nbpfprof_forged" not in answer.body


def test_the_hottest_functions_are_few(tmp_path):
    functions = "".join(f"static KEEP void work{i}(void) {{ SPIN(10); }}\n" for i in range(40))
    calls = "".join(f"work{i}();" for i in range(40))
    program = build(f"""gcc $NO_FP -fno-ipa-icf -o many -xc - <<END
#include "spin.h"
#include <unistd.h>
{functions}
int main(void) {{ char c; while (write(1, "done\\n", 5) > 0 && read(0, &c, 1) > 0) {{ {calls} }} }}
END""") / "many"
    with serving(tmp_path / "store", program=program) as daemon:
        daemon.work("x")
        daemon.wait_for_windows(3)
        shares = dict(re.findall(r'^bpfprof_function_self_ratio.*symbol="(.*)"} (.*)',
                                 get(daemon.port, "/metrics").body, re.M))
    assert len(shares) == 21 and float(shares["[other]"]) > 0.2


def test_go_tool_pprof_pulls_only_the_next_moments(guarded, tmp_path):
    need("go")
    address = f"http://any:{TOKEN}@127.0.0.1:{guarded.port}/debug/pprof/profile?seconds=1"
    with started("go", "tool", "pprof", "-top", "-cum", address, stderr=subprocess.STDOUT,
                 env={**os.environ, "PPROF_TMPDIR": str(tmp_path), "no_proxy": "*"}) as pprof:
        while pprof.poll() is None:
            guarded.work("ts")
        text = pprof.stdout.read()
    assert pprof.returncode == 0, text
    assert "new_thread_work" in text and "main_work" not in text
    assert re.search(r"Duration: [1-9][0-9.]*s", text)


def test_spans_in_other_formats(guarded):
    first, second, third = guarded.starts[:3]
    answer = get(guarded.port, f"/report?span=@{first}..@{third}&format=folded&value=samples")
    assert Folded(answer.body).stacks == {f"app;main;at_{first}": 1, f"app;main;at_{second}": 1}
    covers = answer.headers["Bpfprof-Covers"]
    assert covers.startswith(f"start={ms(first)}, end={ms(third)}, gaps=0")
    answer = get(guarded.port, f"/report?base=@{first}..@{second}&span=@{second}..@{third}"
                               "&format=folded&value=samples")
    assert answer.body == f"app;main;at_{first} 1 0\napp;main;at_{second} 0 1\n"
    bars = json.loads(get(guarded.port, f"/timeline?span=@{first}..@{third}").body)["bars"]
    assert [bar[:3] for bar in bars] == [[ms(first), ms(second), 1], [ms(second), ms(third), 1]]


@pytest.mark.parametrize("path, status, advice", [
    ("/nothing", 404, "try /,"),
    ("/static/../../etc/passwd", 404, "no such file"),
    ("/report", 400, "name a span"),
    ("/report?span=%1b%0a<b>..", 400, "bad time"),
    ("/report?span=@1..@2", 404, "history runs from"),
    ("/report?span=..&format=gif", 400, "speedscope"),
    ("/report?span=..&label==x", 400, "KEY=VALUE"),
    ("/report?span=..&coarse=yes", 400, "1 or 0"),
    ("/timeline?group=tid", 400, "try unit"),
    ("/timeline?group=%ff", 400, "try unit"),
    ("/series?span=..", 400, "name a function"),
    ("/series?span=..&function=main&step=1ms", 400, "limit of 10000"),
    ("/debug/pprof/profile?seconds=121", 400, "0.1 to 120"),
    ("/debug/pprof/profile?seconds=-1", 400, "0.1 to 120"),
    ("/debug/pprof/profile?seconds=0.1&event=none", 400, "cpu-clock"),
])
def test_bad_requests_get_a_line_of_text(guarded, path, status, advice):
    answer = get(guarded.port, path)
    assert (answer.status, advice in answer.body) == (status, True), answer.body
    assert answer.headers["Content-Type"].startswith("text/plain")
    assert answer.body[:-1].isprintable()


def test_everything_but_the_pages_files_needs_the_token(guarded):
    def basic(text):
        return f"Basic {base64.b64encode(text.encode()).decode()}"

    wrong = ["Bearer", f"Bearer {TOKEN[:-1]}", f"Bearer {TOKEN}x", f"Bearer {TOKEN.upper()}", TOKEN,
             "Basic !", basic(f"{TOKEN}:"), basic("a:b")]
    for path in PATHS:
        for headers in [{}, *({"Authorization": value} for value in wrong)]:
            answer = get(guarded.port, path, headers)
            assert answer.status == 401 and "main_work" not in answer.body, (path, headers)
        assert get(guarded.port, path).status == 200
    for value in (f"bearer  {TOKEN}", basic(f":{TOKEN}")):
        headers = {"Authorization": value, "Host": "fleet-17.example:9464"}
        assert get(guarded.port, "/metrics", headers).status == 200


def listening_addresses(daemon):
    ours = open_files(daemon.process.pid)
    rows = [line.split() for table in Path("/proc/net").glob("tcp*")
            for line in table.read_text().splitlines()[1:]]
    return [row[1] for row in rows if row[3] == "0A" and f"socket:[{row[9]}]" in ours]


def test_off_by_default(tmp_path):
    with daemon_on(tmp_path / "store", *FAST) as daemon:
        assert listening_addresses(daemon) == []
        assert "microhttpd" not in Path(f"/proc/{daemon.process.pid}/maps").read_text()


def test_a_token_opens_every_address(tmp_path):
    (tmp_path / "token").write_text(TOKEN)
    (tmp_path / "token").chmod(0o644)
    with serving(tmp_path / "store", "--token-file", tmp_path / "token",
                 listen="0.0.0.0:0") as daemon:
        assert listening_addresses(daemon) == [f"00000000:{daemon.port:04X}"]
        assert [get(daemon.port, "/", headers).status for headers in ({}, BEARER)] == [401, 200]
        assert "chmod 600" in daemon.notes


def test_guards_without_a_token(tmp_path):
    with serving(tmp_path / "store") as daemon:
        assert listening_addresses(daemon) == [f"0100007F:{daemon.port:04X}"]
        for host, status in [("localhost:1", 200), ("LOCALHOST", 200), ("[::1]:80", 200),
                             ("other.example", 403), ("127.0.0.1.example", 403), ("0.0.0.0", 403),
                             ("localhost.example:80", 403), ("", 400), ("localhost:x", 400)]:
            for path in ("/", "/metrics"):
                assert get(daemon.port, path, {"Host": host}).status == status, host
        host = "Host: localhost\r\n"
        for line, headers, status in [
                ("GET /", "", 400), ("GET /", host * 2, 400), ("POST /", host, 405),
                ("HEAD /", host, 200), ("GET /", f"{host}Content-Length: 999999999\r\n", 413),
                ("GET /", f"{host}Sec-Fetch-Site: cross-site\r\nSec-Fetch-Dest: image\r\n", 403),
                ("GET /", f"{host}X: {'x' * 40000}\r\n", 431), (f"GET /{'x' * 40000}", host, 414)]:
            with connect(daemon, f"{line} HTTP/1.1\r\n{headers}\r\n") as client:
                assert read_to_end(client).startswith(b"HTTP/1.1 %d" % status), (line, headers)
        second = run("daemon", "--store", tmp_path / "other", "--listen", daemon.port)
        assert second.returncode == 1 and "choose another port" in second.stderr
        daemon.stop()


@pytest.mark.parametrize("listen, token, status, advice", [
    ("0.0.0.0:0", None, 2, "add --token-file"),
    ("[::]:0", None, 2, "add --token-file"),
    ("65536", None, 2, "up to 65535"),
    ("::1:80", None, 2, "[::1]:6060"),
    (None, b"secret", 2, "give --listen too"),
    ("0", b" \r\n", 1, "is empty"),
    ("0", b"Bearer secret\n", 1, "leave only the token"),
    ("0", "secret".encode("utf-16"), 1, "UTF-16"),
    ("0", b"secret" * 200, 1, "too large"),
], ids=lambda value: str(value)[:20])
def test_refusals_at_the_start(tmp_path, listen, token, status, advice):
    options = ["--listen", listen] if listen else []
    if token:
        (tmp_path / "token").write_bytes(token)
        options += ["--token-file", tmp_path / "token"]
    result = run("daemon", "--store", tmp_path / "store", *options)
    assert (result.returncode, advice in result.stderr) == (status, True), result.stderr
    assert "secret" not in result.stderr and not (tmp_path / "store").exists()


def is_open(client):
    """By the kernel's TCP state, which leaves the answer unread."""
    return client.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, 1) == b"\1"


def test_slow_clients_hold_up_neither_windows_nor_others_nor_the_end(tmp_path):
    starts = write_history(tmp_path / "store", "-s", 5000)
    with serving(tmp_path / "store") as daemon, ExitStack() as stack:
        def client(request=""):
            return stack.enter_context(connect(daemon, request))

        deaf = client(request_for(f"/report?span=..@{starts[-1]}&format=folded"))
        head = deaf.recv(1000, socket.MSG_PEEK)
        silent = [client() for _ in range(30)]
        wait_until(lambda: not is_open(silent[0]))
        assert get(daemon.port, "/metrics").status == 200 and is_open(silent[-1])

        # A byte now and then would satisfy a time-out that counts only silence.
        trickling, deadline = client("GET / HTTP/1.1\r\nX: "), time.monotonic() + 30
        daemon.work("mmm")
        daemon.wait_for_windows()
        assert 250 < daemon.ms("main_work") < 350

        long = request_for("/debug/pprof/profile?seconds=120")
        waiting = [client(long) for _ in range(9)]
        [refused] = wait_until(lambda: [one for one in waiting if not is_open(one)])
        assert read_to_end(refused).startswith(b"HTTP/1.1 503")
        next(filter(is_open, waiting)).close()
        wait_until(lambda: get(daemon.port, "/debug/pprof/profile?seconds=0.1").status == 200)

        with pytest.raises(ConnectionError):
            while time.monotonic() < deadline:
                trickling.send(b"x")
                time.sleep(0.05)
        assert not any(map(is_open, silent))

        daemon.stop()
        assert len(read_to_end(deaf)) < int(re.search(rb"Content-Length: (\d+)", head)[1])


def status_of(client):
    return int(client.recv(12, socket.MSG_PEEK | socket.MSG_WAITALL)[9:])


def test_reports_that_wait_and_answers_that_nobody_reads_are_bounded(tmp_path):
    starts = write_history(tmp_path / "store", "-s", 5000)
    request = request_for(f"/report?span=..@{starts[-1]}&format=folded")
    with serving(tmp_path / "store") as daemon:
        with ExitStack() as stack:
            # They all arrive at once when it goes on.
            daemon.process.send_signal(signal.SIGSTOP)
            crowd = [stack.enter_context(connect(daemon, request)) for _ in range(15)]
            daemon.process.send_signal(signal.SIGCONT)
            assert any(b"8 queries are under way" in read_to_end(client)
                       for client in reversed(crowd))

        wait_until(lambda: get(daemon.port, f"/report?span=..@{starts[1]}").status == 200)
        with ExitStack() as stack:
            held = 0
            while status_of(deaf := stack.enter_context(connect(daemon, request))) == 200:
                held += int(re.search(rb"Content-Length: (\d+)", deaf.recv(1000))[1])
                assert held < 128 << 20
            assert b"pass 64 MiB" in read_to_end(deaf) and held > 32 << 20
        wait_until(lambda: get(daemon.port, f"/report?span=..@{starts[1]}").status == 200)


def test_prometheus_scrapes_it(guarded, prometheus):
    def shows_recent_work():
        """The shares are those of the last minute, and other tests may have taken longer."""
        guarded.work("mmmo")
        shares = {labels["symbol"]: share for labels, share in prometheus(
            "bpfprof_function_self_ratio") if labels.get("dso") == SHOWN_PROGRAM}
        return 2 < shares.get("main_work", 0) / shares.get(SHOWN_FUNCTION, 1) < 4.5

    assert [value for _, value in wait_until(lambda: prometheus("up == 1"))] == [1]
    wait_until(shows_recent_work)
    assert prometheus("bpfprof_samples_total{event='cpu-clock'} > 300")
    assert prometheus("bpfprof_samples_lost_total{reason='buffer-full'}")
    assert prometheus("bpfprof_forged") == []
