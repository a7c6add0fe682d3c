"""Names of JIT code, from real runtimes and from a toy that does the awkward things on request."""
import subprocess
from pathlib import Path

import pytest

from harness import (TIMEOUT, WORKLOADS, build, need_x86, new_directory, profile, sampling, started,
                     workload)
from support import need

pytestmark = pytest.mark.threads

NAMELESS = r"\[anon\+0x[0-9a-f]+\]_\[j\]"
NODE = ["node", "--interpreted-frames-native-stack", "--no-turbo-inlining"]
JAVA = ["java", "-XX:-UsePerfData", "-XX:+PreserveFramePointer", "-XX:CompileCommand=quiet",
        "-XX:CompileCommand=dontinline,Shares::hot"]
# By default a JVM needs no map.
BY_FP = ("--call-graph", "fp")


@pytest.fixture(autouse=True)
def remove_maps():
    """JITs leave them in /tmp. Tests put the pids of their workloads into the list."""
    pids = []
    yield pids
    for pid in pids:
        Path(f"/tmp/perf-{pid}.map").unlink(missing_ok=True)


@pytest.fixture
def launch(remove_maps):
    def launch(*command, event="cpu-clock", options=()):
        directory = new_directory()
        directory.chmod(0o777)
        result = profile("-s", "pid,comm,dso,symbol", *options, "--", *command, event=event,
                         cwd=directory)
        remove_maps.extend({row["pid"] for row in result.rows})
        return result
    return launch


@pytest.fixture
def toy():
    need_x86()
    return workload("toy_jit", "$FP")


def in_container(script):
    """With a /tmp and pids of its own. The toy is $0, and is pid 1 after an exec."""
    need("unshare")
    return ["unshare", "--pid", "--fork", "--mount-proc", "sh", "-ec",
            f'exec 3<"$0"; mount -t tmpfs none /tmp; cd /tmp; cat <&3 >toy; chmod +x toy; {script}']


@pytest.mark.parametrize("kind", ["map", "dump"])
def test_replaced_code_has_each_name_in_its_time(launch, toy, kind):
    result = launch(toy, kind, "first", "run", 700, kind, "second", "run", 600)
    # The change costs the names of one drain of 250 ms, or of two if it falls between them.
    assert 300 < result.folded.ms(r";first_\[j\];burn") < 770
    assert 200 < result.folded.ms(r";second_\[j\];burn") < 660
    assert result.row(symbol="first")["dso"] == "[jit]"


def test_two_names_within_a_drain_give_none(launch, toy):
    steps = ["map", "one", "run", 1, "map", "other", "run", 1] * 150
    assert launch(toy, *steps).folded.share(NAMELESS, among=";burn") > 80


def test_processes_with_the_same_addresses_keep_their_own_names(launch, toy):
    result = launch(toy, "fork", "map", "child", "run", 200, "exit", "map", "parent", "run", 200)
    child, parent = result.row(symbol="child"), result.row(symbol="parent")
    assert child["pid"] != parent["pid"]
    assert child["total"] > 150e6 and parent["total"] > 150e6


def test_a_map_that_is_written_at_exit_names_the_whole_run(launch, toy):
    assert launch(toy, "run", 400, "map", "late").folded.share(r";late_\[j\];", among=";burn") > 99


@pytest.mark.parametrize("kind", ["map", "dump"])
def test_in_a_container(launch, toy, kind):
    result = launch(*in_container(f"exec ./toy {kind} inside run 400"), toy)
    assert result.folded.share(r";inside_\[j\];", among=";burn") > 99


def test_a_link_is_followed_inside_the_container(launch, toy):
    script = "ln -s /tmp/elsewhere perf-1.map; exec ./toy map linked run 400"
    assert launch(*in_container(script), toy).folded.share(";linked_", among=";burn") > 99


def test_another_users_map_is_refused(launch, toy):
    script = ("touch perf-1.map; chmod 755 .; chown 65534 perf-1.map; "
              "exec ./toy map planted run 400")
    result = launch(*in_container(script), toy)
    assert result.folded.share(NAMELESS, among=";burn") > 99
    assert result.stderr.count("/tmp/perf-1.map belongs to another user") == 1


@pytest.mark.parametrize("flag", ["--perf-basic-prof", "--perf-prof"])
def test_node(launch, flag):
    need("node")
    result = launch(*NODE, flag, WORKLOADS / "shares.js")
    share = result.folded.share(r"jsMain[^;]*;[^;]*jsHeavy[^;]*;[^;]*jsBurn", among="jsBurn")
    assert 60 < share < 80
    assert result.folded.ms("jsBurn") > 350
    assert "JIT frames" not in result.stderr


@pytest.fixture
def java():
    need("java", "javac", "jcmd")
    return [*JAVA, "-cp", build('javac -J-XX:TieredStopAtLevel=1 -d . "$SRC/Shares.java"')]


def test_java_writes_its_map_at_exit(launch, java):
    result = launch(*java, "-XX:+UnlockDiagnosticVMOptions", "-XX:+DumpPerfMapAtExit", "Shares",
                    options=BY_FP)
    assert result.folded.ms(r";int Shares\.hot\(int\)_\[j\]") > 300
    assert "JIT frames" not in result.stderr


def test_java_follows_the_advice_that_it_gets(java, remove_maps):
    with started(*java, "Shares", "forever") as jvm:
        remove_maps.append(jvm.pid)
        assert jvm.stdout.readline() == "compiled\n"
        assert profile(*BY_FP, "-p", jvm.pid, "0.3").stderr.count("PID Compiler.perfmap") == 1
        with sampling(*BY_FP, "-p", jvm.pid) as sampler:
            subprocess.run(["jcmd", str(jvm.pid), "Compiler.perfmap"], check=True,
                           capture_output=True, timeout=TIMEOUT)
            result = sampler.stop()
    # A JVM that is killed leaves this.
    Path(f"/tmp/.java_pid{jvm.pid}").unlink(missing_ok=True)
    assert result.folded.share(r"Shares\.hot", among=r"_\[j\]$") > 80
