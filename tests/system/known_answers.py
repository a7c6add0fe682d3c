"""Workloads whose profiles are known in advance: the sections of cases/*.ini.

build       a shell script, as for harness.build()
run         a command, or a shell script of several lines, run where the build was
expect      lines of `MIN MAX PATTERN`, as for Folded.expect()
call-graph  the modes in which all this holds; by default only auto
options     more of bpfprof's
needs       programs beside gcc, and x86-64 if the workload runs nowhere else
"""
import configparser
import shlex
from pathlib import Path

from harness import build, need_x86
from support import need


class Case:
    def __init__(self, section):
        self.expect = section["expect"]
        self.modes = section.get("call-graph", "auto").split()
        self.options = section.get("options", "").split()
        script = section["run"]
        self.command = ["sh", "-ec", script] if "\n" in script else shlex.split(script)
        self._needs = section.get("needs", "").split()
        self._build = section["build"]

    def build(self):
        """Returns the directory to run the command in."""
        if "x86-64" in self._needs:
            need_x86()
        need("gcc", *(tool for tool in self._needs if tool != "x86-64"))
        return build(self._build)


def _read_cases():
    for path in sorted(Path(__file__).with_name("cases").glob("*.ini")):
        parser = configparser.ConfigParser(interpolation=None, comment_prefixes=["#"])
        parser.read(path)
        for name in parser.sections():
            yield name, Case(parser[name])


CASES = dict(_read_cases())
