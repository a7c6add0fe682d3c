"""--hide, --collapse, --frames app and the filters of tasks, on saved profiles."""
import pytest

from support import bpfprof
from test_saved import message, pprof

STACKS = """app;_start;__libc_start_main;main;parse;std::vector<int>::push_back_[i];grow 4
app;_start;__libc_start_main;main;parse;memcpy@plt 3
app;_start;__libc_start_main;main;write_out;flush;vfs_write_[k] 2
kworker;worker_thread_[k] 1
"""


def folded(*options, data=STACKS):
    result = bpfprof("report", "-f", *options, input=data, text=isinstance(data, str), status=0)
    return result.stdout.splitlines()


def test_hidden_functions_give_their_time_to_their_callers():
    assert folded("--hide", "^_|^std::|@plt|flush|worker_") == [
        "app;main;parse 3", "app;main;parse;grow 4", "app;main;write_out;vfs_write_[k] 2",
        "kworker;[hidden] 1"]


@pytest.mark.parametrize("pattern, line", [("^parse$", "main;parse 7"), ("push_back", "_[i] 4")])
def test_all_below_a_collapsed_function_is_its_own(pattern, line):
    lines = folded("--collapse", pattern)
    assert [each for each in lines if each.endswith(line)] and ";grow" not in "".join(lines)
    assert sum(int(each.split()[-1]) for each in lines) == 10


def test_the_apps_frames_are_neither_start_up_nor_library_nor_kernel():
    assert folded("--frames", "app") == ["app;main;parse 3", "app;main;parse;grow 4",
                                         "app;main;write_out;flush 2", "kworker;[system code] 1"]


def with_source(name, file):
    return pprof((6, name.encode()), (6, file.encode()), (5, message((1, 3), (2, 5), (4, 6))),
                 (4, message((1, 2), (4, message((1, 3))))), (2, message((1, 2), (1, 70), (2, 9))))


@pytest.mark.parametrize("name, file, is_own", [
    ("net/http.(*conn).serve", "/go/src/net/http/server.go", False),
    ("myapp/net.Serve", "/src/net/serve.go", True), ("time.sleep", "/src/time.c", True),
    ("<alloc::vec::Vec<T> as core::ops::Drop>::drop", "", False),
    ("<shop::Cart as core::fmt::Display>::fmt", "/src/cart.rs", True),
    ("java.util.HashMap.get", "HashMap.java", False), ("com.shop.Cart.total", "Cart.java", True),
    ("loads", "/usr/lib/python3.11/json/__init__.py", False),
    ("get", "/usr/lib/python3.11/site-packages/flask/app.py", True),
    ("emit", "node:events", False), ("_M_realloc", "/usr/include/c++/12/bits/vector.tcc", False)])
def test_each_languages_library_is_known(name, file, is_own):
    assert (name.encode() in b"".join(folded("--frames", "app", data=with_source(name, file)))
            ) == is_own


def test_a_pattern_that_is_wrong_or_matches_nothing_is_said():
    assert "no extended regular" in bpfprof("report", "--hide", "(", input=STACKS, status=2).stderr
    assert "--collapse 'x{9}' matches nothing" in bpfprof(
        "report", "--collapse", "x{9}", input=STACKS, status=0).stderr


CONTAINER = "c0ffee" + "0" * 58
TASKS = {2: (10, 10, "/system.slice/nginx.service"), 4: (10, 11, "/system.slice/nginx.service/a"),
         8: (20, 20, f"/system.slice/docker-{CONTAINER}.scope"), 16: (30, 30, "/system.slicer")}
WITH_TASKS = pprof(
    *((6, text.encode())
      for text in ("pid", "tid", "cgroup", "id", *(t[2] for t in TASKS.values()))),
    *((2, message((1, 70), (2, weight), (3, message((1, 5), (3, pid), (4, 8))),
                  (3, message((1, 6), (3, tid), (4, 8))), (3, message((1, 7), (2, 9 + index)))))
      for index, (weight, (pid, tid, _)) in enumerate(TASKS.items())))


@pytest.mark.parametrize("options, weight", [
    (["--pids", "10"], 6), (["--pids", " 20, 30"], 24), (["--tids", "11"], 4),
    (["--pids", "10", "--tids", "11,20"], 4), (["--cgroups", "/system.slice"], 14),
    (["--cgroups", "/sys/fs/cgroup/system.slice/nginx.service/"], 6), (["--units", "nginx"], 6),
    (["--units", "nginx.service"], 6), (["--containers", "C0FFEE"], 8),
    (["--containers", CONTAINER], 8)])
def test_tasks_are_filtered(options, weight):
    assert [int(line.split()[-1]) for line in folded(*options, data=WITH_TASKS)] == [weight]


def test_a_task_that_is_not_there_is_said():
    assert b"--units 'ngin' matches nothing" in bpfprof(
        "report", "--units", "ngin", input=WITH_TASKS, text=False, status=0).stderr
    assert "--comms takes names" in bpfprof("report", "--pids", "nginx", status=2).stderr
