"""Ruby's frames among the native ones."""
import re
import subprocess
from pathlib import Path

import pytest

from harness import WORKLOADS, build, need_x86, profile
from interpreters import (NATIVE, assert_calls, assert_new_code_has_its_own_name, attached,
                          hottest_line, interpreter, line_of, long, recorded)

SCRIPT = WORKLOADS / "script.rb"


def command(version="system", *options):
    return (interpreter("ruby", version), "--disable-gems", *options, SCRIPT)


def library_of(version):
    listed = subprocess.check_output(["ldd", interpreter("ruby", version)], text=True)
    return Path(re.search(r"libruby\S+ => (\S+)", listed)[1])


def preloading(library):
    return ("env", f"LD_PRELOAD={library}")


@pytest.fixture(params=["system", "4.0", *long("3.2", "3.3", "3.4")])
def version(request):
    return request.param


@pytest.fixture
def result(version):
    return recorded(*command(version))


def test_methods_have_their_callers_and_shares(result):
    result.folded.expect(r"""
        99 100 ;ruby_run_node;.*;<main>;Object#everything;.*;block in Object#everything;Shop::
        67 83 ;Shop::Cart#heavy;Object#spin
        17 33 ;Shop::Taxed#light;Object#spin
        """, among="#(heavy|light);")
    assert result.walk_share("root", "kernel-only") >= 99, result.folded


def test_names_are_those_of_a_backtrace(result):
    assert_calls(result.folded, rf"""
        Object#everything;Shop::Cart\.größe;Object#spin
        Object#everything;Shop\.of_module;Object#spin
        Object#everything;Shop::Pair#late_named;Object#spin
        Object#everything;unnamed;Object#spin
        Object#everything;Shop::Cart#matching;Object#spin
        Object#everything;{NATIVE}block in <class:Cart>;Object#spin
        Object#everything;(Object#descend;){{301}}Object#spin""")


def test_native_frames_lie_between_the_methods_that_they_connect(result):
    assert_calls(result.folded, rf"Shop::Cart#nested;Enumerable#each_with_index;{NATIVE}Array#each;"
                 rf"{NATIVE}rb_ary_each;{NATIVE}rb_vm_exec;block in Shop::Cart#nested;Integer#upto;"
                 rf"{NATIVE}rb_vm_exec;block \(2 levels\) in Shop::Cart#nested;Object#spin")


def test_frames_have_their_file_and_line(result):
    assert hottest_line(result, "Shop::Cart#heavy") == f"script.rb:{line_of(SCRIPT, 'heavy call')}"
    assert hottest_line(result, "Object#long_one") == "long.rb:350"


def test_threads_fibers_and_forked_workers(result):
    assert_calls(result.folded, rf"""
        start_thread;{NATIVE}block in Object#everything;Object#in_thread;Object#spin
        block in Object#everything;Object#in_fiber;Object#spin
        <main>;Object#everything;Kernel#fork;{NATIVE}Object#in_child;Object#spin""")
    assert result.folded.weight("<main>.*in_(thread|fiber)") == 0


def test_a_collection_is_under_the_method_that_caused_it(result):
    assert result.folded.ms(r";<main>;.*;block in Object#collect;GC\.start;") > 5, result.folded


def test_code_that_takes_the_place_of_other_code_has_its_own_name(result):
    assert_new_code_has_its_own_name(result.folded, 30)


@pytest.mark.parametrize("version", ["4.0", *long("system", "3.2", "3.3", "3.4")])
def test_waits_are_under_the_methods_that_wait(version):
    folded = profile("--", *command(version), "nap", event="off-cpu").folded
    assert folded.ms(r";<main>;Object#nap;Kernel#sleep;.*\[sleeping\]$") >= 299, folded


@pytest.mark.parametrize("version", ["system", *long("3.2", "3.3", "3.4", "4.0")])
def test_a_thread_that_waits_throughout_has_its_frames(version):
    folded = attached(*command(version), "wait_for_input", event="off-cpu")[0].folded
    assert folded.ms(r"^ruby;(?!\[trunc).*;<main>;Object#wait_for_input;IO#read;") >= 250, folded


@pytest.mark.parametrize("version", ["4.0", *long("3.3", "3.4")])
def test_yjit_in_a_stripped_build(version):
    need_x86()
    library = build(f"strip -o libruby.so {library_of(version)}") / "libruby.so"
    result, _ = attached(*preloading(library),
                         *command(version, "--yjit", "--yjit-call-threshold=1"), "compiled")
    assert result.folded.share(r";ruby_run_node;.*\[libruby\.so\+\w+\];<main>;Object#compiled;"
                               r"Kernel#loop;block in Object#compiled;Object#arithmetic") >= 95, (
        result.folded)
    assert result.folded.weight(r"\[anon") <= result.folded.total / 20


@pytest.mark.long
@pytest.mark.parametrize("version", ["3.3", "3.4", "4.0"])
def test_c_methods_of_a_stripped_build(version):
    need_x86()
    library = build(f"strip -o libruby.so {library_of(version)}") / "libruby.so"
    folded = attached(*preloading(library), *command(version), "wait_for_input",
                      event="off-cpu")[0].folded
    assert folded.ms(r"\[libruby\.so\+\w+\];<main>;Object#wait_for_input;IO#read;") >= 250, folded


@pytest.mark.long
def test_zjit():
    result, _ = attached(*command("4.0", "--zjit"), "compiled", seconds=1)
    assert result.folded.share(r";ruby_run_node;.*;Object#arithmetic"
                               r"(;vm_exec_core)?(;\[anon[^;]*)+$",
                               among=r"\]_\[j\]$") >= 95, result.folded


@pytest.mark.long
def test_compaction_moves_no_name(version):
    folded = profile("--", *command(version), "compact").folded
    assert folded.share(";block in Object#compact;Shop::Cart#heavy;Object#spin",
                        among=";(Object#)?spin") >= 99, folded
    assert folded.weight(";(block in )?compact;") == 0, folded


@pytest.mark.long
def test_the_context_is_found_behind_another_library_s_thread_locals():
    library = build("""echo '__thread char bulk[4000] __attribute__((tls_model("initial-exec")));
                             char *get(void) { return bulk; }' |
                       gcc -shared -fPIC -xc - -o libbulk.so""") / "libbulk.so"
    folded = attached(*preloading(library), *command(), "wait_for_input", event="off-cpu")[0].folded
    assert folded.ms(";<main>;Object#wait_for_input;") >= 250, folded


@pytest.mark.long
def test_an_unknown_version_has_native_frames_and_a_note():
    result = profile("--", interpreter("ruby", "2.7"),
                     "-e", "def busy; 9_000_000.times {} end; busy")
    assert result.stderr.count("is Ruby 2.7, so its stacks have only native frames") == 1
    assert result.folded.ms(";ruby_run_node;") > 40 and result.folded.weight("busy") == 0
