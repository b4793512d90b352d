"""Stacks on a machine without LBR: .eh_frame and frame pointers."""

import collections
import os
import re
import subprocess

import pytest

from harness import BUILD, WORKLOADS
from harness.programs import IN_OWN_TMP, PROGRAMS, strip_to
from harness.stacks import paths_to, percent_complete, user_stacks

pytestmark = pytest.mark.bpf

WITHOUT_LBR = ("--no-debug-info", "--unwind", "fp,cfi")
KINDS = ["fp", "libc", "deep", "mixed", "longjmp", "signal", "bare", "bare-deep", "skip", "stairs", "twins"]
SEEDS = os.environ.get("MAZE_SEEDS", "1").split()


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("kind", KINDS)
def test_maze(lbrstack, maze, kind, seed):
    built = maze(kind, int(seed))
    lbrstack.record("--no-debug-info", "--", built.program, 6, 8000000)
    score, report = built.score(lbrstack.folded()), lbrstack.json()
    print(kind, seed, score, "copied", report["copied"], "of", report["samples"])
    assert score.exact >= 99.5 and score.wrong == 0 and score.judged >= 50
    assert report["copied"] < 0.05 * report["samples"]


def test_a_skipped_caller_leaves_a_mark_with_its_reason(lbrstack, maze):
    lbrstack.record(*WITHOUT_LBR, "--", maze("skip").program, 2, 8000000)
    heaviest = lbrstack.json()["truncations"][0]
    assert (heaviest["mark"], heaviest["reason"], heaviest["library"]) == ("gap", "no-unwind-info", "maze")
    assert heaviest["remedy"] in lbrstack.run("report").stdout


@pytest.mark.parametrize("kind", ["fp", "libc", "mixed", "skip", "signal"])
def test_frame_pointers_alone_are_never_wrong(lbrstack, maze, kind):
    lbrstack.record("--no-debug-info", "--unwind", "fp", "--", maze(kind).program, 3, 8000000)
    score = maze(kind).score(lbrstack.folded())
    assert score.wrong == 0 and (score.exact >= 99 or kind != "fp")
    assert {frame["source"] for stack in lbrstack.json()["stacks"] for frame in stack["frames"]}.isdisjoint({"cfi", "lbr"})


def large_c_file(folder):
    body = "int s=0; for (int i=0;i<n;i++) for (int j=0;j<8;j++) switch ((a[i]+j)%7) { case 0: s+=a[j]*N; break; case 1: s^=a[i+j]; break; default: s-=a[i]/(j+N); } return s;"
    (folder / "large.c").write_text("".join(f"int f{n}(int *a, int n) {{ {body.replace('N', str(n + 1))} }}\n" for n in range(150)))
    return ["gcc", "-O2", "-c", "large.c"]


REAL_PROGRAMS = {
    "python": lambda _: ["/usr/bin/python3", WORKLOADS / "recurse.py"],
    "sqlite3": lambda _: ["sqlite3", ":memory:", f".read {WORKLOADS / 'join.sql'}"],
    "openssl": lambda _: "openssl speed -seconds 1 -bytes 16384 sha256 sha512 rsa2048".split(),
    "aes-gcm": lambda _: "openssl speed -seconds 1 -bytes 16384 -evp aes-256-gcm".split(),
    "gcc": large_c_file,
    "short-lived": lambda _: ["sh", WORKLOADS / "short-lived.sh"],
}


@pytest.mark.parametrize("name", REAL_PROGRAMS)
def test_real_programs_are_complete(lbrstack, tmp_path, name):
    command, files = REAL_PROGRAMS[name](tmp_path), []
    # A fast machine needs several runs for enough samples.
    for run in range(20):
        files.append(lbrstack.record("--no-debug-info", "--", *command, output=f"{run}.data"))
        report = lbrstack.json(*files)
        if report["samples"] > 200:
            break
    print(name, report["complete"], "of", report["samples"])
    assert report["samples"] > 200 and report["lost"] == 0
    assert report["complete"] >= 0.99 * report["samples"], report["truncations"]


def test_assembly_without_unwind_data_is_a_marked_break(lbrstack, compile_program):
    lbrstack.record(*WITHOUT_LBR, "--", compile_program(WORKLOADS / "bignum.c", "-lgmp"))
    report = lbrstack.json()
    assert report["truncations"][0]["library"].startswith("libgmp")
    # The loader and exit run code of libgmp's too, but none of its arithmetic.
    arithmetic = [frames for frames, _ in user_stacks(lbrstack) if frames and frames[-1].startswith("__gmp")]
    assert arithmetic and all("main" in frames for frames in arithmetic if frames[0] == "_start")


@pytest.fixture
def tricky(lbrstack, compile_program):
    """Records one of the program's modes, and returns its user stacks."""

    def record(*mode, flags=(), compiler=None):
        # Samples in new code are copies until the recorder gets to run, and they must not be the most.
        longer = {**os.environ, "SPINS": "1000000000"} if mode[0] in ("generated", "mislead") else None
        lbrstack.record(*WITHOUT_LBR, "--", compile_program("tricky.c", *flags, compiler=compiler), *mode, env=longer)
        return user_stacks(lbrstack)

    return record


def reasons(lbrstack):
    return {entry["reason"] for entry in lbrstack.json()["truncations"]}


@pytest.mark.parametrize("depth", [100, 1000])
def test_deep_recursion_is_whole(tricky, depth):
    assert paths_to("spin", tricky("recurse", depth)) == {"main;" + "recurse;" * depth + "spin"}


def test_recursion_past_the_limit_keeps_its_newest_frames(lbrstack, tricky):
    assert paths_to("spin", tricky("recurse", 10000)) == {"[truncated];" + "recurse;" * 1023 + "spin"}
    assert "depth-limit" in reasons(lbrstack)


@pytest.mark.parametrize("touched", [1, 1 << 20])
def test_a_frame_of_a_megabyte(tricky, touched):
    assert paths_to("spin", tricky("big-frame", touched)) == {"main;big_frame;spin"}


def test_vfork_keeps_its_return_address_in_a_register(lbrstack, compile_program):
    lbrstack.record("--off-cpu", *WITHOUT_LBR, "--", compile_program("tricky.c"), "vfork", 100)
    stacks = [frames for frames, _ in user_stacks(lbrstack) if frames and "vfork" in frames[-1] and frames[-1] != "vfork_often"]
    assert stacks and all(frames[0] == "_start" and frames[-3:-1] == ["main", "vfork_often"] for frames in stacks)


@pytest.mark.parametrize("compiler", ["gcc", "musl-gcc"])
@pytest.mark.parametrize("on_other_stack", [0, 1])
def test_a_signal_at_a_first_instruction(lbrstack, tricky, compiler, on_other_stack):
    stacks = tricky("signal", on_other_stack, compiler=compiler)
    # A first sample may be a copy, which holds only the handler's stack.
    copied = lbrstack.json()["copied"] * on_other_stack
    (path,) = paths_to("spin", [stack for stack in stacks if "main" in stack[0] or stack[1] > copied])
    *before, _trampoline, handler, _ = path.split(";")
    assert (before, handler) == (["main", "take_signal", "faults_at_once"], "handler")


def test_a_makecontext_stack_has_a_root(lbrstack, tricky):
    (path,) = paths_to("spin", tricky("context"))
    assert path.split(";")[1:] == ["coroutine", "spin"] and percent_complete(lbrstack.json()) > 95


def test_a_coroutine_with_no_root_is_marked(lbrstack, tricky):
    assert paths_to("spin", tricky("rootless")) == {"[truncated];coroutine;spin"}
    assert "bad-return-address" in reasons(lbrstack)


def test_a_tail_caller_is_recovered_from_the_call(tricky):
    assert paths_to("spin", tricky("tail")) == {"main;call_tail_caller;tail_caller;spin"}


def test_a_stack_page_that_is_not_resident(lbrstack, tricky):
    assert paths_to("spin", tricky("lose-stack", 20000)) == {"[truncated];lose_stack;spin"}
    assert "stack-unreadable" in reasons(lbrstack)


@pytest.mark.parametrize("keeps_frame, callers", [(1, ["main", "run_generated"]), (0, ["main", "[gap]"])])
def test_generated_code_never_hides_a_caller(tricky, keeps_frame, callers):
    stacks = tricky("generated", keeps_frame, flags=["-fno-omit-frame-pointer"])
    frames, _ = max(stacks, key=lambda stack: stack[1])
    assert frames[-3:-1] == callers


@pytest.mark.parametrize(
    "kind, older",
    [
        pytest.param(2, ["main", "run_generated", "[jit]"], id="as in Java's interpreter"),
        pytest.param(3, ["[truncated]"], id="with no call and no such sign"),
        pytest.param(4, ["main", "run_generated", "[jit]"], id="as in Python's trampoline"),
    ],
)
def test_generated_code_that_calls_generated_code(tricky, kind, older):
    frames, _ = max(tricky("generated", kind, flags=["-fno-omit-frame-pointer"]), key=lambda stack: stack[1])
    assert [frame.split("+")[0] for frame in frames[-len(older) - 1 :]] == [*older, "[jit]"]


@pytest.mark.parametrize("kind, older", [(2, ["run_generated", "[gap]"]), (4, ["main", "[gap]"])])
def test_a_copy_hides_no_caller_of_generated_code(lbrstack, compile_program, kind, older):
    """The process has ended by then, so its code cannot show that it keeps rbp."""
    program = compile_program("tricky.c", "-fno-omit-frame-pointer")
    lbrstack.record(*WITHOUT_LBR, "--", "sh", "-c", f"kill -STOP $PPID; {program} generated {kind}; kill -CONT $PPID")
    in_callee = [frames for frames, _ in user_stacks(lbrstack) if sum(frame.startswith("[jit]") for frame in frames) == 2]
    assert in_callee and all(frames[-5:-3] == older and frames[-2] == "[gap]" for frames in in_callee)


@pytest.mark.parametrize("kind", [5, 6, 7], ids=["java", "v8", "libffi"])
def test_a_runtimes_leaf_has_its_caller_at_every_instruction(lbrstack, tricky, kind):
    stacks = tricky("generated", kind, flags=["-fno-omit-frame-pointer"])
    in_leaf = [(frames, weight) for frames, weight in stacks if frames and frames[-1].startswith("[jit]") and int(frames[-1][-3:], 16) >= 16]
    others = [(frames, weight) for frames, weight in in_leaf if frames[-4:-2] != ["main", "run_generated"] or not frames[-2].endswith("008")]
    assert len(in_leaf) >= (1 if kind == 7 else 3) and sum(weight for _, weight in others) <= lbrstack.json()["copied"]
    assert all(frames[-2] == "[gap]" for frames, _ in others)


def test_nodes_tiny_functions_keep_their_callers(lbrstack):
    script = """
        function leaf(x) { return (x * 31 + 7) & 0xffff }
        function mid(x) { return leaf(x) + 1 }
        function top(x) { return mid(x) + 2 }
        function run() { let sum = 0; for (let i = 0; i < 100000; i++) sum = top(sum) }
        for (let i = 0; i < 1000; i++) run()
    """
    command = [*IN_OWN_TMP, "node", "--perf-basic-prof", "--no-turbo-inlining", "-e", script]
    lbrstack.record("--unwind", "fp,cfi,code", "--", *command)
    paths = collections.Counter()
    for frames, weight in user_stacks(lbrstack):
        if frames and re.search(r":\*(top|mid|leaf) ", frames[-1]) and "[gap]" not in frames:
            paths[";".join(re.findall(r":\W?(run|top|mid|leaf) ", " ".join(frames)))] += weight
    assert set(paths) == {"run;top", "run;top;mid", "run;top;mid;leaf"} and paths.total() > 100


def test_a_stale_frame_that_generated_code_points_at_is_not_shown(lbrstack, tricky):
    frames, _ = max(tricky("mislead"), key=lambda stack: stack[1])
    assert [frame.split("+")[0] for frame in frames] == ["[truncated]", "[jit]"] and "jit-code" in reasons(lbrstack)


@pytest.mark.parametrize("seed", range(3))
def test_damaged_unwind_data_costs_only_frames(lbrstack, maze, tmp_path, seed):
    built, program = maze("deep"), tmp_path / "maze"
    subprocess.run(["objcopy", "--dump-section", f".eh_frame={tmp_path / 'frames'}", built.program, program], check=True)
    frames, content = (tmp_path / "frames").read_bytes(), program.read_bytes()
    start = len(frames) * (seed + 1) // 5
    damaged = frames[:start] + bytes([0xFF, 0x3F, 0][seed : seed + 1]) * 2000 + frames[start + 2000 :]
    program.write_bytes(content.replace(frames, damaged))
    lbrstack.record(*WITHOUT_LBR, "--", program, 3, 8000000)
    score = built.score(lbrstack.folded())
    assert score.wrong == 0 and score.partial > 0


def test_landing_in_a_handler_hides_no_caller(lbrstack, compile_program):
    lbrstack.record("-F", 10000, *WITHOUT_LBR, "--", compile_program("throwing.cc", compiler="g++"), 1)
    throws = [frames for frames, _ in user_stacks(lbrstack) if "_Unwind_RaiseException" in frames[:-1]]
    callers = {frames[frames.index("_Unwind_RaiseException") - 1] for frames in throws}
    assert "__cxa_throw" in callers and callers <= {"__cxa_throw", "[truncated]", "[gap]"}


def test_code_made_to_be_slow_to_read_is_given_up_on(tmp_path):
    maze_of_jumps = "".join(f".type f{n}, @function\nf{n}: jmp *%rax\njmp blob\n.size f{n}, . - f{n}\n" for n in range(20000))
    (tmp_path / "slow.S").write_text(f".text\n{maze_of_jumps}blob: .fill 210000, 1, 0xf8\n")
    subprocess.run(["gcc", "-shared", "-nostdlib", "slow.S", "-o", "slow.so"], cwd=tmp_path, check=True)
    rows = subprocess.check_output([BUILD / "tools" / "time_rules", tmp_path / "slow.so"], timeout=120).split()[1]
    assert 0 < int(rows) < 1000


def test_go_reaches_main_from_the_system_stack(lbrstack, tmp_path):
    source = tmp_path / "callers.go"
    source.write_text(
        'package main\nimport "runtime"\n'
        "func main() { pcs := make([]uintptr, 32); for i := 0; i < 2000000; i++ { runtime.Callers(0, pcs) } }\n"
    )
    subprocess.run(["go", "build", source], cwd=tmp_path, check=True)
    lbrstack.record(*WITHOUT_LBR, "--", "./callers")
    switched = [(frames, weight) for frames, weight in user_stacks(lbrstack) if "runtime.gentraceback" in frames]
    assert sum(weight for frames, weight in switched if "main.main" in frames) >= 0.98 * sum(w for _, w in switched) > 0


def test_go_and_c_call_each_other(lbrstack, tmp_path):
    subprocess.run(["go", "build", PROGRAMS / "callbacks.go"], cwd=tmp_path, check=True)
    lbrstack.record(*WITHOUT_LBR, "--", "./callbacks")
    ours = {"[truncated]", "[gap]", "runtime.goexit", "runtime.systemstack_switch", "main.main", "main.back", "across", "back", "spin"}
    paths = collections.Counter()
    for frames, weight in user_stacks(lbrstack):
        if frames[-1:] == ["spin"]:
            paths[";".join(frame for frame in frames if frame in ours)] += weight
    true_paths = [f"runtime.goexit;main.main;{'across;back;main.back;' * legs}across;spin" for legs in range(3)]
    assert all(paths.pop(path) > 10 for path in true_paths)
    # A copy holds only the system stack.
    assert sum(paths.values()) <= lbrstack.json()["copied"] and all(path.startswith("[truncated]") for path in paths)


def test_a_huge_stripped_program_is_walked_by_its_prologues(lbrstack, compile_program, tmp_path):
    """As a browser is: it has frame pointers, and neither symbols nor unwind data."""
    built = compile_program("many_stacks.c", "-O0", "-g0", "-fno-asynchronous-unwind-tables", str(PROGRAMS / "ballast.S"))
    strip_to(built, tmp_path / "huge")
    lbrstack.run("record", "--unwind", "fp,cfi", "--", "./huge", 2)
    whole = [frames[frames.index("main") + 1 :] for frames, _ in user_stacks(lbrstack) if "main" in frames and "[gap]" not in frames]
    assert percent_complete(lbrstack.json()) > 95 and max(map(len, whole)) >= 49
    assert all(set(frames[:49:2]) <= {"descend"} and "descend" not in frames[1::2] for frames in whole if len(frames) > 1)


def test_a_prologue_does_not_vouch_for_the_next_function(lbrstack, compile_program, tmp_path):
    built = compile_program("neighbours.S", "-g0", str(PROGRAMS / "ballast.S"))
    strip_to(built, tmp_path / "huge")
    lbrstack.run("record", "--unwind", "fp,cfi", "--", "./huge")
    assert paths_to("frameless", user_stacks(lbrstack)) == {"main;[gap];frameless"}


def test_rules_are_cached_and_a_damaged_cache_is_ignored(lbrstack, maze, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    lbrstack.record(*WITHOUT_LBR, "--", "true")
    largest = max((tmp_path / "lbrstack").glob("*.rules"), key=lambda file: file.stat().st_size)
    intact = largest.read_bytes()
    largest.write_bytes(intact[:100] + bytes(len(intact) - 100))
    lbrstack.record(*WITHOUT_LBR, "--", maze("libc").program, 2, 8000000)
    assert percent_complete(lbrstack.json()) >= 99 and largest.read_bytes() == intact
