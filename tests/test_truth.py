"""The stack at each instruction, against a shadow stack. `make check-truth` does so in many more programs."""

import pytest

from harness.truth import hold_against_truth

pytestmark = pytest.mark.bpf

BUILDS = ["-O2", "-O0 -no-pie", "-fcf-protection -fno-omit-frame-pointer", "-static", "-fuse-ld=lld", "-fuse-ld=mold"]


@pytest.mark.parametrize("flags", BUILDS)
def test_the_stack_is_true_at_every_instruction(compile_program, flags):
    program = compile_program("stepped.c", *flags.split())
    examples, counts = hold_against_truth("-al" if flags == "-O2" else "-a", program)
    assert counts["wrong"] == counts["marked"] == 0, examples
    assert counts["signals"] == 1 and counts["places"] > 2000


def test_exceptions_longjmp_and_coroutines_leave_no_false_frame(compile_program):
    examples, counts = hold_against_truth("-a", compile_program("caught.cc", "-pthread"), LD_BIND_NOW="1")
    assert counts["wrong"] == 0 and counts["marked"] < 0.01 * counts["exact"], examples
    assert (counts["threads"], counts["signals"]) == (2, 1) and counts["jumps"] >= 7


def test_a_real_program_has_no_false_frame():
    examples, counts = hold_against_truth("-n", "20000", "/usr/bin/sqlite3", ":memory:", "select 1")
    assert counts["wrong"] == 0 and counts["exact"] > 3000, examples
