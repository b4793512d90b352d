"""What `perf record --call-graph lbr` writes on an emulated CPU, where no stack memory is there to judge by."""

import re
import subprocess

import pytest

from harness import perf_data
from harness.maze import KINDS
from harness.product import parse_folded

WITHIN_REACH = {"fp", "libc", "bare", "skip", "longjmp", "signal"}


@pytest.fixture(scope="module")
def mazes(maze):
    # In the last, dead entries remain beyond main, and a dead call from main is among them.
    return {**{kind: maze(kind) for kind in KINDS}, "past-main": maze("longjmp", seed=4)}


@pytest.fixture(scope="module")
def recording(new_vm, mazes, compile_program):
    vm = new_vm()
    for name, built in mazes.items():
        vm.add(built.program, name)
    vm.add(compile_program("deep_throw.cc"))
    runs = " && ".join([*(f"./{name} 2 200000" for name in mazes), "./deep_throw"])
    # perf otherwise keeps libc's build id only if a sample falls in it, and the guest's inodes are not the host's.
    vm.run(f"perf record -q -N --buildid-all --no-bpf-event --call-graph lbr -e cycles:u -c 100003 sh -c '{runs}'")
    return vm.folder / "perf.data"


@pytest.fixture(scope="module")
def without_libc(recording):
    """The same, as if it were from a machine with another libc."""
    listing = subprocess.check_output(["perf", "buildid-list", "-i", recording], text=True)
    build_id = bytes.fromhex(re.search(r"^(\w+) .*/libc\.so\.6$", listing, re.MULTILINE)[1])
    path = recording.with_name("other-libc.data")
    path.write_bytes(recording.read_bytes().replace(build_id, build_id[::-1]))
    return path


def test_mazes_are_never_wrong_and_as_exact_as_with_perf(lbrstack, mazes, recording):
    for kind, (ours, perfs) in perf_data.scores(mazes, lbrstack.folded(recording), recording).items():
        assert ours.judged >= 50 and ours.wrong == 0 and ours.exact_weight >= perfs.exact_weight, kind
        assert ours.exact >= 99 or kind not in WITHIN_REACH, kind


def test_mazes_are_never_wrong_though_libc_is_missing(lbrstack, mazes, without_libc):
    for name, built in mazes.items():
        score = built.score(lbrstack.folded("--process", name, without_libc))
        assert score.judged >= 50 and score.wrong == 0, name


def test_the_frames_that_are_missing_above_a_signal_handler_are_marked(lbrstack, recording):
    above_handlers = re.findall(r"^signal;.*;raise;(.*?);mz_", lbrstack.folded(recording), re.MULTILINE)
    assert above_handlers and all(frames.startswith("[gap]") for frames in above_handlers)


def test_missing_frames_are_marked_though_libc_is_missing_too(lbrstack, without_libc):
    folded = lbrstack.folded("--process", "signal", without_libc)
    above_handlers = re.findall(r"mz_\w+;libc\.so\.6\+\w+;(.*?);.*mz_", folded)
    assert above_handlers and set(above_handlers) == {"[gap]"}
    # Each handler's return pops one entry too many, so the calls that led to main go one by one.
    below_main = re.findall(r"_start;(.*?)\bmain;", folded)
    assert all(frames.count("libc.so.6") == 2 or "[gap]" in frames for frames in below_main)
    assert any("[gap]" in frames for frames in below_main)


def test_calls_that_an_exception_ended_are_left_out(lbrstack, recording):
    stacks = [stack for stack, _ in parse_folded(lbrstack.folded("--process", "deep_throw", recording))]
    after_catch = [stack for stack in stacks if stack[-1] == "work"]
    assert after_catch and not any("descend" in stack or "__cxa_throw" in stack for stack in after_catch)
    assert ["main", "outer", "catcher", "work"] in [stack[-4:] for stack in after_catch]


def test_the_report_says_that_frames_are_unchecked(lbrstack, recording):
    assert "Unchecked LBR frames" in lbrstack.run("report", "--process", "bare", recording).stdout
