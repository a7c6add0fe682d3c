"""More new files than the kernel's table of files holds, while bpfprof cannot empty it."""
import re
import shutil

import pytest

from harness import new_directory, profile, workload

FILES = 5000


@pytest.fixture(scope="module")
def libraries():
    directory = new_directory()
    image = workload("plugin", "$FP -shared -fPIC -DMS=0 -DWORK=work").read_bytes()
    for number in range(FILES):
        (directory / f"{number}.so").write_bytes(image)
    yield directory
    shutil.rmtree(directory)


def storm(libraries, *options, first=":"):
    """Frame pointers are walked, since copies of stacks for new code would fill the buffer."""
    script = (f"kill -STOP $PPID; {first}; {workload('plugins', '$FP')} ./*.so; kill -CONT $PPID;"
              f"sleep 1; {workload('chain', '$FP')} 300")
    result = profile("-F", 15000, "--call-graph", "fp", *options, "--", "sh", "-c", script,
                     cwd=libraries)
    result.folded.expect("80 100 ;main;c;b;a(;|$)", among="^chain;")
    return result


@pytest.mark.long
def test_files_that_met_a_full_buffer_give_their_places_back(libraries):
    result = storm(libraries, "--max-memory", "8M", first=f"{workload('branches', '$FP')} 600")
    assert result.event["lost"]["buffer-full"] > FILES


def test_a_full_table_is_noted(libraries):
    result = storm(libraries)
    assert result.event["walk_ends"]["too-many-files"] > 0
    assert len(re.findall(r"^bpfprof: .*(too.many.files|table of files)", result.stderr, re.M)) == 1


def test_reused_file_numbers_never_bring_another_files_names(monkeypatch):
    """Each library has a function of its own at the same offset, and they outnumber the numbers."""
    count, ms = 48, 50
    directory = new_directory()
    image = workload("plugin", f"$NO_FP -shared -fPIC -DMS={ms} -DWORK=work_xx").read_bytes()
    for number in range(count):
        renamed = image.replace(b"work_xx", b"work_%02d" % number)
        (directory / f"{number:02}.so").write_bytes(renamed)
    monkeypatch.setenv("BPFPROF_DEBUG_FILE_NUMBERS", "32")
    result = profile("--", workload("plugins"), *sorted(directory.iterdir()))
    rows = [row for row in result.rows if row["symbol"].startswith("work_")]
    assert sorted((row["dso"], row["symbol"]) for row in rows) == [
        (f"{number:02}.so", f"work_{number:02}") for number in range(count)]
    assert all(0.5 * ms < row["total"] / 1e6 < 1.5 * ms for row in rows)
    result.folded.expect("98 100 ;main;run_plugin;plugin_entry;work_", among=";work_")
