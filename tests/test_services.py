"""What a service needs: its children, its libraries, its waits, and its generated code."""

import os
import re
import subprocess
from pathlib import Path

import pytest

from harness.profiles import SMALL, make_recording, write
from harness.stacks import wait_until


@pytest.fixture
def start(tmp_path):
    started = []

    def start_program(*command):
        started.append(subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE))
        return started[-1]

    yield start_program
    for process in started:
        process.kill()
        process.communicate()


@pytest.mark.bpf
def test_children_are_left_out_aloud_or_taken_in(lbrstack, compile_program, start):
    service = start(compile_program("shop.c"), "fork")
    service.stdout.readline()
    alone = lbrstack.run("record", "--off-cpu", "-d", 0.1, "-p", service.pid)
    assert "3 child processes that are left out; add --children" in alone.stderr
    assert len(lbrstack.json()["threads"]) == 1 and lbrstack.json()["run"]["command"] == f"shop, pid {service.pid}"
    assert "left out" not in lbrstack.run("record", "--off-cpu", "-d", 0.2, "--children", "-p", service.pid).stderr
    assert len({thread["pid"] for thread in lbrstack.json()["threads"]}) == 4
    assert "--children needs -p" in lbrstack.run("record", "--children", "--", "true", status=2).stderr


def test_libraries_have_self_and_total_time(lbrstack):
    made = make_recording(lbrstack.folder)
    report = lbrstack.json(made)
    whole = report["weight"]
    assert report["libraries"] == [
        {"library": "libwork.so", "self": whole - 200, "total": whole - 200},
        {"library": "service", "self": 200, "total": whole},
    ]
    assert re.search(
        rf"Library\n.* libwork.so\n +0.83% +200 +100.00% +{whole}  service\n", lbrstack.run("report", made).stdout
    )


@pytest.mark.parametrize("command", ["report", "top"])
def test_one_reader_gets_the_summary_once(lbrstack, command):
    both = lbrstack.run(command, write(lbrstack.folder, SMALL), stderr=subprocess.STDOUT).stdout
    assert both.count("85.0% complete") == 1


@pytest.fixture
def waits(lbrstack, compile_program):
    lbrstack.record("--off-cpu", "--", compile_program("waits.c", "-pthread"))
    return lbrstack


@pytest.mark.bpf
def test_waits_have_their_kinds_and_wakers(waits):
    kinds = {wait["functions"][0]: wait["kind"] for wait in reversed(waits.json("--state", "blocked")["waits"])}
    expected = {"wait_for_mutex": "lock", "wait_for_packet": "network", "wait_for_pipe": "pipe", "take_nap": "timer"}
    assert {name: kinds.get(name) for name in expected} == expected
    for function, waker in (("wait_for_pipe", "pool-worker"), ("wait_for_packet", "sender")):
        for limit in (30, 0):
            text = waits.run("report", "--function", function, "--state", "blocked", "--limit", limit).stdout
            assert 1 <= len(re.findall(rf"woken by .*{waker}\b", text)) <= 2


@pytest.mark.bpf
def test_unnamed_code_is_one_row_until_a_late_map_names_it(lbrstack, compile_program, start):
    jit = start(compile_program("toy_jit.c"), "endless")
    wait_until(lambda: "10000000-" in Path(f"/proc/{jit.pid}/maps").read_text())
    lbrstack.record("-p", jit.pid, "-d", 0.5)
    assert len(re.findall(r"% +\d+  \[jit\] +\[jit\] \(unnamed code\)$", lbrstack.run("report").stdout, re.M)) == 1
    assert "[jit]+0x1000000" in lbrstack.folded("--function", "[jit] (unnamed code)")
    perf_map = Path(f"/tmp/perf-{jit.pid}.map")
    try:
        perf_map.write_text("10000000 10 late_name\n")
        assert "late_name" in lbrstack.folded() and "[jit]" not in lbrstack.folded()
        os.utime(perf_map, (0, 0))
        assert "late_name" not in lbrstack.folded()
        perf_map.touch()
        jit.kill()
        jit.wait()
        assert "late_name" not in lbrstack.folded()
    finally:
        perf_map.unlink()


def test_text_with_a_limit_agrees_with_text_without(lbrstack):
    """With a limit, the report saves memory by building no tree of all the stacks."""
    made = make_recording(lbrstack.folder)
    for options in ([], ["--group-by", "thread"], ["--function", "step_2_1"]):
        limited, whole = (lbrstack.run("report", made, "--limit", limit, *options).stdout for limit in (100_000, 0))
        assert sorted(limited.splitlines()) == sorted(whole.splitlines())
