"""Python's functions in the stack. `make check-runtimes` runs the same on conda-forge's releases."""

import collections
import gzip
import re
import shutil
import subprocess
import sys

import pytest

from harness.conda import conda_prefix
from harness.maze import ScriptMaze
from harness.product import BINARY, parse_folded
from harness.programs import IN_OWN_TMP, PROGRAMS
from harness.server import Server
from harness.stacks import percent_complete, user_stacks, wait_until
from harness.terminal import Terminal
from harness.vm import HIDE_KERNEL_NAMES

pytestmark = pytest.mark.bpf

DEBIAN = "/usr/bin/python3"
CASES = PROGRAMS / "python" / "cases.py"
MARKED = ("--no-debug-info", "--probe", "syscall:getpriority")
RELEASES = "3.8 3.9 3.10 3.12 3.13 3.13t 3.14 3.14t 3.15".split()


def conda_python(release):
    packages = [f"python={release.rstrip('t')}", *["python-freethreading"] * release.endswith("t")]
    return conda_prefix(f"python-{release}", *packages) / "bin" / "python3"


@pytest.fixture(params=["debian", *(pytest.param(release, marks=pytest.mark.runtimes) for release in RELEASES)])
def python(request):
    return DEBIAN if request.param == "debian" else conda_python(request.param)


def scripts(lbrstack, recording, *options):
    """Each stack's Python functions, without their classes, which old releases do not know."""
    stacks = user_stacks(lbrstack, "--frames", "script", *options, recording)
    return [[re.sub(r"^[\w.<>]+\.(?=\S+ )", "", frame) for frame in frames] for frames, _ in stacks]


def in_cases(*functions):
    return [f"{function} (cases.py)" for function in functions]


@pytest.mark.parametrize(
    "options, arguments",
    [(["-F", 2999], (25, 20000)), (["-F", 9999], (3000, 0)), (["--off-cpu"], (10, 0, 1000))],
    ids=["in-leaves", "in-calls", "asleep"],
)
def test_the_maze_is_exact(lbrstack, python, options, arguments):
    maze = ScriptMaze("python")
    recording = lbrstack.record("--no-debug-info", *options, "--", python, maze.folder / "maze.py", *arguments)
    score = maze.score(lbrstack.folded("--no-inline", recording))
    print(python, score)
    assert score.exact >= 99.5 and score.wrong == 0 and score.judged > 100


def check_fleeting(lbrstack, python, count):
    recording = lbrstack.record("--no-debug-info", "-F", 4999, "--", python, PROGRAMS / "python" / "fleeting.py", count)
    check_fleeting_names(lbrstack, recording, count)


def check_fleeting_names(lbrstack, recording, count):
    named = [frames[-2:] for frames in scripts(lbrstack, recording) if frames and frames[-1].startswith("made_")]
    print(len(named), "functions named")
    assert len(named) > count / 100
    for caller, function in named:
        number = function[len("made_") :][:6]
        assert (caller, function) == (f"caller_{number[-1]} (<string>)", f"made_{number} (file_{number}.py)")


def test_freed_code_never_lends_its_name(lbrstack, python):
    check_fleeting(lbrstack, python, 10_000)


@pytest.mark.runtimes
@pytest.mark.parametrize("release", ["debian", "3.8", "3.14t"])
def test_nor_does_it_among_a_hundred_thousand(lbrstack, release):
    check_fleeting(lbrstack, DEBIAN if release == "debian" else conda_python(release), 100_000)


def test_lines_are_those_that_python_gives(lbrstack, python):
    printed = lbrstack.run("record", *MARKED, "--", python, CASES, "lines").stdout.split()
    stacks = scripts(lbrstack, "lbrstack.data", "--lines")
    shown = {frame for frames in stacks for frame in frames if "spread (" in frame}
    assert len(printed) == 7 and shown == {f"spread (spread.py:{line})" for line in printed}


def test_any_name_stays_text(lbrstack, python):
    recording = lbrstack.record(*MARKED, "--", python, CASES, "names")
    names = {stack["frames"][-1]["name"] for stack in lbrstack.json("--frames", "script", recording)["stacks"]}
    assert names == set(in_cases("größe", "名前", "𝒻x", "a;b\n\x1b[2J\ufffd\ufffd", "n" * 512))
    assert "\x1b" not in lbrstack.run("report", recording).stdout + lbrstack.folded(recording)


def test_a_stack_ends_in_a_mark_after_1024_frames(lbrstack, python):
    ((frames, _),) = user_stacks(lbrstack, lbrstack.record(*MARKED, "--", python, CASES, "deep"))
    assert frames[0] == "[truncated]" and 1000 < len(frames) <= 1025 and frames.count("deep (cases.py)") > 100


def test_a_chain_with_a_loop_leaves_the_native_frames(lbrstack):
    report = lbrstack.json(lbrstack.record(*MARKED, "--", DEBIAN, CASES, "loop"))
    names = [frame["name"] for frame in report["stacks"][0]["frames"]]
    assert "Py_BytesMain" in names and "[gap]" in names and "loop (cases.py)" not in names
    assert {mark["reason"] for mark in report["truncations"]} == {"runtime-unread"}


def test_a_forked_child_is_named_at_once(lbrstack, python):
    recording = lbrstack.record(*MARKED, "--", python, CASES, "forked")
    assert scripts(lbrstack, recording) == [in_cases("<module>", "forked", "mark")]


def test_short_processes_are_named_from_their_first_hit(lbrstack):
    start = f"import os; [os.system('{DEBIAN} -S {CASES} method') for _ in range(5)]"
    report = lbrstack.json("--frames", "script", lbrstack.record(*MARKED, "--", DEBIAN, "-c", start))
    assert report["samples"] == 5 and {stack["frames"][-1]["name"] for stack in report["stacks"]} == {"mark (cases.py)"}


@pytest.mark.parametrize("launcher", [["env", "A=1", DEBIAN], ["./script"], ["sh", "-c", f'true;{DEBIAN} "$@"', "-"]])
def test_an_interpreter_behind_a_launcher_is_named_from_its_first_hit(lbrstack, tmp_path, launcher):
    (tmp_path / "script").write_text(f"#!/usr/bin/env {DEBIAN}\n{CASES.read_text()}")
    (tmp_path / "script").chmod(0o755)
    recording = lbrstack.record(*MARKED, "--", *launcher, *[CASES] * (len(launcher) > 1), "mark")
    assert [[frame.split()[0] for frame in frames] for frames in scripts(lbrstack, recording)] == [["<module>", "mark"]]


def test_threads_that_were_asleep_before_the_attach(lbrstack, python):
    with subprocess.Popen([python, CASES, "asleep"], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as target:
        target.stdout.readline()

        def both_have_their_frames():
            stacks = scripts(lbrstack, lbrstack.record("--no-debug-info", "--off-cpu", "-d", 0.2, "-p", target.pid))
            return in_cases("<module>", "asleep") in stacks and any("nap (cases.py)" in frames for frames in stacks)

        wait_until(both_have_their_frames, 20)


def test_threads_without_the_gil_have_their_frames_and_their_wait_is_named(lbrstack):
    recording = lbrstack.record("--no-debug-info", "--wall", "--", DEBIAN, CASES, "threads")
    stacks = [";".join(frames) for frames, _ in user_stacks(lbrstack, "--frames", "mixed", recording)]
    assert any("squeeze (cases.py);deflate" in stack for stack in stacks)
    assert any("spin (cases.py);[waiting for the GIL];" in stack for stack in stacks)


def test_each_set_of_frames_and_each_format(lbrstack):
    recording = lbrstack.record(*MARKED, "--", DEBIAN, CASES, "method")
    python_frames = in_cases("<module>", "method", "Report.rows", "Report.rows.<locals>.<lambda>", "mark")
    shown = {
        name: parse_folded(lbrstack.folded("--no-inline", "--frames", name, recording))[0][0][1:]
        for name in ("all", "mixed", "script", "native")
    }
    assert shown["script"] == python_frames
    assert shown["mixed"][0] == "_start" and shown["mixed"][-6:-1] == python_frames
    assert "getpriority" in shown["mixed"][-1]
    assert shown["native"] == [frame for frame in shown["all"] if frame not in python_frames]
    assert shown["all"][shown["all"].index(python_frames[3]) - 1] == "_PyEval_EvalFrameDefault"
    assert lbrstack.folded(recording) == lbrstack.folded("--frames", "all", recording)

    frames = lbrstack.json(recording)["stacks"][0]["frames"]
    assert [f["name"] for f in frames if f.get("language") == "python" and f["source"] == "runtime"] == python_frames
    for command in (["trace"], *(["report", "--format", name] for name in ("text", "tree", "svg", "html", "firefox"))):
        assert "Report.rows (cases.py)" in lbrstack.run(*command, recording).stdout
    lbrstack.run("report", "-o", "out.pb.gz", recording)
    assert b"Report.rows (cases.py)" in gzip.decompress((lbrstack.folder / "out.pb.gz").read_bytes())
    assert "all, mixed, script or native" in lbrstack.run("report", "--frames", "some", recording, status=2).stderr


def test_top_cycles_through_the_sets_of_frames(lbrstack):
    recording = lbrstack.record(*MARKED, "--", DEBIAN, CASES, "method")
    python, native = r"Report\.rows \(cases", "Py_BytesMain"
    with Terminal(f"{BINARY} top {recording}", lbrstack.folder, height=70) as terminal:
        terminal.expect(native)
        for name, shown, hidden in (("script", python, native), ("native", native, python), ("all", python, "(?!)")):
            terminal.press("F")
            terminal.expect(f"Frames: {name}")
            terminal.expect(shown, without=hidden)


def test_serve_names_them(lbrstack):
    busy = [DEBIAN, "-c", "def work():\n    while True: pass\nwork()"]
    options = ["--listen", "127.0.0.1:0", "-F", 999]
    server = Server(lbrstack.start("serve", *options, "--", *busy, stdout=subprocess.DEVNULL))
    server.wait_for('lbrstack_source_samples_total{source="runtime"}', 100)
    assert b"work (\\u003cstring" in server.get("/").body
    wait_until(lambda: b"work (<string>)" in gzip.decompress(server.get("/debug/pprof/profile?seconds=1").body), 30)


@pytest.mark.runtimes
def test_a_greenlet_has_its_own_frames_and_a_mark_for_its_parent(lbrstack):
    if subprocess.run([DEBIAN, "-c", "import greenlet"], capture_output=True).returncode:
        pytest.skip("python3-greenlet is not installed")
    ((frames, _),) = user_stacks(lbrstack, lbrstack.record(*MARKED, "--", DEBIAN, CASES, "in_greenlet"))
    python_frames = [frame for frame in frames if frame.endswith("(cases.py)") or frame == "[gap]"]
    assert frames[0] == "_start"
    assert python_frames == ["[gap]", *in_cases("method", "Report.rows", "Report.rows.<locals>.<lambda>", "mark")]


@pytest.mark.runtimes
def test_a_debug_build(lbrstack):
    if not shutil.which("python3-dbg"):
        pytest.skip("python3-dbg is not installed")
    maze = ScriptMaze("python")
    recording = lbrstack.record("--no-debug-info", "-F", 2999, "--", "python3-dbg", maze.folder / "maze.py", 10, 20000)
    score = maze.score(lbrstack.folded("--no-inline", recording))
    print(score)
    assert score.exact >= 99.5 and score.wrong == 0 and score.judged > 100


@pytest.mark.runtimes
def test_what_is_inlined_into_the_evaluator_is_no_caller(lbrstack):
    script = "import os\ndef mark(): os.getpriority(*(0, 0))\nmark()"
    lbrstack.record("--probe", "syscall:getpriority", "--", DEBIAN, "-c", script)
    if "_PyEval_EvalFrameDefault;do_call_core;" not in lbrstack.folded("--frames", "native"):
        pytest.skip("python3-dbg is not installed")
    assert "_PyEval_EvalFrameDefault;<module> (<string>);mark (<string>);" in lbrstack.folded()


def test_a_virtual_environment_in_a_container(lbrstack):
    """The interpreter is a copy that only its own mount namespace has, and its pid there is 1."""
    script = f"{DEBIAN} -m venv --copies --without-pip env && exec env/bin/python {CASES} spin"
    recording = lbrstack.record("--no-debug-info", "--", "unshare", "-pf", *IN_OWN_TMP, "sh", "-c", script)
    assert in_cases("<module>", "spin") in scripts(lbrstack, recording)


def test_libpython_inside_another_program(lbrstack, compile_program):
    library = f"libpython3.{sys.version_info.minor}.so.1.0"
    work = "import time\ndef work():\n    while time.process_time() < 0.5: pass\nwork()"
    stacks = user_stacks(lbrstack, lbrstack.record("--", compile_program("python/embedder.c"), library, "-c", work))
    assert any({"main", "Py_BytesMain", "work (<string>)"} <= set(frames) for frames, _ in stacks)


def test_an_unknown_version_keeps_its_native_frames_with_marks(lbrstack, tmp_path):
    version = sys.hexversion.to_bytes(8, "little")
    future = shutil.copy(DEBIAN, tmp_path / "python3")
    future.write_bytes(future.read_bytes().replace(version, version[:2] + bytes([99]) + version[3:]))
    messages = lbrstack.run("record", *MARKED, "--", future, "-c", "import os; os.getpriority(0, 0)").stderr
    assert messages.count("Python 3.99 that this lbrstack does not know") == 1
    report = lbrstack.json("--no-inline", "lbrstack.data")
    names = [frame["name"] for frame in report["stacks"][0]["frames"]]
    assert names[0] == "_start" and names[names.index("_PyEval_EvalFrameDefault") + 1] == "[gap]"
    assert report["truncations"][0]["reason"] == "unknown-runtime"


@pytest.mark.runtimes
@pytest.mark.parametrize("release", ["3.12", "3.13", "3.15"])
def test_with_x_perf_each_function_shows_once(lbrstack, release):
    maze = ScriptMaze("python")
    command = [*IN_OWN_TMP, conda_python(release), "-X", "perf", maze.folder / "maze.py", 200, 20000]
    recording = lbrstack.record("--", *command)
    score = maze.score(lbrstack.folded("--no-inline", recording))
    print(score)
    assert score.exact >= 99.5 and score.wrong == 0 and percent_complete(lbrstack.json(recording)) >= 99


@pytest.mark.runtimes
@pytest.mark.parametrize("release", ["3.12", "3.13", "3.15"])
def test_x_perfs_stubs_are_left_even_after_the_process_has_ended(lbrstack, release):
    script = f"{conda_python(release)} -X perf {CASES} unwatched $PPID; kill -CONT $PPID"
    report = lbrstack.json(lbrstack.record(*MARKED, "--", *IN_OWN_TMP, "sh", "-c", script))
    assert report["samples"] == 2 and report["copied"] >= 1 and percent_complete(report) == 100
    for stack in report["stacks"]:
        shown = [frame["name"] for frame in stack["frames"] if frame["library"] in ("[python]", "[jit]")]
        assert shown == in_cases("<module>", "unwatched", "mark")


@pytest.mark.wide
def test_the_maze_is_exact_with_the_lbr_on(lbrstack, vm):
    maze = ScriptMaze("python")
    vm.add(maze.folder / "maze.py")
    vm.add(PROGRAMS / "python" / "fleeting.py")
    record = "lbrstack record --no-debug-info"
    vm.run(
        f"""{HIDE_KERNEL_NAMES}
        {record} -c 200003 -o on.data -- {DEBIAN} maze.py 4 20000
        {record} --off-cpu -o off.data -- {DEBIAN} maze.py 4 0 20000
        {record} -a -c 200003 -o all.data -- {DEBIAN} maze.py 8 20000
        {record} -c 200003 -o fleeting.data -- {DEBIAN} fleeting.py 3000
        """
    )
    for name in ("on", "off", "all"):
        score = maze.score(lbrstack.folded("--no-inline", vm.folder / f"{name}.data"))
        print(name, score)
        assert score.exact >= 99.5 and score.wrong == 0 and score.judged > 100
    assert "lbr" in lbrstack.json(vm.folder / "on.data")["run"]["unwind"]
    check_fleeting_names(lbrstack, vm.folder / "fleeting.data", 3000)


def shares_of(stacks):
    """The shares of the functions that are most often the newest."""
    weights = collections.Counter()
    for leaf, weight in stacks:
        weights[re.sub(r"^[\w.<>]+\.(?=\S+ )|(?<=\()[^<)]*/", "", leaf)] += weight
    total = weights.total()
    return {name: 100 * weight / total for name, weight in weights.most_common()}


SUITE = """import difflib, fractions, json, pytest, textwrap
@pytest.mark.parametrize("n", range(2500))
def test_all(n):
    assert difflib.SequenceMatcher(None, str(3 ** (n % 99)), str(7 ** (n % 77))).ratio() <= 1
    assert sum(fractions.Fraction(1, k) for k in range(1, 40)) > 1
"""
REAL_PROGRAMS = {
    "pytest": ["-m", "pytest", "-q", "-p", "no:cacheprovider", "test_suite.py"],
    "numpy": [PROGRAMS / "python" / "numeric.py", 40],
    "web": [PROGRAMS / "python" / "web.py", 4000],
}


@pytest.mark.runtimes
@pytest.mark.parametrize("name", REAL_PROGRAMS)
def test_real_programs_are_whole_and_agree_with_py_spy(lbrstack, tmp_path, monkeypatch, name):
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "1")
    (tmp_path / "test_suite.py").write_text(SUITE)
    command = [DEBIAN, *map(str, REAL_PROGRAMS[name])]
    recording = lbrstack.record("--no-debug-info", "--", *command)
    stacks = user_stacks(lbrstack, "--frames", "script", recording)
    good = sum(weight for frames, weight in stacks if not {"[gap]", "[truncated]", "[python]"} & set(frames))
    share = 100 * good / sum(weight for _, weight in stacks)

    py_spy = conda_prefix("py-spy", "py-spy") / "bin" / "py-spy"
    options = ["record", "-r", "300", "--subprocesses", "--nolineno", "-f", "raw", "-o", "spy.txt"]
    subprocess.run([py_spy, *options, "--", *command], cwd=tmp_path, capture_output=True, check=False)
    theirs = shares_of((f[-1], n) for f, n in parse_folded((tmp_path / "spy.txt").read_text()) if f[-1].endswith(")"))
    ours = shares_of((frames[-1], weight) for frames, weight in stacks if frames and frames[-1].endswith(")"))
    alike = set(list(ours)[:10]) & set(list(theirs)[:10])
    print(f"{name}: {share:.2f}% complete and named; {len(alike)} of ten alike")
    for function in list(ours)[:10]:
        print(f"{ours[function]:6.1f} {theirs.get(function, 0):6.1f}  {function}")
    assert share >= 99
    # Near the tenth place the shares are too close for the order to hold between two runs.
    assert len(set(list(ours)[:10]) & set(list(theirs)[:20])) >= 9
