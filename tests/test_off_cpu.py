"""--off-cpu and --wall."""

import os
import subprocess

import pytest

from harness import TESTS
from harness.measure import peak_megabytes
from harness.product import BINARY, parse_folded
from harness.stacks import percent_complete, user_stacks, wait_until

pytestmark = pytest.mark.bpf

NVIM = ["nvim", "--headless", "-u", "NONE", "-i", "NONE", "-n", "-c", f"luafile {TESTS / 'workloads' / 'nvim-timer.lua'}"]
# What each thread of `sleepy naps` asks for.
NAPS_US, WORK_US = 25 * 20000, 25 * 10000


@pytest.fixture
def sleepy(compile_program):
    return compile_program("sleepy.c", "-fno-omit-frame-pointer")


def check_nvim(lbrstack):
    report = lbrstack.json()
    print("complete", percent_complete(report))
    assert percent_complete(report) >= 99, report["truncations"]
    assert any("main" in frames and "uv_run" in frames and "epoll" in frames[-1] for frames, _ in user_stacks(lbrstack) if frames)
    return report


def test_nvim_that_it_starts(lbrstack):
    lbrstack.record("--off-cpu", "-d", 2, "--", *NVIM)
    check_nvim(lbrstack)


def test_nvim_that_is_running_with_threads_that_never_wake(lbrstack, tmp_path):
    with subprocess.Popen(NVIM, cwd=tmp_path, stdin=subprocess.DEVNULL) as nvim:
        wait_until(lambda: len(os.listdir(f"/proc/{nvim.pid}/task")) >= 5)
        tids = {int(tid) for tid in os.listdir(f"/proc/{nvim.pid}/task")}
        lbrstack.record("--off-cpu", "-d", 2, "-p", nvim.pid)
        nvim.kill()
    asleep = {thread["tid"]: thread["weight"] for thread in check_nvim(lbrstack)["threads"]}
    assert all(asleep[tid] > 1.8e6 for tid in tids)


def test_a_sleeper_is_seen_without_being_woken(lbrstack, sleepy):
    with subprocess.Popen([sleepy, "contend", "60000"]) as target:
        def states():
            return [open(f"/proc/{target.pid}/task/{tid}/status").read() for tid in os.listdir(f"/proc/{target.pid}/task")]

        wait_until(lambda: sum("sleeping" in state for state in states()) == 2)
        before = [state[state.index("voluntary_ctxt") :] for state in states()]
        lbrstack.record("--off-cpu", "-d", "0.5", "-p", target.pid)
        assert [state[state.index("voluntary_ctxt") :] for state in states()] == before
        target.kill()
    stacks = user_stacks(lbrstack)
    assert len(stacks) == 2 and stacks[0][1] == stacks[1][1] >= 500000 and percent_complete(lbrstack.json()) == 100
    assert sorted(("wait_for_lock" in frames, "contend" in frames) for frames, _ in stacks) == [(False, True), (True, False)]


def own_times(output):
    return {name: (int(asleep), int(lifetime)) for name, asleep, lifetime in map(str.split, output.splitlines())}


def test_time_asleep_agrees_with_the_programs_own(lbrstack, sleepy):
    times = own_times(lbrstack.run("record", "--off-cpu", "--", sleepy, "naps").stdout)
    lines = parse_folded(lbrstack.folded("--no-inline", "--user"))
    for name, (asleep, _) in times.items():
        (weight,) = (weight for frames, weight in lines if frames[0] == name and frames[-3:] == ["nap_and_work", "nap", "epoll_pwait"])
        print(name, weight, asleep)
        # The program's own figure also holds any wait for a CPU just before or after a nap.
        assert 0.95 * NAPS_US <= weight <= 1.01 * asleep
    assert not any("bpf" in frame for frames, _ in parse_folded(lbrstack.folded()) for frame in frames)


def test_wall_time_adds_up_to_each_threads_life(lbrstack, sleepy):
    times = own_times(lbrstack.run("record", "--wall", "--", sleepy, "naps").stdout)
    report = lbrstack.json()
    threads = {thread["comm"]: thread for thread in report["threads"]}
    for name, (asleep, lifetime) in times.items():
        print(name, threads[name]["weight"], lifetime)
        # On an idle machine both bounds are the thread's lifetime. A busy one only moves them apart.
        assert 0.95 * (asleep + WORK_US) <= threads[name]["weight"] <= 1.05e6 * report["run"]["seconds"]
        assert 0.8 * WORK_US <= threads[name]["running"] <= 1.2 * (lifetime - asleep)


def test_preempted_is_told_from_blocked(lbrstack, compile_program):
    work, cpu = compile_program("work_for.c"), min(os.sched_getaffinity(0))
    lbrstack.record("--off-cpu", "--", "taskset", "-c", cpu, "sh", "-c", f"{work} 200 0 & {work} 200 0; wait")
    workers, shell = (lbrstack.json("--process", name)["states"] for name in ("work_for", "sh"))
    assert workers["preempted"] > 200000 > workers["blocked"] and shell["blocked"] > 300000


def test_the_waker_and_its_stack_are_kept(lbrstack, sleepy):
    lbrstack.record("--off-cpu", "--waker-stacks", "--min-sleep", "100ms", "--", sleepy, "contend", 200)
    stacks = lbrstack.json()["stacks"]

    def waker_of(function):
        (stack,) = (stack for stack in stacks if function in [frame["name"] for frame in stack["frames"]])
        return stack["wakers"][0]

    assert waker_of("wait_for_lock")["comm"] == "sleepy" and waker_of("usleep")["comm"] == "[interrupt]"
    assert "release_lock" in [frame["name"] for frame in waker_of("wait_for_lock")["frames"]]
    assert all(stack["weight"] >= 100000 for stack in stacks)


@pytest.mark.slow
def test_a_thousand_threads_with_a_stack_each_time(lbrstack, sleepy, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    megabytes, output = peak_megabytes([BINARY, "record", "--off-cpu", "--", sleepy, "crowd", 1000])
    report = lbrstack.json()
    print(megabytes, "MB;", len(report["stacks"]), "stacks;", report["samples"], "+", report["lost"], "of", output)
    assert megabytes < 200 and len(report["stacks"]) > 20000
    assert report["samples"] + report["lost"] == pytest.approx(int(output), abs=30)
