"""The share of whole stacks in programs of many kinds, each run for a second or so."""
import re
import shlex
import shutil
from dataclasses import replace
from pathlib import Path

import programs
from measuring import FREQUENCY, WORKLOADS, Bench, Unmeasurable, installed, output_of
from profilers import Bpfprof
from programs import Job
from results import Figure, Target, at_least, print_table
from roots import Roots
from stacks import Frame, Stack

TARGET_PERCENT = 99
PATTERN = "-f lavfi -i testsrc2=s=640x360"
FFMPEG = "ffmpeg -v error -nostdin"
LOOP_IN_LUA = "'local t = {} for i = 1, 1e10 do t[i % 999] = (\"%d\"):format(i):rep(3) end'"

# Each runs in the scratch directory until it is stopped. The first word is the program.
COMMANDS = {
    "openssl, AES-GCM": "openssl speed -evp aes-128-gcm -bytes 16384",
    "openssl, RSA": "openssl speed rsa2048",
    "openssl, ECDSA": "openssl speed ecdsap256",
    "openssl, ChaCha20": "openssl speed -evp chacha20-poly1305 -bytes 16384",
    "gpg (libgcrypt)": "gpg --homedir . --print-md sha512 /dev/zero",
    "sha256sum": "sha256sum /dev/zero",
    "factor (GMP)": f"factor {(2 ** 127 - 1) * (2 ** 107 - 1)}",
    "gzip": "gzip -9 -c /dev/stdin </dev/urandom",
    "bzip2": "bzip2 -c </dev/urandom",
    "xz": "xz -T2 -c </dev/urandom",
    "zstd": "zstd -b3 -i9 binary",
    "lz4": "lz4 -b9 -i9 binary",
    "brotli": "brotli -c binary",
    "x264": "x264 --quiet --input-res 640x360 -o /dev/null /dev/urandom",
    "ffmpeg, x265": f"{FFMPEG} {PATTERN} -c:v libx265 -f null -",
    "ffmpeg, VP9": f"{FFMPEG} {PATTERN} -c:v libvpx-vp9 -f null -",
    "ffmpeg, decoding H.264": f"{FFMPEG} -stream_loop -1 -i h264.mkv -f null -",
    "ffmpeg, decoding AV1": f"{FFMPEG} -stream_loop -1 -i av1.mkv -f null -",
    "lame": "lame --quiet -r - /dev/null </dev/urandom",
    "flac": "flac -s -8 -c --force-raw-format --endian=little --sign=signed --channels=2 --bps=16 "
            "--sample-rate=44100 - </dev/urandom",
    "NumPy (OpenBLAS)": "python3 -c 'import numpy\na = numpy.random.rand(500, 500)\n"
                        "while True: numpy.linalg.solve(a @ a, a)'",
    "greenlet": "python3 -c 'from greenlet import greenlet\ndef work():\n"
                " while True: sum(range(999)); main.switch()\n"
                "main = greenlet.getcurrent(); other = greenlet(work)\nwhile True: other.switch()'",
    "sqlite3": f"sqlite3 :memory: '.parameter set @scale 9' '.read {WORKLOADS}/queries.sql'",
    "git": "git diff --no-index --text --patience --word-diff binary /bin/bash",
    "jq": "jq -n 'range(1e9) | {a: ., b: tostring} | tojson'",
    "gawk": "gawk 'BEGIN { for (;;) a[i++ % 9999] = sprintf(\"%x\", i) }'",
    "bash": "bash -c 'while :; do a=$((a + 1)); b=${a//1/2}; done'",
    "bc": "bc -l pi.bc",
    "lua": f"lua5.4 -e {LOOP_IN_LUA}",
    "busybox (static glibc)": "busybox awk 'BEGIN { for (;;) a[i++ % 9999] = i \"x\" }'",
    "ripgrep (Rust)": r"rg -a -c '\w{3}\d+\s\w{9}' /dev/stdin </dev/urandom",
    "hugo (Go with cgo)": "hugo --quiet --renderToMemory --source site",
    "ocamlopt (OCaml)": "ocamlopt.opt -c large.ml",
    "shellcheck (Haskell)": "shellcheck large.sh",
    "musl, static": "./musl-static",
    "musl, shared": "./musl-shared",
    "chromium": "/usr/lib/chromium/chromium --headless --no-sandbox --disable-gpu "
                "--user-data-dir=chromium --dump-dom page.html",
}
# docs/stacks.md says why. They are measured, and have no target.
EXCUSED = {"shellcheck (Haskell)"}

TEXTS = {
    "pi.bc": "scale = 20000; 4 * a(1)\n",
    "large.ml": "".join(f"let f{n} l = " + " + ".join(["List.fold_left (fun a x -> x) 1 l"] * 20)
                        + "\n" for n in range(300)),
    "large.sh": "#!/bin/sh\n" + 'for f in *; do [ -f "$f" ] && cat "$f"; done\n' * 3000,
    "page.html": "<body><script>for (;;) { document.body.innerHTML = '<p>a <b>b</b>'.repeat(999);"
                 " document.body.offsetHeight }</script>",
    "site/config.toml": "",
    "site/layouts/index.html": '{{ (resources.Get "a.scss" | toCSS).Content }}',
    "site/assets/a.scss": "@for $i from 1 through 300000 { .a#{$i} { width: $i * 2px } }",
}
VIDEOS = {"h264.mkv": "libx264", "av1.mkv": "libaom-av1 -usage realtime -cpu-used 8"}
# Where goroutines, Go's scheduler, musl's threads and greenlets begin.
OTHER_ROOTS = re.compile(r"runtime\.(goexit|mstart|mcall|morestack|rt0_go)(\.abi0)?"
                         r"|greenlet::UserGreenlet::(inner_bootstrap|g_initialstub)")


class AllRoots(Roots):
    def __init__(self, files: list[Path], musl: list[Path]) -> None:
        super().__init__(files)
        # musl has no unwind data to show where its threads begin: xor %ebp; pop %rdi; call *%r9
        self._threads = {path.resolve().name: path.read_bytes().find(b"\x31\xed\x5f\x41\xff\xd1")
                         for path in musl}

    def holds(self, frame: Frame) -> bool:
        return (super().holds(frame) or bool(OTHER_ROOTS.fullmatch(frame.name))
                or -64 < frame.offset - self._threads.get(frame.file, -64) < 6)


def native_stacks(profiler: Bpfprof) -> list[Stack]:
    """Until Python's walker is loaded, a mark stands above even a whole native stack."""
    return [replace(stack, user=[frame for frame in stack.user if frame.name != "[truncated]"])
            for stack in profiler.stacks([])]


def prepare(scratch: Path, commands: str) -> list[Path]:
    """Makes the files that the commands name, and returns those with musl's code."""
    for name, text in TEXTS.items():
        (scratch / name).parent.mkdir(parents=True, exist_ok=True)
        (scratch / name).write_text(text)
    shutil.copy(installed("python3"), scratch / "binary")
    for name, codec in VIDEOS.items():
        if name in commands:
            output_of([installed("ffmpeg"), *f"{PATTERN} -t 1 -c:v {codec}".split(),
                       scratch / name])
    if "musl" not in commands:
        return []
    for name, flags in ("musl-static", "-O2 -static -s"), ("musl-shared", "-O2"):
        output_of([installed("musl-gcc"), *flags.split(), "-o", scratch / name,
                   WORKLOADS / "libc_mix.c"])
    return [scratch / "musl-static", *Path("/lib").glob("ld-musl-*.so.1")]


def job_of(bench: Bench, name: str) -> Job:
    """It has no network, which a browser would call on."""
    word = shlex.split(COMMANDS[name])[0]
    program = bench.scratch / word if "/" in word else installed(word)
    if not program.exists():
        raise Unmeasurable(f"{word} is not installed; tools/quickstart bench installs it")
    wrappers = [installed(wrapper) for wrapper in ("unshare", "sh", "timeout")]
    script = f'cd "$0"; HOME=$0 timeout -s KILL {0.5 if bench.quick else 1.5} {COMMANDS[name]}; :'
    return Job(name, [wrappers[0], "--net", "sh", "-c", script, bench.scratch],
               [program, *wrappers], [])


def run(bench: Bench) -> list[Target]:
    names = bench.chosen(COMMANDS)
    musl = prepare(bench.scratch, " ".join(COMMANDS[name] for name in names))
    profiler = Bpfprof(bench, "--frames", "native")
    rows, targets = [], []
    for name in names:
        job = job_of(bench, name)
        programs.profile_launched(profiler, job)
        whole, samples = AllRoots([*job.programs, *musl], musl).count(native_stacks(profiler))
        if samples < 100:
            raise Unmeasurable(f"{name} ran for only {samples} samples")
        share = Figure([100 * whole / (samples + profiler.lost())])
        cut = {end: count for end, count in profiler.event()["walk_ends"].items()
               if count and end not in ("root", "frame-pointer-end", "kernel-only",
                                        "interpreter-frames-cut")}
        rows.append([name, str(samples), f"{share:.2f}", max(cut, key=cut.__getitem__, default="")])
        if name not in EXCUSED:
            targets.append(at_least(name, share, TARGET_PERCENT, "%"))
    print_table(f"Percent of native stacks that reach a root, at {FREQUENCY} Hz.",
                ["Program", "Samples", "Whole", "Commonest other end"], rows)
    return targets
