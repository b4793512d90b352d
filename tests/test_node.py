"""JavaScript's functions in the stack. `make check-runtimes` runs the same on conda-forge's releases of Node."""

import collections
import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from harness.conda import PREFIXES, conda_prefix
from harness.maze import ScriptMaze
from harness.product import parse_folded
from harness.programs import IN_OWN_TMP, PROGRAMS
from harness.stacks import count_shared_leaders, percent_complete, user_stacks, wait_until

pytestmark = pytest.mark.bpf

NODE = PROGRAMS / "node"
CASES = ("--allow-natives-syntax", NODE / "cases.js")
MARKED = ("--no-debug-info", "--probe", "syscall:getpriority")
RELEASES = ("18", "22", "24", "26")


@pytest.fixture(params=["installed", *(pytest.param(release, marks=pytest.mark.runtimes) for release in RELEASES)])
def node(request):
    if request.param == "installed":
        return shutil.which("node") or pytest.skip("needs node")
    return conda_prefix(f"nodejs-{request.param}", f"nodejs={request.param}") / "bin" / "node"


def scripts(lbrstack, recording, *options):
    stacks = parse_folded(lbrstack.folded("--frames", "script", *options, recording))
    return [[frame for frame in frames if frame.endswith((")", "]"))] for frames, _ in stacks]


def count_marked(report):
    """The samples with a mark where V8 has no record of what is inlined, and those with any other."""
    marks = report["truncations"]
    unrecorded = sum(mark["samples"] for mark in marks if mark["reason"] == "inlining-unknown")
    return unrecorded, sum(mark["samples"] for mark in marks) - unrecorded


def check_maze(lbrstack, maze, recording):
    report = lbrstack.json(recording)
    # A leaf that only a perf map names is not judged: such a map lags when code is replaced.
    stacks = (stack for stack in report["stacks"] if stack["frames"][-1].get("library") != "[jit]")
    score = maze.score("".join(f"node;{';'.join(f['name'] for f in s['frames'])} {s['samples']}\n" for s in stacks))
    unrecorded = min(score.partial, 100 * count_marked(report)[0] / score.judged)
    print(f"{score}, and {unrecorded:.1f}% where V8 has no record")
    assert score.exact >= 0.98 * (100 - unrecorded) and score.wrong == 0 and score.judged > 100


@pytest.mark.parametrize(
    "options, arguments",
    [(["-F", 1999], (1500, 2000)), (["-F", 1999], (1500, 0)), (["--off-cpu"], (1000, 0, 1))],
    ids=["in-leaves", "in-calls", "asleep"],
)
def test_the_maze_is_exact(lbrstack, node, options, arguments):
    maze = ScriptMaze("javascript")
    command = [node, maze.folder / "maze.js", *arguments]
    check_maze(lbrstack, maze, lbrstack.record("--no-debug-info", *options, "--", *command))


def test_the_maze_is_exact_when_attached(lbrstack, node):
    maze = ScriptMaze("javascript", seed=2)
    with subprocess.Popen([node, maze.folder / "maze.js", "60000", "200"]) as target:
        try:
            recording = lbrstack.record("--no-debug-info", "-F", 1999, "-d", 2, "-p", target.pid)
        finally:
            target.kill()
    check_maze(lbrstack, maze, recording)


FATES = ("kept", "given-up")
TIERS = [
    ("", "kept"),
    ("CompileBaseline", "kept"),
    *(pytest.param("OptimizeMaglevOnNextCall", fate, marks=pytest.mark.runtimes) for fate in FATES),
    *(("OptimizeFunctionOnNextCall", fate) for fate in FATES),
]


@pytest.mark.parametrize("tier, fate", TIERS)
def test_each_tier_has_the_stack_that_v8_gives(lbrstack, node, tier, fate):
    if "Maglev" in tier and "default: --maglev\n" not in subprocess.check_output([node, "--v8-options"], text=True):
        pytest.skip("this Node does not use Maglev")
    if "Maglev" in tier and fate == "given-up" and "nodejs-26" in str(node):
        pytest.skip("there such a frame has a [gap] for its inlined calls")
    printed = lbrstack.run("record", *MARKED, "--", node, *CASES, "tier", tier, fate).stdout
    expected = re.findall(r"at (?:Array\.)?(\w+) .*\(/some/where/(tiers.js:\d+):", printed)[::-1]
    assert [name for name, _ in expected] == ["outer", "middle", "inner"]

    (stack,) = lbrstack.json("--frames", "script", "lbrstack.data")["stacks"]
    frames = [frame for frame in stack["frames"] if "tiers.js" in frame["name"]]
    assert [frame["name"] for frame in frames] == [f"{name} (tiers.js)" for name, _ in expected]
    assert [bool(frame.get("inline")) for frame in frames] == [False, *["Optimize" in tier] * 2]
    assert {frame["language"] for frame in frames} == {"js"}
    if tier in ("", "OptimizeFunctionOnNextCall"):
        (with_lines,) = scripts(lbrstack, "lbrstack.data", "--lines")
        assert re.findall(r"(\w+) \((tiers.js:\d+)\)", ";".join(with_lines)) == expected


def test_the_compiler_and_the_collector_are_told_from_the_application(lbrstack, node):
    recording = lbrstack.record("--no-debug-info", "-F", 4999, "--", node, NODE / "web.js", 1500)
    stacks = user_stacks(lbrstack, "--frames", "mixed", recording)
    for purpose in ("[V8 compiler]", "[V8 collector]"):
        explained = [frames for frames, _ in stacks if purpose in frames]
        assert explained and not any("(web.js)" in frame for frames in explained for frame in frames)


def test_any_name_stays_text(lbrstack, node):
    recording = lbrstack.record(*MARKED, "--", node, *CASES, "names")
    stacks = lbrstack.json("--frames", "script", recording)["stacks"]
    names = {[frame["name"] for frame in stack["frames"] if "nämes" in frame["name"]][-1] for stack in stacks}
    expected = ("größe", "名前", "n" * 512, "a;b\n\x1b[2J", "shelf.inferred", "(anonymous)", "crowded")
    assert names == {f"{name} (nämes.js)" for name in expected}
    assert "\x1b" not in lbrstack.run("report", recording).stdout + lbrstack.folded(recording)


def test_a_stack_ends_in_a_mark_after_1024_frames(lbrstack, node):
    ((frames, _),) = user_stacks(lbrstack, lbrstack.record(*MARKED, "--", node, *CASES, "deep"))
    assert frames[0] == "[truncated]" and frames.count("dive (cases.js)") > 400
    assert not any("InterpreterEntry" in frame for frame in frames[2:])


def test_a_thread_that_was_asleep_before_the_attach(lbrstack, node):
    with subprocess.Popen([node, *CASES, "asleep"], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as target:
        target.stdout.readline()

        def has_its_frames():
            stacks = scripts(lbrstack, lbrstack.record("--no-debug-info", "--off-cpu", "-d", 0.2, "-p", target.pid))
            return any(frames[-2:] == ["asleep (cases.js)", "readSync (node:fs)"] for frames in stacks)

        wait_until(has_its_frames, 20)


def test_collected_functions_never_lend_their_names(lbrstack, node):
    command = [node, "--allow-natives-syntax", "--expose-gc", "--compact-on-every-full-gc", NODE / "fleeting.js", 800]
    stacks = scripts(lbrstack, lbrstack.record("--no-debug-info", "-F", 4999, "--", *command))
    named = [f[-3:] for f in stacks if len(f) > 3 and f[-1].startswith("inner_") and f[-3].startswith("caller_")]
    print(len(named), "functions named")
    assert len(named) > 100
    for frames in named:
        number = frames[2][len("inner_") :][:6]
        assert [frame.split()[0] for frame in frames] == [f"caller_{number[-1]}", f"made_{number}", f"inner_{number}"]
        assert all(frame.endswith(f"(file_{number}.js)") for frame in frames[1:])


def test_a_perf_map_doubles_no_frame(lbrstack, node):
    maze = ScriptMaze("javascript")
    flags = ["--perf-basic-prof", "--interpreted-frames-native-stack"]
    command = [*IN_OWN_TMP, node, *flags, maze.folder / "maze.js", 1000, 2000]
    check_maze(lbrstack, maze, lbrstack.record("--no-debug-info", "-F", 1999, "--", *command))


def copy_with_renamed_symbol(node, folder, symbol):
    """Returns a command that runs the copy."""
    library = re.search(r"=> (\S*libnode\S*)", subprocess.check_output(["ldd", node], text=True))
    original = Path(library[1] if library else node)
    copy = Path(shutil.copy(original, folder))
    copy.write_bytes(original.read_bytes().replace(symbol, symbol.upper()))
    return ["env", f"LD_LIBRARY_PATH={original.parent}", f"LD_PRELOAD={copy}", node] if library else [copy]


def test_a_v8_without_its_layout_keeps_its_native_frames_with_marks(lbrstack, node, tmp_path):
    command = copy_with_renamed_symbol(node, tmp_path, b"v8dbg_type_Script__")
    messages = lbrstack.run("record", *MARKED, "--", *command, *CASES, "tier").stderr
    assert messages.count("does not export its layout") == 1
    report = lbrstack.json("lbrstack.data")
    names = [frame["name"] for frame in report["stacks"][0]["frames"]]
    assert "[truncated]" not in names and "[gap]" in names and not any(".js" in name for name in names)
    assert report["truncations"][0]["reason"] == "unknown-runtime"


@pytest.mark.runtimes
def test_the_maze_is_exact_with_the_lbr_on(lbrstack, vm):
    maze = ScriptMaze("javascript")
    vm.add(maze.folder / "maze.js")
    vm.run(f"lbrstack record --no-debug-info -c 200003 -- {shutil.which('node')} maze.js 20000 2000", kernel="6.1")
    check_maze(lbrstack, maze, vm.folder / "lbrstack.data")
    assert "lbr" in lbrstack.json(vm.folder / "lbrstack.data")["run"]["unwind"]


def typescript_command():
    prefix = PREFIXES / "typescript"
    library = prefix / "node_modules" / "typescript" / "lib"
    install = ["npm", "install", "--silent", "--ignore-scripts", "--prefix", prefix, "typescript@5.6"]
    if not library.exists() and (not shutil.which("npm") or subprocess.run(install, check=False).returncode):
        pytest.skip("npm could not install typescript")
    return [library / "tsc.js", "--noEmit", "--lib", "es2022,dom", library / "typescript.d.ts"]


def ranking_by_cpu_prof(file):
    """Each sample counts for its newest function that has a script, as ours do with --frames script."""
    profile = json.loads(file.read_text())
    parents = {child: node for node in profile["nodes"] for child in node.get("children", [])}
    weights = collections.Counter()
    for node in profile["nodes"]:
        hits = node["hitCount"]
        while node and not node["callFrame"]["url"]:
            node = parents.get(node["id"])
        if node:
            weights[node["callFrame"]["functionName"] or "(anonymous)"] += hits
    return weights


@pytest.mark.runtimes
@pytest.mark.parametrize("program", ["tsc", "web"])
def test_real_programs_are_whole_and_agree_with_cpu_prof(lbrstack, node, tmp_path, program):
    arguments = typescript_command() if program == "tsc" else [NODE / "web.js", 15000]
    report = lbrstack.json(lbrstack.record("--no-debug-info", "-F", 999, "--", node, *arguments))
    frames = collections.Counter()
    for stack in report["stacks"]:
        for frame in stack["frames"]:
            if frame["name"].startswith(("[jit]", "[js]")) or "InterpreterEntry" in frame["name"]:
                frames["unnamed"] += stack["samples"]
            elif "language" in frame:
                frames["named"] += stack["samples"]
    unrecorded, marked = (100 * count / report["samples"] for count in count_marked(report))
    named = 100 * frames["named"] / frames.total()
    print(f"complete={percent_complete(report):.2f} {unrecorded=:.2f} {named=:.2f} of {report['samples']}")
    assert marked <= 1 and named >= 99

    # Both watch the same run, because V8 optimizes differently each time.
    flags = ["--cpu-prof", "--cpu-prof-name=theirs.json"]
    recording = lbrstack.record("--no-debug-info", "-F", 999, "--", node, *flags, *arguments)
    ours, theirs = collections.Counter(), ranking_by_cpu_prof(tmp_path / "theirs.json")
    for stack, weight in parse_folded(lbrstack.folded(recording)):
        functions = [frame for frame in stack if re.search(r" \((node:.*|.*\.js)\)$", frame)]
        if functions and not any(re.search("CollectGarbage|Profile", frame) for frame in stack):
            ours[functions[-1].rpartition(" (")[0]] += weight
    assert count_shared_leaders(ours, theirs) >= 8
