"""Whose perf map or jitdump it is, where processes share a pid or their code."""
import pytest

from harness import need_x86, new_directory, profile, workload
from support import need

pytestmark = pytest.mark.threads


def in_private_tmp(script):
    """The script has `toy`, and `contained`, which runs that as pid 1 under the name in $1."""
    need("unshare")
    need_x86()
    prelude = ('exec 3<"$0"; mount -t tmpfs none /tmp; cd /tmp; cat <&3 >toy; chmod +x toy; '
               'contained() { ln -s toy $1; setarch -R unshare --pid --fork ./"$@"; }; ')
    return profile("--", "unshare", "--mount", "sh", "-ec", prelude + script,
                   workload("toy_jit", "$FP"), cwd=new_directory())


@pytest.mark.parametrize("kind", ["map", "dump"])
def test_a_container_that_restarts_lends_no_names_to_its_last_run(kind):
    first = "run 400" if kind == "map" else "dump earlier run 400"
    script = f"contained first {first}; contained second {kind} later run 400"
    folded = in_private_tmp(script).folded
    assert folded.ms("^first;.*;burn") > 300
    assert not folded.weight("^first;.*later|^second;.*earlier")
    assert folded.share(r";later_\[j\];", among="^second;.*;burn") > 90


def test_two_containers_with_one_map_get_none_of_each_others_names():
    result = in_private_tmp(
        "contained first map one run 500 & contained second run 500; wait")
    assert not result.folded.weight(r"^second;.*;one_\[j\]")
    assert "same pid in another container" in result.stderr


@pytest.mark.parametrize("kind", ["map", "dump"])
def test_a_fork_has_its_parents_names(kind):
    folded = in_private_tmp(f"./toy {kind} inherited fork fork run 400 exit").folded
    assert folded.share(r";inherited_\[j\];", among=";burn") > 90
