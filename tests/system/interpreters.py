"""What the tests of Ruby, PHP and Perl share."""
import functools
import re
import shutil
from pathlib import Path

import pytest

from harness import new_directory, profile, started
from support import ROOT, need

# Native frames between two of a program's.
NATIVE = r"(?:[^;]+;)*?"


def long(*versions):
    return [pytest.param(version, marks=pytest.mark.long) for version in versions]


def interpreter(language, version="system"):
    if version == "system":
        need(language)
        return Path(shutil.which(language))
    path = ROOT / f"build/runtimes/{language}-{version}/bin/{language}"
    if not path.exists():
        pytest.skip(f"needs {language} {version}: run tools/fetch-runtimes --long")
    return path


@functools.cache
def recorded(*command):
    return profile("--no-inline", "-s", "dso,symbol,srcline", "--", *command, "everything")


def line_of(script, comment):
    [number] = [number for number, text in enumerate(script.read_text().split("\n"), 1)
                if text.endswith(comment)]
    return number


def hottest_line(result, symbol):
    return max((row for row in result.rows if row["symbol"] == symbol),
               key=lambda row: row["total"])["srcline"]


def assert_calls(folded, scenes):
    """Each line of `scenes` is a pattern for the end of a stack that ran for 60 ms."""
    missing = [scene for scene in map(str.strip, scenes.strip().split("\n"))
               if folded.ms(rf"^[^;]+;(?!\[truncated\])(.*;)?{scene}(;|$)") < 40]
    assert not missing, folded


def assert_new_code_has_its_own_name(folded, least):
    pairs = {match.groups() for stack in folded.stacks
             if (match := re.search(r"maker_(\d+);[^;]*made_(\d+);", stack))}
    assert len(pairs) >= least and all(maker == made for maker, made in pairs), pairs


def attached(*command, seconds=0.3, event="cpu-clock"):
    """The profile of a program from when it has printed a line, and that line."""
    with started(*command) as process:
        line = process.stdout.readline()
        return profile("--no-inline", "-p", process.pid, seconds, event=event), line


def patched(path, old, new):
    """A copy of a file, under its own name."""
    copy = new_directory() / path.name
    assert re.search(old, path.read_bytes(), re.DOTALL)
    copy.write_bytes(re.sub(old, new, path.read_bytes(), flags=re.DOTALL))
    copy.chmod(0o755)
    return copy


def contained(program, *arguments):
    """A command that runs a copy of a program which exists only in its own namespaces."""
    need("unshare", "mount")
    place = new_directory()
    return ["unshare", "--mount", "--pid", "--fork", "sh", "-ec",
            f'mount -t tmpfs none {place}; cp "$0" {place}/app; exec {place}/app "$@"',
            program, *arguments]


def announced(name):
    """To put before a command: its name has a runtime's walker loaded before anything runs."""
    link = new_directory() / name
    link.symlink_to(shutil.which("env"))
    return link
