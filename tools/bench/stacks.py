"""Each profiler's stacks, read into one form so that one rule can judge them all."""
import os
import re
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Frame:
    """A function's name, a place in a file (by its base name), or both."""
    name: str = ""
    file: str = ""
    offset: int = 0


@dataclass
class Stack:
    """Frames run from the root to the leaf."""
    comm: str
    samples: int
    user: list[Frame] = field(default_factory=list)
    kernel: list[str] = field(default_factory=list)


def from_folded(text: str) -> list[Stack]:
    stacks = []
    for line in text.splitlines():
        path, samples = line.rsplit(" ", 1)
        comm, *names = path.split(";")
        stack = Stack(comm, int(samples))
        for name in names:
            if name.endswith("_[k]"):
                stack.kernel.append(name.removesuffix("_[k]"))
            elif place := re.fullmatch(r"\[(.+)\+0x([0-9a-f]+)\]", name):
                stack.user.append(Frame(file=place[1], offset=int(place[2], 16)))
            else:
                stack.user.append(Frame(name))
        stacks.append(stack)
    return stacks


def from_perf_script(text: str) -> list[Stack]:
    """Read `perf script -F comm,ip,sym,dso`, which gives user addresses as file offsets."""
    stacks: list[Stack] = []
    for line in text.splitlines():
        if frame := re.fullmatch(r"\t *([0-9a-f]+) (.*) \((.*)\)", line):
            address, name, path = int(frame[1], 16), frame[2], frame[3]
            if address >> 63 and not stacks[-1].user:
                stacks[-1].kernel.insert(0, name)
            # perf ends some complete DWARF walks with the address -1, which is not a frame.
            elif address != 2**64 - 1:
                stacks[-1].user.insert(0, Frame(name, os.path.basename(path), address))
        elif line.strip():
            stacks.append(Stack(line.strip(), 1))
    return stacks


def from_bpftrace(text: str) -> list[Stack]:
    """Read a printed `@[comm, kstack, ustack] = count()`."""
    def names(frames: str) -> list[str]:
        return [frame.partition("+")[0] for frame in reversed(frames.split())]

    entries = re.findall(r"^@\[([^,]*),([^,]*),(.*?)\]: (\d+)$", text, re.MULTILINE | re.DOTALL)
    return [Stack(comm, int(samples), [Frame(name) for name in names(user)], names(kernel))
            for comm, kernel, user, samples in entries]
