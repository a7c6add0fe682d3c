"""`daemon --listen`, with its real clients: Prometheus, promtool, go tool pprof and Chromium."""
import base64
import http.client
import json
import os
import re
import signal
import socket
import subprocess
import time
from collections import namedtuple
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from urllib.parse import urlencode

import pytest

from browser import browser, console_errors, use_mouse, wait_for  # noqa: F401
from daemons import FAST, daemon_on
from harness import TIMEOUT, Folded, build, new_directory, open_files, run, started, workload
from picture_support import Page
from support import BUILD, need, need_root, wait_until

pytestmark = pytest.mark.threads

TOKEN = "0123456789abcdef-token"
BEARER = {"Authorization": f"Bearer {TOKEN}"}
ODD_FUNCTION = '</script><script>alert(1)</script><img>"} 1\\\nbpfprof_forged 1'
ODD_PROGRAM = '<img src=y>"\\\n'  # the name of its file and of its threads
SHOWN_FUNCTION, SHOWN_PROGRAM = (name.replace("\n", " ") for name in (ODD_FUNCTION, ODD_PROGRAM))
PATHS = ("/", "/metrics", "/timeline", "/report?span=..", "/debug/pprof/profile?seconds=0.1")
OLD_WINDOWS, OLD_LENGTH = 10, 60

Answer = namedtuple("Answer", "status headers body")


def get(port, path, headers=BEARER, method="GET"):
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=TIMEOUT)
    try:
        connection.request(method, path, headers=headers)
        answer = connection.getresponse()
        return Answer(answer.status, answer.headers, answer.read().decode(errors="surrogateescape"))
    finally:
        connection.close()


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


def write_history(store, *options):
    """Ten minutes that ended five minutes ago. Returns the windows' starts."""
    start = int(time.time()) // 60 * 60 - 900
    words = [BUILD / "tests/probes/history", *options, store, start, OLD_LENGTH, OLD_WINDOWS]
    return list(map(int, subprocess.check_output(list(map(str, words)), text=True).split()))


def ms(start):
    """The made-up windows begin a little late, like real ones."""
    return 1000 * start + 3


@contextmanager
def serving(store, *options, listen=0, **more):
    with daemon_on(store, *FAST, "--listen", listen, *options, **more) as daemon:
        daemon.port = int(re.search(r"serving http://\S+:(\d+)/", daemon.notes)[1])
        daemon.url = f"http://127.0.0.1:{daemon.port}"
        yield daemon


@pytest.fixture(scope="module")
def guarded():
    """It has a token, some history, and a puppet with hostile names."""
    need_root()
    need("objcopy")
    directory = new_directory()
    program, token_file = directory / ODD_PROGRAM, directory / "token"
    subprocess.run(["objcopy", f"--redefine-sym=old_thread_work={ODD_FUNCTION}",
                    workload("puppet"), program], check=True)
    token_file.write_text(f"\ufeff {TOKEN} \r\n\r\n")
    token_file.chmod(0o600)
    starts = write_history(directory / "store")
    with serving(directory / "store", "--token-file", token_file, program=program) as daemon:
        daemon.starts = starts
        daemon.work("mmmo")
        daemon.wait_for_windows()
        yield daemon
        daemon.stop()
    assert TOKEN not in daemon.notes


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


class History(Page):
    def __init__(self, driver, daemon, state):
        self.driver = driver
        driver.get(f"{daemon.url}/?{next(self.visits)}#{state}")

    def log_in(self, token):
        wait_for(self.driver, self.find("#token").is_displayed)
        self.find("#token").send_keys(token, "\n")

    def drag(self, start, end, shift=False):
        """Between two shares of the timeline's width."""
        box = self.find("#timeline").rect
        first, last = ((box["x"] + share * box["width"], box["y"] + 40) for share in (start, end))
        use_mouse(self.driver, first, "down", last, "up", shift=shift)

    def in_report(self, selector):
        return self.driver.execute_script("""
            const report = document.querySelector('#viewer[aria-busy=false] iframe');
            return [...report?.contentDocument.querySelectorAll(arguments[0]) ?? []]
                .map(element => element.textContent)""", selector)

    def wait_for_windows(self, starts):
        wait_for(self.driver, lambda: [f"at_{start}" for start in starts] == sorted(
            name for name in self.in_report("#functions td.name") if name.startswith("at_")))


@pytest.mark.unsanitized
def test_the_page(guarded, browser):  # noqa: F811
    guarded.work("mmmo")
    guarded.wait_for_windows()
    starts = guarded.starts
    end = starts[-1] + OLD_LENGTH
    page = History(browser, guarded, f"view={ms(starts[0])}-{ms(end)}")
    page.log_in("wrong")
    wait_for(browser, lambda: page.find("#login-fault").text)
    page.log_in(TOKEN)

    # At first it shows the last minutes, which have the puppet.
    wait_for(browser, lambda: SHOWN_FUNCTION in page.in_report("#functions td.name"))
    assert SHOWN_PROGRAM in page.in_report("#functions td")
    assert page.in_report("img") == page.texts("img") == []
    assert len(page.texts("#bars g")) == OLD_WINDOWS

    page.drag(0.35, 0.15)
    page.wait_for_windows(starts[1:4])
    assert "(3 min)" in page.find("#covers").text
    page.press("\ue014")  # the right arrow
    page.wait_for_windows(starts[2:5])
    page.drag(0.75, 0.85, shift=True)
    page.wait_for_windows(starts[2:5] + starts[7:9])
    assert page.texts("#marks text") == ["Before", "After"]
    assert page.in_report("#widths:not([hidden])")

    browser.switch_to.frame(page.find("iframe"))
    page.find("#search").send_keys(f"at_{starts[8]}")
    browser.switch_to.default_content()
    browser.refresh()
    page.wait_for_windows([starts[8]])
    assert page.in_report("#matched")[0].startswith("0.00% → 50.00%")
    browser.back()
    page.wait_for_windows(starts[2:5])

    page.find("#compare").click()
    page.drag(0.05, 0.05)
    page.wait_for_windows([starts[0], *starts[2:5]])
    assert f"base={ms(starts[0])}-{ms(starts[1])}" in browser.current_url
    page.find("#narrow").click()
    wait_for(browser, lambda: len(page.texts("#bars g")) == 5)
    assert TOKEN not in browser.current_url
    browser.get("about:blank")
    assert [error for error in console_errors(browser) if "401" not in error] == []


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
