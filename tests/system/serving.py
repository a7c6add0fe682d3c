"""Daemons that listen, made-up history for them, and a client."""
import http.client
import re
import subprocess
import time
from collections import namedtuple
from contextlib import contextmanager

from daemons import FAST, daemon_on
from harness import TIMEOUT, new_directory, workload
from support import BUILD, need, need_root

TOKEN = "0123456789abcdef-token"
BEARER = {"Authorization": f"Bearer {TOKEN}"}
ODD_FUNCTION = '</script><script>alert(1)</script><img>"} 1\\\nbpfprof_forged 1'
ODD_PROGRAM = '<img src=y>"\\\n'  # the name of its file and of its threads
SHOWN_FUNCTION, SHOWN_PROGRAM = (name.replace("\n", " ") for name in (ODD_FUNCTION, ODD_PROGRAM))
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


def write_windows(store, start, length, count, *options):
    """Made-up ones. Returns their starts."""
    words = [BUILD / "tests/probes/history", *options, store, start, length, count]
    return list(map(int, subprocess.check_output(list(map(str, words)), text=True).split()))


def write_history(store, *options):
    """Ten minutes that ended five minutes ago. Returns the windows' starts."""
    start = int(time.time()) // 60 * 60 - 900
    return write_windows(store, start, OLD_LENGTH, OLD_WINDOWS, *options)


def ms(start):
    """The made-up windows begin a little late, like real ones."""
    return 1000 * start + 3


def with_address(daemon):
    daemon.port = int(re.search(r"serving http://\S+:(\d+)/", daemon.notes)[1])
    daemon.url = f"http://127.0.0.1:{daemon.port}"
    return daemon


@contextmanager
def serving(store, *options, listen=0, **more):
    with daemon_on(store, *FAST, "--listen", listen, *options, **more) as daemon:
        yield with_address(daemon)


@contextmanager
def serving_with_token():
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
