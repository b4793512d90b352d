"""Runs the commands in docs/walkthroughs.md, and looks for what its text says of their output."""

import os
import re
import shutil
import subprocess

import pytest

from harness import BUILD, TESTS

pytestmark = pytest.mark.bpf


@pytest.fixture
def shell(compile_program, tmp_path):
    shutil.copy(compile_program("shop.c"), tmp_path)
    environment = {**os.environ, "PATH": f"{BUILD}:{os.environ['PATH']}"}

    def run(*commands):
        script = "trap 'kill $(jobs -p) 2>/dev/null || :' EXIT\n" + "\n".join(commands).replace("sudo ", "")
        return subprocess.check_output(["bash", "-ec", script], cwd=tmp_path, env=environment, text=True, timeout=120)

    return run


def commands_under(heading):
    section = (TESTS.parent / "docs" / "walkthroughs.md").read_text().split(f"## {heading}\n")[1].split("\n## ")[0]
    return re.findall(r"^    \$ (.*)", section, re.M)


def test_a_slow_service(shell):
    report = shell(*commands_under("A slow service"))
    assert re.search(r"^shop, pid \d+ and its children", report, re.M)
    assert re.search(r"leaving out 1 idle thread\n.* lock +100% in reserve_stock < take_orders", report)
    assert re.search(r" timer .* in ask_bank", report)
    assert re.search(r"shop-worker \(3 threads\), .* woken by shop-worker", report)
    assert len(report.splitlines()) <= 60


def test_a_latency_spike(shell):
    *first, last = commands_under("A latency spike")
    busiest = re.search(r"busiest at (\S+) s$", shell(*first).splitlines()[2])[1]
    assert re.search(r"Function\n.* rebuild_index\n", shell(re.sub(r"--time \S+", f"--time {busiest}", last)))


def test_a_regression(shell):
    assert re.search(r"Significant:\n.* \+\S+% +add_tax ", shell(*commands_under("A regression")))
