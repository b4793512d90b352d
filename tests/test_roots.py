"""Stacks are whole down to every kind of root, and wherever the code lies."""

import subprocess

import pytest

from harness.programs import strip_to
from harness.stacks import paths_to, user_stacks

pytestmark = pytest.mark.bpf


def heaviest(lbrstack):
    return max(user_stacks(lbrstack), key=lambda stack: stack[1])[0]


@pytest.mark.parametrize("flags", [[], ["-static"]], ids=["dynamic", "static"])
@pytest.mark.parametrize("where", ["main", "thread"])
def test_musl_has_roots(lbrstack, compile_program, where, flags):
    lbrstack.record("--", compile_program("rooted.c", *flags, compiler="musl-gcc"), where)
    frames = heaviest(lbrstack)
    assert frames[-2:] == ["outer", "spin"] and not {"[gap]", "[truncated]"} & set(frames)
    assert frames[0] == "_start" and "main" in frames if where == "main" else len(frames) == 4


@pytest.mark.parametrize("where", ["context", "fiber"])
def test_a_coroutine_in_a_stripped_static_program_has_a_root(lbrstack, compile_program, tmp_path, where):
    lbrstack.record("--", strip_to(compile_program("rooted.c", "-static"), tmp_path / "rooted"), where)
    root, *rest = heaviest(lbrstack)
    assert rest == ["outer", "spin"] and root != "[truncated]"


def test_a_switch_of_stacks_that_is_flagged_as_a_signal_frame(lbrstack, compile_program):
    lbrstack.record("--", compile_program("two_stacks.c"))
    assert "main;switch_and_call;spin" in paths_to("spin", user_stacks(lbrstack))


@pytest.mark.parametrize("compiler, flags", [("gcc", "-pie"), ("gcc", "-no-pie -fno-pie"), ("musl-gcc", "-static")])
def test_start_and_main_are_named_in_a_stripped_program(lbrstack, compile_program, compiler, flags):
    lbrstack.record("--", compile_program("rooted.c", "-s", *flags.split(), compiler=compiler), "main")
    frames = heaviest(lbrstack)
    assert (frames[0], frames[-3]) == ("_start", "main") and all(frame.startswith("rooted+0x") for frame in frames[-2:])


def test_code_that_was_moved_to_anonymous_pages_before_the_attach(lbrstack, compile_program):
    with subprocess.Popen([compile_program("rooted.c"), "mremap", "30"], stdout=subprocess.PIPE) as program:
        try:
            assert program.stdout.readline() == b"moved\n"
            lbrstack.record("-p", program.pid, "-d", 0.5)
        finally:
            program.kill()
    assert paths_to("spin", user_stacks(lbrstack)) == {"main;outer;spin"}


def test_code_that_is_moved_to_anonymous_pages_while_it_is_recorded(lbrstack, compile_program):
    lbrstack.record("--", compile_program("rooted.c"), "mmap", 1)
    assert heaviest(lbrstack)[-3:] == ["main", "outer", "spin"]
