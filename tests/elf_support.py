"""Building small binaries, and asking tests/probes/symbols about them."""
import re
import subprocess
from collections import namedtuple

from support import BUILD, ROOT, capped, need

PROBE = BUILD / "tests/probes/symbols"
SOURCES = ROOT / "tests/workloads/symbols"

Range = namedtuple("Range", "first end start name")


def run(*command, **options):
    return subprocess.run([str(word) for word in command], check=True, stdout=subprocess.PIPE,
                          errors="replace", timeout=120, **options).stdout


def build(output, *flags, source="program.c", compiler="gcc"):
    need(compiler, *(f"ld.{flag[9:]}" for flag in flags if flag.startswith("-fuse-ld=")))
    output.parent.mkdir(parents=True, exist_ok=True)
    run(compiler, "-O1", "-Wl,--build-id", *flags, "-o", output, SOURCES / source)
    return output


class Names:
    """What bpfprof calls each offset of a file."""

    def __init__(self, path, root=None):
        header, *lines = run(*capped(), PROBE, path, *([root] if root else [])).split("\n")[:-1]
        fields = dict(field.split("=") for field in header.split())
        self.build_id = fields["id"]
        self.has_debug_file = fields["debug"] == "1"
        self.bytes = int(fields["bytes"])
        rows = (re.fullmatch(r"(\w+) (\w+) (\w+) (.*)", line) for line in lines)
        self.ranges = [Range(*(int(n, 16) for n in row.groups()[:3]), row[4])
                       for row in rows if row]
        self.all = {each.name for each in self.ranges}

    def at(self, offset):
        return next((each.name for each in self.ranges if each.first <= offset < each.end), None)

    def extents(self, name):
        return [(each.first, each.end) for each in self.ranges if each.name == name]


def sections(path):
    """Name to (address, offset, size)."""
    rows = re.findall(r"\] (\S+) +\S+ +(\w{8,16}) (\w{6,}) (\w{6,})", run("readelf", "-SW", path))
    return {name: tuple(int(n, 16) for n in numbers) for name, *numbers in rows}


def offset_finder(path):
    rows = re.findall(r"LOAD +(\w+) (\w+) \w+ (\w+)", run("readelf", "-lW", path))
    segments = [[int(n, 16) for n in row] for row in rows]
    return lambda address: next(address - start + offset for offset, start, size in segments
                                if start <= address < start + size)


def functions(path):
    """(name, first offset, end offset) of each function with a size, according to readelf."""
    offset_of = offset_finder(path)
    # Type 10 is IFUNC, in a file that is not marked as GNU's.
    rows = re.findall(r": (\w+) +(\w+) (?:I?FUNC|<OS specific>: 10) +\w+ +\w+ +\d+ ([^@\s]+)",
                      run("readelf", "-sW", path))
    return [(name, offset_of(int(address, 16)), offset_of(int(address, 16)) + int(size, 0))
            for address, size, name in rows if size != "0"]
