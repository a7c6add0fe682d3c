"""The distribution's own programs, each with a bounded job, and the ways to profile them."""
import signal
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from measuring import (WORKLOADS, Bench, Command, Process, Workload, held_back, installed,
                       output_of, stopping_first)
from profilers import Profiler


@dataclass(frozen=True)
class Job:
    name: str
    command: Command
    # The files that it executes, and the names of its threads; with none, all threads count.
    programs: list[Path]
    comms: list[str]
    # For a server: puts it under load, then tells it to exit.
    drive: Callable[[Process], None] = lambda server: None


def alias(bench: Bench, program: str) -> Path:
    """A link that gives the program's threads a name of their own, to be told apart under -a."""
    link = bench.scratch / f"bench-{program}"[:15]
    link.unlink(missing_ok=True)
    link.symlink_to(installed(program))
    return link


def single_process(bench: Bench, program: str, *arguments: str | Path) -> Job:
    link = alias(bench, program)
    return Job(program, [link, *arguments], [link], [link.name])


def scale(bench: Bench) -> int:
    return 1 if bench.quick else 3


def xz(bench: Bench) -> Job:
    data = bench.scratch / "xz-input"
    data.write_bytes(installed("python3").read_bytes()[:scale(bench) * 2_000_000])
    return single_process(bench, "xz", "-6", "-T1", "--stdout", data)


def sqlite3(bench: Bench) -> Job:
    return single_process(bench, "sqlite3", ":memory:", f".parameter set @scale {scale(bench)}",
                          f".read '{WORKLOADS / 'queries.sql'}'")


def perl(bench: Bench) -> Job:
    return single_process(bench, "perl", WORKLOADS / "words.pl", str(scale(bench)))


def python3(bench: Bench) -> Job:
    return single_process(bench, "python3", WORKLOADS / "records.py", str(scale(bench)))


def node(bench: Bench) -> Job:
    return single_process(bench, "node", WORKLOADS / "records.js", str(scale(bench)))


def clang(bench: Bench) -> Job:
    return single_process(bench, "clang", "-O0" if bench.quick else "-O2", "-c",
                          WORKLOADS / "grep.cc", "-o", bench.scratch / "grep.o")


def gxx(bench: Bench) -> Job:
    driver = alias(bench, "g++")
    cc1plus = Path(output_of([driver, "-print-prog-name=cc1plus"]).strip())
    return Job("g++", [driver, "-O0" if bench.quick else "-O2", "-c", WORKLOADS / "grep.cc",
                       "-o", bench.scratch / "grep.o"],
               [driver, cc1plus, installed("as")], [])


def rustc(bench: Bench) -> Job:
    link = alias(bench, "rustc")
    return Job("rustc", [link, f"-Copt-level={0 if bench.quick else 2}", "--emit=obj",
                         WORKLOADS / "tables.rs", "-o", bench.scratch / "tables.o"], [link], [])


COMPILERS = {"clang": clang, "g++": gxx, "rustc": rustc}


def redis(bench: Bench) -> Job:
    link, socket = alias(bench, "redis-server"), bench.scratch / "redis.socket"
    load: Command = [installed("redis-benchmark"), "-s", socket, "-q", "-P", "8", "-r", "10000",
                     "-n", str(scale(bench) * 50_000), "-t", "set,get,lpush,sadd,hset,zadd"]
    shutdown: Command = [installed("redis-cli"), "-s", socket, "shutdown", "nosave"]

    def drive(server: Process) -> None:
        server.wait_until(socket.exists, "listen")
        output_of(load)
        output_of(shutdown)

    return Job("redis-server",
               [link, "--port", "0", "--unixsocket", socket, "--save", "", "--dir", bench.scratch],
               [link],
               [link.name, "bio_close_file", "bio_aof_fsync", "bio_aof", "bio_lazy_free",
                "jemalloc_bg_thd"], drive)


def gcc(bench: Bench) -> Job:
    """cc1 and as keep their names, so under -a another build on the machine would be counted."""
    driver, shell = alias(bench, "gcc"), alias(bench, "sh")
    cc1 = Path(output_of([driver, "-print-prog-name=cc1"]).strip())
    loop = 'n=0; while [ $((n += 1)) -le 40 ]; do "$@" || exit; done'
    return Job("40 gcc runs",
               [shell, "-c", loop, "sh", driver, "-O0" if bench.quick else "-O2", "-c",
                WORKLOADS / "deep.c", "-o", bench.scratch / "deep.o"],
               [shell, driver, cc1, installed("as")], [shell.name, driver.name, "cc1", "as"])


def over_and_over(command: Command) -> Command:
    return [installed("sh"), "-c", 'while "$@"; do :; done', "sh", *command]


def once(command: Command) -> Workload:
    return partial(held_back, stopping_first(command))


def repeated(command: Command) -> Workload:
    return once(over_and_over(command))


def go_server(bench: Bench) -> Workload:
    """Its clients are another process, which is not profiled."""
    program, printed = bench.scratch / "bench-go", bench.scratch / "address"
    output_of([installed("env"), f"GOCACHE={bench.scratch / 'go-cache'}", f"HOME={bench.scratch}",
               installed("go"), "build", "-o", program, WORKLOADS / "server.go"])

    @contextmanager
    def start() -> Iterator[Process]:
        with Process([program], printed) as server:
            server.wait_until(lambda: printed.read_text().endswith("\n"), "listen")
            server.send(signal.SIGSTOP)
            server.wait_until_stopped()
            with Process([program, printed.read_text().strip()]) as clients:
                yield server
                if not clients.running():
                    clients.finish()

    return start


REAL = (*COMPILERS, "Go server", "Python")


def real(bench: Bench, name: str, how: Callable[[Command], Workload]) -> Workload:
    """One of REAL. `how` is `once` or `repeated`; a server never ends."""
    if name == "Go server":
        return go_server(bench)
    return how({**COMPILERS, "Python": python3}[name](bench).command)


def profile_launched(profiler: Profiler, job: Job) -> None:
    with profiler.start(["--", *job.command]) as tool:
        job.drive(tool)
        tool.finish()


def profile_by_pid(profiler: Profiler, job: Job) -> None:
    with Process(job.command) as workload:
        # Let it get going, then hold it, lest a tool that is slow to start miss the work.
        time.sleep(0.05)
        workload.send(signal.SIGSTOP)
        with profiler.attached(["-p", str(workload.pid)]):
            workload.send(signal.SIGCONT)
            job.drive(workload)
            workload.finish()


def profile_machine(profiler: Profiler, job: Job) -> None:
    with profiler.attached(["-a"]), Process(job.command) as workload:
        job.drive(workload)
        workload.finish()


MODES = {"launched": profile_launched, "-p": profile_by_pid, "-a": profile_machine}
