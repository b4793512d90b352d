"""`make check-machines`: the CPUs and kernels that the tests have no time for."""

import pytest

from harness.hybrid import RECORD_MOVING_MAZE
from harness.vm import HIDE_KERNEL_NAMES

RECORD = "lbrstack record --no-debug-info"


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
    scores = {name: maze("bare").score(lbrstack.folded(vm.folder / f"{name}.data", "--process", "maze")) for name in ("bare", "moved", "host", "half")}
    print(result.stdout, scores)
    assert "PASS" in result.stdout and scores["bare"].exact >= 99
    assert all(score.wrong == 0 and score.judged > 50 for score in scores.values())
    assert ("2 of the 3 CPUs" in vm.read("half.log")) == (cpu == "alderlake")


def test_linux_5_10_records_without_bpf(lbrstack, vm, maze):
    for kind in ("libc", "bare"):
        vm.add(maze(kind).program, kind)
    result = vm.run(
        f"""
        lbrstack doctor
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
    for kind, folded in [("libc", vm.read("libc.folded")), ("libc", lbrstack.folded(vm.folder / "attached.data")), ("bare", lbrstack.folded(vm.folder / "bare.data"))]:
        score = maze(kind).score(folded)
        print(kind, score)
        assert score.exact >= 99 and score.wrong == 0 and score.judged > 50
