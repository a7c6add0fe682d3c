"""What the daemon costs on a busy machine, whether that levels off, and how long queries take."""
import os
import re
import shutil
import signal
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from descriptors import bpf_statistics, map_bytes, program_time, running_seconds
from measuring import (MIB, WORKLOADS, Bench, Process, Unmeasurable, compiled, installed,
                       interleave, output_of)
from programs import over_and_over
from results import Figure, Target, at_most, print_table

MINUTE, HOUR, DAY = 60, 3600, 86400
HERTZ = 99
BINARIES = 2000
LIBRARIES = 1000
BUILD_ID = b"to be replaced, 20 B"
# Each lives for three sampling periods, so that it is all but sure to be seen.
SHORT_PROGRAM = "#include <time.h>\nint main(void) { while (clock() < 3 * CLOCKS_PER_SEC / HZ); }\n"


@dataclass(frozen=True)
class Usage:
    """Memory is in MiB. Pages of maps that the loader has touched count twice."""
    seconds: float
    loader_seconds: float
    bpf_seconds: float
    memory: float
    peak_memory: float
    descriptors: int


def usage_of(pid: int) -> Usage:
    process = Path(f"/proc/{pid}")
    status = dict(line.split(":", 1) for line in (process / "status").read_text().splitlines())
    resident, peak = (int(status[key].split()[0]) * 1024 for key in ("VmRSS", "VmHWM"))
    maps = map_bytes(pid)
    return Usage(time.monotonic(), running_seconds(pid), program_time(pid).nanoseconds / 1e9,
                 (resident + maps) / MIB, (peak + maps) / MIB, len(os.listdir(process / "fd")))


def newest_window(store: Path) -> str:
    return max((path.name for path in store.glob("*_window_*")), default="")


def wait_for_window(daemon: Process, store: Path) -> None:
    newest, due = newest_window(store), time.monotonic()

    def closed() -> bool:
        nonlocal due
        if time.monotonic() < due:
            return False
        due = time.monotonic() + 0.2
        return newest_window(store) != newest

    daemon.wait_until(closed, "write a window")


@contextmanager
def daemon_on(bench: Bench, store: Path, *options: str) -> Iterator[Process]:
    with Process([bench.bpfprof, "daemon", "--store", store, *options]) as daemon:
        wait_for_window(daemon, store)
        yield daemon
        daemon.send(signal.SIGTERM)
        daemon.finish()


def make_history(bench: Bench, store: Path, start: int, length: int, count: int,
                 *options: str) -> None:
    """Two busy CPUs' samples, drawn by Zipf's law from 20,000 stacks of 24 frames."""
    probe = bench.bpfprof.parent / "tests/probes/history"
    if not probe.exists():
        raise Unmeasurable(f"there is no {probe}: run make test-programs")
    samples = 2 * HERTZ * length // (20 if bench.quick else 1)
    output_of([probe, "-s", str(samples), *options, store, str(start), str(length), str(count)])


def measure_cost(bench: Bench, unmerged: Path, cpus: int) -> tuple[Usage, Usage]:
    """The store starts with an hour to add up, so that the peak includes the largest merge."""
    store = bench.scratch / "cost"
    shutil.rmtree(store, ignore_errors=True)
    shutil.copytree(unmerged, store)
    with ExitStack() as stack:
        for _ in range(cpus):
            stack.enter_context(Process(over_and_over(
                [installed("python3"), WORKLOADS / "records.py", "3"])))
        daemon = stack.enter_context(daemon_on(bench, store))
        daemon.wait_until(lambda: any(store.glob("*_hour_*")), "add up an hour")
        wait_for_window(daemon, store)
        before = usage_of(daemon.pid)
        for _ in range(1 if bench.quick else 6):
            wait_for_window(daemon, store)
        after = usage_of(daemon.pid)
    return before, after


def cost(bench: Bench) -> list[Target]:
    cpus = len(os.sched_getaffinity(0))
    unmerged = bench.scratch / "unmerged"
    make_history(bench, unmerged, int(time.time()) // HOUR * HOUR - HOUR, 10, 360, "-t", "0")
    with bpf_statistics():
        rounds = [measure_cost(bench, unmerged, cpus) for _ in range(bench.rounds(3))]

    def percent(*parts: str) -> Figure:
        return Figure(100 * sum(getattr(after, part) - getattr(before, part) for part in parts)
                      / (after.seconds - before.seconds) / cpus for before, after in rounds)

    both = percent("bpf_seconds", "loader_seconds")
    peak = Figure(after.peak_memory for _, after in rounds)
    print_table(f"The daemon with its defaults, beside Python on each of {cpus} CPUs. Time is in "
                "percent of a core per busy CPU.",
                ["BPF", "Loader", "Both", "MiB with the maps", "At the peak, merging an hour"],
                [[f"{percent('bpf_seconds'):.3f}", f"{percent('loader_seconds'):.3f}",
                  f"{both:.3f}", f"{Figure(after.memory for _, after in rounds):.1f}",
                  f"{peak:.1f}"]])
    return [at_most("time per busy CPU", both, 0.5, "%"),
            at_most("peak memory with the maps", peak, 64, " MiB")]


def plateau(bench: Bench) -> list[Target]:
    source, original, store = (bench.scratch / name for name in ("short.c", "short", "plateau"))
    source.write_text(SHORT_PROGRAM)
    # Fewer binaries would not fill the daemon's caches, so a quick run has shorter ones.
    hertz = 999 if bench.quick else HERTZ
    output_of([installed("gcc"), "-O2", f"-DHZ={hertz}", "-o", original, source])
    quarter = BINARIES // 4
    readings = []
    with daemon_on(bench, store, "-I", "1s", "-F", str(hertz)) as daemon:
        for number in range(1, 4 * quarter + 1):
            copy = Path(shutil.copy(original, bench.scratch / f"short-{number}"))
            output_of([copy])
            copy.unlink()
            if number % quarter == 0:
                readings.append(usage_of(daemon.pid))
    stacks = output_of([bench.bpfprof, "report", "--store", store, "-f"]).splitlines()
    seen = len({line.split(";")[0] for line in stacks if line.startswith("short-")})
    if seen < 0.9 * 4 * quarter:
        raise Unmeasurable(f"the daemon saw only {seen} of {4 * quarter} binaries")
    print_table("The daemon while distinct binaries come and go",
                ["Binaries", "MiB with the maps", "Descriptors"],
                [[str(quarter * (i + 1)), f"{usage.memory:.1f}", str(usage.descriptors)]
                 for i, usage in enumerate(readings)])

    def growth(field: str) -> Figure:
        values = [getattr(usage, field) for usage in readings]
        return Figure([max(values[2:]) / max(values[:2])])

    return [at_most("memory, second half of the binaries against the first", growth("memory"),
                    1.05, "x"),
            at_most("descriptors, the same", growth("descriptors"), 1.1, "x")]


def measure_libraries(bench: Bench, command: list[Path]) -> tuple[float, float]:
    """Percent of a core, in BPF and in user space, once two windows have met the libraries."""
    store = bench.scratch / "libraries"
    shutil.rmtree(store, ignore_errors=True)
    with Process(command), daemon_on(bench, store) as daemon:
        if not bench.quick:
            wait_for_window(daemon, store)
        before = usage_of(daemon.pid)
        for _ in range(1 if bench.quick else 3):
            wait_for_window(daemon, store)
        after = usage_of(daemon.pid)
    table = output_of([bench.bpfprof, "report", "--store", store, "-s", "dso,symbol"])
    seen = len(re.findall(r"hot-\d+\.so +\[\.\] hot_work", table))
    if seen < LIBRARIES / (10 if bench.quick else 2):
        raise Unmeasurable(f"the daemon named the work of only {seen} of {LIBRARIES} libraries")
    scale = 100 / (after.seconds - before.seconds)
    return (scale * (after.bpf_seconds - before.bpf_seconds),
            scale * (after.loader_seconds - before.loader_seconds))


def libraries(bench: Bench) -> list[Target]:
    """Each is a file of its own with its own build id, and has a library's worth of functions."""
    image = compiled(bench, "hot_library.c", "hot.so", "-shared", "-fPIC",
                     f"-Wl,--build-id=0x{BUILD_ID.hex()}").read_bytes()
    paths = [bench.scratch / f"hot-{number}.so" for number in range(LIBRARIES)]
    for number, path in enumerate(paths):
        path.write_bytes(image.replace(BUILD_ID, b"%020d" % number))
    command = [compiled(bench, "hot_libraries.c", "hot-libraries"), *paths]
    with bpf_statistics():
        rounds = [measure_libraries(bench, command)
                  for _ in range(bench.rounds(1 if bench.lean else 3))]
    bpf, user = (Figure(part) for part in zip(*rounds))
    print_table(f"The daemon with its defaults, beside a thread that goes round {LIBRARIES:,} "
                "libraries, in percent of a core", ["BPF", "User space", "Both"],
                [[f"{bpf:.2f}", f"{user:.2f}", f"{bpf + user:.2f}"]])
    return [at_most(f"time with {LIBRARIES:,} hot libraries", bpf + user, 1, "%")]


def query_seconds(bench: Bench, store: Path, since: int) -> float:
    start = time.perf_counter()
    output_of([bench.bpfprof, "report", "--store", store, "--since", f"@{since}"])
    return time.perf_counter() - start


def queries(bench: Bench) -> list[Target]:
    """Asked at half past, when neither span is made of whole hours."""
    store = bench.scratch / "day"
    now = int(time.time()) // HOUR * HOUR - 30 * MINUTE
    # What would by now have been merged is written by the minute, which comes to the same.
    make_history(bench, store, now - DAY - 30 * MINUTE, MINUTE, 23 * 60 + 30, "-t", "120")
    make_history(bench, store, now - HOUR, 10, 360, "-t", "360")
    times = {name: Figure(values) for name, values in interleave(bench.rounds(5), {
        "the last hour": partial(query_seconds, bench, store, now - HOUR),
        "the last day": partial(query_seconds, bench, store, now - DAY)}).items()}
    size = sum(path.stat().st_size for path in store.iterdir()) / MIB
    print_table(f"report --store, from a made-up day of {size:.0f} MiB", ["Span", "Seconds"],
                [[name, f"{figure:.2f}"] for name, figure in times.items()])
    return [at_most("a day's query against an hour's",
                    times["the last day"] / times["the last hour"], 3, "x")]


def run(bench: Bench) -> list[Target]:
    return [target for part in (cost, plateau, libraries, queries)
            if bench.only.search(part.__name__) for target in part(bench)]
