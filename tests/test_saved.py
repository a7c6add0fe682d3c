"""`report` on saved profiles and folded stacks, which needs no root."""
import gzip
import json
import os
import pty
import re
import subprocess
import zlib

import pytest

from support import ROOT, bpfprof, capped, need

FIXTURE = ROOT / "tests/fixtures/format-1.pb.gz"
FOLDED = (b"Web Content ;main;parse;inlined_[i];read_[k] 7\n"
          b"app;[truncated];script_[j] 2\n"
          b"app;main;operator new(unsigned long) 30\n"
          b"app;main;unused 0\n"
          b"lone 1\n")


def report(*args, data=b"", status=0):
    result = bpfprof("report", *args, prefix=capped(), input=data, text=False, status=status)
    return result.stderr.decode() if status else result.stdout


def events(*args, **options):
    return json.loads(report("--format", "json", *args, **options))["events"]


def test_folded_stacks_are_a_fixed_point_through_pprof_too():
    assert report("-f", data=FOLDED) == FOLDED
    assert report("-f", "-", data=report("--format", "pprof", data=FOLDED)) == FOLDED


@pytest.mark.parametrize("args, expected", [
    (["-f", FIXTURE, "-"], "hold one event"),
    (["--format", "svg", FIXTURE, "-"], "such as 'folded', with --event"),
    (["-f", "--event", "folded", FIXTURE, "-"], ""),
    (["-f", "-o", "/dev/null", FIXTURE, "-"], ""),
    (["-f"], ""),
    (["--format", "pprof", "--focus", "main"], "always whole"),
    (["--format", "pprof", "--focus", "main", "-o", "/dev/null"], ""),
])
def test_what_no_output_shows_is_noted(args, expected):
    notes = bpfprof("report", *args, input=FOLDED.decode(), status=0).stderr
    assert expected in notes if expected else not notes


def test_annotate_invents_no_offsets_for_folded_stacks():
    result = bpfprof("annotate", "-", "main", input=FOLDED, text=False, status=0)
    assert result.stdout.endswith(b"# Share: 92.50% total, 0.00% self of event 'folded'\n")


def test_an_unknown_option_leads_to_the_subcommands_help():
    assert "see 'bpfprof report --help'" in report("--zzzzzz", status=2)
    assert "see 'bpfprof record --help'" in bpfprof("--zzzzzz").stderr


def test_stdin_is_read_once():
    assert "only once" in report("-", "-", data=FOLDED, status=2)


def test_folded_names_keep_their_meaning():
    event, = events("--value", "samples", data=FOLDED)
    rows = {row["symbol"]: row for row in event["rows"]}
    assert (event["taken"], event["samples"], event["truncated"]) == (40, 40, 2)
    assert (rows["read"]["kind"], rows["read"]["comm"]) == ("kernel", "Web Content ")
    assert rows["[truncated]"]["kind"] == "marker"
    assert b"main;parse;read_[k] 7" in report("-f", "--no-inline", data=FOLDED)


def totals(data):
    event, = events("-s", "symbol", data=data)
    return {row["symbol"]: 100 * row["total"] / event["period"] for row in event["rows"]}


@pytest.mark.parametrize("root, more", [
    ("main", b"main 0\n"), ("main", b"main;work;more 0\n"), ("_start", b""),
    ("java/lang/Thread.run", b""), ("<module> (app.py:10)", b"")])
def test_a_root_that_is_no_command_stays_a_frame(root, more):
    data = more + f"{root};rest 5\n{root};work 5\n".encode()
    assert {root: 100, "work": 50}.items() <= totals(data).items()
    assert sorted(report("-f", data=data).splitlines()) == sorted(data.splitlines())


@pytest.mark.parametrize("comm, second", [
    ("main", "_start;work"), ("main", "work"), ("main", "[truncated];work"),
    ("postgres-1234567/1234567", "work"), ("\u00e9" * 15, "work")])
def test_a_command_stays_one(comm, second):
    assert comm not in totals(f"{comm};{second} 5\n".encode())


@pytest.mark.parametrize("small, large", [(1.5, 4.5), ("1.500", "4.500"), (".5", 1.5),
                                          ("1e-05", "3E-5"), (0.25, 0.75)])
def test_weights_may_have_fractions(small, large):
    assert totals(f"a;b {small}\na;c {large}\n".encode()) == {"b": 25, "c": 75}


def test_fractions_are_not_added_to_whole_weights(tmp_path):
    (tmp_path / "whole").write_bytes(b"a;b 1\n")
    assert [(event["name"], event["period"])
            for event in events(tmp_path / "whole", "-", data=b"a;b 1.5\n")] == [
        ("folded", 1), ("folded-millionths", 1500000)]


def test_folded_markers_of_waiting_stay_markers():
    event, = events("--value", "samples", data=b"a;[stack unavailable];[sleeping] 3\n"
                    b"a;[runnable] 2\na;[uninterruptible] 1\n")
    assert [row["kind"] for row in event["rows"]] == ["marker"] * 4
    assert event["truncated"] == 3


@pytest.mark.parametrize("data", [
    FOLDED.replace(b"\n", b"\r\n"), FOLDED.replace(b"\n", b"\r"), b"\xef\xbb\xbf" + FOLDED,
    b"\n\n" + FOLDED.replace(b"\n", b"  \n\n  "), FOLDED.rstrip(), b"# run 12\n" + FOLDED,
    re.sub(rb" (\d+)\n", rb"\t\1.0\n", FOLDED), gzip.compress(FOLDED, mtime=0),
    gzip.compress(FOLDED[:20], mtime=0) + gzip.compress(FOLDED[20:], mtime=0),
], ids="crlf cr bom blanks unended comment tab-float gzip gzip-members".split())
def test_folded_stacks_as_people_save_them(data):
    assert report("-f", data=data) == FOLDED


def test_lines_cross_the_blocks_in_which_they_are_read():
    data = b"".join(b"app;main;f%05d 1\n" % i for i in range(30000))
    assert report("-f", data=data.replace(b"\n", b"\r\n")) == data
    assert "line 30001 " in report(data=data.replace(b"\n", b"\r\n") + b"oops", status=1)


def test_files_are_merged_and_so_are_concatenated_ones():
    merged = events(FIXTURE, FIXTURE)
    assert [(e["name"], e["taken"], e["period"]) for e in merged] == [
        ("cpu-clock", 200, 194000), ("page-faults:pp", 8, 82)]
    assert merged[0]["lost"] == {"buffer-full": 6}
    assert events(data=FIXTURE.read_bytes() * 2) == merged


def test_an_event_is_chosen_by_name():
    assert b";touch 41\n" in report("-f", "--event", "page-faults", FIXTURE)
    assert "did you mean 'cpu-clock'" in report("--event", "cpu-clok", FIXTURE, status=2)


def test_counts_are_never_invented(tmp_path):
    weights, more = tmp_path / "weights.pb.gz", tmp_path / "more.folded"
    report("-o", weights, data=FOLDED)
    more.write_bytes(FOLDED)
    assert "use --value period" in report("--value", "samples", weights, status=2)
    assert "only some" in report("--value", "samples", weights, more, status=1)


def varint(number):
    number %= 2**64
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def message(*fields):
    return b"".join(varint(number << 3) + varint(value) if isinstance(value, int)
                    else varint(number << 3 | 2) + varint(len(value)) + value
                    for number, value in fields)


def pprof(*more, location=70, value=5, name=3, function=9, mapping=4):
    """Another tool's file, with sparse ids and unpacked numbers."""
    return message(
        (1, message((1, 1), (2, 2))), (2, message((1, 71), (1, location), (2, value))),
        (3, message((1, 4), (2, 0x1000), (3, 0x2000), (4, 0x500), (5, 4))),
        (4, message((1, 70), (2, mapping), (4, message((1, function))))),
        (4, message((1, 71), (2, 4), (3, 0x1010))), (5, message((1, 9), (2, name))),
        *((6, text) for text in (b"", b"space", b"bytes", b"main\xff", b"/lib/libx.so")), *more)


def test_a_foreign_file_with_unnamed_code():
    assert report("-f", data=pprof()).decode() == "main\ufffd;[libx.so+0x510] 5\n"


def test_what_a_delta_profile_freed_is_an_event_of_its_own():
    delta = pprof((2, message((1, 70), (2, -3))))
    assert [(event["name"], event["period"]) for event in events(data=delta)] == [
        ("space", 5), ("space_decrease", 3)]


def test_a_default_type_without_samples_gives_way():
    strings = [(6, text) for text in (b"", b"alloc", b"inuse", b"bytes", b"main")]
    freed = message((1, message((1, 1), (2, 3))), (1, message((1, 2), (2, 3))),
                    (2, message((1, 1), (2, 7), (2, 0))), (5, message((1, 1), (2, 4))),
                    (4, message((1, 1), (4, message((1, 1))))), *strings)
    assert report("-f", data=freed) == b"main 7\n"


def test_another_tools_period_start_lines_and_labels_survive_saving(tmp_path):
    data = pprof((6, b"tenant"), (6, b"acme"), (6, b"work"), (11, message((1, 5), (2, 2))),
                 (12, 524288), (5, message((1, 3), (2, 7), (5, 41))),
                 (4, message((1, 2), (2, 4), (3, 0x1020), (4, message((1, 3), (2, 43))))),
                 (2, message((1, 2), (2, 9), (3, message((1, 5), (2, 6))))))
    report("-o", tmp_path / "twice.pb.gz", data=report("--format", "pprof", data=data))
    raw = go("tool", "pprof", "-raw", "-symbolize=none", tmp_path / "twice.pb.gz", text=True).stdout
    assert "PeriodType: tenant bytes\nPeriod: 524288\n" in raw and "tenant:[acme]" in raw
    assert re.search(r" work :43(:0)? s=41", raw)


def flipped(data, place):
    return data[:place] + bytes([data[place] ^ 1]) + data[place + 1:]


BAD_FILES = {
    "is empty": lambda: b"",
    "holds no stacks": lambda: b"\n\n",
    "is cut short": lambda: FIXTURE.read_bytes()[:-5],
    "corrupt (gzip": lambda: flipped(FIXTURE.read_bytes(), -6),
    "perf.data": lambda: b"PERFILE2h\0\0\0",
    "is a program": lambda: b"\x7fELF\2\1\1\0",
    "is a table": lambda: report(FIXTURE),
    "is JSON": lambda: report("--format", "json", FIXTURE),
    "UTF-16": lambda: FOLDED.decode().encode("utf-16"),
    "neither pprof nor folded": lambda: bytes(100),
    "format version 2": lambda: pprof((6, b"#bpfprof 2 ?"), (13, 5)),
    "its notes": lambda: pprof((6, b"#bpfprof 1 {"), (13, 5)),
    "500 times its size": lambda: gzip.compress(b"\x12\0" * (20 << 20)),
    "needs more memory": lambda: pprof() + message((4, b"")) * 1_000_000,
    "repeats long names": lambda: pprof((6, b"x" * 1_000_000), *[(13, 5)] * 1000),
    "string 99 is used": lambda: pprof(name=99),
    "location 3 is used": lambda: pprof(location=3),
    "function 1 is used": lambda: pprof(function=1),
    "mapping 1 is used": lambda: pprof(mapping=1),
    "not unique": lambda: pprof((5, message((1, 9)))),
    "0 values for 1 types": lambda: pprof((2, message((1, 70)))),
    "negative weights": lambda: pprof(
        (6, b"pprof::base"), (2, message((1, 70), (2, -1), (3, message((1, 5), (2, 1)))))),
    "more than 2^63": lambda: pprof((2, message((1, 70), (2, 2**63 - 1)))),
    "a stack has more than": lambda: pprof((2, message((1, b"F" * 70000), (2, 1)))),
    "line 2 ends in 'a;b'": lambda: b"a 1\na;b\n",
    "line 1 ends in '1,5'": lambda: b"a;b 1,5\n",
    "may part thousands": lambda: b"a;b 12.500\na;c 900\n",
    "legacy formats": lambda: b"heap profile: 1: 16 [1: 16] @ heap/2\n1: 16 [1: 16] @ 0x1\n",
    "line 2 the weights pass": lambda: b"a 9223372036854775807\nb 1\n",
    "two numbers": lambda: b"a;b 1 2\na;c 3 4\n",
    "limit of 65536 frames": lambda: b"a;" * 70000 + b"b 1\n",
    "limit of 16 MiB": lambda: b"a" * (17 << 20),
}


@pytest.mark.parametrize("cause", BAD_FILES)
def test_a_bad_file_is_named_with_the_cause(cause, tmp_path):
    bad, output = tmp_path / "bad", tmp_path / "kept.txt"
    bad.write_bytes(BAD_FILES[cause]())
    output.write_text("earlier")
    error = report(FIXTURE, bad, "-o", output, status=1)
    assert f"cannot read {bad}: " in error and cause in error and error.count("\n") == 1
    assert output.read_text() == "earlier"


def test_what_is_no_file_of_a_sane_size(tmp_path):
    huge = tmp_path / "huge"
    huge.write_bytes(FOLDED)
    os.truncate(huge, 2 << 30)
    assert "limit of 1 GiB" in report(huge, status=1)
    assert f"{tmp_path}: Is a directory" in report(tmp_path, status=1)
    assert "missing: No such file" in report(tmp_path / "missing", status=1)


def test_endless_input_is_refused_in_little_memory(tmp_path):
    def refusal(path):
        return bpfprof("report", path, prefix=capped(200), status=1).stderr

    assert "neither pprof" in refusal("/dev/zero")
    # A string of 1.25 GiB. Its blocks stand alone, so one is packed and repeated.
    packer = zlib.compressobj(1, wbits=31)
    head = packer.compress(b"\x32" + varint(5 << 28)) + packer.flush(zlib.Z_FULL_FLUSH)
    block = packer.compress(bytes(1 << 20)) + packer.flush(zlib.Z_FULL_FLUSH)
    (tmp_path / "large.gz").write_bytes(head + block * 1280)
    assert "limit of 1 GiB" in refusal(tmp_path / "large.gz")


def test_a_sum_that_overflows_is_refused(tmp_path):
    (tmp_path / "heavy").write_bytes(b"a 9223372036854775807\n")
    assert "2^63" in report(tmp_path / "heavy", tmp_path / "heavy", status=1)


@pytest.mark.parametrize("operands", [[], ["-"]])
def test_a_terminal_is_not_waited_for(operands):
    master, terminal = pty.openpty()
    result = bpfprof("report", *operands, stdin=terminal, text=False)
    os.close(master)
    os.close(terminal)
    assert result.returncode == 2 and b"name a file" in result.stderr


def go(*args, **options):
    need("go")
    return subprocess.run(["go", *args], check=True, capture_output=True, timeout=120, **options)


def pprof_weights(path, unit, *options):
    """Self and total of each function, as `go tool pprof` shows them."""
    result = go("tool", "pprof", "-top", "-nodefraction=0", "-symbolize=none", f"-unit={unit}",
                *options, path, text=True)
    rows = re.findall(r"^ *(\d+)\w* +\S+% +\S+% +(\d+)\w* +\S+% +(.+?)(?: \(\S*inline\))?$",
                      result.stdout, re.MULTILINE)
    assert rows
    return {name: (int(flat), int(cum)) for flat, cum, name in rows}


def our_weights(event):
    return {row["symbol"]: (row["self"], row["total"]) for row in event["rows"] if row["total"]}


def test_pprof_shows_our_weights_and_our_losses(tmp_path):
    path = tmp_path / "ours.pb.gz"
    report(FIXTURE, "-o", path)
    clock, faults = events("-s", "symbol", path)
    lost = {"[lost: buffer-full]": (3000, 3000)}
    assert pprof_weights(path, "ns") == our_weights(clock) | lost
    assert pprof_weights(path, "count", "-sample_index=page-faults:pp") == our_weights(faults)
    assert "helper" in pprof_weights(path, "ns", "-tagfocus=cpu=0id")


def test_a_file_that_pprof_has_filtered_keeps_true_books():
    filtered = go("tool", "pprof", "-proto", "-ignore=work", FIXTURE).stdout
    event = events(data=filtered)[0]
    assert (event["taken"], event["samples"], event["lost"]) == (40, 37, {"buffer-full": 3})
    assert {"comm": "app", "symbol": "vfs_read", "kind": "kernel"}.items() <= next(
        row for row in event["rows"] if row["symbol"] == "vfs_read").items()


def test_we_show_a_go_programs_weights_as_pprof_does(tmp_path):
    cache = go("env", "GOCACHE", text=True).stdout.strip()
    go("run", ROOT / "tests/workloads/profiled.go", cwd=tmp_path,
       env={**os.environ, "GOCACHE": cache if os.path.isabs(cache) else str(tmp_path / "cache")})
    for name, unit, shown in (("cpu", "ns", "cpu"), ("heap", "B", "inuse_space")):
        event = events("-s", "symbol", tmp_path / name)[0]
        assert event["name"] == shown and "main.work" in our_weights(event)
        assert our_weights(event) == pprof_weights(tmp_path / name, unit)
