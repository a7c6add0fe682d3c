"""Unwinding where the code or its unwind data is odd, missing or wrong. More is in cases/."""
import random
import re
import shutil
import subprocess

import pytest

from harness import build, need_x86, profile, workload
from support import need

WHOLE = r"^through;_start;.*;main;"
CUT = r"^through;\[truncated\];"
END = r"($|;[^;]+_\[k\])"  # a sample may land in an interrupt


def program_with(routines, flags="$NO_FP"):
    need("gcc")
    need_x86()
    return build(f'gcc {flags} -rdynamic -o through "$SRC/through.c" "$SRC/{routines}" -ldl')


def through(directory, *routines, options=()):
    result = profile(*options, "--", "./through", *routines, cwd=directory)
    assert result.folded.share(WHOLE + "healthy", among=";healthy") == 100
    assert result.folded.ms(";healthy") > 70
    return result


@pytest.fixture(scope="module", params=["$FP", "$NO_FP"], ids=["fp", "no-fp"])
def odd_code(request):
    return through(program_with("odd_cfi.S", request.param), "cfa_in_rbx", "cfa_in_r12",
                   "cfa_in_memory", "remembered_state", "return_in_register", "odd_expression",
                   "no_cfi", "no_cfi_nor_size", "only_frame_pointer")


@pytest.mark.parametrize("routine", ["cfa_in_rbx", "cfa_in_memory", "remembered_state",
                                     "return_in_register", "only_frame_pointer", "no_cfi"])
def test_hand_written_code_is_crossed(odd_code, routine):
    assert odd_code.folded.share(f"{WHOLE}outer;{routine}(;leaf)?{END}",
                                 among=rf"{routine}\b") > 98


def test_a_register_that_callees_may_have_moved_is_followed_only_where_it_is_known(odd_code):
    folded = odd_code.folded
    assert folded.share(f"{WHOLE}outer;cfa_in_r12$", among="cfa_in_r12$") == 100
    assert folded.share(f"({WHOLE}outer;|{CUT})cfa_in_r12;leaf", among="r12;leaf") == 100


@pytest.mark.parametrize("routine, end", [("odd_expression", "unsupported-rule"),
                                          ("no_cfi_nor_size", "no-unwind-data")])
def test_code_that_cannot_be_crossed_truncates_and_says_why(odd_code, routine, end):
    assert odd_code.folded.share(f"{CUT}{routine}(;leaf)?{END}", among=routine) == 100
    assert odd_code.walk_share(end) > 7


def test_no_caller_is_invented(odd_code):
    assert odd_code.folded.weight("decoy") == 0
    assert odd_code.folded.share("(;outer|;healthy)", among=";main;") > 98


def test_the_header_has_the_share_of_whole_stacks(odd_code):
    shown = float(re.search(r"^# Whole stacks: ([\d.]+)%$", odd_code.table, re.M)[1])
    assert shown == pytest.approx(100 - odd_code.folded.share(r"\[truncated\]"), abs=0.02)
    assert 60 < shown < 82


def test_generated_code_between_two_frames_with_cfi():
    folded = through(program_with("generated.c"), "enter_generated").folded
    crossed = WHOLE + r"outer;enter_generated;[^;]+"
    assert folded.share(crossed + ";leaf", among=";leaf") == 100
    assert folded.share(crossed + "$") > 8


@pytest.mark.parametrize("options", [(), ("--call-graph", "fp")], ids=["auto", "fp"])
def test_a_frame_loop_ends_at_once(options):
    result = profile(*options, "--", "./through", "frame_loop", cwd=program_with("wild.S", "$FP"))
    result.folded.expect(f"""
        42 55 {CUT}(frame_loop;)?(frame_loop|leaf|frame_loop;leaf){END}
        45 55 ;main;healthy(;|$)""")


def test_wild_registers_spoil_only_their_own_stacks():
    routines = ["cfi_loop", "null_sp", "unmapped_sp", "kernel_sp", "wrapping_sp", "unmapped_fp"]
    folded = through(program_with("wild.S"), *routines).folded
    for routine in routines:
        assert folded.share(f"{CUT}{routine}(;leaf)?{END}", among=routine) > 98
        assert folded.ms(routine) > 70


def test_enormous_cfi_spoils_only_its_own_stacks():
    folded = through(program_with("enormous_cfi.S"), "many_rows", "many_states").folded
    for routine in "many_rows", "many_states":
        assert folded.share(f"({WHOLE}outer;|{CUT}){routine}", among=routine) == 100
        assert folded.ms(routine) > 70


def section_of(path, name):
    sections = subprocess.check_output(["readelf", "-SW", path], text=True)
    offset, size = re.search(rf" {re.escape(name)} +\w+ +\w+ (\w+) (\w+)", sections).groups()
    return slice(int(offset, 16), int(offset, 16) + int(size, 16))


DAMAGE = {
    "zeros": lambda data: bytes(len(data)),
    "ones": lambda data: b"\xff" * len(data),
    "noise": lambda data: random.Random(1).randbytes(len(data)),
    "noise-after-the-first-entry": lambda data: (
        data[:24] + random.Random(2).randbytes(len(data) - 24)),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_corrupt_cfi_spoils_only_its_own_stacks(damage, tmp_path):
    need("gcc", "readelf")
    built = build('gcc $NO_FP -shared -fPIC -Wl,-Bsymbolic -o libdamaged.so "$SRC/library.c"\n'
                  'gcc $NO_FP -o through "$SRC/through.c" -Wl,--no-as-needed ./libdamaged.so -ldl')
    shutil.copy(built / "through", tmp_path)
    image = bytearray((built / "libdamaged.so").read_bytes())
    for name in ".eh_frame", ".eh_frame_hdr":
        section = section_of(built / "libdamaged.so", name)
        image[section] = DAMAGE[damage](image[section])
    (tmp_path / "libdamaged.so").write_bytes(image)

    folded = through(tmp_path, "library_outer").folded
    assert folded.share(f"({CUT}|{WHOLE}outer;)(library_outer;)?library_(outer|inner)(;leaf)?{END}",
                        among="library_") == 100
    assert folded.ms("library_") > 70


def test_a_new_program_that_lives_50_ms():
    folded = profile("--", workload("chain"), 50).folded
    assert folded.share(r"^chain;_start;.*;main;c;b;a(;|$)", among=";a(;|$)") == 100
    assert folded.ms(";a(;|$)") > 35


def test_a_program_that_is_gone_before_the_loader_sees_it():
    script = f"kill -STOP $PPID; {workload('chain')} 50; kill -CONT $PPID"
    folded = profile("--", "sh", "-c", script).folded
    assert folded.share(r"^chain;_start;.*;main;c;b;a(;|$)", among=";a(;|$)") == 100
    assert folded.ms(";a(;|$)") > 35


def test_fp_uses_no_unwind_data():
    profile("--call-graph", "fp", "--", workload("chain")).folded.expect("""
        95 100 ;a(;|$)
        0 0 ;b;a|;c;""")


def test_no_call_graph_gives_only_leaves():
    result = profile("--call-graph", "no", "--no-inline", "--", workload("chain", "$FP"))
    result.folded.expect("""
        92 100 ^chain;a$
        0 0 ;.*;""")
    assert result.walk_share("no-call-graph") == 100


@pytest.mark.parametrize("mode", ["auto", "fp"])
def test_max_stack_at_and_below_the_depth(mode):
    def usual_stack(*options):
        result = profile("--call-graph", mode, *options, "--", program, 100)
        return result, result.folded.stacks.most_common(1)[0][0].split(";")[1:]

    program = workload("chain", "$FP")
    _, stack = usual_stack()
    frames = [frame for frame in stack if frame != "[truncated]"]
    assert frames[-4:] == ["main", "c", "b", "a"]

    result, exact = usual_stack("--max-stack", len(frames))
    assert exact == stack
    assert result.walk_share("max-stack") < 10

    result, cut = usual_stack("--max-stack", len(frames) - 1)
    assert cut == ["[truncated]", *frames[1:]]
    assert result.walk_share("max-stack") > 90
    assert result.event["truncated"] >= result.event["walk_ends"]["max-stack"]

    assert usual_stack("--max-stack", 1)[1] == ["[truncated]", "a"]


def test_the_default_max_stack_is_4096_and_can_be_lowered():
    program = workload("deep")
    profile("-F", 999, "--", program, 5000).folded.expect(
        r"92 100 ^deep;\[truncated\];(descend;){4095}bottom(;|$)")
    profile("-F", 999, "--", program, 4000).folded.expect(
        r"92 100 ^deep;_start;.*;main;(descend;){4000}bottom(;|$)")
    profile("-F", 999, "--max-stack", 1024, "--", program, 1500).folded.expect(
        r"92 100 ^deep;\[truncated\];(descend;){1023}bottom(;|$)")


def test_a_32_bit_task_gives_its_leaf():
    need("gcc")
    need_x86()
    program = build('gcc -m32 -nostdlib -static -o legacy "$SRC/legacy32.S"') / "legacy"
    try:
        subprocess.run([program], check=True)
    except OSError:
        pytest.skip("needs a kernel that runs 32-bit programs")
    result = profile("--", program)
    result.folded.expect(r"92 100 ^legacy;\[truncated\];legacy_work$")
    assert result.walk_share("32-bit-task") > 92


def test_a_coroutines_stack_is_whole_from_its_first_function():
    need_x86()
    result = profile("--", workload("coroutine"))
    assert result.folded.share(r"^coroutine;(?!\[truncated)[^;]+;coroutine_work",
                               among=";coroutine_work") == 100


def test_the_first_samples_after_the_dynamic_linker_are_whole():
    """They come before any rule is loaded, and in only some runs right after another snapshot."""
    for _ in range(10):
        folded = profile("--", workload("renamed"), "first").folded
        assert folded.share("^first;_start;.*;main;work", among=";work") == 100, folded
