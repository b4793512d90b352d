"""Unusual but real code in which a frame that was never live could be shown, or a live one be lost with no mark."""

import re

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
