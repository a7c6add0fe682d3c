"""The one rule by which every profiler's stacks are judged whole.

A stack is whole when its outermost frame is where a thread begins: the entry point of the program
or of the dynamic loader, or libc's clone. In stripped files those places are found with readelf.
"""
import re
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from measuring import Unmeasurable, installed, output_of
from stacks import Frame, Stack

ROOT_NAME = re.compile(r"_start|_dl_start_user|(__GI_)?_*clone3?|thread_start")
# Inside these the old user stack is gone, or about to be, for every tool.
NO_USER_STACK = re.compile(r"do_exit|\w*sys_execve(at)?|do_execveat_common\b.*|bprm_execve\b.*")
# The loader's entry has no unwind data to give its size; its last call ends within this.
ENTRY_BYTES = 80


def file_offset(program_headers: str, address: int) -> int:
    for fields in re.findall(r"LOAD +(\S+) +(\S+) +\S+ +(\S+)", program_headers):
        offset, start, size = (int(field, 16) for field in fields)
        if start <= address < start + size:
            return address - start + offset
    raise Unmeasurable(f"readelf shows no segment that holds {address:#x}")


@cache
def entry_code(program: Path) -> list[range]:
    headers = output_of([installed("readelf"), "-lW", program])
    [entry] = re.findall(r"Entry point (\S+)", headers)
    start = file_offset(headers, int(entry, 16))
    return [range(start, start + ENTRY_BYTES)]


@cache
def thread_start_code(libc: Path) -> list[range]:
    """The functions whose unwind data says that they have no caller."""
    headers = output_of([installed("readelf"), "-lW", libc])
    frames = output_of([installed("readelf"), "--debug-dump=frames,no-follow-links", libc])
    ranges = []
    for record in frames.split("\n\n"):
        span = re.search(r" FDE .* pc=(\w+)\.\.(\w+)", record)
        if span and re.search(r"DW_CFA_undefined: r\d+ \((rip|x30)\)", record):
            start, end = int(span[1], 16), int(span[2], 16)
            offset = file_offset(headers, start)
            ranges.append(range(offset, offset + end - start))
    return ranges


class Roots:
    def __init__(self, programs: Iterable[Path]) -> None:
        # We run on the same libc and loader as the distribution's other programs.
        maps = Path("/proc/self/maps").read_text()
        libc, loader = (Path(re.findall(rf"/\S*/{name}\S*", maps)[0])
                        for name in (r"libc\.so", "ld-linux"))
        self._code = {path.resolve().name: entry_code(path) for path in (*programs, loader)}
        self._code[libc.name] = thread_start_code(libc)

    def holds(self, frame: Frame) -> bool:
        return bool(ROOT_NAME.fullmatch(frame.name)) or any(
            frame.offset in code for code in self._code.get(frame.file, []))

    def count(self, stacks: Iterable[Stack]) -> tuple[int, int]:
        """The samples that are whole, and all that should be: those outside exec and exit."""
        judged = [stack for stack in stacks if not any(map(NO_USER_STACK.fullmatch, stack.kernel))]
        whole = [stack for stack in judged if stack.user and self.holds(stack.user[0])]
        return sum(stack.samples for stack in whole), sum(stack.samples for stack in judged)
