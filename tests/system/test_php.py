"""PHP's frames among the native ones."""
import os
import socket
import struct
import time
from pathlib import Path

import pytest

from harness import WORKLOADS, need_x86, new_directory, profile, sampling, started
from interpreters import (NATIVE, assert_calls, assert_new_code_has_its_own_name, attached,
                          contained, hottest_line, interpreter, line_of, long, patched, recorded)

SCRIPT = WORKLOADS / "script.php"
OPCACHE = ("-dopcache.enable_cli=1", "-dopcache.file_update_protection=0")


def command(version="system", *options):
    return (interpreter("php", version), *options, SCRIPT)


@pytest.fixture(params=["system", "8.5", *long("7.4", "8.0", "8.1")])
def version(request):
    return request.param


@pytest.fixture
def result(version):
    return recorded(*command(version))


def test_functions_have_their_callers_and_shares(result):
    result.folded.expect(r"""
        99 100 ;__libc_start_main;.*;execute_ex;\{main\};Shop\\everything;Shop\\Cart::\w+;Shop\\spin
        67 83 ::heavy;
        """, among="::(heavy|light);")
    assert result.folded.share(r"^php;(?!\[trunc)", among="Shop") >= 99, result.folded


def test_names_and_native_frames_between_them(result):
    assert_calls(result.folded, rf"""
        Shop\\Cart::mapped;array_map;{NATIVE}zend_call_function;execute_ex;Shop\\Cart::größe
        Shop\\everything;(Shop\\descend;){{301}}Shop\\spin
        Shop\\everything;{NATIVE}zend_generator_resume;execute_ex;Shop\\generate;Shop\\spin
        Shop\\everything;\{{closure:[^;]+:{line_of(SCRIPT, "the closure")}\}};Shop\\spin
        Shop\\everything;class@anonymous::unnamed;Shop\\spin
        Shop\\everything;\{{eval\}};Shop\\spin""")


def test_fibers(result, version):
    if version in ("7.4", "8.0"):
        assert result.folded.weight("Fiber") == 0
    else:
        assert_calls(result.folded,
                     rf"Shop\\everything;Fiber::start;{NATIVE}execute_ex;Shop\\in_fiber;Shop\\spin")


def test_frames_have_their_file_and_line(result):
    line = line_of(SCRIPT, "the heavy call")
    assert hottest_line(result, r"Shop\Cart::heavy") == f"script.php:{line}"
    for comment in ("the first line", "the second line"):
        row = result.row(symbol=r"Shop\two_lines", srcline=f"script.php:{line_of(SCRIPT, comment)}")
        assert row["total"] > 30e6


def test_a_forked_worker_is_named():
    assert_calls(recorded(*command()).folded,
                 r"\{main\};Shop\\everything;Shop\\in_child;Shop\\spin")


@pytest.mark.parametrize("version", ["8.5", *long("system", "7.4", "8.0", "8.1")])
def test_waits_are_under_the_functions_that_wait(version):
    folded = attached(*command(version), "wait_for_input", event="off-cpu")[0].folded
    assert folded.ms(r"^php;(?!\[trunc).*;\{main\};Shop\\wait_for_input;fgets;") >= 250, folded


def test_wall():
    folded = profile("--wall", "--", interpreter("php"), "-n", SCRIPT, "nap", event=None).folded
    assert folded.ms(r";\{main\};Shop\\nap;usleep;.*\[sleeping\]$") >= 299, folded


def test_a_container():
    folded = recorded(*contained(interpreter("php"), "-n", SCRIPT)).folded
    assert folded.ms(r"^app;.*;\{main\};Shop\\everything;\{eval\};Shop\\spin") >= 40, folded


@pytest.mark.parametrize("version, jit", [
    ("8.5", "tracing"), *(pytest.param(*pair, marks=pytest.mark.long) for pair in (
        ("8.5", "function"), ("system", "tracing"), ("8.0", "tracing"), ("8.1", "function")))])
def test_compiled_code(version, jit):
    need_x86()
    loading = ["-dzend_extension=opcache"] * (version in ("8.0", "8.1"))
    result, state = attached(*command(version, *loading, *OPCACHE, f"-dopcache.jit={jit}",
                                      "-dopcache.jit_buffer_size=8M"), "compiled")
    assert state == "on\n"
    assert result.folded.share(r";zend_execute;execute_ex;\{main\};Shop\\compiled") >= 95, (
        result.folded)
    assert result.folded.share(r";Shop\\compiled;Shop\\arithmetic") >= 90, result.folded


# Compiled code calls one part of the program after another, and so meets code without rules.
TOUR = """<?php
function tour($f, $text, $end) { while (hrtime(true) < $end) $f($text); }
function tours($all) { foreach ($all as $f) tour($f, str_repeat("a", 9999), hrtime(true) + 2e7); }
tours(["crc32", "md5", "sha1", "json_encode", "soundex", "metaphone", "htmlentities"]);"""


def test_a_snapshot_is_walked_past_compiled_code():
    need_x86()
    script = new_directory() / "tour.php"
    script.write_text(TOUR)
    folded = profile("--", interpreter("php", "8.5"), "-n", *OPCACHE, "-dopcache.jit=function",
                     "-dopcache.jit_buffer_size=8M", script).folded
    assert folded.weight(";tours;tour;") and not folded.weight(r";tour;.*\[anon"), folded


@pytest.mark.long
@pytest.mark.parametrize("version", ["system", "8.5"])
def test_the_compiler_is_walked_past_the_stub_that_leaves_a_trace(version):
    need_x86()
    script = new_directory() / "exits.php"
    branches = "".join(f"if ($i > {limit}) $x += $i * {limit};" for limit in range(200, 900, 100))
    script.write_text("<?php " + "".join(
        f"function f{n}($x) {{ for ($i = 0; $i < 999; $i++) {{ {branches} }} return $x; }} f{n}(1);"
        for n in range(300)))
    folded = profile("--", interpreter("php", version), *OPCACHE, "-dopcache.jit=tracing",
                     "-dopcache.jit_buffer_size=64M", "-dopcache.jit_max_side_traces=9999",
                     "-dopcache.jit_max_exit_counters=999999", script).folded
    assert folded.share("^php;_start;", among=r";f\d+;.*;zend_jit_(un)?protect") > 80, folded


def request(address, script):
    def record(kind, body=b""):
        return struct.pack(">BBHHBx", 1, kind, 1, len(body), 0) + body

    parameters = b"".join(bytes([len(name), len(value)]) + name + value for name, value in (
        (b"SCRIPT_FILENAME", bytes(script)), (b"REQUEST_METHOD", b"GET")))
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(str(address))
        connection.sendall(record(1, b"\0\1" + bytes(6)) + record(4, parameters) + record(4)
                           + record(5))
        assert b"served" in connection.makefile("rb").read()


@pytest.mark.parametrize("opcache", [0, *long(1)])
def test_names_outlive_a_request_and_its_worker(opcache):
    """Each request puts other functions where those of the last one were."""
    servers = sorted(Path("/usr/sbin").glob("php-fpm*"))
    if not servers:
        pytest.skip("needs php-fpm")
    place = new_directory()
    scripts = [place / f"{number}.php" for number in range(10, 50)]
    for script in scripts:
        script.write_text(f"""<?php require "{SCRIPT}";
            function made_{script.stem}() {{ Shop\\spin(0.004); }}
            function maker_{script.stem}() {{ made_{script.stem}(); }}
            maker_{script.stem}(); echo "served";""")
        os.utime(script, (1e9, 1e9))
    (place / "conf").write_text(f"[global]\nerror_log={place}/log\n[pool]\nlisten={place}/socket\n"
                                "pm=static\npm.max_children=1\npm.max_requests=10\n")
    with started(servers[-1], "-FR", "-y", place / "conf", f"-dopcache.enable={opcache}") as server:
        while not (place / "socket").exists() and server.poll() is None:
            time.sleep(0.01)
        with sampling("-p", server.pid) as sampler:
            for script in scripts * 2:
                request(place / "socket", script)
            folded = sampler.stop().folded
    assert_new_code_has_its_own_name(folded, 30)
    assert folded.share(r";php_execute_script;.*;\{main\};maker_", among="made_") >= 95, folded


def test_an_unknown_version_has_native_frames_and_a_note():
    program = patched(interpreter("php").resolve(), rb"By: PHP/\d\.\d", b"By: PHP/9.9")
    result = profile("--", program, "-n", SCRIPT, "in_child")
    assert result.stderr.count("is PHP 9.9, so its stacks have only native frames") == 1
    assert result.folded.ms(";execute_ex") > 40 and result.folded.weight("Shop") == 0
