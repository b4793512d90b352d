"""CPUs with two kinds of core, and kernels that refuse things, in the VM."""

import re

import pytest

from harness.vm import HIDE_KERNEL_NAMES

RECORD = "lbrstack record --no-debug-info"
# Moves the maze between CPU 0, a P-core, and CPU 1, an E-core, for as long as it runs.
RECORD_MOVING_MAZE = """
lbrstack record --no-debug-info -c 100003 -o moved.data -- bash -c '
    ./maze 3 400000 &
    for ((turn = 0; ; turn++)); do taskset -pc $((turn % 2)) $! || break; read -rt 0.02 <><(:); done &>/dev/null'
"""


@pytest.fixture(scope="module")
def alderlake(new_vm, maze, compile_program):
    vm = new_vm()
    vm.add(maze("bare").program)
    vm.add(maze("libc").program, "libc")
    vm.add(compile_program("odd_kernel.c", "-shared", "-fPIC"), "odd.so")
    vm.run(
        f"""
        {HIDE_KERNEL_NAMES}
        lbrstack doctor --self-test >self-test.log || true
        {RECORD_MOVING_MAZE}
        sysctl -q kernel.perf_cpu_time_max_percent=25 kernel.perf_event_max_sample_rate=500
        sysctl -q kernel.perf_cpu_time_max_percent=0
        ODD_KERNEL=no-lbr-memory LD_PRELOAD=$PWD/odd.so lbrstack record --no-debug-info -C 0-2 -o odd.data \\
            -e cpu_atom/r00c0/period=100003 -e r00c0 -e L1-dcache-load-misses \\
            -- taskset -c 1 ./libc 3 400000 2>odd.log
        """,
        "alderlake",
        "6.12",
    )
    return vm


def test_the_self_test_tells_the_kernels_limit_from_a_fault(alderlake):
    log = alderlake.read("self-test.log")
    assert "PASS" in log and re.search(r"ok +hybrid .* 0 with a wrong frame", log), log


def test_moves_between_kinds_of_core_give_no_wrong_frame(lbrstack, alderlake, maze):
    file = alderlake.folder / "moved.data"
    score = maze("bare").score(lbrstack.folded(file, "--process", "maze"))
    assert score.wrong == 0 and score.judged > 100
    assert all(lbrstack.folded(file, "--process", "maze", "--cpu", cpu) for cpu in (0, 1))


def test_an_event_is_opened_only_where_it_exists(lbrstack, alderlake):
    log = alderlake.read("odd.log")
    assert "r00c0 is not sampled on the E-cores" in log and "L1-dcache-load-misses is not sampled on the E-cores" in log
    for cpu, events in [(0, {"r00c0", "L1-dcache-load-misses"}), (1, {"cpu_atom/r00c0/period=100003"})]:
        assert {
            event["name"]
            for event in lbrstack.json(alderlake.folder / "odd.data", "--cpu", cpu)["events"]
            if event["samples"]
        } <= events


def test_each_refusal_costs_a_line_and_the_rest_is_recorded(lbrstack, alderlake, maze):
    log = alderlake.read("odd.log")
    for words in (
        "no LBR (the kernel refuses it: Cannot allocate memory)",
        "500 Hz and not 999",
        "CPU 2 is not online",
    ):
        assert log.count(words) == 1, log
    stacks = lbrstack.folded(
        alderlake.folder / "odd.data", "--process", "libc", "--only-event", "cpu_atom/r00c0/period=100003"
    )
    score = maze("libc").score(stacks)
    # The kernel throttles the events, so the count follows the host's speed.
    assert score.judged > 10 and score.exact >= 99 and score.wrong == 0


@pytest.mark.wide
@pytest.mark.parametrize("cpu, kernel", [("alderlake-p", "6.1"), ("alderlake", "6.1"), ("alderlake", "6.12")])
def test_alder_lake(lbrstack, vm, maze, compile_program, cpu, kernel):
    vm.add(maze("bare").program)
    vm.add(compile_program("odd_kernel.c", "-shared", "-fPIC"), "odd.so")
    result = vm.run(
        f"""
        {HIDE_KERNEL_NAMES}
        lbrstack doctor --self-test
        {RECORD} -c 100003 --unwind lbr,stitch,cfi,fp -o bare.data -- ./maze 4 400000
        {RECORD_MOVING_MAZE}
        ODD_KERNEL=no-guests LD_PRELOAD=$PWD/odd.so {RECORD} -c 100003 --unwind lbr -o host.data -- ./maze 1 400000
        mount --bind /dev/null /sys/bus/event_source/devices/cpu_atom/type
        {RECORD} -c 100003 -o half.data -- taskset -c 0 ./maze 1 400000 2>half.log
        """,
        cpu,
        kernel,
        smp=3,
    )
    scores = {
        name: maze("bare").score(lbrstack.folded(vm.folder / f"{name}.data", "--process", "maze"))
        for name in ("bare", "moved", "host", "half")
    }
    print(result.stdout, scores)
    assert "PASS" in result.stdout and scores["bare"].exact >= 99
    assert all(score.wrong == 0 and score.judged > 50 for score in scores.values())
    assert ("2 of the 3 CPUs" in vm.read("half.log")) == (cpu == "alderlake")


@pytest.mark.wide
def test_linux_5_10_records_without_bpf(lbrstack, vm, maze):
    for kind in ("libc", "bare"):
        vm.add(maze(kind).program, kind)
    result = vm.run(
        f"""
        {HIDE_KERNEL_NAMES}
        for kind in libc bare; do {RECORD} -c 100003 -o $kind.data -- ./$kind 4 400000; done
        ./libc 100000 400000 &
        {RECORD} -e cpu-clock -p $! -d 2 -o attached.data
        kill $!
        lbrstack report --format folded libc.data >libc.folded
        """,
        kernel="5.10",
    )
    print(result.stdout, result.stderr)
    assert "copying 32 KB" in result.stderr and "no LBR" not in result.stderr
    for kind, folded in [
        ("libc", vm.read("libc.folded")),
        ("libc", lbrstack.folded(vm.folder / "attached.data")),
        ("bare", lbrstack.folded(vm.folder / "bare.data")),
    ]:
        score = maze(kind).score(folded)
        print(kind, score)
        assert score.exact >= 99 and score.wrong == 0 and score.judged > 50
