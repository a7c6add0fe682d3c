"""More new files than the kernel's table of files holds, while bpfprof cannot empty it."""
import re
import shutil

import pytest

from harness import new_directory, profile, workload

pytestmark = pytest.mark.xfail(strict=False, reason="pending")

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


def test_files_that_met_a_full_buffer_give_their_places_back(libraries):
    result = storm(libraries, "--max-memory", "8M", first=f"{workload('branches', '$FP')} 600")
    assert result.event["lost"]["buffer-full"] > FILES


def test_a_full_table_is_noted(libraries):
    result = storm(libraries)
    assert result.event["walk_ends"]["too-many-files"] > 0
    assert len(re.findall(r"^bpfprof: .*(too.many.files|table of files)", result.stderr, re.M)) == 1
