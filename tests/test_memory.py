"""--memory."""

import collections
import gzip
import json
import os
import re
import subprocess

import pytest

from harness.heaptrack import heaptrack
from harness.product import parse_folded
from harness.stacks import wait_for_recording
from harness.weights import bytes_by_caller, check_memory

pytestmark = pytest.mark.bpf

LIBRARIES = "/usr/lib/x86_64-linux-gnu"


@pytest.mark.parametrize("allocator", ["", "libjemalloc.so.2", "libtcmalloc_minimal.so.4"])
def test_live_bytes_name_the_caller_that_leaks(lbrstack, compile_program, allocator):
    preload = ["env", f"LD_PRELOAD={LIBRARIES}/{allocator}"] if allocator else []
    result = lbrstack.run("record", "--memory", "--", *preload, compile_program("leaky.cc"), 4000)
    check_memory(lbrstack, "lbrstack.data", result.stdout)
    assert "whose probes cost the target" in result.stderr and "missed" not in result.stderr
    leaves = {stack["frames"][-1]["library"] for stack in lbrstack.json("--function=leaks")["stacks"]}
    assert len(leaves) == 1 and leaves.pop().startswith(allocator or "libc.so")
    lbrstack.run("report", "--format=pprof", "-o", "heap.pb.gz")
    profile = gzip.decompress((lbrstack.folder / "heap.pb.gz").read_bytes())
    assert b"alloc_space" in profile and b"inuse_space" in profile


def test_both_weights_agree_with_heaptrack(lbrstack, compile_program, tmp_path):
    command = [compile_program("leaky.cc"), 4000]
    recording = lbrstack.record("--memory", "--", *command)
    for weight, stacks in heaptrack(tmp_path, command).items():
        theirs = collections.Counter()
        for frames, size in stacks.items():
            if "main" in frames[:-1] and "__printf" not in frames:
                theirs[frames[frames.index("main") + 1]] += size
        ours = bytes_by_caller(lbrstack, recording, weight)
        assert theirs["leaks"] and {name: ours[name] for name in theirs} == pytest.approx(theirs, rel=0.1)


def test_a_rare_leak_is_weighed_closely(lbrstack, compile_program):
    """It is 94 samples, so independent draws would be 10% off. Each CPU's ruler is within one."""
    two_cpus = ",".join(map(str, sorted(os.sched_getaffinity(0))[:2]))
    lbrstack.record("--memory", "-c", 2048, "--", "taskset", "-c", two_cpus, compile_program("rare_leak.c"), 20000)
    live = sum(size for frames, size in parse_folded(lbrstack.folded("--weight=live")) if "leaks" in frames)
    assert live == pytest.approx(4000 * 48, rel=0.1)


def test_an_allocator_that_cannot_be_followed_is_named(lbrstack, compile_program):
    result = lbrstack.run("record", "--memory", "--", compile_program("rare_leak.c", compiler="musl-gcc"), 10)
    assert "neither symbols nor unwind data" in result.stderr


def test_live_bytes_in_top_a_flame_graph_and_a_diff(lbrstack, compile_program):
    leaky = compile_program("leaky.cc")
    before, after = (lbrstack.record("--memory", "--", leaky, rounds, output=f"{rounds}.data") for rounds in (70, 210))
    assert re.search(r" leaky +leaks\n", lbrstack.run("top", "--weight=live", after).stdout)
    assert "<title>leaks (leaky, 168.0 kB, " in lbrstack.run("report", "--weight=live", "--format=svg", after).stdout
    diff = json.loads(lbrstack.run("diff", "--weight=live", "--absolute", "--format=json", before, after).stdout)
    assert {each["name"]: each["total"]["change"] for each in diff["functions"]}["leaks"] == 112_000


@pytest.mark.wide
def test_blocks_that_the_table_cannot_hold_are_counted(lbrstack):
    script = "$#kept = 1_100_000; $kept[$_] = 'x' x 20 for 1 .. 1_100_000; kill 9, $$"
    result = lbrstack.run("record", "--memory", "-c1", "--buffer=65536", "--", "perl", "-e", script, status=None)
    assert "the table of live blocks was full" in result.stderr
    assert lbrstack.json()["losses"]["untracked-block"] > 50_000


def test_a_leak_in_a_running_python_process(lbrstack):
    script = """
old = [bytes(50_000) for _ in range(100)]
def leak(): return bytes(100_000)
def churn(): return bytes(200_000)
print(flush=True); input(); del old
kept = [(leak(), len(churn())) for _ in range(50)]
import os; os._exit(0)
"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(["/usr/bin/python3", "-c", script], text=True, **pipes) as target:
        target.stdout.readline()
        recorder = lbrstack.start("record", "--memory", "-p", target.pid)
        wait_for_recording(lbrstack.folder / "lbrstack.data")
        target.communicate("\n")
    assert "their frees are ignored" in recorder.communicate()[1]
    live = {frames[-1]: size for frames, size in parse_folded(lbrstack.folded("--weight=live", "--frames=script"))}
    assert live["leak (<string>)"] == pytest.approx(5_000_000, rel=0.01) and "churn (<string>)" not in live
