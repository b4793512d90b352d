"""Samples that strike in the kernel's entry code, where the saved user registers are those of the entry before."""

import pytest

from harness.product import parse_folded

PERF = "perf record -q -N --buildid-all --no-bpf-event -c 10007"
RECORDERS = {
    "lbr": f"{PERF} --call-graph lbr -e cycles",
    "lbr-skid": f"{PERF} --call-graph lbr -e cycles:u",
    "dwarf-skid": f"{PERF} --call-graph dwarf,1024 -e cycles:u",
    "live": "lbrstack record --no-debug-info -c 10007 -e cycles",
}
TRUE_PAIRS = [{"ask_for_parent", "getppid"}, {"ask_for_user", "getuid"}]
FALSE_PAIRS = [{"ask_for_parent", "getuid"}, {"ask_for_user", "getppid"}]


@pytest.fixture(scope="module")
def machine(new_vm, compile_program):
    vm = new_vm()
    program = vm.add(compile_program("two_calls.c"))
    runs = "".join(f"{recorder} -o {name}.data -- {program}\n" for name, recorder in RECORDERS.items())
    vm.run(runs + "lbrstack report --format folded lbr.data >named.folded")
    return vm


def check_callers(folded):
    """Returns the stacks that are in a system call."""
    stacks = [stack for stack, _ in parse_folded(folded)]
    assert not [stack for stack in stacks if any(pair <= set(stack) for pair in FALSE_PAIRS)]
    return [stack for stack in stacks if any(pair <= set(stack) for pair in TRUE_PAIRS)]


@pytest.mark.parametrize("name", RECORDERS)
def test_no_call_gets_the_caller_of_another(lbrstack, machine, name):
    assert check_callers(lbrstack.folded(machine.folder / f"{name}.data"))


def test_with_kernel_names_only_samples_before_the_save_lose_their_user_frames(machine):
    folded = machine.read("named.folded")
    leaves = {stack[-1] for stack in check_callers(folded)}
    assert {"entry_SYSCALL_64_after_hwframe_[k]", "syscall_return_via_sysret_[k]"} <= leaves
    assert "entry_SYSCALL_64_[k]" not in leaves and "two_calls;entry_SYSCALL_64_[k] " in folded
