"""Unusual but real code in which a frame that was never live could be shown, or a live one be lost with no mark."""

import re
import shutil
import subprocess

import pytest

from harness.programs import strip_to
from harness.stacks import paths_to, user_stacks

pytestmark = pytest.mark.bpf


@pytest.mark.parametrize("kind", [0, 1, 2], ids=["return", "call of abort", "indirect call"])
def test_a_function_pointer_on_a_hand_made_stack_is_no_caller(lbrstack, compile_program, kind):
    lbrstack.record("--", compile_program("handmade.c"), kind)
    assert paths_to("spin", user_stacks(lbrstack)) == {f"[truncated];entry{kind};spin"}


def paths_to_inner(lbrstack):
    stacks = [([re.sub(r"\..*", "", frame) for frame in frames], weight) for frames, weight in user_stacks(lbrstack)]
    return paths_to("inner", stacks)


def test_a_function_in_parts_shows_once(lbrstack, compile_program):
    lbrstack.record("--", compile_program("split.c", "-fbasic-block-sections=all", compiler="clang"))
    assert paths_to_inner(lbrstack) == {"main;outer;inner", "main;outer;forward;inner"}


def test_a_function_in_parts_shows_once_when_only_its_debug_file_has_names(lbrstack, compile_program, tmp_path):
    built = compile_program("split.c", "-fbasic-block-sections=all", compiler="clang")
    lbrstack.record("--", strip_to(built, tmp_path / "split"))
    assert {"main;outer;inner"} <= paths_to_inner(lbrstack) <= {"main;outer;inner", "main;outer;forward;inner"}


def swap_plugins(compile_program, folder, *link_flags):
    for letter in "ab":
        plugin = compile_program("swap_plugins.c", "-shared", "-fPIC", f"-DWORK=work_{letter}", *link_flags)
        shutil.copy(plugin, folder / f"{letter}.so")
    return compile_program("swap_plugins.c")


def callers_of_plugins(lbrstack):
    found = (re.search(r"(caller_.);(work_.)", ";".join(frames)) for frames, _ in user_stacks(lbrstack))
    return {match.groups() for match in found if match}


@pytest.mark.parametrize("how", ["replace", "rewrite", "replace-dated", "rewrite-dated"])
def test_a_plugin_with_no_build_id_is_not_named_after_its_successor(lbrstack, compile_program, tmp_path, how):
    lbrstack.record("--", swap_plugins(compile_program, tmp_path, "-Wl,--build-id=none"), how, 0.7)
    assert callers_of_plugins(lbrstack) <= {("caller_a", "work_a"), ("caller_b", "work_b")}
    assert lbrstack.json()["samples"] > 100


def test_a_library_is_not_named_after_another_while_mappings_are_lost(lbrstack, compile_program, tmp_path):
    program = swap_plugins(compile_program, tmp_path)
    lbrstack.record("--", "sh", "-c", f"kill -STOP $PPID; {program} load 1; kill -CONT $PPID; {program} load 0.3")
    assert callers_of_plugins(lbrstack) == {("caller_a", "work_a"), ("caller_b", "work_b")}
    assert "unproven-mapping" in {entry["reason"] for entry in lbrstack.json()["truncations"]}


def test_a_wrapper_does_not_show_a_go_function_twice(lbrstack, tmp_path):
    (tmp_path / "grow.go").write_text(
        "package main\n"
        "func deep(n int) int { var pad [999]int; if n > 0 { pad[n] = deep(n - 1) }; return pad[n/2] }\n"
        "func main() { done := make(chan int)\n"
        "for i := 0; i < 600; i++ { go func() { done <- deep(99) }(); <-done } }\n"
    )
    subprocess.run(["go", "build", "grow.go"], cwd=tmp_path, check=True)
    lbrstack.record("--", "./grow")
    assert {frames.count("runtime.newstack") for frames, _ in user_stacks(lbrstack)} == {0, 1}


def paths_in_generated_code(lbrstack):
    """From start_task on, with generated frames as their offsets in the page."""
    stacks = [frames for frames, _ in user_stacks(lbrstack) if "start_task" in frames]
    paths = [";".join(frames[frames.index("start_task") :]) for frames in stacks]
    return {re.sub(r"\[jit\]\+0x\w+(\w{3})", r"\1", path) for path in paths}


def test_generated_code_has_a_gap_where_it_is_not_shown_to_keep_rbp(lbrstack, compile_program):
    lbrstack.record("--unwind", "fp,cfi", "--", compile_program("trampolined.c"))
    paths = paths_in_generated_code(lbrstack)
    assert {"start_task;008;119", "start_task;[gap];105"} <= paths and "start_task;105" not in paths


def test_a_task_with_no_root_keeps_the_function_that_started_it(lbrstack, compile_program):
    lbrstack.record("--", compile_program("trampolined.c"), "task")
    paths = paths_in_generated_code(lbrstack)
    assert "start_task;008;119" in paths and "start_task;105" not in paths


def test_generated_code_in_perf_data_has_a_gap(lbrstack, compile_program):
    program = compile_program("trampolined.c", "-fno-omit-frame-pointer")
    command = ["perf", "record", "-qgN", "-e", "cpu-clock:u", "-o", "lbrstack.data", program]
    subprocess.run(command, cwd=lbrstack.folder, check=True)
    paths = paths_in_generated_code(lbrstack)
    assert "start_task;[gap];105" in paths and "start_task;105" not in paths
