"""Holds our unwind rules against readelf's and libdw's, and feeds them corrupt CFI."""
import bisect
import platform
import random
import re
import resource
import shutil
import struct
import subprocess
from collections import Counter
from pathlib import Path

import pytest

from elf_support import sections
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
                                  pytest.param("cc1", marks=pytest.mark.long)])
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


def assert_libdw_agrees(path, places):
    *differing, compared = output(BUILD / "tests/probes/libdw_rules", path).split()
    assert not differing[:10] and int(compared) > places


@pytest.mark.parametrize("name", ["libc.so", "ld-linux", "libcrypto.so"])
def test_rules_equal_libdws_with_their_expressions(name):
    need("gcc", "openssl", "perl")
    assert_libdw_agrees(system_file(name), 1000)


def test_rare_instructions_are_read_as_libdw_reads_them(tmp_path):
    need("gcc")
    fp, bx, sp = (NAMES.index(name) for name in (FP, BX, SP))
    escapes = [(0x12, sp, 0x7c), (0x13, 0x78), (0x11, fp, 2), (0x11, bx, 0x7e), (0x05, bx, 3),
               (0x2f, fp, 1), (0x09, fp, 1), (0x06, fp), (0x07, bx), (0x08, bx), (0x2e, 8),
               (0x14, sp, 0), (0x15, sp, 1), (0x06, sp), (0x16, bx, 1, 0x30),
               (0x10, bx, 2, 0x70 + fp, 0x78), (0x10, fp, 2, 0x23, 16), (0x10, fp, 1, 0x30),
               (0x0f, 3, 0x70 + fp, 0x78, 0x06), (0x0f, 3, 0x92, bx, 16), (0x0f, 1, 0x30),
               (0x0c, fp, 16), (0x0d, bx)]
    (tmp_path / "a.s").write_text(".cfi_startproc\n" + "".join(
        f".cfi_escape {','.join(map(str, escape))}\nnop\n"
        for escape in escapes) + ".cfi_endproc\n")
    output("gcc", "-shared", "-nostdlib", "-o", "a.so", "a.s", cwd=tmp_path)
    assert_libdw_agrees(tmp_path / "a.so", len(escapes))


@pytest.mark.parametrize("damage", ["unsorted", "outside", "other encoding", "too long"])
def test_an_unsound_search_table_is_not_needed(damage, tmp_path):
    need("gcc", "readelf")
    original = system_file("gzip")
    image = bytearray(original.read_bytes())
    _, start, _ = sections(original)[".eh_frame_hdr"]
    table = start + 12
    if damage == "unsorted":
        image[table:table + 8], image[table + 80:table + 88] = (image[table + 80:table + 88],
                                                                image[table:table + 8])
    elif damage == "outside":
        struct.pack_into("<i", image, table + 84, 1 << 30)
    elif damage == "other encoding":
        image[start + 3] = 0xff
    else:
        struct.pack_into("<I", image, start + 8, 1 << 20)
    (tmp_path / "damaged").write_bytes(image)
    assert our_rules(tmp_path / "damaged") == our_rules(original)


@pytest.mark.skipif(SP != "rsp", reason="the code is x86-64's")
@pytest.mark.parametrize("padding", [0, 5 << 20], ids=["small", "large"])
def test_a_function_without_cfi_keeps_its_frame_to_the_end_of_its_symbol(padding, tmp_path):
    """They lie far apart, so symbols are read for the first few alone and then for all."""
    need("gcc", "nm")
    (tmp_path / "a.s").write_text("".join(f"""
        .cfi_startproc\n.skip {9000 + padding // 12}, 0x90\n.cfi_endproc
        .type f{n}, @function\nf{n}: push %rbp\nmov %rsp, %rbp\npop %rbp\nret
        late{n}: call puts@PLT\n.skip 8, 0x90\n.size f{n}, . - f{n}
        after{n}: .skip 4, 0x90\n""" for n in range(12)) + '.section .note.GNU-stack, ""\n')
    output("gcc", "-shared", "-o", "a.so", "a.s", cwd=tmp_path)
    offsets, rules = our_rules(tmp_path / "a.so")
    bias = code_bias(tmp_path / "a.so")
    found = Counter((label, rules[bisect.bisect(offsets, int(address, 16) - bias) - 1])
                    for address, label in re.findall(r"(\w+) t (late|after)\d",
                                                     output("nm", tmp_path / "a.so")))
    assert found == {("late", "frame-pointer"): 12, ("after", "none"): 12}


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
