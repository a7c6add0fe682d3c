"""Small, valid inputs for each fuzz target.

As a program, it takes the arguments of write().
"""
import functools
import gzip
import lzma
import struct
import subprocess
import sys
import tempfile
from pathlib import Path

from event_support import COMMON, MACHINES, TRACING, write_tree
from fuzz.java_seeds import address_space
from fuzz import v8_seeds

TESTS = Path(__file__).resolve().parent.parent
# No padding between segments, so that most mutations hit something.
LINK = "-Wl,-z,noseparate-code,-z,max-page-size=16,-z,common-page-size=16,-z,norelro,--build-id"
TARGETS = {}


def target(function):
    TARGETS[function.__name__] = function
    return function


def shell(script, **files):
    """What the script leaves in `out`."""
    with tempfile.TemporaryDirectory() as directory:
        for name, contents in files.items():
            Path(directory, name).write_bytes(contents)
        subprocess.run(["sh", "-ec", script], cwd=directory, check=True, timeout=120)
        return Path(directory, "out").read_bytes()


@functools.cache
def library(flags="", source="c"):
    return shell(f"gcc -O2 -shared -fPIC {LINK} {flags} -x {source} -o out in", **{"in": b"""
        #ifdef __cplusplus
        #define IN_SCOPE(...) namespace { struct S { __VA_ARGS__ }; }
        #define inner S::inner_
        #else
        #define IN_SCOPE(...) __VA_ARGS__
        #define inner inner_
        #endif
        extern int elsewhere(int, char *);
        IN_SCOPE(static inline int inner_(int n) { char b[n]; return 3 * elsewhere(n, b); })
        int outer(int n) { return n > 9 ? inner(n) + outer(n - 1) : n; }
        int aligned(int n) { char a[64] __attribute__((aligned(64))), b[n];
                             return elsewhere(n, a) + elsewhere(n, b); }
        #ifndef __cplusplus
        static void *choose(void) { return outer; }
        static int chosen(int) __attribute__((ifunc("choose")));
        int caller(void) { return chosen(1) + 1; }
        #endif
        __asm__(".text; .globl sizeless; sizeless: .cfi_startproc; ret; .cfi_endproc");
        """})


def words(*numbers):
    return struct.pack(f"<{len(numbers)}I", *numbers)


def pclntab(since_1_20):
    """One function of 16 bytes with an inlined call. Offsets of its data count from the table."""
    names, files = b"main.outer\0main.inner\0\0\0", b"/src/a.go\0\0\0"
    values = bytes([0, 2, 16, 0, 20, 8, 4, 8, 0, 0, 8, 2, 8, 0, 0, 0, 2, 4, 48, 8, 47, 4, 0, 0])
    starts = [72]
    for part in names, words(0), files, values:
        starts.append(starts[-1] + len(part))
    record = words(0, 0, 0, 0, 16, 1, 4, 3, 0, *[9] * since_1_20, 4 << 24, 0, 0, 9, 0, 0, 0)
    tree = words(0, 11, 2, 0) if since_1_20 else words(0, 0, 0, 11, 2)
    functions = words(0, 12, 16) + record + words(starts[-1] + 16 + len(record)) + tree
    header = struct.pack("<I4B8Q", 0xfffffff0 + since_1_20, 0, 0, 1, 8, 1, 1, 0, *starts)
    return header + names + words(0) + files + values + functions


@functools.cache
def go_program():
    """The table, and the runtime's record of where it is."""
    return shell(f"gcc -shared -nostdlib -s {LINK} -x assembler -o out code",
                 table=pclntab(True), code=b"""
        .text; text: .fill 16; text_end:
        .section .gopclntab, "a"; .balign 8; table: .incbin "table"; table_end:
        .section .noptrdata, "aw"; .balign 8
        .quad table, table + 72; .fill 11, 8; .quad table, table_end - table; .fill 6, 8
        .quad text_end, text; .fill 17, 8; .quad table; .fill 7, 8
        .section .note.GNU-stack, ""
        """)


def without_sections(image):
    return image[:0x28] + bytes(8) + image[0x30:0x3c] + bytes(4) + image[0x40:]


@target
def elf():
    embedded = lzma.compress(library(), preset=0, check=lzma.CHECK_NONE)
    python = shell(f"gcc -shared -fPIC -s {LINK} -x c -o out code", code=b"""
        long Py_Version = 0x030d0000, _PyRuntime[4] = { 1 }, PyCode_Type = 1;
        void PyEval_EvalFrameEx(void) {} void _PyEval_EvalFrameDefault(void) {}""")
    listing_python = shell(f"gcc -O2 -shared -fPIC -s {LINK} -x c -o out code", code=b"""
        __attribute__((section(".PyRuntime"))) struct { char cookie[8]; long version, table[90]; }
            state = { "xdebugpy", 0x030d0000, { [41] = 200 } };
        __attribute__((cold)) void fail(int);
        void _PyEval_EvalFrameDefault(int error) { if (error) { fail(1); fail(error); } }""")
    stripped = f"gcc -O2 -shared -fPIC -s {LINK} -x c -o out code"
    interpreters = [shell(stripped, code=code) for code in (
        b"""int ruby_api_version[3] = { 3, 4 }; static volatile long symbols[4] = { 250 };
            static __attribute__((noinline)) long look_up(long id) { return symbols[0] + id; }
            long rb_id2str(long id) { __asm__ volatile(".skip 200, 0x90"); return look_up(id); }
            long rb_iseq_eval(long iseq) { return look_up(iseq); }""",
        b"""long executor_globals = 1;
            const char *execute_ex(void) { return "X-Powered-By: PHP/8.3.1"; }""",
        b"""char PL_revision = 5, PL_version = 38; int PL_thr_key, PL_opargs[320] = { [9] = 2560 };
            void Perl_runops_standard(void) {}""")]
    return [library(), library("-fuse-ld=lld -fcf-protection=none"), go_program(), python,
            listing_python, *interpreters,
            without_sections(library("-s")), without_sections(library("-s -Wl,--hash-style=sysv")),
            shell("objcopy --add-gnu-debuglink=program --add-section .gnu_debugdata=packed"
                  " --add-section .gnu_debugaltlink=link --add-section .debug_info=link"
                  " program out", program=library("-s"), packed=embedded, link=b"none\0abcd")]


@target
def cfi():
    only_debug = "-g1 -fno-asynchronous-unwind-tables -fno-unwind-tables"
    return [library(), without_sections(library("-s")), library(only_debug),
            library(f"{only_debug} -gz"), go_program(),
            library("-fno-asynchronous-unwind-tables -fno-omit-frame-pointer"),
            library("-fno-asynchronous-unwind-tables")]


def packaged(compiler):
    """A library with split DWARF, and then its package."""
    return shell(f"{compiler} -O2 -fPIC -gsplit-dwarf -c a.c; gcc -shared {LINK} -o program a.o;"
                 "llvm-dwp -o package a.dwo; cat program package >out", **{"a.c": b"""
        int elsewhere(int);
        static int inner(int n) { while (elsewhere(n)) n *= 3; return n; }
        int outer(int n) { return n > 9 ? inner(n) + outer(n - 1) : n; }"""})


@target
def dwarf():
    return [library("-g"), library("-gdwarf-4"), library("-g -gz"), library("-g -gdwarf64"),
            library("-g", "c++"), go_program(),
            shell("objcopy --compress-debug-sections=zstd program out", program=library("-g")),
            packaged("gcc -gdwarf-4"), packaged("clang -gdwarf-5")]


@target
def line_table():
    return [shell("objcopy --dump-section .debug_line=out program", program=library(flags))
            for flags in ("-gdwarf-4", "-gdwarf-2")] + [
        words(61) + b"\5\0\x08\0" + words(34) + b"\1\1\1\xfb\x0e\x0d\0\1\1\1\1\0\0\0\1\0\0\1"
        b"\1\1\x08\1/\0" b"\2\1\x08\2\x0b\1a\0\0\0"
        b"\4\0\0\x09\2" + words(16, 0) + b"\1\x21\0\1\1\0"]


@target
def line_reply():
    return [words(2, 1, 1, 0, 1, 7, 5, 0, 1, 2, 1, 9, 8, 2) + b"inner\0a.c\0\0"]


@target
def go_table():
    return [pclntab(False), pclntab(True)]


@target
def demangle():
    return [b"_ZN3geo4GridIdLi3EE5relaxEv.cold", b"_ZZ4mainENKUlT_E_clIiEEDaS_.llvm.123@plt",
            b"_ZN4core3fmt5write17h0123456789abcdefE", b"_RNvMCs1_3appNtB2_4Grid5relax",
            b"_RINvCs1_3app3runFG_RL0_hEuE", b"_RNvCs1_3appu8gdel_5qa"]


@target
def method_name():
    return [b"\x01block in total\nShop::Cart\ncart.rb\n",
            b"\x28__ANON__\nCaf\xe9\nlib/A.pm\n",
            b"\x0a{closure}\n\n/a.php\n", b"\x42run\nclass@anonymous\0/a.php:3$0\n/a.php\n"]


@target
def python_code():
    return [b"\x01\x80\x00\xd9\x04\x08\xe8\x43\x01\xf0\x04\x00\x01\x01\xf8",
            b"\x04\0\0\0\0\xf6\1\0\x80\0\0\0"]


@target
def v8_heap():
    return v8_seeds.heaps()


@target
def java_record():
    parts = [b"a/Cart$$Lambda$1+0x01f", b"\xed\xa0\x81\xed\xb0\xb7", b"Cart.java"]
    return [bytes([21, 9, 0, *map(len, parts)]) + b"".join(parts) + b"\xff\x01\xc9\x05\x21\0",
            bytes([8, 0, 1, 0, 13, 0]) + b"vtable chunks"]


@target
def java_memory():
    return [address_space(11), address_space(21)]


@target
def perf_map():
    return [b"1000 80 first\n0x1040 0x100 a second one\n1200 8 last",
            b"\xef\xbb\xbf1000 40 saved\r\n\r\n  1040 40 again \r\n"]


@target
def jitdump():
    def record(kind, body):
        return struct.pack("<IIQ", kind, 16 + len(body), 3) + body

    return [words(0x4a695444, 1, 40, 62, 0, 1, 0, 0, 0, 0)
            + record(0, struct.pack("<5Q", 1, 0x1000, 0x1000, 4, 1) + b"first\0code")
            + record(2, bytes(16)) + record(1, struct.pack("<6Q", 1, 0, 0x1000, 0x1100, 4, 1))]


@target
def kallsyms():
    lines = [(0, "T _stext"), (0x10, "T __pfx_read"), (0x20, "W read"), (0x20, "t __read"),
             (0x100, "T _etext"), (0x110, "D data"), (0x200, "t xfs_a\t[xfs]"),
             (0x280, "T xfs_b\t[xfs]"), (0x300, "t bpf_prog_1\t[bpf]")]
    return ["".join(f"{0xffffffff81000000 + at:x} {rest}\n" for at, rest in lines).encode()]


@target
def pprof():
    ours = (TESTS / "fixtures/format-1.pb.gz").read_bytes()
    foreign = (b"\x0a\4\x08\1\x10\2" b"\x12\x0a\x08\1\x10\5\x1a\4\x08\3\x18\7"
               b"\x1a\x0a\x08\1\x10\x10\x18\x70\x28\4\x30\4"
               b"\x22\x0c\x08\1\x10\1\x18\x20\x22\4\x08\1\x10\x09" b"\x2a\4\x08\1\x10\4"
               b"\x32\0\x32\3cpu\x32\5count\x32\3pid\x32\4main")
    timed = gzip.decompress((TESTS / "fixtures/format-1-slices.pb.gz").read_bytes())
    return [ours, gzip.decompress(ours), foreign, gzip.compress(foreign, mtime=0) * 2, timed]


@target
def folded():
    return [b"app;main;work 5\napp;main;read_[k] 2\napp;[truncated];f_[j];g_[i] 1\n",
            b"\xef\xbb\xbf# note\r\napp;a b;[libc.so+0x10] 3\r\n\r\n[lost: full] 1",
            gzip.compress(b"a;b;a;b 1\n", mtime=0)]


def perf_record(kind, misc, body):
    return struct.pack("<IHH", kind, misc, 8 + len(body)) + body


@target
def perf_data():
    """One event with call chains and copies of the stack: as a file, a pipe, and packed."""
    attr = struct.pack("<IIQQQ48xQ40x", 1, 128, 0, 1000, 0x3127, 0x1c0)
    records = b"".join([
        perf_record(3, 1 << 13, struct.pack("<II8s", 7, 7, b"app")),
        perf_record(1, 1, struct.pack("<iiQQQ24s", -1, 0, 2**63, 4096, 0,
                                      b"[kernel.kallsyms]_text")),
        perf_record(10, 2, struct.pack("<IIQQQ32x8s", 7, 7, 0x1000, 0x1000, 0, b"//anon")),
        perf_record(7, 0, struct.pack("<IIIIQ", 8, 7, 8, 7, 1)),
        perf_record(9, 1, struct.pack("<QIIQQ3Q4Q4Q", 2**63 + 8, 8, 8, 5_000_000, 1000,
                                      2, 2**64 - 128, 2**63 + 8, 2, 0x9000, 0x9000, 0x1010,
                                      16, 0, 0x1020, 16)),
        perf_record(2, 0, struct.pack("<QQ", 0, 3)), perf_record(68, 0, b"")])
    pipe = b"PERFILE2" + struct.pack("<Q", 16) + perf_record(64, 0, attr)
    # One zstd frame with one block that is stored as it is.
    packed = b"\x28\xb5\x2f\xfd\0\0" + struct.pack("<I", len(records) << 3 | 1)[:3] + records
    end = 104 + 144 + len(records)
    names = struct.pack("<II", 1, 128) + attr + struct.pack("<II16s", 0, 16, b"cpu-clock")
    return [pipe + records, pipe + perf_record(81, 0, packed),
            b"PERFILE2" + struct.pack("<12Q", 104, 144, 104, 144, 248, len(records), 0, 0, 1 << 12,
                                      0, 0, 0) + attr + bytes(16) + records
            + struct.pack("<QQ", end + 16, len(names)) + names]


@target
def perf_script():
    return [b"# header\nmy app 7/8 [001] 100.001000: 250000 cpu-clock:u: \n"
            b"\tffffffff81000010 read+0x10 ([kernel.kallsyms])\n\t118a step+0x1a (inlined)\n"
            b"\t118a work+0x2a (/bin/app (deleted))\n\t1200 [unknown] (/bin/app)\n\n"
            b"  app 7 100.002: page-faults: 118a work (/tmp/perf-7.map)\r\n"]


@target
def config():
    return [b"[record]\nfreq = 99\nevents = cpu-clock:u\ncall-graph = fp\nmax-memory = 64M\n"
            b"[report]\nsort = comm,symbol\nno-inline\nfocus = '^a.*b'\npercent_limit = 0.5\n",
            b"\xef\xbb\xbf; saved\r\n[Daemon]\r\n  interval = 10s # note\r\n"]


@target
def arguments():
    return [line.replace(" ", "\n").encode() for line in [
        "-F99 -e cpu-clock -C 0 --max-stack=64 --call-graph fp -o a.svg 1.5s",
        "record -g -c 100000 -- true -x", "stat -a -I 100ms", "top -p 1,2",
        "diff a b --fail-over 1",
        "report -s pid,symbol --graph fractal,0.5,caller --focus a|b --percent-limit 1 a",
        "report --since 1h --until now", "daemon -I 10s --retain 2d"]]


@target
def event():
    return [b"cpu-clock", b"cycles:Pu,page-faults:k", b"task-clock:upp,context-switches",
            b"{cycles,instructions}:u", b"cpu_core/event=0x3c,umask=1,name='a b',period=99/k",
            b"r01c2,L1-dcache-load-misses", b"sched:sched_wak*", b"mem:0x1000/8:rw",
            b"cpu_atom/mem-loads,ldlat=30/pp", b"cpu-clock/call-graph=fp,max-stack=5,freq=9/"]


@target
def quantity():
    return [b"4096", b"1.5GiB", b"64m", b"0.25s", b"100us", b"2d", b"0,2-5,7"]


@target
def times():
    return [b"1h..now", b"..5m", b"2026-03-01..2026-03-02T03:10:05+01:00", b"@1700000000..",
            b"2026-03-01 03:10..2026-03-01T04:00Z", b"00:00.."]


@target
def hit_filter():
    fields = (b"\n\tfield:int fd;\toffset:16;\tsize:8;\tsigned:0;"
              b"\n\tfield:char tag[16];\toffset:24;\tsize:16;\tsigned:0;"
              b"\n\tfield:__data_loc char[] path;\toffset:40;\tsize:4;\tsigned:0;\n")
    return [b'!(fd >= -1 && tag != a) || path ~ "*.c" && arg2:s32 & 0x10' + fields,
            b"comm == 'sh' || fd.ustring ~ a? || cpu < 2" + fields]


@target
def probed_file():
    return [shell(f"gcc -O2 -shared -fPIC {LINK} -x c -o out in", **{"in": b"""
        #include <sys/sdt.h>
        static volatile long total;
        extern int elsewhere(int);
        int hit(int n, long *p) { STAP_PROBE4(a, b, n, p[2], 5, total); return elsewhere(n); }
        int twice(int n) { return n ? hit(n, 0) : 2; }
        """})]


@target
def piece_name():
    return [path.name.encode() for path in sorted(TESTS.glob("fixtures/store-1/*.pb.gz"))]


@target
def activity():
    def field(number, *parts):
        return bytes([number << 3 | 2, sum(map(len, parts))]) + b"".join(parts)

    return [field(1, field(1, b"pid"), field(2, b"7")) + field(2, field(1, b"\0")) + field(2)
            + field(3, field(1, b"cpu-clock"), field(2, b"nanoseconds"), field(3, b"cores"))
            + field(4, b"\x10\x64\x31", struct.pack("<d", 1e-9), field(7, b"\0\1"),
                    field(8, b"\x7f\x10"))]


@target
def time_ranges():
    return [b"1.5,2 3,", b",200ms:rest", b"10%/2,30%-40%:", b"rest:0%-5%"]


@target
def process_context():
    def field(number, body):
        return bytes([number << 3 | 2, len(body)]) + body

    def attribute(number, key, value):
        return field(number, field(1, key) + field(2, value))

    return [field(1, attribute(1, b"service.name", field(1, b"shop")) + b"\x10\1")
            + attribute(2, b"threadlocal.schema_version", field(1, b"tls_v1"))
            + attribute(2, b"threadlocal.attribute_key_map", field(5, field(1, field(1, b"key"))))]


@target
def thread_context():
    return [bytes(range(24)) + b"\1\0\x09\0" b"\0\4acme\1\1/"]


@target
def publisher():
    source = b"""__thread void *context; void *get(void) { return context; }
        char info[64] __attribute__((section(".go.buildinfo"))) =
            "\\xff Go buildinf:\\10\\2ten and six more\\6go1.24";"""
    return [shell(f"gcc -O2 -shared -fPIC {LINK} -x c -o out in", **{"in": source})]


@target
def cgroup_path():
    return [b"/user.slice/user@1000.service/app.slice/a\\x2db.service", b"/lxc.payload.web/init",
            b"/kubepods.slice/cri-containerd-" + b"0a" * 32 + b".scope", b"/docker/" + b"f" * 64]


@target
def push_headers():
    return [b"Authorization: Bearer abcdef\nX-Scope-OrgID: 1\n",
            "\ufeff# note\r\n\r\n 'X-A:\u00a0a=bcde;\tf' \r\nX-B: \"c\"".encode()]


@target
def push_labels():
    return [b"service_name=web\nzone=a b", b"hostname=\xc3\xa9"]


@target
def address():
    return [b"6060", b"localhost:80", b"0.0.0.0:6060", b"[::1]:6060", b"host-1.example"]


@target
def token():
    return [b"0123456789abcdef\n", "\ufeff 0123456789+/abcdef== \r\n\r\n".encode()]


@target
def metric_label():
    return [b'a"} 1\\\n\xff', "a\u00e9".encode() * 100]


@target
def printable():
    return [b"a\x1b[2J\n\xff\xc2\x9b" + "\u00e9\u202e\u2028\U0001f600".encode()]


def write(name, directory, machine):
    """Returns the seeds' paths. `machine` is for $FUZZ_MACHINE."""
    if name == "event":
        write_tree(machine / "pmus", {**COMMON, **MACHINES["intel"], **MACHINES["hybrid"]})
        write_tree(machine / "tracing", TRACING)
    directory.mkdir(parents=True, exist_ok=True)
    paths = []
    for number, seed in enumerate(TARGETS[name]()):
        paths.append(directory / f"seed-{number}")
        paths[-1].write_bytes(seed)
    return paths


if __name__ == "__main__":
    write(sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3]))
