"""What `perf record --call-graph lbr` writes on an emulated CPU, where no stack memory is there to judge by."""

import re
import subprocess

import pytest

from harness import perf_data
from harness.maze import KINDS
from harness.product import parse_folded

WITHIN_REACH = {"fp", "libc", "bare", "skip", "longjmp", "signal"}


@pytest.fixture(scope="module")
def recording(new_vm, maze, compile_program):
    vm = new_vm()
    for kind in KINDS:
        vm.add(maze(kind).program, kind)
    vm.add(compile_program("deep_throw.cc"))
    runs = " && ".join([*(f"./{kind} 2 200000" for kind in KINDS), "./deep_throw"])
    # perf otherwise keeps libc's build id only if a sample falls in it, and the guest's inodes are not the host's.
    vm.run(f"perf record -q -N --buildid-all --no-bpf-event --call-graph lbr -e cycles:u -c 100003 sh -c '{runs}'")
    return vm.folder / "perf.data"


def test_mazes_are_never_wrong_and_as_exact_as_with_perf(lbrstack, maze, recording):
    mazes = {kind: maze(kind) for kind in KINDS}
    for kind, (ours, perfs) in perf_data.scores(mazes, lbrstack.folded(recording), recording).items():
        assert ours.judged >= 50 and ours.wrong == 0 and ours.exact >= perfs.exact, kind
        assert ours.exact >= 99 or kind not in WITHIN_REACH, kind


def test_the_frames_that_are_missing_above_a_signal_handler_are_marked(lbrstack, recording):
    above_handlers = re.findall(r"^signal;.*;raise;(.*?);mz_", lbrstack.folded(recording), re.MULTILINE)
    assert above_handlers and all(frames.startswith("[gap]") for frames in above_handlers)


def test_missing_frames_are_marked_though_libc_is_missing_too(lbrstack, recording, tmp_path):
    listing = subprocess.check_output(["perf", "buildid-list", "-i", recording], text=True)
    build_id = bytes.fromhex(re.search(r"^(\w+) .*/libc\.so\.6$", listing, re.MULTILINE)[1])
    (tmp_path / "other-libc.data").write_bytes(recording.read_bytes().replace(build_id, build_id[::-1]))
    folded = lbrstack.folded("--process", "signal", "other-libc.data")
    above_handlers = re.findall(r"mz_\w+;libc\.so\.6\+\w+;(.*?);", folded)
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
