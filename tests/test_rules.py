"""Holds our unwind rules against readelf's interpreted frames, and feeds them corrupt CFI."""
import bisect
import platform
import random
import re
import resource
import shutil
import subprocess
from collections import Counter
from pathlib import Path

import pytest

from support import BUILD, need

RULES = BUILD / "tests/probes/rules"
if platform.machine() == "x86_64":
    NAMES = "rax rdx rcx rbx rsi rdi rbp rsp r8 r9 r10 r11 r12 r13 r14 r15".split()
    FP, BX, SP = "rbp", "rbx", "rsp"
else:
    NAMES = [f"x{number}" for number in range(31)] + ["sp"]
    FP, BX, SP = "x29", "x19", "sp"


def output(*command, **options):
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True, timeout=60,
                          **options).stdout


def our_rules(path):
    rows = [line.split(" ", 1) for line in output(RULES, path).splitlines()]
    return [int(offset, 16) for offset, _ in rows], [rule for _, rule in rows]


def readelf_rows(path):
    """Yields (start, end, columns, is_signal_frame) by address."""
    text = output("readelf", "--debug-dump=frames-interp,no-follow-links", path)
    cies = {}
    for entry in re.sub(r"(r\d+) \(\w+\)", r"\1", text).split("\n\n"):
        head, *table = entry.strip().splitlines() or [""]
        rows = [dict(zip(table[0].split(), line.split())) for line in table[1:]]
        if cie := re.match(r'(\w+) \w+ \w+ CIE "(\w*)"', head):
            cies[cie[1]] = rows, "S" in cie[2]
        elif fde := re.search(r"FDE cie=(\w+) pc=(\w+)\.\.(\w+)", head):
            initial, is_signal = cies[fde[1]]
            rows = rows or [{"CFA": "sp+0", **(initial[-1] if initial else {}), "LOC": fde[2]}]
            starts = [int(row["LOC"], 16) for row in rows] + [int(fde[3], 16)]
            for row, start, end in zip(rows, starts, starts[1:]):
                if start < min(end, starts[-1]):
                    yield start, min(end, starts[-1]), row, is_signal


def expected_rule(row, is_signal):
    def preserved(name):
        place = row.get(name, "u")
        return "u" if place == "s" else place if re.match("c|u|exp", place) else "lost"

    if is_signal:
        return "signal"
    if row.get("ra") == "u" and SP == "rsp":
        return "end"
    if row.get(SP, "u") != "u":
        return "unsupported"
    cfa = re.sub(r"^\w+(?=[+-])", lambda name: f"r{NAMES.index(name[0])}", row["CFA"])
    return_address = row.get("ra", "u").replace("u", "r30")
    return f"{cfa} {return_address} {preserved(FP)} {preserved(BX)}"


def code_bias(path):
    """Address minus file offset."""
    load = re.search(r"LOAD +(\S+) (\S+) .* R E", output("readelf", "-lW", path))
    return int(load[2], 16) - int(load[1], 16)


def system_file(name):
    if found := shutil.which(output("gcc", f"-print-prog-name={name}").strip()):
        return Path(found).resolve()
    loaded = re.findall(r"(/\S+) \(", output("ldd", shutil.which("openssl"), shutil.which("perl")))
    return next(Path(path).resolve() for path in loaded if Path(path).name.startswith(name))


@pytest.mark.parametrize("name", ["libc.so", "ld-linux", "libm.so", "libcrypto.so", "bash", "perl",
                                  "cc1"])
def test_rules_equal_readelfs(name):
    need("gcc", "readelf", "openssl", "perl")
    path = system_file(name)
    offsets, rules = our_rules(path)
    bias = code_bias(path)
    outcomes, wrong = Counter(), []
    for start, end, row, is_signal in readelf_rows(path):
        expected = expected_rule(row, is_signal)
        for address in (start, end - 1):
            rule = rules[bisect.bisect(offsets, address - bias) - 1]
            # readelf does not tell arm64's undefined return address from one still in x30.
            if rule == expected or (rule == "end" and " r30 " in expected):
                outcomes["same"] += 1
            elif "exp" in expected and re.search("unsupported|lost", rule):
                outcomes["declined"] += 1
            else:
                wrong.append((hex(address), expected, rule))
    assert not wrong[:10]
    assert outcomes["same"] > 1000
    assert outcomes["declined"] <= outcomes["same"] / 1000


def limit_resources():
    resource.setrlimit(resource.RLIMIT_CPU, (10, 10))


def run_bounded(path):
    """The rules of a hostile file, which must take little time and memory."""
    need("/usr/bin/time")
    result = subprocess.run(["/usr/bin/time", "-f%M", RULES, path], capture_output=True,
                            text=True, preexec_fn=limit_resources)
    assert result.returncode == 0, result.stderr
    assert int(result.stderr) < 400 * 1024
    return result.stdout


def test_corrupt_cfi_is_survived(tmp_path):
    need("gcc", "readelf")
    original = system_file("gzip")
    section = re.search(r"\.eh_frame +\S+ +\S+ (\S+) (\S+)", output("readelf", "-SW", original))
    start, size = int(section[1], 16), int(section[2], 16)
    generator = random.Random(1)
    results = set()
    for _ in range(60):
        data = bytearray(original.read_bytes())
        for _ in range(generator.choice([1, 10, 200])):
            data[start + generator.randrange(size)] = generator.choice(
                [0, 0xff, 0x7f, generator.randrange(256)])
        (tmp_path / "corrupt").write_bytes(data)
        results.add(run_bounded(tmp_path / "corrupt"))
    assert len(results) > 30


HOSTILE = {
    "unknown opcode": ".cfi_escape 0x3e\nnop",
    "huge register": ".cfi_escape 0x0c, 0xff, 0xff, 0xff, 0x3f, 1\nnop",
    "endless states": ".rept 20000\n.cfi_remember_state\n.endr\nnop",
    "enormous": ".rept 400000\n.cfi_def_cfa_offset 1000\n.endr\nnop",
}


@pytest.mark.parametrize("kind", HOSTILE)
def test_hostile_cfi_spoils_only_its_function(kind, tmp_path):
    need("gcc", "nm")
    (tmp_path / "a.s").write_text(f"""
        .cfi_startproc\nnop\nhostile:\n{HOSTILE[kind]}\nret\n.cfi_endproc
        honest: .cfi_startproc\n.cfi_def_cfa_offset 48\nret\n.cfi_endproc\n""")
    output("gcc", "-shared", "-nostdlib", "-o", "a.so", "a.s", cwd=tmp_path)
    run_bounded(tmp_path / "a.so")
    offsets, rules = our_rules(tmp_path / "a.so")
    for line in output("nm", tmp_path / "a.so").splitlines():
        address, _, name = line.split()
        rule = rules[bisect.bisect(offsets, int(address, 16) - code_bias(tmp_path / "a.so")) - 1]
        assert name != "hostile" or rule == "unsupported"
        assert name != "honest" or rule.startswith(f"r{NAMES.index(SP)}+48 ")
