"""What the kernel says about the BPF programs, maps and perf events that a process holds."""
import ctypes
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from measuring import Unmeasurable

BPF_STATS_RUN_TIME = 0
CPUCLOCK_SCHED = 2


@contextmanager
def bpf_statistics() -> Iterator[None]:
    """Have programs timed. Unlike the sysctl, this ends with us, however we end."""
    descriptor = ctypes.CDLL("libbpf.so.1").bpf_enable_stats(BPF_STATS_RUN_TIME)
    if descriptor < 0:
        raise Unmeasurable(f"cannot enable BPF statistics: {os.strerror(-descriptor)}")
    try:
        yield
    finally:
        os.close(descriptor)


def held(pid: int, kind: str) -> list[dict[str, str]]:
    """The fdinfo of each descriptor of one kind; descriptors and the process may go meanwhile."""
    found = []
    with suppress(OSError):
        for number in os.listdir(f"/proc/{pid}/fd"):
            with suppress(OSError):
                if os.readlink(f"/proc/{pid}/fd/{number}") == f"anon_inode:{kind}":
                    lines = Path(f"/proc/{pid}/fdinfo/{number}").read_text().splitlines()
                    found.append(dict(line.partition(":\t")[::2] for line in lines))
    return found


def sum_over_objects(pid: int, kind: str, field: str) -> int:
    """Count an object once, however many descriptors lead to it."""
    key = f"{kind}_id"
    values = {info[key]: int(info[field]) for info in held(pid, f"bpf-{kind}") if key in info}
    return sum(values.values())


@dataclass(frozen=True)
class ProgramTime:
    nanoseconds: int
    runs: int

    def __sub__(self, earlier: "ProgramTime") -> "ProgramTime":
        return ProgramTime(self.nanoseconds - earlier.nanoseconds, self.runs - earlier.runs)


def program_time(pid: int) -> ProgramTime:
    return ProgramTime(sum_over_objects(pid, "prog", "run_time_ns"),
                       sum_over_objects(pid, "prog", "run_cnt"))


def map_bytes(pid: int) -> int:
    return sum_over_objects(pid, "map", "memlock")


def running_seconds(pid: int) -> float:
    """The CPU time of all threads and descendants, those that have ended included."""
    # As clock_getcpuclockid(3) makes it.
    seconds = time.clock_gettime(~pid << 3 | CPUCLOCK_SCHED)
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    seconds += (int(fields[13]) + int(fields[14])) / os.sysconf("SC_CLK_TCK")  # cutime, cstime
    for thread in os.listdir(f"/proc/{pid}/task"):
        with suppress(OSError):
            for child in Path(f"/proc/{pid}/task/{thread}/children").read_text().split():
                with suppress(OSError):
                    seconds += running_seconds(int(child))
    return seconds
