"""`make install`, the manual pages, the completions and the Debian packages."""

import os
import re
import shutil
import subprocess

import pytest

from harness import ROOT, TESTS
from harness.product import BINARY


def run(*command, **options):
    result = subprocess.run([str(word) for word in command], capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout[-5000:] + result.stderr[-5000:]
    return result.stdout


def files_under(folder):
    return {str(path.relative_to(folder)) for path in folder.rglob("*") if not path.is_dir()}


def commands():
    return re.findall(r"^  ([a-z]+)  +\S", run(BINARY, "--help"), re.MULTILINE)


def long_options(command):
    return set(re.findall(r"^  (?:-., |    )(--[\w-]+)", run(BINARY, command, "--help"), re.MULTILINE))


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    stage = tmp_path_factory.mktemp("stage")
    run("make", "-C", ROOT, "install", f"DESTDIR={stage}", "PREFIX=/opt/lbr")
    return stage / "opt/lbr"


def test_uninstall_removes_what_install_wrote_and_no_more(tmp_path):
    stage = tmp_path / "a stage"
    neighbour = stage / "usr/local/share/man/man1/other.1"
    neighbour.parent.mkdir(parents=True)
    neighbour.touch()
    run("make", "-C", ROOT, "install", f"DESTDIR={stage}")
    assert run(stage / "usr/local/bin/lbrstack", "--version") == run(BINARY, "--version")
    run("make", "-C", ROOT, "uninstall", f"DESTDIR={stage}")
    assert files_under(stage) == {str(neighbour.relative_to(stage))}


@pytest.mark.bpf
def test_the_example_builds_with_pkg_config_alone_and_profiles(prefix, tmp_path, maze):
    shutil.copy(prefix / "share/doc/lbrstack/print_stacks.c", tmp_path)
    environment = {
        **os.environ,
        "PKG_CONFIG_LIBDIR": f"{prefix}/lib/pkgconfig",
        "PKG_CONFIG_SYSROOT_DIR": str(prefix.parents[1]),
        "LD_LIBRARY_PATH": f"{prefix}/lib",
    }
    run("sh", "-c", "cc print_stacks.c $(pkg-config --cflags --libs lbrstack)", cwd=tmp_path, env=environment)
    built = maze("libc")
    output = run("./a.out", built.program, 4, 8000000, cwd=tmp_path, env=environment)
    stacks = [re.findall(r"^\t(\S+)", sample, re.MULTILINE) for sample in output.split("\n\n")]
    score = built.score("".join(";".join(["maze", *reversed(stack)]) + " 1\n" for stack in stacks))
    assert score.exact >= 99 and score.wrong == 0 and score.judged >= 30


def test_each_command_has_a_manual_page_with_all_its_options(prefix):
    def page(name):
        result = subprocess.run(
            ["man", "--warnings", "-l", prefix / f"share/man/man1/{name}.1"],
            env={**os.environ, "MANWIDTH": "1000", "LC_ALL": "C"},
            capture_output=True,
            text=True,
        )
        assert (result.returncode, result.stderr) == (0, "")
        return result.stdout

    assert {"record", "report", "bench"} <= set(commands())
    for command in commands():
        assert f"lbrstack-{command}(1)" in page("lbrstack")
        assert long_options(command) <= set(re.findall(r"--[\w-]+", page(f"lbrstack-{command}")))


BASH_DRIVER = """
. /usr/share/bash-completion/bash_completion
. "$1"
COMP_LINE=$2 COMP_POINT=${#2}
read -ra COMP_WORDS <<<"$2"
[[ $2 != *' ' ]] || COMP_WORDS+=('')
COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
_lbrstack lbrstack
printf '%s\\n' "${COMPREPLY[@]}"
"""


@pytest.fixture(params=["bash", "zsh"])
def complete(request, prefix, tmp_path):
    drivers = {
        "bash": ["bash", "-c", BASH_DRIVER, "bash", prefix / "share/bash-completion/completions/lbrstack"],
        "zsh": ["zsh", "-f", TESTS / "programs/complete.zsh", prefix / "share/zsh/site-functions"],
    }
    environment = {**os.environ, "PATH": f"{prefix}/bin:/usr/bin:/bin", "TERM": "dumb"}
    return lambda line: set(run(*drivers[request.param], line, env=environment, cwd=tmp_path, timeout=60).split())


def test_completion_offers_every_command_and_option(complete):
    assert complete("lbrstack ") - {"--help", "--version"} == set(commands())
    for command in commands():
        assert complete(f"lbrstack {command} --") == long_options(command)


def test_completion_offers_files_and_the_command_after_dashes(complete, tmp_path):
    (tmp_path / "first.data").touch()
    assert complete("lbrstack report fir") == {"first.data"}
    assert "sqlite3" in complete("lbrstack record -- sqlit")


def test_completion_offers_exactly_the_formats_that_work(complete, lbrstack):
    known = complete("lbrstack report --format ")
    for command in (command for command in commands() if "--format" in long_options(command)):
        accepted = {name for name in known if lbrstack.run(command, "--format", name, "--help", status=None).stdout}
        assert complete(f"lbrstack {command} --format ") == accepted != set()


@pytest.mark.parametrize("words", ["record --unwind", "report --group-by", "bench --load", "bench --method"])
def test_completion_offers_only_values_that_work(complete, lbrstack, words):
    values = complete(f"lbrstack {words} ")
    assert len(values) >= 5
    for value in values:
        lbrstack.run(*words.split(), value.replace("stitch", "lbr,stitch"), "--help")


@pytest.mark.slow
def test_the_packages_build_with_clang_and_pass_lintian(tmp_path):
    environment = {**os.environ, "CC": "clang", "WERROR": "1", "DEB_BUILD_OPTIONS": "noopt noautodbgsym parallel=2"}
    run("make", "-C", ROOT, "deb", f"BUILD={tmp_path}", env=environment)
    run("lintian", "--allow-root", "--fail-on", "error", *tmp_path.glob("deb/*.changes"))
    version = run(BINARY, "--version").split()[1]
    for name in ("lbrstack", "liblbrstack0", "liblbrstack-dev"):
        run("dpkg-deb", "--extract", tmp_path / f"deb/{name}_{version}_amd64.deb", tmp_path / "root")
    assert run(tmp_path / "root/usr/bin/lbrstack", "--version").split()[1] == version
    assert run("dpkg-deb", "--field", tmp_path / f"deb/lbrstack_{version}_amd64.deb", "Built-Using").startswith("libiberty (= 2")
    assert "usr/lib/x86_64-linux-gnu/pkgconfig/lbrstack.pc" in files_under(tmp_path / "root")


def test_the_packages_ask_for_all_that_the_build_needs():
    needed = set((ROOT / "scripts/packages/build.txt").read_text().split()) - {"gcc", "libc6-dev", "make"}
    assert needed <= set(re.findall(r"^ (\S+),$", (ROOT / "debian/control").read_text(), re.MULTILINE))
