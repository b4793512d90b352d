"""--locks, --slower-than, --memory and kprobes, on the emulated LBR."""

import re

import pytest

from harness.product import parse_folded
from harness.vm import HIDE_KERNEL_NAMES, SHOW_KERNEL_NAMES
from harness.weights import build_slow_calls, check_locks, check_memory, check_slow_calls


@pytest.mark.wide
@pytest.mark.parametrize("kernel", ["6.1", "6.12"])
def test_every_weight_holds_with_the_lbr_on(vm, lbrstack, compile_program, kernel):
    slow = {language: build_slow_calls(language, lbrstack.folder) for language in ("c", "c++", "go")}
    runs = {"locks": "--locks -- ./two_locks mutex 8", "memory": "--memory -- ./leaky 1000"}
    for language, (program, prefix) in slow.items():
        name = vm.add(program, f"slow-{language}").name
        runs[language] = f"--probe uprobe:./{name}:{prefix}serve --slower-than 15ms -- ./{name} 2000"
    vm.add(compile_program("timed_loops.c", "-pthread"))
    vm.add(compile_program("two_locks.cc"))
    vm.add(compile_program("leaky.cc"))
    script = "".join(f"lbrstack record -o {name}.data {run} >{name}.out\n" for name, run in runs.items())
    probes = " ".join(f"--probe uprobe:./timed_loops:{name}" for name in ("wrapper", "leaf"))
    script += f"echo wrapper 100 | lbrstack record --unwind lbr -o lbr.data {probes} --timed -- ./timed_loops\n"
    kprobe = "lbrstack trace --probe kprobe:hrtimer_nanosleep"
    script += f"{SHOW_KERNEL_NAMES}{kprobe} -- sleep 0.1 >hit.out; {kprobe} --timed -- sleep 0.1 >timed.out\n"
    vm.run(HIDE_KERNEL_NAMES + script, kernel=kernel, timeout=900)
    assert all(lbrstack.json(vm.folder / f"{name}.data")["run"]["lbr_depth"] for name in runs)
    # A return probe would take one more frame off the LBR with each call.
    stacks = parse_folded(lbrstack.folded("--weight=samples", vm.folder / "lbr.data"))
    assert sum(count for frames, count in stacks if frames.count("descend") == 25 and "wrapper" in frames) == 200
    check_locks(lbrstack, vm.folder / "locks.data", vm.read("locks.out"))
    check_memory(lbrstack, vm.folder / "memory.data", vm.read("memory.out"))
    for language, (_, prefix) in slow.items():
        check_slow_calls(lbrstack, vm.folder / f"{language}.data", 2000, prefix)
    hit = vm.read("hit.out")
    assert re.search(r"nanosleep\n +kernel hrtimer_nanosleep .*_start.*arguments: 100000000 ", hit, re.DOTALL)
    assert re.search(r": took \d{3,}\.\d+ ms\n.*arguments: 100000000 .*returned: 0\n", vm.read("timed.out"), re.DOTALL)
