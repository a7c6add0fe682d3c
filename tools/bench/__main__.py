"""Measure bpfprof beside its peers. Exits with 1 unless every target was measured and met."""
import argparse
import importlib
import os
import re
import signal
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from measuring import Bench, Unmeasurable
from results import Target

# A section is a module here with run(), which prints its table and returns its targets.
MODULES = [importlib.import_module(path.stem)
           for path in sorted(Path(__file__).parent.glob("[a-z]*.py"))]
SECTIONS: dict[str, Callable[[Bench], list[Target]]] = {
    module.__name__: module.run for module in MODULES if hasattr(module, "run")}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="tools/bench", description=__doc__)
    parser.add_argument("sections", nargs="*", metavar="SECTION",
                        help=f"any of {', '.join(SECTIONS)}; default: all")
    parser.add_argument("--quick", action="store_true", help="one round of short runs")
    parser.add_argument("--lean", action="store_true",
                        help="only the tools that the targets of cost need, and one round of "
                             "each real program")
    parser.add_argument("--long", action="store_true", help="also the runs of 20 minutes")
    parser.add_argument("--rounds", type=int, metavar="N", help="runs per figure; default: 3 or 5")
    parser.add_argument("--only", default="", metavar="REGEX",
                        help="of the real programs' rows, only those that match")
    arguments = parser.parse_args()
    for name in arguments.sections:
        if name not in SECTIONS:
            parser.error(f"no section '{name}': choose from {', '.join(SECTIONS)}")
    if arguments.rounds is not None and arguments.rounds < 1:
        parser.error("--rounds must be at least 1")
    try:
        arguments.only = re.compile(arguments.only)
    except re.error as error:
        parser.error(f"--only: {error}")
    return arguments


def main() -> int:
    os.environ["BPFPROF_CONFIG"] = os.devnull
    os.environ.pop("DEBUGINFOD_URLS", None)
    arguments = parse_arguments()
    build = Path(os.environ.get("BPFPROF_BUILD", Path(__file__).resolve().parents[2] / "build"))
    bpfprof = build.resolve() / "bpfprof"
    if not bpfprof.exists():
        sys.exit(f"bench: there is no {bpfprof}: run make")
    if os.geteuid() != 0:
        sys.exit("bench: BPF needs root: run tools/quickstart bench")

    machine = os.uname()
    print(f"Linux {machine.release} on {machine.machine}, {os.cpu_count()} CPUs, "
          f"load {os.getloadavg()[0]:.1f}. Figures are median (least-most).")
    passed = True
    for name in arguments.sections or SECTIONS:
        print(f"\n== {name} ==", flush=True)
        with tempfile.TemporaryDirectory(prefix="bpfprof-bench-") as scratch:
            bench = Bench(bpfprof, Path(scratch), arguments.quick, arguments.rounds, arguments.only,
                          arguments.lean, arguments.long)
            try:
                targets = SECTIONS[name](bench)
            except Unmeasurable as reason:
                print(f"NOT MEASURED: {reason}")
                passed = False
                continue
        for target in targets:
            print(target)
            passed &= target.met
    return 0 if passed else 1


if __name__ == "__main__":
    # Unwind on either signal, so that no workload or profiler is left behind.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit(130)
