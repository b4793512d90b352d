"""The LBR off the CPU, at probes, across the whole system and beside rivals, in the VM."""

import json

import pytest

from harness.product import parse_folded
from harness.vm import HIDE_KERNEL_NAMES, SHOW_KERNEL_NAMES

RECORD = "lbrstack record --no-debug-info"
AWAIT = 'await() { until [ -e "$1" ]; do sleep 0.1; done; }\n'


@pytest.mark.parametrize(
    "cpu, kernel", [("skylake", "6.1"), pytest.param("skylake", "6.12", marks=pytest.mark.wide), ("sapphirerapids", "6.12")]
)
def test_the_lbr_alone_is_exact_wherever_a_stack_is_taken(lbrstack, vm, maze, cpu, kernel):
    bare = maze("bare")
    vm.add(bare.program)
    record = f"{RECORD} --unwind lbr"
    leaves = " ".join(f"--probe uprobe:./maze:mz_leaf_{index}" for index in range(0, 12, 3))
    vm.run(
        f"""
        {HIDE_KERNEL_NAMES}
        {record} --off-cpu -o off-cpu.data -- ./maze 4 1000 2000
        {record} {leaves} -e cycles:u -c 100003 -o uprobe.data -- ./maze 3 200000
        {record} --probe syscall:clock_nanosleep -o syscall.data -- ./maze 4 1000 100
        {record} -a -e cycles:u -c 100003 -o all.data -- ./maze 4 400000 2000
        {SHOW_KERNEL_NAMES}
        {record} -a --off-cpu -o all-off-cpu.data -- ./maze 4 1000 2000
        """,
        cpu,
        kernel,
    )
    views = [["off-cpu.data"], ["syscall.data"], ["all.data"], ["all-off-cpu.data"], ["uprobe.data", "--event", "cycles:u"], ["uprobe.data", "--event", "uprobe:./maze:mz_leaf_3"]]
    for file, *options in views:
        score = bare.score(lbrstack.folded(vm.folder / file, "--process", "maze", *options))
        print(file, options, score)
        assert score.exact >= 99 and score.wrong == 0, (file, options)
    assert [event["samples"] for event in lbrstack.json(vm.folder / "uprobe.data")["events"] if "uprobe" in event["name"]] == [3] * 4
    assert lbrstack.json(vm.folder / "syscall.data")["samples"] == 48
    kernel_threads = [frames for frames, _ in parse_folded(lbrstack.folded(vm.folder / "all-off-cpu.data")) if frames[0] == "kthreadd"]
    assert kernel_threads and all(frame.endswith("_[k]") for frames in kernel_threads for frame in frames[1:])


@pytest.fixture(scope="module")
def machine(new_vm, maze):
    vm = new_vm()
    for name, kind in [("wanted", "bare"), ("other", "bare"), ("libc", "libc")]:
        vm.add(maze(kind).program, name)
    user = f"{RECORD} -e cycles:u -c 100003"
    vm.run(
        AWAIT
        + f"""
        {user} --comm wanted -o comm.data 2>comm.log & await comm.data
        ./other 1 400000; ./wanted 2 400000 1000; kill -TERM $!; wait $!

        mkdir -p /sys/fs/cgroup/wanted/inner
        {user} --cgroup wanted -o cgroup.data & await cgroup.data
        ./other 1 400000; sh -c 'echo $$ >/sys/fs/cgroup/wanted/inner/cgroup.procs; exec ./wanted 2 400000 1000'
        kill -TERM $!; wait $!

        {user} -C 1 -o cpu.data -- sh -c 'taskset -c 0 ./other 1 400000; taskset -c 1 ./wanted 2 400000'

        rival='perf record -q -o /tmp/rival.data -e cycles:uD -c 1000000 -b -a -- sh -c'
        {user} -o rival.data -- sh -c 'touch started; until [ -e taken ]; do sleep 0.1; done; sleep 1.5; ./libc 4 400000' 2>rival.log &
        recorder=$!; await started
        $rival 'touch taken; until [ -e done ]; do sleep 0.1; done' &
        wait $recorder
        lbrstack doctor --self-test >self-test.log || echo "status $?" >>self-test.log
        touch done; wait

        sysctl -q kernel.perf_cpu_time_max_percent=25 kernel.perf_event_max_sample_rate=250 kernel.perf_cpu_time_max_percent=0
        {RECORD} -e cycles:u -c 20011 -o throttled.data -- ./libc 2 400000
        sysctl -q kernel.perf_cpu_time_max_percent=25 kernel.perf_event_max_sample_rate=100000 kernel.perf_cpu_time_max_percent=0

        {user} -a -o offline.data -- sh -c 'echo 0 >/sys/devices/system/cpu/cpu1/online; ./libc 2 400000; sleep 1' 2>offline.log
        echo 1 >/sys/devices/system/cpu/cpu1/online

        cp lbrstack wanted libc /tmp; cd /tmp
        nobody='setpriv --reuid=65534 --regid=65534 --clear-groups ./lbrstack'
        $nobody record -o denied.data -- true 2>"$OLDPWD/denied.log" || true
        sysctl -q kernel.perf_event_paranoid=2
        for name in wanted libc; do $nobody record --no-debug-info -c 100003 -o user-$name.data -- ./$name 3 400000; done
        cp user-*.data "$OLDPWD"
        """
    )
    return vm


@pytest.mark.parametrize("name", ["comm", "cgroup", "cpu"])
def test_only_the_target_is_recorded_though_it_starts_later(lbrstack, machine, maze, name):
    file = machine.folder / f"{name}.data"
    names = {thread["comm"] for thread in lbrstack.json(file)["threads"]}
    assert "wanted" in names and "other" not in names
    assert maze("bare").score(lbrstack.folded(file, "--process", "wanted")).exact >= 99


def test_a_name_that_matches_nothing_is_waited_for(machine):
    assert "waiting" in machine.read("comm.log")


def test_a_rival_that_takes_the_lbr_is_named_and_the_run_goes_on(lbrstack, machine, maze):
    score = maze("libc").score(lbrstack.folded(machine.folder / "rival.data"))
    assert "another profiler" in machine.read("rival.log") and score.exact >= 99 and score.judged > 100


def test_the_self_test_fails_beside_a_rival(machine):
    assert all(words in machine.read("self-test.log") for words in ("FAIL", "another profiler", "status 1"))


def test_throttling_is_counted(lbrstack, machine):
    assert lbrstack.json(machine.folder / "throttled.data")["losses"]["throttled"] > 0


def test_a_cpu_that_goes_offline_costs_only_itself(lbrstack, machine, maze):
    assert "offline" in machine.read("offline.log")
    assert maze("libc").score(lbrstack.folded(machine.folder / "offline.data", "--process", "libc")).exact >= 99


@pytest.mark.parametrize("name, kind", [("wanted", "bare"), ("libc", "libc")])
def test_an_ordinary_user_needs_no_bpf(lbrstack, machine, maze, name, kind):
    score = maze(kind).score(lbrstack.folded(machine.folder / f"user-{name}.data"))
    print(kind, score)
    assert score.exact >= 99 and score.wrong == 0


def test_a_setting_that_forbids_everything_is_named(machine):
    assert "perf_event_paranoid is 3" in machine.read("denied.log")


def test_the_self_test_agrees_with_doctor_on_this_machine(lbrstack):
    has_lbr = json.loads(lbrstack.run("doctor", "--format", "json").stdout)["lbr_depth"] > 0
    assert ("no LBR" in lbrstack.run("doctor", "--self-test", status=None).stdout) != has_lbr
