"""JavaScript frames of a Node.js that was given no flags. V8's own stack traces are the answers."""
import functools
import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from harness import WORKLOADS, Folded, build, new_directory, profile, sampling, started
from interpreters import announced, contained, hottest_line
from support import ROOT, bpfprof, need

SCRIPTS = WORKLOADS / "node"
SCENES = ["interpreted", "baseline", "optimised", "maglev", "unicode", "crowded", "add-on",
          "awaited", "module", "worker"]
NAMELESS = r";\[anon"
LONG = pytest.mark.long


def program(version):
    if version == "system":
        need("node")
        return Path(shutil.which("node"))
    path = ROOT / "build/runtimes" / f"node-{version}" / "bin/node"
    if not path.exists():
        pytest.skip(f"needs Node.js {version}: run tools/fetch-runtimes --long")
    return path


@pytest.fixture(params=["system", "18", "26", *(
    pytest.param(version, marks=LONG) for version in ("20", "22", "24", "25"))])
def node(request):
    return program(request.param)


@functools.cache
def major(node):
    return int(subprocess.check_output([node, "-p", "parseInt(process.versions.node)"]))


def unmarked(text):
    """Folded stacks without the marks of JIT frames, and of inlining, which is V8's choice."""
    return Folded(re.sub(r"_\[[ij]\]", "", text))


def stacks_of(result):
    return unmarked((result.directory / "profile.folded").read_text())


def folded_of(saved, *options):
    return unmarked(bpfprof("report", saved, "-f", *options, status=0).stdout)


@functools.cache
def recorded(node, *options, libraries=""):
    need("gcc")
    add_on = build('gcc $NO_FP -shared -fPIC -o add_on.node "$SRC/node/add_on.c"') / "add_on.node"
    directory = new_directory()
    saved, stacks = directory / "saved.pb.gz", directory / "stacks"
    # Started directly, its walker is loaded before its first sample.
    launcher = ["env", f"LD_PRELOAD={libraries}"] if libraries else []
    result = profile("-s", "dso,symbol,srcline", "-o", saved, "--", *launcher, node, *options,
                     SCRIPTS / "scenes.js",
                     env={**os.environ, "ADD_ON": str(add_on), "STACKS": str(stacks)})
    result.saved = saved
    result.managed = folded_of(saved, "--frames", "managed")
    result.answers = dict(map(json.loads, stacks.read_text().splitlines()))
    return result


def script_frames(result, scene):
    """Outermost first: a pattern for the name, the file's name, and the line."""
    for name, file, line in reversed(result.answers[scene]):
        if file:
            file = os.path.basename(file)
            # A computed name is only a property of the closure.
            is_named = name and not name.startswith("[")
            yield re.escape(name) if is_named else rf"\(anonymous {file}(:\d+)?\)", file, line


def check_scene(result, scene, lineless=()):
    frames = list(script_frames(result, scene))
    path = ";".join(name for name, _, _ in frames)
    assert result.managed.ms(f"^[^;]+;{path}(;|$)") > 20, f"{path}\n{result.managed}"
    for name, file, line in frames[:-1]:
        rows = {row["srcline"]: row["total"] for row in result.rows
                if re.fullmatch(name, row["symbol"])}
        assert name in lineless or rows.get(f"{file}:{line}", 0) > 20e6, (name, file, line, rows)


@pytest.mark.parametrize("scene", SCENES)
def test_functions_scripts_and_lines_are_those_that_v8_gives(node, scene):
    # Maglev's code has no positions in 24.
    check_scene(recorded(node), scene, ["maglev"] * (major(node) == 24))


def test_inlined_calls_are_marked(node):
    assert recorded(node).folded.ms(r";optimised(_\[j\])?;inlined_\[i\];innermost_\[i\];spin") > 20


def test_a_loop_has_its_line_after_on_stack_replacement(node):
    line = 1 + [text.endswith("// the loop")
                for text in (SCRIPTS / "scenes.js").read_text().split("\n")].index(True)
    rows = {row["srcline"]: row["self"] for row in recorded(node).rows if row["symbol"] == "spin"}
    assert major(node) == 24 or rows[f"scenes.js:{line}"] > 0.9 * sum(rows.values()), rows
    assert sum(rows.values()) > 200e6


def test_builtins_and_native_code_lie_between_the_functions_that_they_connect(node):
    folded = stacks_of(recorded(node))
    assert folded.share(r";interpreted;Builtins_ArrayMap;\(anonymous scenes.js:\d+\);shop",
                        among=";get size;spin") >= 99, folded
    assert folded.share(r";play;.*;add_on_outer;add_on_inner;napi_call_function;.*;fromAddOn",
                        among=";fromAddOn;spin") >= 99, folded
    assert folded.share(r";matching;(.*;)?RegExp: \[ab\]\*c", among=";matching") > 70, folded


def test_stacks_are_whole_and_named(node):
    result = recorded(node)
    folded = stacks_of(result)
    assert folded.share("^[^;]+;(_start|_*clone3?);", among=";spin") >= 98, folded
    assert folded.share(NAMELESS, among=";spin") < 1, folded
    assert "JIT frames" not in result.stderr


def check_churn(*command):
    result = profile("-s", "symbol,srcline", "--", *command)
    folded = stacks_of(result)
    pairs = {pair for stack in folded.stacks
             for pair in re.findall(r";witness(\d);made(\d+)", stack)}
    assert len(pairs) >= 15 and all(int(made) % 3 == int(witness) for witness, made in pairs), pairs
    assert folded.share(r";witness\d;made\d+;spin", among=r";witness\d;.*;spin") > 99
    lines = [(int(row["symbol"][4:]), int(row["srcline"].split(":")[1])) for row in result.rows
             if re.fullmatch(r"made\d+", row["symbol"]) and row["total"] > 1e6
             and re.fullmatch(r"made.js:[2-4]", row["srcline"])]
    assert [(made, line) for made, line in lines if line != made % 3 + 2] == []
    return folded


@pytest.mark.parametrize("flags", [
    [], pytest.param(["--stress-compaction", "--always-sparkplug"], marks=LONG)])
def test_names_stay_right_while_the_collector_moves_and_replaces_code(node, flags):
    check_churn(node, "--expose-gc", *flags, SCRIPTS / "churn.js", 30)


@LONG
def test_each_isolate_on_a_stack_has_its_own_collections():
    need("g++")
    node = program("18")
    add_on = build(f"g++ -std=c++17 -shared -fPIC -I{node.parent.parent}/include/node "
                   '-o isolate.node "$SRC/node/isolate.cc"') / "isolate.node"
    folded = check_churn(node, "--expose-gc", SCRIPTS / "churn.js", 100, add_on)
    assert folded.share(r";made\d+;spin;.*;run;.*;guest", among=r";made\d+;spin") > 50, folded


TURNS = """function evenLeaf() { for (let i = 0; i < 9000; i++); }
function oddLeaf() { for (let i = 0; i < 9000; i++); }
function relay(leaf) { leaf(); }
function even() { relay(evenLeaf); }
function odd() { relay(oddLeaf); }
while (process.cpuUsage().user < 300000) { even(); odd(); }"""


def test_interpreted_callers_that_differ_only_in_their_bytecode_are_told_apart():
    folded = stacks_of(profile("--", program("system"), "--jitless", "-e", TURNS))
    assert folded.ms(";even;relay;evenLeaf") > 50 and folded.ms(";odd;relay;oddLeaf") > 50, folded
    assert not folded.weight(";even;relay;oddLeaf|;odd;relay;evenLeaf"), folded


# Exports spin(n), which counts down from n.
COUNTDOWN = """const bytes = Buffer.from("0061736d0100000001050160017f000302010007080104737069"
    + "6e00000a10010e000340200041016b22000d000b0b", "hex");
const { spin } = new WebAssembly.Instance(new WebAssembly.Module(bytes)).exports;
function caller() { spin(5e7); }
while (process.cpuUsage().user < 400000) caller();"""


def test_webassembly_is_walked_and_named_by_a_perf_map(monkeypatch):
    monkeypatch.chdir(new_directory())
    folded = stacks_of(profile("--", program("system"), "--perf-basic-prof", "-e", COUNTDOWN))
    assert folded.share(r"^node[^;]*;_start;.*;caller;(.*;)?JS:[^;]*(spin|wasm-function)",
                        among=";caller") > 90, folded


WAITER = """function nap(ms) { Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms); }
function relay(ms) { nap(ms); return ms; }
function serve(ms) { return relay(ms) + 1; }
for (let i = 0; i < 20000; i++) serve(0);
require("fs").writeSync(1, "ready\\n");
for (;;) serve(%d);"""


@pytest.mark.parametrize("option, milliseconds", [
    ("--wall", 100000), pytest.param("--off-cpu", 5, marks=LONG)])
def test_a_waiting_process_has_the_same_frames(node, option, milliseconds):
    with started(node, "-e", WAITER % milliseconds) as process:
        assert process.stdout.readline() == "ready\n"
        saved = new_directory() / "saved.pb.gz"
        profile(option, "-o", saved, "-t", process.pid, "0.3", event=None)
    folded = folded_of(saved, *["--event", "off-cpu"] * (option == "--off-cpu"))
    calls = "(serve;relay;nap;)?" if major(node) == 24 else "serve;relay;nap;"
    assert folded.share(rf"^[^;]+;_start;.*;\(anonymous \[eval\]:1\);{calls}") > 90, folded


def test_a_process_that_starts_later_is_named():
    node = program("system")
    with started("sh", "-c", 'read go; "$0" "$1"', node, WORKLOADS / "shares.js") as shell:
        with sampling("-p", shell.pid) as sampler:
            shell.communicate("\n")
            folded = stacks_of(sampler.wait())
    assert folded.ms("^[^;]+;_start;.*;jsMain;jsLight;jsBurn") > 75, folded


MANY_LINES = """const text = "\\n".repeat(2e6)
    + "(function late() { for (let i = 0; i < 5e7; i++); })";
for (let n = 0; n < 12; n++) require("vm").runInThisContext(text, { filename: `${n}.js` })();"""


@LONG
def test_the_lines_of_all_scripts_are_bounded():
    rows = profile("-s", "dso,symbol,srcline", "--", program("system"), "-e", MANY_LINES).rows
    late = [row for row in rows if row["symbol"] == "late"]
    assert len({row["dso"] for row in late}) == 12
    assert 1 <= len({row["dso"] for row in late if row["srcline"].endswith(":2000001")}) <= 5, late


def test_a_container():
    result = profile("-s", "symbol,srcline", "--", announced("node"),
                     *contained(program("system"), "-e", TURNS))
    assert stacks_of(result).ms("^app;_start;.*;odd;relay;oddLeaf") > 50, result.folded
    assert hottest_line(result, "odd") == "[eval]:5"


def library_of(node):
    return next(node.parent.parent.glob("lib/libnode.so.*"))


@pytest.mark.parametrize("version", ["18", pytest.param("26", marks=LONG)])
def test_a_stripped_build_names_builtins_as_javascript_does(version):
    node = program(version)
    stripped = build(f"strip -o {library_of(node).name} {library_of(node)}")
    result = recorded(node, libraries=stripped / library_of(node).name)
    assert stacks_of(result).ms(r";interpreted;map;\(anonymous scenes.js:\d+\);shop") > 20
    for scene in "baseline", "optimised", "worker":
        # Only older versions export the sizes of their bytecodes.
        check_scene(result, scene, ["baseline", "play", "Module\\._compile"] * (version != "18"))


@LONG
@pytest.mark.parametrize("option", ["--jitless", "--always-sparkplug", "--perf-basic-prof",
                                    "--interpreted-frames-native-stack"])
def test_flags_that_change_how_code_runs(node, option, monkeypatch):
    monkeypatch.chdir(new_directory())
    folded = stacks_of(profile("--", node, option, WORKLOADS / "shares.js"))
    assert folded.share(";jsMain;jsHeavy;jsBurn", among=";jsBurn") == pytest.approx(70, abs=10)


def test_an_unknown_version_gets_one_note_with_the_flag_that_helps():
    need("gcc")
    source = """int v8dbg_SmiTag, _ZN2v88internal7Version6major_E = 99;
        int main(void) { for (volatile int i = 0; i < 1e8; i++); }"""
    fake = build(f"echo '{source}' | gcc -rdynamic -o node -xc -") / "node"
    stderr = profile("--", "sh", "-c", '"$0"; "$0"', fake).stderr
    assert stderr.count("V8 99.0") == stderr.count("--perf-basic-prof") == 1
