"""HotSpot's frames among the native ones, with no flags for the profiler's sake."""
import functools
import os
import re
import shutil
from contextlib import contextmanager
from pathlib import Path

import pytest

from daemons import FAST, daemon_of
from harness import WORKLOADS, Folded, build, new_directory, preloading, profile, run, started
from support import ROOT, bpfprof, need, wait_until

SOURCE = WORKLOADS / "java/com/shop/Cart.java"
INTERPRETED, C1, C2 = "-Xint", "-XX:TieredStopAtLevel=1", "-XX:-TieredCompilation"
VERSIONS = ("8", "11", "17", "21", "24", "25")
NATIVE_ROOT = "[^;]+;(clone3|thread_start|__clone);start_thread;([^;]+;)+?JavaCalls::call_helper"
UNNAMED = r"\[anon|\[unknown Java"
FOREVER = "100000"


def cases(names, every, default):
    return pytest.mark.parametrize(names, [
        pytest.param(*case if isinstance(case, tuple) else [case],
                     marks=() if case in default else pytest.mark.long) for case in every])


def java(version, *flags, native_flags="$NO_FP"):
    """The command, up to Cart's arguments. 17 is the distribution's."""
    need("java", "javac", "gcc")
    program = (Path(shutil.which("java")) if version == "17"
               else ROOT / f"build/runtimes/jdk-{version}/bin/java")
    if not program.exists():
        pytest.skip(f"needs Java {version}: run tools/fetch-runtimes --long")
    classes = build(f'javac -J{C1} -encoding UTF-8 --release 8 -d . "$SRC"/java/com/shop/*.java')
    library = build(f'gcc {native_flags} -shared -fPIC -o cart.so "$SRC/java_native.c"') / "cart.so"
    return [program, "-Xmx64m", "-XX:-UsePerfData", *flags, "-cp", classes, f"-Dlibrary={library}",
            "com.shop.Cart"]


def plain(result):
    """Its stacks without the kernel, the waits, the marks of inlining, or the package."""
    text = (result.directory / "profile.folded").read_text()
    return Folded(re.sub(r";[^;]*_\[k\]|;\[(runnable|sleeping)\]|_\[i\]|com\.shop\.", "", text))


def launched(version, scene, *flags, ms="500"):
    return profile("--", *java(version, *flags), ms, scene)


@contextmanager
def warm(command):
    with started(*command, FOREVER, "shop") as jvm:
        assert jvm.stdout.readline() == "warm\n"
        yield jvm


@functools.cache
def attached(version):
    saved = new_directory() / "saved.pb.gz"
    with warm(java(version)) as jvm:
        result = profile("-p", jvm.pid, "--wall", "-s", "dso,symbol,srcline", "-o", saved, "0.6",
                         event=None)
    result.saved = saved
    return result


@pytest.fixture(params=[pytest.param(version, marks=() if version in ("8", "17", "25")
                                     else pytest.mark.long) for version in VERSIONS])
def shop(request):
    return attached(request.param)


def line_of(comment):
    return 1 + [text.endswith(f"// {comment}")
                for text in SOURCE.read_text().split("\n")].index(True)


def test_methods_have_their_callers(shop):
    folded = plain(shop)
    assert folded.share(f"^{NATIVE_ROOT};Cart.main;Cart.shop;Cart.total;"
                        "(Cart.heavy;Cart.tax|Cart.größe𐐷);Cart.spin(;|$)",
                        among="Cart.total.*Cart.spin") >= 99, folded
    assert folded.weight("Cart.heavy") > folded.weight("Cart.größe𐐷") > 0, folded
    assert folded.share(UNNAMED) < 1 and shop.walk_share("root", "kernel-only") >= 98, folded
    assert "names" not in shop.stderr


def test_native_code_lies_between_java_frames(shop):
    folded = plain(shop)
    native = f"^{NATIVE_ROOT};Cart.main;Cart.shop;Cart.viaNative;Java_com_shop_Cart_viaNative"
    assert folded.share(f"{native};native_spin", among="native_spin") >= 90, folded
    assert folded.share(f"{native};jni_CallStaticLongMethod;.*JavaCalls::call_helper;"
                        "Cart.calledBack", among="Cart.calledBack") >= 90, folded


def test_frames_have_their_file_and_line(shop):
    for method, comment in ("heavy", "the heavy call"), ("waitForever", "the wait"):
        row = max((row for row in shop.rows if row["symbol"] == f"com.shop.Cart.{method}"),
                  key=lambda row: row["total"])
        assert (row["dso"], row["srcline"]) == ("Cart.java", f"Cart.java:{line_of(comment)}")


def test_a_thread_that_never_runs_has_its_frames_and_its_whole_name(shop):
    folded = plain(shop)
    assert folded.share(
        f"^{NATIVE_ROOT};java.lang.Thread.run;(java.lang.Thread.runWith;)?Cart[$][$]Lambda.run;"
        r"Cart.lambda\$shop\$\d;(Cart.descend;){100}Cart[$][$]Lambda.run;Cart.waitForever;"
        "java.util.concurrent.locks.LockSupport.park;[a-z.]+Unsafe.park;Unsafe_Park;",
        among="^waits-under-a-very-long-name-ü;") == 100, folded
    assert folded.ms("^waits-under") > 500
    assert folded.weight(r"^C[12] CompilerThread\d;") and folded.weight("^main;")


def test_managed_frames_are_the_methods():
    folded = Folded(bpfprof("report", attached("17").saved, "-f", "--frames", "managed",
                            status=0).stdout)
    assert folded.share("^main;com.shop.Cart.main;com.shop.Cart.shop", among="^main;") >= 99, folded


CALLEES = {"Cart.main": ["Cart.calls"], "Cart.calls": ["Cart.prices"],
           "Cart.prices": ["Cart$Book.price", "Cart$Pen.price", "Cart$Ink.price"],
           "Cart$Book.price": ["Cart.bookPrice"], "Cart$Pen.price": ["Cart.penPrice"],
           "Cart$Ink.price": ["Cart.inkPrice"], "Cart.penPrice": ["Cart.bookPrice"],
           "Cart.inkPrice": ["Cart.penPrice"], "Cart.bookPrice": []}


@cases("version,tier", [(version, tier) for version in VERSIONS for tier in (INTERPRETED, C1, C2)],
       [("8", INTERPRETED), ("17", C2), ("25", C1)])
def test_frames_that_are_being_entered_or_left_have_the_right_caller(version, tier):
    # Without inlining, every name is that of a real frame.
    folded = plain(launched(version, "calls", tier, "-XX:-Inline"))
    right = wrong = 0
    for stack, weight in folded.stacks.items():
        names = [name for name in stack.split(";") if name in CALLEES]
        if "rice" not in "".join(names):
            continue
        if names[0] == "Cart.main" and all(callee in CALLEES[caller]
                                           for caller, callee in zip(names, names[1:])):
            right += weight
        else:
            wrong += weight
            assert "[truncated]" in stack
    assert wrong < right / 50, folded


@cases("version", VERSIONS, ["17"])
def test_a_deoptimised_frame_keeps_its_line(version):
    result = profile("-s", "symbol,srcline", "--", *java(version, C2, "-Xbatch"), "1500",
                     "deoptimised")
    folded = plain(result)
    assert folded.share(";Cart.main;Cart.deoptimised;Cart.assuming;java.lang.reflect.Method",
                        among="Cart.afterDeoptimisation") >= 98, folded
    row = max((row for row in result.rows if row["symbol"] == "com.shop.Cart.assuming"),
              key=lambda row: row["total"])
    assert row["srcline"] == f"Cart.java:{line_of('the deoptimised call')}"


SERIAL = "-XX:+UseSerialGC"


@cases("version,tier,collector",
       [*((version, tier, SERIAL) for version in VERSIONS for tier in (INTERPRETED, C1)),
        *((version, C1, f"-XX:+Use{name}GC") for version in ("17", "21", "25")
          for name in ("G1", "Z", "Shenandoah"))],
       [("17", C1, SERIAL), ("17", C1, "-XX:+UseShenandoahGC"), ("25", INTERPRETED, SERIAL)])
def test_classes_and_code_at_reused_addresses_have_their_own_names(version, tier, collector):
    folded = plain(launched(version, "churn", tier, collector, "-Xbatch",
                            "-XX:ReservedCodeCacheSize=4m", ms="1000"))
    assert len(set(re.findall(r"Made[AB]\d+", " ".join(folded.stacks)))) >= 5, folded
    assert not folded.weight("callA;MadeB|callB;MadeA"), folded
    assert folded.share(UNNAMED, among="Churn.call") < 2, folded


@cases("version,flags", [(version, flags) for version in ("21", "24", "25")
                         for flags in (INTERPRETED, f"{C1} -Xbatch -Dwarm=1000")],
       [("25", f"{C1} -Xbatch -Dwarm=1000")])
def test_a_virtual_thread_has_its_frames_in_the_heap_too(version, flags):
    folded = plain(launched(version, "virtual", *flags.split(), ms="1000"))
    assert folded.share(
        f"^{NATIVE_ROOT};.*jdk.internal.vm.Continuation.run;.*java.lang.VirtualThread.run;.*"
        r"lambda\$virtual\$\d;(Cart.descend;){200}Cart[$][$]Lambda.run;Cart.yieldAndSpin",
        among="Cart.yieldAndSpin;Cart.spin") >= 98, folded


@pytest.mark.long
def test_frames_in_the_heap_are_marked_as_missing_under_a_concurrent_collector():
    folded = plain(launched("25", "virtual", INTERPRETED, "-XX:+UseZGC", ms="1000"))
    assert folded.share(r"Continuation.run;\[truncated\];(.*;)?Cart.yieldAndSpin",
                        among="Cart.yieldAndSpin;Cart.spin") >= 95, folded


@cases("tier", [INTERPRETED, C1], [INTERPRETED])
def test_garbage_on_the_stack_gives_unknown_frames(tier):
    folded = plain(launched("17", "garbage", tier, SERIAL))
    ours = r"Cart.(main|garbage|descend|scribble|lambda[^;]*|.Lambda.run);"
    assert folded.weight(r"\[truncated\].*Cart.scribble;.*Cart_scribble"), folded
    # Garbage that happens to be another call's return address cannot be told from one.
    assert folded.share(rf";(?!{ours})(Cart|java\.|jdk\.).*Cart_scribble", among="Cart_scribble"
                        ) <= (0 if tier == INTERPRETED else 1), folded


def test_native_code_that_cannot_be_walked_keeps_its_java_callers():
    command = java("17", native_flags="$NO_FP -DBAD_CFI")
    folded = plain(profile("--", *command, "400", "shop"))
    # The thread is "main" from when the JVM has been found.
    assert folded.share(r";Cart.main;Cart.shop;Cart.viaNative;\[truncated\];native_spin",
                        among="^main;.*native_spin") >= 95, folded


@pytest.mark.alone
def test_a_jvm_in_a_container_is_found_among_all_processes():
    need("unshare")
    with warm(["unshare", "--pid", "--fork", "--kill-child", "--mount-proc", *java("17")]):
        folded = plain(profile("-a", "--wall", "0.5", event=None))
    assert folded.share(f"^{NATIVE_ROOT};Cart.main;Cart.shop", among="^main;.*Cart") >= 98, folded
    assert folded.weight("^waits-under-a-very-long-name-ü;.*Cart.waitForever")


@pytest.mark.long
@pytest.mark.parametrize("flag", ["-XX:-UseCompressedOops", "-XX:+UseZGC", "-Xshare:off",
                                  "-XX:+UseCompactObjectHeaders", "-XX:+PreserveFramePointer",
                                  "-XX:-UseCompressedClassPointers"])
def test_other_layouts_of_objects(flag):
    with warm(java("25", flag, "-Xlog:disable")) as jvm:
        folded = Folded(run("-p", jvm.pid, "--off-cpu", "--event", "off-cpu", "-f", "0.3",
                            status=0).stdout)
    assert folded.weight(f"^(?=waits-under-a-very-long-name-ü;){NATIVE_ROOT};.*Cart.waitForever")


@pytest.mark.threads
def test_the_daemon_goes_on_while_memory_cannot_be_read(tmp_path):
    stall = tmp_path / "stall"
    variables = {**os.environ, **preloading("stalled_memory"), "STALL": str(stall)}

    def has_names(since):
        daemon.wait_for_windows(1)
        return Folded(daemon.report("-f").stdout).ms(";com.shop.Cart.shop") > since + 100

    store = tmp_path / "store"
    with warm(java("17")) as jvm, daemon_of(jvm, store, *FAST, env=variables) as daemon:
        wait_until(lambda: has_names(0))
        stall.touch()
        daemon.wait_for_note("took over a second to read")
        daemon.wait_for_windows()
        named = daemon.ms(";com.shop.Cart.shop")
        stall.unlink()
        wait_until(lambda: has_names(named))
        stall.touch()
        daemon.stop()


def test_an_unknown_version_gets_one_note():
    need("gcc")
    program = build("""gcc $NO_FP -shared -fPIC -o libjvm.so "$SRC/future_jvm.c"
        echo 'int JNI_CreateJavaVM(void); int main(void) { return JNI_CreateJavaVM(); }' |
            gcc -x c - -o java -L. -ljvm -Wl,-rpath,"$PWD" """) / "java"
    result = profile("--", program)
    [note] = [line for line in result.stderr.splitlines() if "JVM" in line]
    assert "Java 99" in note and "-XX:+PreserveFramePointer" in note
    assert result.folded.share(";main;JNI_CreateJavaVM") > 90
