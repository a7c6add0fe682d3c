"""What `make install` and `make deb` leave: the program, its notices, man page and completion."""
import functools
import os
import pty
import re
import select
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

from support import BPFPROF, BUILD, ROOT, TIMEOUT, bpfprof, need, need_root

pytestmark = pytest.mark.unsanitized

VERSION = (ROOT / "VERSION").read_text().strip()
PROFILE = ROOT / "tests/fixtures/format-1.pb.gz"
FILES = {"bin/bpfprof", "lib/systemd/system/bpfprof.service", "share/doc/bpfprof/copyright",
         "share/bash-completion/completions/bpfprof", "share/doc/bpfprof/docs/usage.md"}


def output(*command, **options):
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True,
                            timeout=TIMEOUT, **options)
    assert result.returncode == 0, result.stderr
    return result.stdout


def make(tree, *args, **options):
    """With the program that is under test: building another would take minutes."""
    (tree / "build").mkdir(exist_ok=True)
    shutil.copy(BPFPROF, tree / "build")
    return output("make", "-s", "-o", "build/bpfprof", "BUILD=build", *args, cwd=tree, **options)


def files_under(directory):
    return {str(path.relative_to(directory)) for path in directory.rglob("*") if path.is_file()}


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The working tree as one commit, whether or not it is a checkout itself."""
    need("git")
    directory = tmp_path_factory.mktemp("repository")
    git = ("git", f"--git-dir={directory}", f"--work-tree={ROOT}")
    output("git", "init", "--bare", directory)
    output(*git, "add", "--all", cwd=ROOT)
    output(*git, "-c", "user.name=test", "-c", "user.email=test@example.invalid", "-c",
           "commit.gpgsign=false", "commit", "--no-verify", "-m", "The tree under test")
    return directory


@pytest.fixture
def tarball(repository, tmp_path):
    output("git", "-C", repository, "archive", "--prefix=tree/", "-o", tmp_path / "t.tar", "HEAD")
    output("tar", "xf", "t.tar", cwd=tmp_path)
    return tmp_path / "tree"


@pytest.fixture(scope="module")
def prefix(repository, tmp_path_factory):
    """Installed from a clone, which is then removed."""
    clone, directory = tmp_path_factory.mktemp("clone"), tmp_path_factory.mktemp("prefix")
    output("git", "clone", f"file://{repository}", clone)
    make(clone, "install", f"PREFIX={directory}")
    shutil.rmtree(clone)
    return directory


@pytest.fixture(scope="module")
def package(repository, tmp_path_factory):
    """Built under a umask that must not reach it, and unpacked with its DEBIAN directory."""
    need("dpkg-shlibdeps")
    clone, root = tmp_path_factory.mktemp("clone"), tmp_path_factory.mktemp("package") / "root"
    output("git", "clone", f"file://{repository}", clone)
    make(clone, "deb", "DPKG_DEB_COMPRESSOR_TYPE=gzip", umask=0o077)
    [deb] = (clone / "build").glob(f"bpfprof_{VERSION}_*.deb")
    listing = output("dpkg-deb", "--contents", deb)
    assert {tuple(line.split()[:2]) for line in listing.splitlines()} == {
        (mode, "root/root") for mode in ("drwxr-xr-x", "-rwxr-xr-x", "-rw-r--r--")}
    output("dpkg-deb", "--raw-extract", deb, root)
    shutil.rmtree(clone)
    return root


@pytest.mark.parametrize("source, program", [("prefix", "bin"), ("package", "usr/bin")])
def test_it_profiles_with_the_checkout_gone(request, tmp_path, source, program):
    need_root()
    need("gcc", "unshare", "mount")
    program = request.getfixturevalue(source) / program / "bpfprof"
    (tmp_path / "spin.c").write_text("""
        #include <time.h>
        __attribute__((noinline)) void spin(void) { for (volatile int i = 0; i < 999999; i++); }
        int main(void) { while (clock() < CLOCKS_PER_SEC / 4) spin(); }""")
    output("gcc", "-O1", "-o", "spin", "spin.c", cwd=tmp_path)
    hidden = 'mount -t tmpfs none "$1"; mount -t tmpfs none "$2"; shift 2; exec "$@"'
    folded = output("unshare", "--mount", "sh", "-ec", hidden, "sh", BUILD, ROOT, program, "-e",
                    "cycles:pp", "-F", 4000, "-f", "-o", "cpu.html", "--", "./spin", cwd=tmp_path)
    assert re.search(r"^spin;_start;.*;main;spin \d+$", folded, re.M)
    assert "<script" in (tmp_path / "cpu.html").read_text()


def test_destdir_stages_and_uninstall_removes_only_ours(tarball, tmp_path):
    stage = tmp_path / "a stage"
    staged = stage / "opt/tools"
    (staged / "bin").mkdir(parents=True)
    (staged / "bin/neighbour").touch()
    make(tarball, "install", f"DESTDIR={stage}", "PREFIX=/opt/tools")
    assert files_under(staged) >= FILES | {"share/man/man1/bpfprof.1",
                                           "share/zsh/site-functions/_bpfprof"}
    unit = (staged / "lib/systemd/system/bpfprof.service").read_text()
    assert "\nExecStart=/opt/tools/bin/bpfprof daemon " in unit
    assert "/opt/tools/share/doc/bpfprof" in (staged / "share/man/man1/bpfprof.1").read_text()
    assert files_under(tarball / "build") == {"bpfprof"}
    make(tarball, "uninstall", f"DESTDIR={stage}", "PREFIX=/opt/tools")
    assert files_under(stage) == {"opt/tools/bin/neighbour"}
    assert not (staged / "share/doc/bpfprof").exists()


@pytest.mark.parametrize("bad", ["relative", "~/.local", "/my tools", "/100%"])
def test_a_prefix_that_would_break_the_unit_is_refused(tarball, tmp_path, bad):
    with pytest.raises(AssertionError, match="give an absolute PREFIX"):
        make(tarball, "install", f"DESTDIR={tmp_path}/stage/", f"PREFIX={bad}")
    assert not (tmp_path / "stage").exists()


def test_a_tarball_knows_its_version(tarball):
    (tarball / "VERSION").write_text("9.8.7\n")
    make(tarball, "build/src/cli/main.o")
    assert b"bpfprof 9.8.7\0" in (tarball / "build/src/cli/main.o").read_bytes()


def test_the_package_has_every_file(package):
    assert files_under(package / "usr") >= FILES | {"share/man/man1/bpfprof.1.gz",
                                                    "share/zsh/vendor-completions/_bpfprof"}
    output("md5sum", "--check", "DEBIAN/md5sums", cwd=package)
    unit = (package / "usr/lib/systemd/system/bpfprof.service").read_text()
    assert "\nExecStart=/usr/bin/bpfprof daemon " in unit


def test_the_package_names_every_library(package):
    need("readelf")
    control = dict(re.findall(r"^(\S+): (.*)", (package / "DEBIAN/control").read_text(), re.M))
    program = package / "usr/bin/bpfprof"
    linked = set(re.findall(r"NEEDED.*\[(.*)\]", output("readelf", "-d", program)))
    on_demand = set(re.findall(r"(?<=\0)lib[\w-]+\.so\.\d+(?=\0)",
                               program.read_bytes().decode("latin-1"))) - linked
    assert "libdebuginfod.so.1" in on_demand and "libbpf1 (>= " in control["Depends"]
    wanted = re.findall(r"[\w-]+", f"{control['Recommends']} {control['Suggests']}")
    for library in on_demand:
        # As libcurl-gnutls.so.4, a variant may stand in for the one that we suggest.
        assert re.sub(r"(-\w+)?\.so\.", "", library) in wanted


def test_what_is_linked_statically_has_its_notice(tarball):
    """A relink of the real objects, in which the linker names each archive member it takes."""
    [link] = [line for line in output("make", "-n", "-W", BUILD / "src/cli/main.o", "-o",
                                      BUILD / "libbpfprof.a", f"BUILD={BUILD}", BPFPROF,
                                      cwd=tarball).splitlines() if f"-o {BPFPROF} " in line]
    output("sh", "-c", link.replace(f"-o {BPFPROF} ", "-o relinked -Wl,-Map=map,-S "
                                    "-Wl,--unresolved-symbols=ignore-all "), cwd=tarball)
    members = set(re.findall(r"^\S*/(lib\w+)\.a\((.+)\.o\)", (tarball / "map").read_text(), re.M))
    toolchain = ("libbpfprof", "libc_nonshared", "libgcc")
    foreign = {f"embedded/{name}/{part}.c" for name, part in members if name not in toolchain}
    notices = (tarball / "packaging/copyright").read_text()
    assert foreign == set(re.findall(r"embedded/\S+\.c\b", notices))


@functools.cache
def help_of(subcommand):
    return bpfprof(*subcommand.split(), "--help", status=0).stdout


def subcommands():
    return re.findall(r"^  bpfprof (\w+) \[OPTIONS\]", help_of(""), re.M)


def options_of(subcommand):
    return set(re.findall(r"^  (?:-\w,|   ) (--[a-z-]+)(?:[ \[]|$)", help_of(subcommand), re.M))


def offered(*words):
    answer = bpfprof("__complete", *words, status=0).stdout
    return [line.split("\t")[0] for line in answer.splitlines()[2:]]


def test_each_help_opens_with_examples_that_parse():
    assert {"record", "diff", "daemon", "check"} < set(subcommands())
    for subcommand in ["", *subcommands()]:
        text = help_of(subcommand)
        assert text.startswith(f"Examples:\n  bpfprof {subcommand}")
        assert max(map(len, text.splitlines())) <= 80
        assert "\nExit status: 0 " in text
        assert (ROOT / "docs" / re.search(r"\S+\.md", text)[0]).is_file()
        for example in re.findall(r"^  bpfprof (.+?)  ", text.split("\n\n")[0], re.M):
            # --version ends the parse, unless a command has taken it.
            words = shlex.split(re.sub(r"(-- )?make -j8", "", example))
            assert bpfprof(*words, "--version", status=0).stdout == f"bpfprof {VERSION}\n"
    assert "3 if --fail-over" in " ".join(help_of("diff").split())
    assert "--no-OPTION" in help_of("report") and "--no-OPTION" not in help_of("stat")


def test_the_man_page_has_every_subcommand_and_option(prefix):
    need("man")
    result = subprocess.run(["man", "--warnings", "-M", prefix / "share/man", "bpfprof"],
                            capture_output=True, text=True, timeout=TIMEOUT,
                            env={**os.environ, "LC_ALL": "C.UTF-8", "MANWIDTH": "80"})
    assert (result.returncode, result.stderr) == (0, "")
    assert f"bpfprof {VERSION}" in result.stdout and not re.search("@[A-Z]+@", result.stdout)
    entries = set(re.findall(r"^ {5,7}(?:-\w, )?(--[a-z-]+)", result.stdout, re.M))
    for subcommand in subcommands():
        assert f"bpfprof {subcommand} [OPTIONS]" in result.stdout
        assert options_of(subcommand) <= entries


def test_completion_offers_every_subcommand_and_option():
    opposites = {"--inline", "--demangle", "--pager", "--preload"}
    assert offered("") == subcommands()
    for subcommand in subcommands():
        assert set(offered(subcommand, "--")) - opposites == options_of(subcommand)


@pytest.mark.parametrize("option", ["--sort", "--format", "--order", "--graph", "--value",
                                    "--percentage", "--call-graph"])
def test_completion_offers_the_values_that_the_parser_takes(option):
    refusal = bpfprof(option, "zzz").stderr
    choices = refusal.split("hoose from")[1].replace("label:KEY", "")
    assert set(offered(option, "")) == set(re.findall(r"[\w-]+", choices))


SETUP = {
    "bash": r"""source /usr/share/bash-completion/bash_completion
        bind -x '"\C-t": printf "<<%s>>\n" "$READLINE_LINE"; READLINE_LINE='
        """,
    "zsh": r"""fpath=($XDG_DATA_DIRS/zsh/site-functions $fpath); autoload compinit; compinit -uD
        show() { print -r "<<$BUFFER>>"; BUFFER= }; zle -N show; bindkey -e '^T' show
        """,
}


@pytest.fixture(params=SETUP)
def after_tab(request, prefix, tmp_path):
    """What the words after `bpfprof` become when Tab is pressed in an interactive shell."""
    shell = request.param
    need(shell)
    if not os.path.exists("/usr/share/bash-completion/bash_completion"):
        pytest.skip("needs bash-completion")
    (tmp_path / "setup").write_text(SETUP[shell] + "PS1=ready:\n")
    (tmp_path / ".zshrc").symlink_to("setup")
    ours, theirs = pty.openpty()
    flags = ["--rcfile", "setup"] if shell == "bash" else ["--no-globalrcs"]
    environment = {**os.environ, "HOME": str(tmp_path), "ZDOTDIR": str(tmp_path), "TERM": "xterm",
                   "PATH": f"{prefix}/bin:/usr/bin:/bin", "XDG_DATA_DIRS": f"{prefix}/share"}

    def read_until(pattern):
        screen = ""
        while not (match := re.search(pattern, screen)):
            assert select.select([ours], [], [], TIMEOUT)[0], screen
            screen += os.read(ours, 4096).decode(errors="replace")
        return match

    def after_tab(line):
        os.write(ours, f"bpfprof {line}\t\x14".encode())
        return read_until("(?s)<<bpfprof ([^\n]*?) ?>>")[1]

    with subprocess.Popen(["setsid", "--ctty", shell, *flags, "-i"], stdin=theirs, stdout=theirs,
                          stderr=theirs, cwd=tmp_path, env=environment) as process:
        try:
            read_until("ready:")
            yield after_tab
        finally:
            process.kill()
            os.close(ours)
            os.close(theirs)


def test_tab_completes(after_tab, tmp_path):
    (tmp_path / "saved here.pb.gz").touch()
    (tmp_path / "store").mkdir()
    (tmp_path / "stored.txt").touch()
    completions = {
        "ann": "annotate",
        "--max-st": "--max-stack",
        "diff --fail": "diff --fail-over",
        "stat --fail": "stat --fail",
        "report --no-foc": "report --no-focus",
        "--format spe": "--format speedscope",
        "stat --format spe": "stat --format spe",
        "--format=fol": "--format=folded",
        "-s comm,srcl": "-s comm,srcline",
        "-e cycles:pp --sort=comm,incl": "-e cycles:pp --sort=comm,inclusive",
        "-nscont": "-nscontainer",
        "-e cycles:u,task-c": "-e cycles:u,task-clock",
        "-e cpu-clock,context-sw": "-e cpu-clock,context-switches",
        "list task-c": "list task-clock",
        "-u roo": "-u root",
        "report sav": r"report saved\ here.pb.gz",
        "--output=sav": r"--output=saved\ here.pb.gz",
        "daemon --store sto": "daemon --store store/",
        "-e cycles:u -- bpfpr": "-e cycles:u -- bpfprof",
        "record -F 99 5 bpfprof evl": "record -F 99 5 bpfprof evlist",
    }
    assert {line: after_tab(line) for line in completions} == completions


def test_tab_quotes_the_names_of_cgroups(after_tab, tmp_path):
    need_root()
    mounts = re.findall(r"^\S+ (\S+) cgroup2 ", Path("/proc/self/mounts").read_text(), re.M)
    if not mounts:
        pytest.skip("needs cgroup v2")
    stem = f"bpfprof-tab-{os.getpid()}-"
    inner = Path(mounts[0], stem + r"a\x2d $(touch ran)", "inner")
    inner.mkdir(parents=True)
    try:
        line = after_tab(f"-G {stem}")
        assert shlex.split(after_tab(line + "i")) == ["-G", f"{inner.parent.name}/inner/"]
    finally:
        inner.rmdir()
        inner.parent.rmdir()
    assert not (tmp_path / "ran").exists()


def test_completion_offers_tasks_by_name():
    name = Path("/proc/self/comm").read_text()
    for option in "-p", "-t":
        answer = bpfprof("__complete", option, f"1,{os.getpid()}", status=0).stdout
        assert answer.startswith("words\n1,\n") and f"\n{os.getpid()}\t{name}" in answer


def test_pprof_is_not_written_to_a_terminal():
    ours, theirs = pty.openpty()
    with open(ours, "rb"), open(theirs, "wb") as terminal:
        result = bpfprof("report", "--format", "pprof", PROFILE, stdout=terminal)
        assert not select.select([ours], [], [], 0)[0]
    assert result.returncode == 2 and "-o FILE.pb.gz" in result.stderr


def test_weights_without_counts_are_not_called_zero_samples():
    table = bpfprof("report", "--value", "period", "-", input="main;work 5000\n", status=0).stdout
    assert table.startswith("# Samples: unknown number of ")
