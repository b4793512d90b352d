"""Sampling with the LBR, under real kernels on an emulated one."""

import os

import pytest

from harness import TESTS, WIDE
from harness.programs import strip_to
from harness.stacks import paths_to, user_stacks
from harness.vm import HIDE_KERNEL_NAMES

ALL_KINDS = "fp libc deep mixed bare bare-deep skip stairs twins longjmp signal".split()
MERGED_KINDS = "fp libc bare bare-deep skip".split() if WIDE else ["libc", "bare-deep", "skip"]
# In CI each maze runs on one of the two CPUs.
AUTO_KINDS = {
    "skylake": ALL_KINDS if WIDE else ALL_KINDS[::2],
    "sapphirerapids": ALL_KINDS if WIDE else ALL_KINDS[1::2],
}
STRIPPED_KINDS = ["bare-deep", "twins"]
SEEDS = [int(seed) for seed in os.environ.get("MAZE_SEEDS", "1").split()]
RECORD = "lbrstack record --no-debug-info"
# Reading the code would leave nothing to stitch.
WITHOUT_CODE = "--unwind lbr,fp,cfi,stitch"


def maze_runs(vm, maze, name, options, kinds):
    """The lines of a script, which write NAME-KIND-SEED.data."""
    built = (maze(kind, seed) for kind in kinds for seed in SEEDS)
    return HIDE_KERNEL_NAMES + "".join(
        f"{RECORD} {options} -c 100003 -o {name}-{one.name}.data -- {vm.add(one.program, one.name)} 4 400000\n" for one in built
    )


def check_mazes(lbrstack, vm, maze, name, kinds):
    for built in (maze(kind, seed) for kind in kinds for seed in SEEDS):
        file = vm.folder / f"{name}-{built.name}.data"
        score, report = built.score(lbrstack.folded(file)), lbrstack.json(file)
        print(name, built.name, score, "copied", report["copied"], "of", report["samples"])
        assert score.exact >= 99 and score.wrong == 0 and score.judged > 300, built.name
        assert report["copied"] < 0.05 * report["samples"], built.name


@pytest.mark.parametrize(
    "cpu, kernel",
    [
        ("haswell", "6.1"),
        pytest.param("skylake", "6.1", marks=pytest.mark.wide),
        pytest.param("sapphirerapids", "6.12", marks=pytest.mark.wide),
    ],
)
def test_lbr_merges_with_frame_pointers_and_passes_the_self_test(lbrstack, vm, maze, cpu, kernel):
    result = vm.run(maze_runs(vm, maze, "merged", "--unwind lbr,fp", MERGED_KINDS) + "lbrstack doctor --self-test", cpu, kernel, timeout=1500)
    check_mazes(lbrstack, vm, maze, "merged", MERGED_KINDS)
    assert "PASS" in result.stdout


@pytest.mark.parametrize("cpu, kernel", [("skylake", "6.1"), ("sapphirerapids", "6.12")])
def test_every_maze_is_exact_and_stitching_needs_evidence(lbrstack, vm, maze, cpu, kernel):
    twins = vm.add(maze("twins").program, "twins")
    vm.run(
        maze_runs(vm, maze, "auto", "", AUTO_KINDS[cpu])
        + f"""
        {RECORD} {WITHOUT_CODE} -e cycles:u -c 200003 -o sparse.data -- {twins} 300 8000
        {RECORD} {WITHOUT_CODE} -e cycles:u -c 100003 --buffer 16 -o dropped.data -- {twins} 8 400000 &
        until [ -e dropped.data ]; do sleep 0.1; done
        while kill -STOP $! 2>/dev/null; do sleep 0.0$((RANDOM % 10)); kill -CONT $! || true; sleep 0.0$((RANDOM % 10)); done
        """,
        cpu,
        kernel,
        timeout=2500,
    )
    check_mazes(lbrstack, vm, maze, "auto", AUTO_KINDS[cpu])
    for name in ("sparse.data", "dropped.data"):
        score = maze("twins").score(lbrstack.folded(vm.folder / name))
        print(name, score, "lost", lbrstack.json(vm.folder / name)["lost"])
        assert score.wrong == 0 and score.judged > 50
    assert lbrstack.json(vm.folder / "dropped.data")["lost"] > 0
    assert lbrstack.json(vm.folder / "dropped.data")["sources"]["stitch"] > 0


@pytest.fixture(scope="module")
def skylake(new_vm, maze, compile_program):
    vm = new_vm()
    vm.add(compile_program(TESTS / "workloads" / "bignum.c", "-lgmp"))
    vm.add(compile_program("tricky.c"))
    vm.add(compile_program("tricky.c", "-g0", "-fno-asynchronous-unwind-tables"), "bare-tricky")
    vm.add(compile_program("narrow.S", "-m32", "-nostdlib", "-static"))
    vm.add(compile_program("dead_entries.cc", "-pthread"))
    for kind in ["longjmp", "signal", "bare"]:
        vm.add(maze(kind).program, kind)
    for kind in STRIPPED_KINDS:
        strip_to(maze(kind).program, vm.folder / f"stripped-{kind}")
    (vm.folder / "join.sql").write_text((TESTS / "workloads" / "join.sql").read_text().replace("600000", "12000"))
    user = f"{RECORD} -e cycles:u -c 100003"
    vm.run(
        f"""
        export SPINS=1000000
        {user} -o sqlite3.data -- sqlite3 :memory: '.read join.sql'
        {user} -o bignum.data -- ./bignum 60000
        lbrstack record -e cycles:u -c 100003 --unwind lbr -o tail.data -- sh -c './tricky tail 0; ./tricky tail 1'
        {user} --unwind lbr,stitch -o dead.data -- sh -c './bare-tricky longjmp 10; ./dead_entries; exec ./bare-tricky recurse 3'
        {user} --unwind lbr,stitch -o longjmp.data -- ./longjmp 2 400000
        {user} --unwind lbr,stitch -o signal.data -- ./signal 2 400000
        {RECORD} -e cpu-clock:u -o software.data -- ./bare 4 400000
        for kind in {" ".join(STRIPPED_KINDS)}; do {user} -o stripped-$kind.data -- ./stripped-$kind 1 400000; done
        {user} -o generated.data -- ./tricky generated 0
        {user} -o narrow.data -- ./narrow
        lbrstack bench -- false 2>bench.log || echo "status $?" >>bench.log
        """
    )
    return vm.folder


@pytest.mark.parametrize("name", ["sqlite3", "bignum"])
def test_real_programs_reach_libcs_start(lbrstack, skylake, name):
    stacks = user_stacks(lbrstack, skylake / f"{name}.data")
    after_start = [(frames, weight) for frames, weight in stacks if not frames[0].startswith(("_dl_start", "ld-linux")) and frames[:2] != ["_start", "_dl_start"]]
    whole = sum(weight for frames, weight in after_start if any(frame.startswith("__libc_start_main") for frame in frames))
    total = sum(weight for _, weight in after_start)
    print(name, whole, "of", total)
    assert total >= 500 and whole >= 0.95 * total
    assert all(frames[0] == "[truncated]" or "__libc_start_main" in frames for frames, _ in after_start)


def test_tail_callers_and_inlines_survive_the_lbr(lbrstack, skylake):
    lines = [line for line in lbrstack.folded("--lines", skylake / "tail.data").splitlines() if ";spin" in line]
    names = {";".join(frame.split()[0].split(":")[0] for frame in line[line.index(";main") + 1 :].split(";")) for line in lines}
    assert names == {"main;call_tail_caller;inlined;tail_caller;spin", "main;call_tail_caller;tail_caller;spin"}
    assert all("tricky.c:" in line for line in lines)


def test_entries_left_by_longjmp_exceptions_exec_and_other_threads_never_show(lbrstack, skylake):
    stacks = user_stacks(lbrstack, skylake / "dead.data")
    assert paths_to("spin", stacks) == {"main;jump_out;spin", "main;recurse;recurse;recurse;spin"}
    assert paths_to("spin_after_catch", stacks) == {"main;catcher;spin_after_catch"}
    # At any moment the kernel may give the survivor the dead thread's LBR, and so lose its older calls.
    true_ends = {"main;survivor;spin_after_exit", "[truncated];survivor;spin_after_exit", "[truncated];spin_after_exit"}
    assert paths_to("spin_after_exit", stacks) <= true_ends


@pytest.mark.parametrize("kind", ["longjmp", "signal"])
def test_the_lbr_alone_is_never_wrong(lbrstack, skylake, maze, kind):
    assert maze(kind).score(lbrstack.folded(skylake / f"{kind}.data")).wrong == 0


@pytest.mark.parametrize("kind", STRIPPED_KINDS)
def test_code_with_no_symbols_and_no_unwind_data(lbrstack, skylake, maze, kind):
    score = maze(kind).score(lbrstack.folded(skylake / f"stripped-{kind}.data"))
    assert score.exact >= 99 and score.wrong == 0


def test_a_search_gets_out_of_frameless_generated_code(lbrstack, skylake):
    frames, _ = max(user_stacks(lbrstack, skylake / "generated.data"), key=lambda stack: stack[1])
    assert frames[0] == "_start" and frames[-3:-1] == ["main", "run_generated"]


def test_a_software_event_gets_the_lbr_from_a_snapshot(lbrstack, skylake, maze):
    assert maze("bare").score(lbrstack.folded(skylake / "software.data")).exact >= 99


def test_under_emulation_bench_disowns_its_times(skylake):
    assert all(words in (skylake / "bench.log").read_text() for words in ("these times mean nothing", "status 1\n"))


def test_a_32_bit_process_keeps_its_leaf_and_says_why(lbrstack, skylake):
    report = lbrstack.json(skylake / "narrow.data")
    assert [entry["reason"] for entry in report["truncations"]] == ["foreign-code"] and report["samples"] > 20
