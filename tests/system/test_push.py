"""The real daemon pushes to a stand-in for Pyroscope. Its backlogs are made up."""
import os
import re
import ssl
import subprocess
import threading
import time
from collections import Counter

import pytest

from daemons import FAST, daemon_on
from harness import TIMEOUT, Folded, build, run
from pyroscope import PATH, Pyroscope, Refusal
from support import BUILD, need

pytestmark = pytest.mark.threads

HOUR = 3600
SECRET = "s3cr3t-t0ken"


@pytest.fixture(autouse=True)
def no_proxy(monkeypatch):
    monkeypatch.setenv("no_proxy", "*")


@pytest.fixture
def server():
    with Pyroscope() as running:
        yield running


@pytest.fixture
def store(tmp_path):
    return tmp_path / "store"


@pytest.fixture
def headers(tmp_path):
    (tmp_path / "headers").write_text(f"Authorization: Bearer {SECRET}\nX-Scope-OrgID: team-a\n")
    return tmp_path / "headers"


def pushing(store, server, *options, **popen):
    return daemon_on(store, *FAST, "--push", server.url, *options, **popen)


def set_position(store, window):
    (store / "pushed").write_text(f"{window:020}" + f" {0:020}" * 3 + "\n")


def backlog(store, age, count, *options):
    """Unsent windows of 10 s. Returns their stacks, one for each."""
    start = (int(time.time()) - age) // 60 * 60
    subprocess.run([BUILD / "tests/probes/history", "-t", "0", *options, store, str(start), "10",
                    str(count)], check=True, stdout=subprocess.DEVNULL)
    set_position(store, 1)
    return [f"app;main;at_{start + 10 * i}" for i in range(count)]


def backlog_of(store, stacks):
    """One unsent window. Its profile has no time, and so is from 1970."""
    backlog(store, 0, 0)
    source = store.parent / "made.folded"
    source.write_text("".join(f"{stack} {count}\n" for stack, count in stacks.items()))
    date = time.strftime("%Y%m%dT%H%M%S", time.gmtime(time.time() - 60))
    name = f"{date}.000Z_10000ms_window_1-1_s{sum(stacks.values())}_l0_w1.pb.gz"
    assert run("report", source, "--value", "samples", "-o", store / name).returncode == 0


def made_up(server):
    """Counts repeats too."""
    return [sample.stack for push in server.pushes for sample in push.samples
            if ";at_" in sample.stack]


def answering(*refusal, times=10 ** 9):
    left = iter(range(times))

    def trouble(request):
        if next(left, None) is not None:
            raise Refusal(*refusal)
    return trouble


def assert_has_the_store_once(server, daemon):
    folded = daemon.report("-f", "--value", "samples", "--inline").stdout
    stored = Folded(re.sub(r"_\[[ki]]", "", folded)).stacks
    pushed = {stack: count for stack, count in server.stacks().items() if "[lost" not in stack}
    assert pushed == stored
    assert len({push.time_ns for push in server.pushes}) == len(server.pushes)


def test_every_window_arrives_once_across_an_outage_and_a_restart(store):
    with Pyroscope() as first:
        url, port = first.url, first.server_port
    with daemon_on(store, *FAST, "--push", url) as daemon:
        daemon.work("mo")
        daemon.wait_for_note("windows wait in the store")
        with Pyroscope(port) as server:
            daemon.wait_for_note("answers again")
            daemon.work("m")
            server.trouble = answering(503, "restarting")
            daemon.work("tm")
            daemon.wait_for_note("HTTP 503: restarting")
            daemon.wait_for_windows()
            daemon.stop()
            assert "the next start will send them" in daemon.notes
            assert daemon.notes.count("cannot push") == 2
            server.trouble = None
            with pushing(store, server) as again:
                again.work("m")
                again.stop()
    assert "catching up" in again.notes and "next start" not in again.notes
    assert_has_the_store_once(server, again)
    assert sum(server.stacks().values()) > 450


def test_labels_types_and_headers(store, server, headers, tmp_path):
    config = tmp_path / "config"
    config.write_text(f"[daemon]\npush = {server.url}{PATH}/\npush-headers = {headers}\n"
                      'label = env = "prüf" \\ x\nlabel = service_name=shop\n')
    with daemon_on(store, *FAST, "--off-cpu", "-e", "cpu-clock,context-switches:k",
                   env={**os.environ, "BPFPROF_CONFIG": str(config)}) as daemon:
        daemon.work("smsm")
        daemon.stop()
    assert not server.refusals
    assert {(push.labels["__name__"], push.labels["event"], *push.types[1])
            for push in server.pushes} == {
        ("process_cpu", "cpu-clock", "cpu", "nanoseconds"),
        ("context_switches", "context-switches:k", "context_switches", "count"),
        ("off_cpu", "off-cpu", "off_cpu", "nanoseconds")}
    assert {"env": '"prüf" \\ x', "service_name": "shop",
            "hostname": os.uname().nodename}.items() <= server.pushes[0].labels.items()
    assert {(request.headers["Authorization"], request.headers["X-Scope-OrgID"])
            for request in server.requests} == {(f"Bearer {SECRET}", "team-a")}
    stored = Folded(daemon.report("-f", "--value", "samples").stdout)
    assert stored.weight("main_work") == sum(
        count for stack, count in server.stacks().items() if "main_work" in stack) > 150


def test_a_first_start_leaves_old_history_alone(store, server):
    backlog(store, 600, 3)
    (store / "pushed").unlink()
    with pushing(store, server) as daemon:
        daemon.work("m")
        daemon.stop()
    assert server.pushes and not made_up(server)


def test_losses_and_units_arrive(store, server):
    [stack] = backlog(store, 600, 1)
    with pushing(store, server) as daemon:
        daemon.stop()
    assert [(sample.stack, sample.count, sample.labels) for sample in server.pushes[0].samples] == [
        (stack, 1, {"unit": "app.service"}), ("[lost: buffer full]", 1, {"lost": "buffer full"})]


def test_a_large_window_is_split_and_resumed(store, server):
    stacks = {f"app;f{i // 200};g{i % 200}": 1 + i % 3 for i in range(20000)}
    stacks |= {f"app;{'long' * 1000}{i}": 1 for i in range(1200)}
    deep = [f"d{i}" for i in range(1500)]
    backlog_of(store, {**stacks, ";".join(["app", *deep]): 7})
    server.max_age = float("inf")

    def fail_after_two(request):
        if len(server.pushes) >= 2:
            raise Refusal(503, "restarting")

    server.trouble = fail_after_two
    with pushing(store, server) as daemon:
        daemon.wait_for_note("HTTP 503")
        daemon.process.kill()
    assert "deeper stacks are pushed under [truncated]" in daemon.notes
    server.trouble = None
    with pushing(store, server) as daemon:
        server.wait_until(lambda: int((store / "pushed").read_text().split()[0]) > 1)
    name = server.pushes[0].labels["__name__"]
    stacks[";".join(["app", "[truncated]", *deep[-998:]])] = 7
    assert set(server.refusals) == {"restarting"} and server.stacks(name) == Counter(stacks)
    assert sum(len(push.samples) for push in server.pushes
               if push.labels["__name__"] == name) == len(stacks)


@pytest.mark.parametrize("limit", ["samples", "bytes", "proxy", "size"])
def test_lower_limits_are_learnt(store, server, limit):
    stacks = {f"app;function{i}": 1 for i in range(3000)}
    backlog_of(store, stacks)
    server.max_age = float("inf")

    def proxy(request):
        if len(request.body) > 20000:
            raise (Refusal(413, "too large") if limit == "proxy"
                   else Refusal(400, "size exceeds limit"))

    if limit in ("proxy", "size"):
        server.trouble = proxy
    else:
        setattr(server, f"max_{limit}", 500 if limit == "samples" else 30000)
    with pushing(store, server) as daemon:
        server.wait_until(lambda: int((store / "pushed").read_text().split()[0]) > 1)
        daemon.stop()
    assert server.stacks(server.pushes[0].labels["__name__"]) == stacks
    assert 0 < len(server.refusals) < 6 and "refused" not in daemon.notes


def test_refused_windows_are_reported_and_not_sent_again(store, server):
    old, recent = backlog(store, 2 * HOUR, 12), backlog(store, 600, 2)
    with pushing(store, server) as daemon:
        server.wait_until(lambda: made_up(server) == recent)
        daemon.stop()
    assert len(server.refusals) == len(old)
    assert re.findall(r"refused (1 samples|11 more windows).*HTTP 400: outside of ingestion",
                      daemon.notes) == ["1 samples", "11 more windows"]


def test_only_old_windows_are_given_up_while_the_server_declines(store, server):
    backlog(store, 2 * HOUR, 1)
    recent = backlog(store, 600, 1)
    server.trouble = answering(500, "broken", times=6)
    with pushing(store, server) as daemon:
        server.wait_until(lambda: made_up(server) == recent)
        daemon.stop()
    assert re.search("refused 1 samples of .*HTTP 500: broken", daemon.notes)
    assert list(Counter(request.body for request in server.requests).values())[:2] == [5, 2]
    waits = [b.time - a.time for a, b in zip(server.requests, server.requests[1:6])]
    assert all(wait >= least for wait, least in zip(waits, [.025, .05, .1, .2, .3], strict=True))


def test_retry_after(store, server):
    stacks = backlog(store, 600, 1)
    server.trouble = answering(429, "slow down", {"Retry-After": 1}, times=1)
    with pushing(store, server):
        server.wait_until(lambda: made_up(server) == stacks)
    assert server.requests[1].time - server.requests[0].time >= 1


def test_unsent_windows_are_not_merged(store, server):
    stacks = backlog(store, 3 * HOUR, 18)
    set_position(store, 9)
    server.max_age, server.trouble = 4 * HOUR, answering(503, "restarting")
    with pushing(store, server) as daemon:
        server.wait_until(lambda: any(store.glob("*_minute_1-6_*")) and any(store.glob("*_hour_*")))
        server.trouble = None
        server.wait_until(lambda: len(made_up(server)) >= 10)
        daemon.stop()
    assert made_up(server) == stacks[8:] and "not be pushed" not in daemon.notes


def test_windows_that_cannot_be_sent_are_reported(store, server):
    stacks = backlog(store, 3 * HOUR, 12)
    stacks += backlog(store, 600, 4, "-t", "4")
    set_position(store, 3)
    next(store.glob("*_window_13-13_*")).unlink()
    next(store.glob("*_window_15-15_*")).write_text("")
    server.max_age = 4 * HOUR
    with pushing(store, server) as daemon:
        server.wait_until(lambda: stacks[15] in made_up(server))
        daemon.stop()
    assert made_up(server) == [*stacks[6:12], stacks[13], stacks[15]]
    *skipped, last = re.findall(r"(\d+) windows will not be pushed: .*(merged|no longer|damaged)",
                                daemon.notes)
    assert skipped == [("4", "merged"), ("1", "no longer")]
    # A merge may meet the damaged file first, and set it aside.
    assert last in (("1", "damaged"), ("1", "no longer"))
    assert re.search(r"_window_15-15_\S* is damaged", daemon.notes)


def test_a_damaged_position_is_reported(store, server):
    backlog(store, 600, 2)
    (store / "pushed").write_text("1" * 300)
    for damaged in True, False:
        with pushing(store, server) as daemon:
            daemon.stop()
        assert ("pushed is damaged" in daemon.notes) == damaged
    assert not made_up(server)


def test_secrets_stay_with_the_server_and_can_be_replaced(store, server, headers):
    stacks = backlog(store, 600, 1)
    server.trouble = answering(503, "starting")
    with Pyroscope() as elsewhere, pushing(store, server, "--push-headers", headers) as daemon:
        for refusal, note in [
                ((307, "moved", {"Location": elsewhere.url + PATH}), "give --push the final URL"),
                ((500, f"\033[2Jbad: Bearer {SECRET}!"), "bad: ****** ************!"),
                ((200, "log in", {"Content-Type": "text/html"}), "check the URL of --push"),
                ((401, SECRET), "check the credentials")]:
            server.trouble = answering(*refusal)
            daemon.wait_for_note(note)
        headers.write_text(SECRET)
        daemon.wait_for_note("pushing with the earlier headers")
        headers.write_text("Authorization: Bearer new")
        server.wait_until(lambda: server.requests[-1].headers["Authorization"] == "Bearer new")
        server.trouble = None
        daemon.wait_for_note("answers again")
        daemon.stop()
    assert made_up(server) == stacks and not elsewhere.requests
    assert SECRET not in daemon.notes and "\033" not in daemon.notes


def test_sigterm_does_not_wait_for_a_silent_server(store, server):
    stacks, released = backlog(store, 600, 2), threading.Event()

    def silence(request):
        released.wait(TIMEOUT)
        raise Refusal(504, "too late")

    server.trouble = silence
    with pushing(store, server) as daemon:
        server.wait_until(lambda: server.requests)
        daemon.wait_for_windows()
        daemon.stop()
    released.set()
    # Had it waited for the request's own time-out, it would have said so.
    assert "cannot push" not in daemon.notes and "next start" in daemon.notes
    server.trouble = None
    with pushing(store, server):
        server.wait_until(lambda: made_up(server) == stacks)


def test_tls_is_verified(store):
    need("openssl")
    keys = build("openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=t "
                 "-addext subjectAltName=IP:127.0.0.1 -keyout key -out certificate 2>/dev/null")
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(keys / "certificate", keys / "key")
    stacks = backlog(store, 600, 1)
    with Pyroscope(tls=tls) as server:
        with pushing(store, server) as daemon:
            daemon.wait_for_note("SSL_CERT_FILE")
        assert not server.requests
        with pushing(store, server, env={**os.environ, "SSL_CERT_FILE": f"{keys}/certificate"}):
            server.wait_until(lambda: made_up(server) == stacks)


def test_headers_as_people_save_them(store, server, headers):
    backlog(store, 600, 1)
    headers.write_bytes('\ufeff# Staging\r\n\r\n  authorization :\tBasic\u00a0 YTpi== \r\n'
                        '"X-A: b: #c"\rX-B: \'d\'\n \nX-Scope-OrgID:7'.encode())
    with pushing(store, server, "--push-headers", headers):
        server.wait_until(lambda: server.requests)
    assert [server.requests[0].headers[name] for name in (
        "Authorization", "X-A", "X-B", "X-Scope-OrgID")] == ["Basic YTpi==", "b: #c", "d", "7"]


@pytest.mark.parametrize("content, advice", [
    (f"\r\n\r\n{SECRET}", ":3: write each header"), (f"A:\n {SECRET}", ":1: the header has no"),
    (f"A: “{SECRET}”", "not printable ASCII"), (f"A: 1\na: {SECRET}", ":2: an earlier line"),
    ("Content-Length: 1", "remove this header"), ("# none\n", "holds no header"),
    ("A\0:\0", "not UTF-16"), ("A: " + "b" * 40000, "limit of 32 KiB")], ids=range(8))
def test_bad_headers(store, server, headers, content, advice):
    headers.write_bytes(content.encode())
    result = run("daemon", "--store", store, "--push", server.url, "--push-headers", headers)
    assert result.returncode == 1 and advice in result.stderr and SECRET not in result.stderr
    assert not store.exists()


@pytest.mark.parametrize("arguments, advice", [
    (f"--push http://me:{SECRET}@HOST", "--push-headers"), ("--push HOST", "http:// or https://"),
    (f"--push http://HOST/?token={SECRET}", "no '?'"), ("--push http://HOSTx", "malformed"),
    ("--push http://", "malformed"), ("--label a=b", "give --push URL too"),
    ("--label a", "NAME=VALUE"), ("--label a-b=c", "bad label name"),
    ("--label __name__=c", "bad label name"), ("--label unit=c", "sets the label 'unit' itself"),
    ("--label a=b --label a=c", "twice"), ("--label a=" + "b" * 2049, "2048 bytes"),
    (" ".join(f"--label a{i}=b" for i in range(21)), "only 20 labels")], ids=range(13))
def test_usage(store, server, arguments, advice):
    result = run("daemon", "--store", store,
                 *arguments.replace("HOST", server.url.removeprefix("http://")).split())
    assert result.returncode == 2 and advice in result.stderr and SECRET not in result.stderr
    assert not store.exists()
