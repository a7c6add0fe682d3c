"""Perl's frames among the native ones."""
import re
import subprocess

import pytest

from harness import WORKLOADS, profile
from interpreters import (NATIVE, assert_calls, assert_new_code_has_its_own_name, attached,
                          contained, hottest_line, interpreter, line_of, long, patched, recorded)

SCRIPT = WORKLOADS / "script.pl"
LOOP = "Perl_runops_standard"


@pytest.fixture(params=["system", "5.44", *long("5.32")])
def perl(request):
    return interpreter("perl", request.param)


@pytest.fixture
def result(perl):
    return recorded(perl, SCRIPT)


def test_subs_have_their_callers_and_shares(result):
    result.folded.expect(rf"""
        99 100 ;perl_run;{LOOP};\(main\);main::everything;Shop::Cart::\w+;main::spin
        67 83 ::heavy;
        """, among="::(heavy|light);")


def test_names(result):
    assert_calls(result.folded, r"""
        main::everything;Shop::Cart::größe;main::spin
        main::everything;Shop::Cart::大きさ;main::spin
        main::everything;main::lexical;main::spin
        main::everything;(main::descend;){301}main::spin
        main::everything;\(require\);main::spin
        main::everything;main::guarded;main::spin
        main::everything;\(eval\);main::spin""")


def test_native_frames_lie_between_the_subs_that_they_connect(result):
    assert_calls(result.folded, rf"""
        main::sorter;Perl_pp_sort;{NATIVE}{LOOP};main::compare;main::spin
        main::everything;{NATIVE}Perl_call_sv;{LOOP};Shop::Cart::DESTROY;main::spin""")


def test_xs_code_lies_under_its_caller_and_above_its_callback(result):
    xs = r"Perl_pp_entersub;(XS_List__Util_\w+|\[Util\.so\+\w+\])"
    block = rf"main::__ANON__\[script\.pl:{line_of(SCRIPT, 'the search')}\]"
    assert_calls(result.folded, f"main::searcher;{xs};{LOOP};{block};main::spin")
    assert result.folded.ms(f";main::everything;main::summer;{xs}") > 20, result.folded


def test_frames_have_their_file_and_line(result):
    assert hottest_line(result, "Shop::Cart::heavy") == f"script.pl:{line_of(SCRIPT, 'heavy call')}"


def test_threads_and_forked_workers(result):
    assert_calls(result.folded, rf"""
        start_thread;{NATIVE}{LOOP};main::in_thread;main::spin
        \(main\);main::everything;main::in_child;main::spin""")
    assert result.folded.weight("everything.*in_thread") == 0


def test_code_that_takes_the_place_of_other_code_has_its_own_name(result):
    assert_new_code_has_its_own_name(result.folded, 30)


def test_global_destruction_is_whole():
    """Perl has no current statement by then."""
    folded = profile("--", interpreter("perl"), "-e", "@all = map { bless {} } 1 .. 400000").folded
    assert folded.share("^perl;_start;", among="perl_destruct") >= 95, folded


@pytest.mark.parametrize("version", ["5.44", *long("system", "5.32")])
def test_a_thread_that_waits_throughout_has_its_frames(version):
    perl = interpreter("perl", version)
    folded = attached(perl, SCRIPT, "wait_for_input", event="off-cpu")[0].folded
    assert folded.ms(r"^perl;(?!\[trunc).*;\(main\);main::wait_for_input;.*read") >= 250, folded


def test_wall():
    folded = profile("--wall", "--", interpreter("perl"), SCRIPT, "nap", event=None).folded
    assert folded.ms(r";\(main\);main::nap;.*\[sleeping\]$") >= 299, folded


@pytest.mark.long
def test_a_container():
    folded = recorded(*contained(interpreter("perl"), SCRIPT)).folded
    assert folded.ms(r"^app;.*;\(main\);main::everything;\(eval\);main::spin") >= 40, folded


@pytest.mark.parametrize("minor", [46, *long(30, 37)])
def test_an_unknown_version_has_native_frames_and_a_note(minor):
    perl = interpreter("perl")
    symbols = subprocess.check_output(["nm", "-D", perl], text=True)
    # Read-only data has the same offset in the file.
    offset = int(re.search(r"(\w+) R PL_version\n", symbols)[1], 16)
    program = patched(perl, rb"\A(.{%d})." % offset, lambda match: match[1] + bytes([minor]))
    result = profile("--", program, "-e", "sub busy { 1 while (times)[0] < 0.06 } busy()")
    assert result.stderr.count(f"is Perl 5.{minor}, so its stacks have only native frames") == 1
    assert result.folded.ms(LOOP) > 30 and result.folded.weight("busy") == 0
