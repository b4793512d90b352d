"""Old kernels, kernels that can freeze, broken sysfs files and old libraries, played by this machine."""

import os
import subprocess

import pytest

from harness import ROOT
from harness.product import BINARY

EARLY_DEBIAN = {"ODD_RELEASE": "6.1.0-9-amd64", "ODD_VERSION": "#1 SMP PREEMPT_DYNAMIC Debian 6.1.27-1 (2023-05-08)"}


@pytest.fixture
def odd(compile_program):
    library = compile_program("odd_kernel.c", "-shared", "-fPIC")
    return lambda **variables: {**os.environ, "LD_PRELOAD": str(library), **variables}


def check_maze(lbrstack, built):
    score = built.score(lbrstack.folded())
    assert score.judged > 10 and score.exact >= 99 and score.wrong == 0


@pytest.mark.bpf
def test_linux_5_10_gets_the_method_without_bpf(lbrstack, maze, odd):
    result = lbrstack.run("record", "--", maze("libc").program, 4, 8000000, env=odd(ODD_KERNEL="old"))
    assert "copying 32 KB" in result.stderr
    check_maze(lbrstack, maze("libc"))


@pytest.mark.bpf
def test_a_kernel_that_can_freeze_gets_no_bpf(lbrstack, maze, odd):
    result = lbrstack.run("record", "--", maze("libc").program, 4, 8000000, env=odd(**EARLY_DEBIAN))
    assert all(words in result.stderr for words in ("copying 32 KB", "can freeze", "LBRSTACK_TRUST_KERNEL=1"))
    check_maze(lbrstack, maze("libc"))
    assert "can freeze" in lbrstack.run("record", "--off-cpu", "--", "true", env=odd(**EARLY_DEBIAN), status=1).stderr
    diagnosis = lbrstack.run("doctor", env=odd(**EARLY_DEBIAN)).stdout
    assert "can freeze" in diagnosis and "NO  whole-system" in diagnosis


@pytest.mark.bpf
@pytest.mark.parametrize("change", [{"LBRSTACK_TRUST_KERNEL": "1"}, {"ODD_VERSION": "#1 SMP Debian 6.1.37-1"}], ids=str)
def test_a_kernel_with_the_fix_gets_bpf(lbrstack, odd, change):
    assert "copying" not in lbrstack.run("record", "--", "true", env=odd(**EARLY_DEBIAN | change)).stderr


@pytest.mark.bpf
@pytest.mark.parametrize("name", ["online", "possible"])
def test_an_empty_list_of_cpus_costs_a_line(lbrstack, maze, name):
    path = f"/sys/devices/system/cpu/{name}"
    emptied = ["unshare", "-m", "sh", "-c", f'mount --bind /dev/null {path} && exec "$@"', "-"]
    command = [*emptied, BINARY, "record", "--", maze("libc").program, "4", "8000000"]
    assert subprocess.run(command, cwd=lbrstack.folder, capture_output=True, text=True, check=True).stderr.count(
        f"{path} "
    ) in (1, 2)
    check_maze(lbrstack, maze("libc"))


def test_make_names_the_libraries_that_are_too_old(tmp_path):
    (tmp_path / "libbpf.pc").write_text("Name: libbpf\nDescription: Ubuntu 22.04's\nVersion: 0.5.0\n")
    (tmp_path / "Zydis").mkdir()
    (tmp_path / "Zydis" / "Zydis.h").write_text(
        "#define ZYDIS_VERSION 0x0003000200010000\n" + "#define ZYDIS_VERSION_MAJOR(v) ((v) >> 48)\n"
    )
    command = ["make", "-C", ROOT, f"BUILD={tmp_path}/build", f"CPPFLAGS=-I{tmp_path}"]
    result = subprocess.run(
        command, env={**os.environ, "PKG_CONFIG_PATH": str(tmp_path)}, capture_output=True, text=True
    )
    assert result.returncode and "libbpf 1.1 or later (found: 0.5.0)" in result.stderr and "Zydis 4.0" in result.stderr
    assert not (tmp_path / "build").exists()
