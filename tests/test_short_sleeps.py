"""--min-sleep and --sample-sleeps, under which a stack is taken when its sleep ends."""

import subprocess

import pytest

from harness.product import parse_folded
from harness.stacks import percent_complete, user_stacks, wait_until

pytestmark = pytest.mark.bpf


@pytest.fixture
def sleepy(compile_program):
    return compile_program("sleepy.c", "-fomit-frame-pointer")


def own_times(output):
    return {name: int(time) for name, time in map(str.split, output.splitlines())}


def time_in(function, folded):
    return sum(weight for frames, weight in parse_folded(folded) if function in frames)


def test_only_long_sleeps_are_kept_with_their_stack_and_length(lbrstack, sleepy):
    own = own_times(lbrstack.run("record", "--off-cpu", "--min-sleep", "250ms", "--", sleepy, "pauses", 200).stdout)
    report = lbrstack.json()
    stack = max(report["stacks"], key=lambda stack: stack["weight"])
    names = [frame["name"] for frame in stack["frames"]]
    assert {"slumber", "main", "do_nanosleep"} <= set(names) and "__schedule" in (names[0], names[-1])
    assert 300000 <= stack["weight"] <= 1.05 * own["slumber"]
    assert stack["wakers"][0]["comm"] == "[interrupt]"
    assert report["samples"] < 5 and report["lost"] == 0 and percent_complete(report) == 100


@pytest.mark.parametrize("options", [[], ["--waker-stacks"]], ids=["in BPF", "in the recorder"])
def test_sampled_sleeps_add_up_to_the_programs_own_times(lbrstack, sleepy, options):
    result = lbrstack.run("record", "--off-cpu", "--sample-sleeps", "2ms", *options, "--", sleepy, "pauses", 2000)
    own = own_times(result.stdout)
    folded = lbrstack.folded("--user")
    measured = {name: time_in(name, folded) for name in own}
    print(own, measured)
    assert measured == pytest.approx(own, abs=0.12 * sum(own.values()))
    assert sum(measured.values()) == pytest.approx(sum(own.values()), rel=0.1)
    assert lbrstack.json()["samples"] <= sum(measured.values()) / 2000 + 10


def test_a_sleep_that_outlasts_the_run_is_kept(lbrstack, sleepy):
    lbrstack.record("--off-cpu", "--min-sleep", "10ms", "-d", 2, "--", sleepy, "contend", 60000)
    report = lbrstack.json()
    asleep = {name: time_in(name, lbrstack.folded("--user")) for name in ("wait_for_lock", "usleep")}
    assert all(1e6 < time <= 1e6 * report["run"]["seconds"] for time in asleep.values()), asleep
    assert percent_complete(report) == 100 and report["lost"] == 0


def test_each_file_of_a_series_gets_its_part_of_a_sleep_once(lbrstack, sleepy, tmp_path):
    lbrstack.record("--off-cpu", "--min-sleep", "10ms", "--rotate", 1, "--", sleepy, "contend", 2500)
    parts = [time_in("wait_for_lock", lbrstack.folded(path)) for path in sorted(tmp_path.glob("lbrstack.data.*"))]
    seconds = lbrstack.json(*tmp_path.glob("lbrstack.data.*"))["run"]["seconds"]
    assert sum(part > 0 for part in parts) >= 2 and 2e6 <= sum(parts) <= 1e6 * seconds, parts


def test_a_thread_that_sleeps_already_is_kept(lbrstack):
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as target:
        wait_until(lambda: "(cat) S" in open(f"/proc/{target.pid}/stat").read())
        lbrstack.record("--off-cpu", "--min-sleep", "10ms", "-d", "0.5", "-p", target.pid)
    ((frames, weight),) = user_stacks(lbrstack)
    assert "read" in frames[-1] and weight >= 500000


def test_python_frames_are_taken_too(lbrstack):
    script = "import time\ndef rest(): time.sleep(0.3)\nfor _ in range(3): rest()"
    lbrstack.record("--off-cpu", "--min-sleep", "250ms", "--", "/usr/bin/python3", "-c", script)
    assert time_in("rest (<string>)", lbrstack.folded()) >= 900000


@pytest.mark.parametrize("kernel", ["6.1", pytest.param("6.12", marks=pytest.mark.wide)])
def test_older_kernels_end_a_sleep_at_a_kprobe(vm, lbrstack, sleepy, kernel):
    vm.add(sleepy, "sleepy")
    result = vm.run("lbrstack record --off-cpu --min-sleep 250ms -- ./sleepy pauses 50", kernel=kernel, smp=1)
    assert "cannot probe" not in result.stderr
    stacks = parse_folded(lbrstack.folded(vm.folder / "lbrstack.data"))
    frames, weight = next(stack for stack in stacks if "slumber" in stack[0])
    assert "main" in frames and frames[-1].startswith("__schedule") and weight >= 300000, frames
