"""The other tests trust the maze's scorer and the emulated LBR, so these check both."""

import subprocess

import pytest

from harness.maze import TOOL


@pytest.mark.parametrize(
    "verdict, change",
    [
        ("exact", lambda path: ["_start", *path]),
        ("partial", lambda path: ["[truncated]", *path[2:]]),
        ("partial", lambda path: [*path[:2], "[gap]", *path[3:]]),
        ("wrong", lambda path: [*path[:2], *path[3:]]),
        ("wrong", lambda path: [*path[:2], "mz_invented", *path[2:]]),
    ],
)
def test_the_scorer_tells_true_stacks_from_false(maze, verdict, change):
    built = maze("fp")
    path = (built.folder / "paths").read_text().split()[0].split(";")
    score = built.score(";".join(["maze", *change(path)]) + " 7\n")
    assert (getattr(score, verdict), score.judged) == (100, 7)


@pytest.mark.wide
def test_perf_reads_true_call_stacks_from_the_emulated_lbr(vm, maze):
    bare = maze("bare")
    vm.add(bare.program)
    vm.run("perf record --no-buildid --call-graph lbr -e cycles:u -c 100003 ./maze 2 400000")
    text = subprocess.check_output(["perf", "script", "-f", "-F", "ip,sym"], cwd=vm.folder, text=True)
    score = bare.score(subprocess.check_output([TOOL, "fold"], input=text, text=True))
    assert score.exact == 100 and score.judged > 100


@pytest.mark.wide
def test_the_guest_may_patch_code_that_its_other_cpu_runs(vm):
    script = """
        taskset -c 0 perf bench sched pipe -l 100000000 >/dev/null &
        taskset -cp 1 $$ >/dev/null
        for turn in {1..300}; do echo $((turn % 2)) >/proc/sys/kernel/sched_schedstats; done
        echo "$turn"
        """
    assert vm.run(script, kernel="6.12").stdout == "300\n"


def test_a_guest_that_does_not_boot_is_tried_again_and_then_given_up(vm, monkeypatch):
    monkeypatch.setenv("LBR_VM_BOOT_SECONDS", "0")
    with pytest.warns(UserWarning) as tries, pytest.raises(AssertionError, match="did not boot"):
        vm.run("true")
    assert len(tries) == 3


def test_a_panic_after_the_script_has_begun_is_never_tried_again(vm, monkeypatch, tmp_path):
    launcher = tmp_path / "launcher"
    launcher.write_text("#!/bin/sh\nbash job.sh; echo 'Kernel panic - not syncing' >&2; exit 125\n")
    launcher.chmod(0o755)
    monkeypatch.setattr("harness.vm.LAUNCHER", launcher)
    with pytest.raises(AssertionError, match="Kernel panic"):
        vm.run("echo ran >>runs")
    assert vm.read("runs") == "ran\n"
