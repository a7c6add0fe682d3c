"""Labels that programs publish, and command lines."""
import functools
import json
import re
import shutil
import subprocess
import sys
from collections import Counter

import pytest

from harness import build, need_x86, new_directory, parse_json, run, started, workload
from support import ROOT, need

HEADER = f"-I{ROOT / 'include'}"
OTHER_GO_VERSIONS = ("1.17", "1.18", "1.20", "1.21", "1.22", "1.23", "1.24", "1.25")


@functools.cache
def recorded(*args, event="cpu-clock", **options):
    saved = new_directory() / "saved.pb.gz"
    run("-e", event, "-o", saved, *args, status=0, **options)
    return saved


def report(saved, *options):
    [event] = parse_json(run("report", "--format", "json", saved, *options, status=0).stdout)
    return event


def shares(saved, key, *options):
    """In percent, by the label's value."""
    event = report(saved, "-s", f"label:{key}", *options)
    return Counter({row[f"label:{key}"]: 100 * row["self"] / event["selected"]
                    for row in event["rows"]})


def assert_tenants(saved, function="^serve$"):
    tenants = shares(saved, "tenant", "--focus", function)
    # A context that is being changed has no labels, nor has a goroutine that is being switched.
    assert set(tenants) <= {"acme", "globex", "[none]"} and tenants["[none]"] < 3, tenants
    assert 69 < tenants["acme"] < 81, tenants


def tenants_program(flags=""):
    return workload("tenants", f"$NO_FP {HEADER} {flags}")


@pytest.fixture
def shop():
    return recorded("--", tenants_program(), 400)


def test_two_tenants_through_one_function(shop):
    assert_tenants(shop)
    assert list(shares(shop, "tenant", "--focus", "^unlabelled$")) == ["[none]"]


def test_ids_and_the_service(shop):
    for key, value in [("trace_id", b"0123456789abcdef".hex()), ("span_id", "01020304050607ff"),
                       ("service", "shop"), ("app.pid", "forged")]:
        assert list(shares(shop, key, "--focus", "^serve$")) == [value]
    assert "forged" not in shares(shop, "pid")


@pytest.mark.parametrize("filters, values", [
    (["tenant=acme"], {"acme"}),
    (["tenant=acme", "tenant=globex"], {"acme", "globex"}),
    (["tenant!=acme", "tenant", "tenant!=nobody"], {"globex"}),
    (["tenant=[none]"], {"[none]"}),
    (["tenant=globex", "service=shop", "comm=tenants"], {"globex"}),
    (["tenant=globex", "service=other"], set()),
])
def test_filters(shop, filters, values):
    assert set(shares(shop, "tenant", *(f"--label={text}" for text in filters))) == values


def test_mistakes_are_explained(shop):
    for options, status, words in [(["--label", "tenat=acme"], 0, "the profile has .*tenant"),
                                   (["--label", "tenant=Acme"], 0, "-s label:tenant shows"),
                                   (["-s", "label:tenat"], 0, "no sample has the label 'tenat'"),
                                   (["-s", "cmdline"], 0, "record with --cmdline"),
                                   (["--label", "=x"], 2, "KEY=VALUE"),
                                   (["-s", "label:"], 2, "label:tenant")]:
        stderr = run("report", shop, *options, status=status).stderr
        assert re.search(words, stderr), stderr


def test_values_stay_text(shop):
    for form in "table", "folded", "html", "svg", "csv":
        text = run("report", shop, "-s", "label:route", "--format", form, status=0).stdout
        assert "[2J" in text and "\x1b" not in text
        assert form not in ("html", "svg") or "=</script>" not in text
    folded = run("report", shop, "-s", "label:route", "-f", status=0).stdout
    assert "\ntenants;route==</script> [2J:\ufffd;_start;" in f"\n{folded}"


def test_pprof_shows_the_labels(shop):
    need("go")
    tags = subprocess.run(["go", "tool", "pprof", "-tags", shop], capture_output=True, text=True,
                          errors="replace", check=True).stdout
    assert re.search(r"tenant: Total.*\n.*: acme\n.*: globex\n", tags)


@pytest.mark.parametrize("flags", [
    pytest.param("-static", marks=pytest.mark.long),
    pytest.param("-x c++ -Wpedantic -Wconversion -Werror", marks=pytest.mark.long),
    "-s -Wl,--export-dynamic-symbol=otel_thread_ctx_v1 -Wl,--export-dynamic-symbol=serve"])
def test_programs_built_in_other_ways(flags):
    tenants = shares(recorded("--", tenants_program(flags)), "tenant", "--label", "tenant")
    assert 68 < tenants["acme"] < 82 and 18 < tenants["globex"] < 32


def test_a_stripped_program_is_told_what_to_export():
    result = run("-e", "cpu-clock", "--", tenants_program("-s"), 8, status=0)
    assert result.stderr.count("--export-dynamic-symbol=otel_thread_ctx_v1") == 1


@pytest.mark.parametrize("flags, spare_bytes", [
    ("-ftls-model=global-dynamic", 512),
    pytest.param("-ftls-model=initial-exec", 512, marks=pytest.mark.long),
    pytest.param("-mtls-dialect=gnu2", 512, marks=pytest.mark.long),
    ("-mtls-dialect=gnu2", 0)])
def test_a_library_under_each_model_of_thread_local_storage(flags, spare_bytes):
    """Without spare static storage, a descriptor leads to the thread's vector of modules."""
    need_x86()
    library = tenants_program(f"-shared -fPIC {flags}")
    tunable = f"GLIBC_TUNABLES=glibc.rtld.optional_static_tls={spare_bytes}"
    assert_tenants(recorded("--", "env", tunable, workload("plugins"), library))


@pytest.mark.long
@pytest.mark.parametrize("flags", [None, "-ftls-model=global-dynamic", "-mtls-dialect=gnu2"])
def test_thread_local_storage_under_musl(flags):
    need("musl-gcc")
    need_x86()
    compiler = f"musl-gcc $NO_FP {HEADER}"
    if flags:
        made = build(f'{compiler} -shared -fPIC {flags} -o tenants.so "$SRC/tenants.c"; '
                     f'{compiler} -o plugins "$SRC/plugins.c"')
        assert_tenants(recorded("--", made / "plugins", made / "tenants.so"))
    else:
        assert_tenants(recorded("--", build(f'{compiler} -o t "$SRC/tenants.c"') / "t"))


def test_a_thread_that_never_wakes_has_its_labels():
    with started(tenants_program(), 0, "asleep") as process:
        process.stdout.readline()
        saved = recorded("--cmdline", "-p", process.pid, 0.3, event="wall")
    assert list(shares(saved, "tenant")) == ["nobody"]
    assert list(shares(saved, "cmdline")) == [f"{tenants_program()} 0 asleep"]


def test_endless_values_become_other_within_the_budget():
    saved = recorded("--max-memory", "8M", "-F", 10000, "--time-quantum", "1ms",
                     "--", tenants_program(), 1600, "traces")
    event = report(saved, "-s", "label:trace_id")
    [other] = [row for row in event["rows"] if row["label:trace_id"] == "[other]"]
    assert event["samples"] == event["taken"] and "folded" not in event
    assert event["folded_labels"] >= other["self_samples"] > event["samples"] / 3
    assert f"# Folded labels: {event['folded_labels']} " in run("report", saved).stdout
    assert_tenants(saved, "^trace$")


@pytest.mark.parametrize("go", [
    "system", pytest.param("go", marks=pytest.mark.long),
    *(pytest.param(f"runtimes/go-{version}", marks=pytest.mark.long)
      for version in OTHER_GO_VERSIONS)])
def test_go_labels(go):
    path = shutil.which("go") if go == "system" else shutil.which(ROOT / "build" / go / "bin/go")
    if not path:
        pytest.skip("needs go, and tools/fetch-runtimes --long")
    program = build(f"""CGO_ENABLED=0 GOCACHE="${{GOCACHE:-$PWD/../go}}" \\
        {path} build -o tenants "$SRC/tenants.go" """) / "tenants"
    saved = recorded("--", program)
    assert_tenants(saved, r"^main\.serve$")
    for key, function, value in [("route", "serve", "/cart"), ("app.comm", "serve", "forged"),
                                 ("comm", "serve", "tenants"), ("tenant", "unlabelled", "[none]"),
                                 ("labels", "serve", "[none]"),
                                 ("labels", "crowded", "[truncated]")]:
        assert shares(saved, key, "--focus", rf"^main\.{function}$")[value] > 95


@pytest.mark.long
def test_go_labels_under_cgo():
    """The C linker then lays out the thread's storage, with a variable of C's in it."""
    need("go", "gcc")
    made = build("""cp "$SRC/tenants.go" .
        printf 'package main\\n// __thread char other[100];\\nimport "C"\\n' >c.go
        CGO_ENABLED=1 GOCACHE="${GOCACHE:-$PWD/../go}" go build -o tenants tenants.go c.go""")
    assert_tenants(recorded("--", made / "tenants"), r"^main\.serve$")


TITLES = """
import ctypes, os, sys, time
def spin():
    end = time.thread_time() + 0.05
    while time.thread_time() < end: pass
spin()
start, end = map(int, open("/proc/self/stat").read().split(")")[1].split()[45:47])
ctypes.memmove(start, b"worker: idle".ljust(end - start, b"\\0"), end - start)
spin()
ctypes.memmove(start, b"w" * (end - start + 3) + b"\\0", end - start + 4)
spin()
"""


def test_command_lines_and_titles_are_recorded_only_on_request(tmp_path):
    script = tmp_path / "titles.py"
    script.write_text(TITLES)
    command = ("env", "-i", "SECRET=hunter2", "MORE=hunter2", sys.executable, script, "a b")
    text = run("-e", "cpu-clock", "--cmdline", "-s", "cmdline", "--format", "json", "--", *command,
               status=0).stdout
    lines = {row["cmdline"] for row in json.loads(text)["events"][0]["rows"] if row["self"] > 30e6}
    first = f"{sys.executable} {script} a b"
    assert lines == {first, "worker: idle", "w" * (len(first) + 4)}
    assert not [row for row in json.loads(text)["events"][0]["rows"]
                if "hunter2" in row["cmdline"] and not row["cmdline"].startswith("env ")]
    assert list(shares(recorded("--", *command), "cmdline")) == ["[none]"]
    assert "--cmdline" in run("-s", "cmdline", "--", "true", status=2).stderr
