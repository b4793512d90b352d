"""`compare`, on mazes whose every path and frame pointer is known."""

import json
import re

import pytest

from harness.profiles import SMALL, write
from harness.vm import HIDE_KERNEL_NAMES

LEAVES = {f"mz_leaf_{path}" for path in range(12)}
LBR_DEPTH = 32  # of the emulated skylake


def keepers(maze):
    """The maze's functions that keep a frame pointer."""
    return set(re.findall(r"^(?:void|int) (\w+)\(.*\) \{", (maze.folder / "fp.c").read_text(), re.M))


def breakers(report):
    return {function["name"] for function in report["breakers"]["functions"]}


def in_leaves(report):
    return [stack for stack in report["stacks"] if stack["merged"]["frames"][-1] in LEAVES]


def check_breakers_of_libc(report, maze):
    assert LEAVES <= breakers(report)
    assert len(keepers(maze)) > 48 and not keepers(maze) & breakers(report)
    assert report["breakers"]["libraries"][0]["library"].startswith("maze")
    assert {stack["fp"]["verdict"] for stack in in_leaves(report)} <= {"stops_short", "skips_caller"}


@pytest.mark.bpf
def test_without_lbr_the_rest_is_compared(lbrstack, maze):
    result = lbrstack.run("compare", "--unwind", "fp,cfi", "--format", "json", "--", maze("libc").program, 4, 8000000)
    report = json.loads(result.stdout)
    assert "no LBR" in result.stderr and not report["methods"]["lbr"]["available"]
    check_breakers_of_libc(report, maze("libc"))
    assert report["methods"]["cfi"]["agrees"] >= 0.99 * report["weight"]


@pytest.mark.bpf
def test_prologues_make_no_breakers(lbrstack, maze):
    """With no spinning, most samples fall into the first and last instructions of functions."""
    report = json.loads(lbrstack.run("compare", "--format", "json", "--", maze("fp").program, 200000, 0).stdout)
    assert report["methods"]["fp"]["skips_caller"] > 0
    assert not keepers(maze("fp")) & breakers(report)


@pytest.mark.bpf
def test_a_recording_compares_later(lbrstack, maze):
    recording = lbrstack.record("--compare", "--", maze("libc").program, 2, 8000000)
    text = lbrstack.run("compare", recording).stdout
    assert re.search(r"Functions that break them\n +\S+%  mz_leaf_\d+  maze", text)
    assert re.search(r"Merged .*Frame pointers alone +CFI alone\n +(mz_leaf_\d+ *){3,4}\n", text)


@pytest.mark.bpf
def test_the_command_does_not_spoil_the_json(lbrstack):
    result = lbrstack.run("compare", "--format", "json", "--", "echo", "chatter")
    assert json.loads(result.stdout)["version"] == 1 and "chatter" in result.stderr


@pytest.mark.bpf
def test_analysis_stands_in_for_unwind_data_that_is_missing_or_false(lbrstack, compile_program):
    recording = lbrstack.record("--compare", "--", compile_program("flawed.c"))
    report = json.loads(lbrstack.run("compare", recording, "--format", "json").stdout)
    flaws = {function["name"]: function["flaw"] for function in report["unwind_flaws"] if function["weight"] > 0.1 * report["weight"]}
    assert flaws == {"without_data": "missing", "with_false_data": "false"}
    assert report["methods"]["code"]["complete"] > 0.6 * report["weight"] > 6 * report["methods"]["cfi"]["complete"]
    assert re.search(r"\nCFI and code .*missing or false.*\n +\S+%  missing +without_data  flawed", lbrstack.run("compare", recording).stdout, re.S)


def test_bad_input(lbrstack):
    folded = write(lbrstack.folder, SMALL)
    assert "record --compare" in lbrstack.run("compare", folded, status=1).stderr
    assert "name a target" in lbrstack.run("compare", status=2).stderr
    assert "cannot go with" in lbrstack.run("compare", folded, "-F", 99, status=2).stderr
    assert "text, json" in lbrstack.run("compare", folded, "--format", "svg", status=2).stderr


@pytest.fixture(scope="module")
def with_lbr(new_vm, maze):
    vm, kinds = new_vm(), ["libc", "skip", "fp"]
    for kind in kinds:
        vm.add(maze(kind).program, f"maze-{kind}")
    vm.run(HIDE_KERNEL_NAMES + "".join(f"lbrstack compare -c 100003 -o {kind}.json -- ./maze-{kind} 2 400000\n" for kind in kinds))
    return {kind: json.loads(vm.read(f"{kind}.json")) for kind in kinds}


def test_with_lbr_every_leaf_is_a_breaker(with_lbr, maze):
    check_breakers_of_libc(with_lbr["libc"], maze("libc"))


def test_analysis_never_contradicts_the_lbr(with_lbr):
    assert with_lbr["skip"]["code_against_lbr"]["agrees"] >= 0.9 * with_lbr["skip"]["weight"]
    assert [report["code_against_lbr"]["contradicts"] for report in with_lbr.values()] == [0] * len(with_lbr)


def test_frame_pointers_skip_callers(with_lbr):
    stacks = in_leaves(with_lbr["skip"])
    assert {stack["merged"]["frames"][-1] for stack in stacks} == LEAVES
    assert {(stack["fp"]["verdict"], stack["lbr"]["verdict"] in ("agrees", "stops_short")) for stack in stacks} == {("skips_caller", True)}


def test_lbr_alone_reaches_main_on_the_paths_that_fit(with_lbr, maze):
    paths = [line.split(";") for line in (maze("fp").folder / "paths").read_text().split()]
    fits = {(path[-1], len(path) - 1 <= LBR_DEPTH) for path in paths}
    reached = {(stack["merged"]["frames"][-1], "main" in stack["lbr"]["frames"]) for stack in in_leaves(with_lbr["fp"])}
    assert reached == fits and {fit for _, fit in fits} == {True, False}
