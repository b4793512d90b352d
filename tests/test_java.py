"""Java's methods in the stack, with no flags. `make check-runtimes` runs the same on conda-forge's releases."""

import collections
import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from harness.cache import cached_folder
from harness.conda import conda_prefix
from harness.maze import ScriptMaze
from harness.naming import running
from harness.product import parse_folded
from harness.programs import PROGRAMS
from harness.stacks import count_shared_leaders, percent_complete, user_stacks

pytestmark = pytest.mark.bpf

RELEASES = (8, 11, 21, 25)
QUICK = ("--no-debug-info", "-F", 1999)


def java_of(release):
    return "java" if release == 17 else conda_prefix(f"openjdk-{release}", f"openjdk={release}") / "bin" / "java"


@pytest.fixture(params=[17, *(pytest.param(release, marks=pytest.mark.runtimes) for release in RELEASES)])
def java(request):
    return java_of(request.param)


@pytest.fixture(scope="module")
def classes():
    sources = sorted((PROGRAMS / "java").glob("*.java"))
    command = ["javac", "-encoding", "UTF-8", "-source", "8", "-target", "8", "-nowarn", *sources, "-d"]
    return cached_folder("java-classes", sources, lambda out: subprocess.run([*command, out], check=True))


def maze_command(java, maze, *arguments, flags=()):
    return [java, *flags, "-cp", maze.folder, f"-Djava.library.path={maze.folder}", "Maze", *arguments]


def percent_approximate(report):
    return 100 * sum(runtime["weight"] for runtime in report["approximate"]) / report["weight"]


def check_maze(lbrstack, maze, recording):
    report, lines = lbrstack.json(recording), []
    for stack in report["stacks"]:
        frames = [frame for frame in stack["frames"] if frame.get("library") != "[kernel]"]
        # Where the JVM has no record, the newest inlined methods are counted apart.
        while report["approximate"] and frames and frames[-1].get("inline"):
            frames.pop()
        lines.append(f"java;{';'.join(frame['name'] for frame in frames)} {stack['weight']}\n")
    score = maze.score("".join(lines))
    print(f"{score}, and {percent_approximate(report):.1f}% where the JVM has no record")
    assert score.exact >= 98 and score.wrong == 0 and score.judged > 50


def methods(lbrstack, *options):
    """Each stack's Java frames, with the inlined ones, and its weight."""
    lines = parse_folded(lbrstack.folded("--frames", "script", *options))
    return [(frames[1:], weight) for frames, weight in lines]


def percent_named(lbrstack):
    counts = collections.Counter()
    for frames, weight in user_stacks(lbrstack):
        for frame in frames:
            counts["unnamed"] += weight * frame.startswith(("[java]", "[jit]"))
    counts["named"] = sum(len(frames) * weight for frames, weight in methods(lbrstack, "--no-inline"))
    return 100 * counts["named"] / counts.total()


def test_the_maze_is_exact_from_its_start(lbrstack, java):
    maze = ScriptMaze("java")
    result = lbrstack.run("record", *QUICK, "--", *maze_command(java, maze, 3000, 0))
    assert "JVM" not in result.stderr
    check_maze(lbrstack, maze, "lbrstack.data")
    compiling = [frames for frames, _ in user_stacks(lbrstack, "--frames", "mixed") if "Compilation::compile_method" in frames]
    assert compiling and all("[JVM compiler]" in frames or "[truncated]" in frames for frames in compiling)


@pytest.mark.parametrize("options, arguments", [(QUICK, [300]), (["--no-debug-info", "--off-cpu"], [0, 2000])], ids=["busy", "asleep"])
def test_the_maze_is_exact_when_attached(lbrstack, java, options, arguments):
    maze = ScriptMaze("java")
    with running(*maze_command(java, maze, 600_000, *arguments)) as process:
        process.stdout.readline()
        check_maze(lbrstack, maze, lbrstack.record(*options, "-p", process.pid, "-d", 1.5))


@pytest.mark.runtimes
@pytest.mark.parametrize(
    "flags",
    [
        "-Xint",
        "-XX:TieredStopAtLevel=1",
        "-XX:-TieredCompilation",
        "-XX:+PreserveFramePointer",
        "-XX:+UseSerialGC -Xmx16m",
        "-XX:+UnlockDiagnosticVMOptions -XX:+DebugNonSafepoints",
    ],
)
def test_the_maze_is_exact_with_other_flags(lbrstack, java, flags):
    maze = ScriptMaze("java", seed=2)
    check_maze(lbrstack, maze, lbrstack.record(*QUICK, "--", *maze_command(java, maze, 3000, 20, flags=flags.split())))


def test_threads_that_were_asleep_already_have_their_methods(lbrstack, java):
    maze = ScriptMaze("java")
    with running(*maze_command(java, maze, 600_000, 0, 500_000_000)) as process:
        process.stdout.readline()
        recording = lbrstack.record("--no-debug-info", "--off-cpu", "-p", process.pid, "-d", 0.3)
    check_maze(lbrstack, maze, recording)
    assert any(frames[-1] == "java.lang.Object.wait" or "waitForReference" in frames[-1] for frames, _ in methods(lbrstack))


def test_native_calls_of_compiled_code_are_whole_when_attached(lbrstack, java, classes):
    with running(java, "-XX:-Inline", "-cp", classes, "Cases", "clock", 600_000) as process:
        process.stdout.readline()
        lbrstack.record(*QUICK, "-p", process.pid, "-d", 0.5)
    timing = [frames for frames, _ in user_stacks(lbrstack) if "os::javaTimeMillis" in frames]
    assert timing and all("Cases.main;Cases.clock;Cases.goesOn" in ";".join(frames) for frames in timing)


def test_inlined_methods_and_lines_are_those_that_java_gives(lbrstack, java, classes):
    flags = ["-Xbatch", "-XX:CompileCommand=quiet", "-XX:CompileCommand=dontinline,Cases::spin"]
    printed = lbrstack.run("record", *QUICK, "--", java, *flags, "-cp", classes, "Cases", "lines", 700).stdout.split()
    first, *callers = (frame.replace("(", " (") for frame in printed)
    inner = re.sub(r"\d+", lambda line: str(int(line[0]) + 2), first)
    spinning = [frames for frames, _ in methods(lbrstack, "--lines") if frames[-1].startswith("Cases.spin")]
    stacks = [frames[:-1] for frames in spinning if "[truncated]" not in frames]
    assert {tuple(frames[-4:]) for frames in stacks} == {(*reversed(callers), inner)}
    frames = (frame for stack in lbrstack.json()["stacks"] for frame in stack["frames"])
    assert ("Cases.inner", "java") in {(frame["name"], frame.get("language")) for frame in frames if frame.get("inline")}


def test_inlined_methods_between_safepoints_are_right_or_called_approximate(lbrstack, java, classes):
    flags = ["-Xbatch", "-XX:CompileCommand=quiet", "-XX:CompileCommand=dontinline,Cases::leave"]
    arguments = ["-cp", classes, "Cases", "neighbours", 1000]
    lbrstack.record(*QUICK, "--", java, *flags, *arguments)
    assert percent_approximate(lbrstack.json()) > 0 and "DebugNonSafepoints" in lbrstack.run("report").stdout

    lbrstack.record(*QUICK, "--", java, *flags, "-XX:+UnlockDiagnosticVMOptions", "-XX:+DebugNonSafepoints", *arguments)
    hot, cold = (sum(n for frames, n in methods(lbrstack) if name in frames) for name in ("Cases.hot", "Cases.cold"))
    assert hot > cold and not lbrstack.json()["approximate"]


def test_deep_stacks_and_any_name(lbrstack, java, classes):
    lbrstack.record(*QUICK, "--", java, "-cp", classes, "Cases", "deep", 400, 900)
    frames, _ = max(methods(lbrstack), key=lambda stack: stack[1])
    assert frames.count("Cases.descend") == 901 and "Cases.main" in frames
    lbrstack.record(*QUICK, "--", java, "-cp", classes, "Cases", "names", 300)
    assert "Cases.main;Cases.größe名前𝒻" in lbrstack.folded()


def check_churn(lbrstack, java, classes, flags, is_foreseen=True):
    flags = ["-XX:ReservedCodeCacheSize=3m", "-Xmx32m", *flags]
    # A JVM that comes as a surprise has its first stacks walked late. The backslash hides its name.
    launcher = [java] if is_foreseen else ["sh", "-c", f'exec {str(java)[:-1]}\\a "$@"', "-"]
    command = [*launcher, *flags, "-cp", classes, "Cases", "unloading", 3000, classes]
    count = int(lbrstack.run("record", *QUICK, "--", *command).stdout.split()[-1])
    numbers = set()
    for frames, _ in methods(lbrstack):
        if "[truncated]" in frames:
            assert all(re.fullmatch(r"Fleeting(\d+)\.(run|made\1|<init>)", f) for f in frames if "Fleeting" in f)
            continue
        found = re.search(r"caller(\d);Fleeting(\d+)\.run(;Fleeting(\d+)\.made(\d+))?", ";".join(frames))
        assert bool(found) >= any(frame.endswith(".run") and "Fleeting" in frame for frame in frames), frames
        if found:
            assert int(found[2]) % 3 == int(found[1]) and {found[4], found[5]} <= {found[2], None}, frames
            numbers.add(found[2])
    print(len(numbers), "of", count, "classes named")
    assert len(numbers) > count / 10


@pytest.mark.parametrize("is_foreseen", [True, False], ids=["foreseen", "by-surprise"])
def test_unloaded_classes_and_flushed_code_never_lend_their_names(lbrstack, java, classes, is_foreseen):
    check_churn(lbrstack, java, classes, ["-XX:+UseSerialGC", "-Xbatch"], is_foreseen)


@pytest.mark.runtimes
@pytest.mark.parametrize("collector", ["Parallel", "G1", "Z", "Shenandoah"])
@pytest.mark.parametrize("release", [17, 25])
def test_no_collector_lets_an_interpreted_method_lend_its_name(lbrstack, classes, release, collector):
    flags = [f"-XX:+Use{collector}GC", "-XX:+ExplicitGCInvokesConcurrent", "-Xint"]
    check_churn(lbrstack, java_of(release), classes, flags)


def test_a_perf_map_doubles_no_frame(lbrstack):
    maze, flags = ScriptMaze("java"), ["-XX:+UnlockDiagnosticVMOptions", "-XX:+DumpPerfMapAtExit"]
    recording = lbrstack.record(*QUICK, "--", *maze_command("java", maze, 2000, 20, flags=flags))
    Path(f"/tmp/perf-{lbrstack.json()['threads'][0]['pid']}.map").unlink()
    check_maze(lbrstack, maze, recording)


@pytest.mark.runtimes
@pytest.mark.parametrize("release", [21, 25])
def test_a_virtual_thread_has_a_mark_for_its_parked_frames(lbrstack, release, classes):
    lbrstack.record(*QUICK, "--", java_of(release), "-cp", classes, "Cases", "virtual", 2000)
    stacks = [(frames, weight) for frames, weight in parse_folded(lbrstack.folded()) if "Cases.spin" in frames]
    carried = [(frames, weight) for frames, weight in stacks if "java.util.concurrent.ForkJoinWorkerThread.run" in frames]
    assert sum(weight for _, weight in carried) > 0.98 * sum(weight for _, weight in stacks)
    assert all("[gap]" in frames or frames.count("Cases.yielding") == 201 for frames, _ in carried)
    assert lbrstack.json()["truncations"][0]["reason"] == "parked-frames"


@pytest.mark.runtimes
def test_the_maze_is_exact_on_linux_6_1_with_the_lbr_on(lbrstack, vm):
    maze = ScriptMaze("java")
    vm.add(maze.folder / "libmaze.so")
    for path in maze.folder.glob("*.class"):
        vm.add(path)
    command = f"{shutil.which('java')} -XX:TieredStopAtLevel=1 -Djava.library.path=. Maze 15000 300"
    vm.run(f"lbrstack record --no-debug-info -c 2000003 -- {command}", kernel="6.1")
    check_maze(lbrstack, maze, vm.folder / "lbrstack.data")
    assert "lbr" in lbrstack.json(vm.folder / "lbrstack.data")["run"]["unwind"]


def flight_recorder_leaves(java, file):
    jfr = "jfr" if java == "java" else java.with_name("jfr")
    printed = subprocess.check_output([jfr, "print", "--json", "--stack-depth", "1", "--events", "jdk.ExecutionSample", file])
    tops = (event["values"]["stackTrace"]["frames"][0]["method"] for event in json.loads(printed)["recording"]["events"])
    return collections.Counter(f"{top['type']['name'].replace('/', '.')}.{top['name']}" for top in tops)


@pytest.mark.runtimes
@pytest.mark.parametrize("program", ["javac", "server"])
def test_real_programs_are_whole_and_agree_with_flight_recorder(lbrstack, java, classes, program):
    arguments = ["-cp", classes, "Server", 15_000] if program == "server" else ["-cp", classes, "Compiler", 15_000, ScriptMaze("java").folder / "Maze.java"]
    recording = "-XX:StartFlightRecording=filename=flight.jfr,settings=profile"
    lbrstack.record("--no-debug-info", "-F", 499, "--", java, recording, *arguments)
    report = lbrstack.json()
    complete, named = percent_complete(report), percent_named(lbrstack)
    ours = collections.Counter()
    for frames, weight in parse_folded(lbrstack.folded()):
        ours[frames[-1]] += weight * bool(re.fullmatch(r"[\w$.]+\.[\w$<>]+", frames[-1]))
    theirs = flight_recorder_leaves(java, lbrstack.folder / "flight.jfr")
    print(f"{complete=:.2f} {named=:.2f} approximate={percent_approximate(report):.1f} of {report['samples']}")
    assert complete >= 99 and named >= 99
    assert count_shared_leaders(ours, theirs) >= 8


def test_tables_that_lead_nowhere_leave_the_native_frames(lbrstack, compile_program):
    impostor = compile_program("false_jvm.c", "-shared", "-fPIC")
    (lbrstack.folder / "libjvm.so").write_bytes(impostor.read_bytes())
    program = compile_program("tricky.c", "-fno-omit-frame-pointer")
    messages = lbrstack.run("record", "--", "env", "LD_PRELOAD=./libjvm.so", program, "generated", 1).stderr
    frames, _ = max(user_stacks(lbrstack), key=lambda stack: stack[1])
    assert messages.count("its tables lead nowhere") == 1 and frames[-3:-1] == ["run_generated", "[gap]"]


def test_without_its_runtime_no_caller_is_lost_in_silence(lbrstack, classes):
    # The first compiler leaves rbp alone, so that leads to a true frame, with those between missing.
    command = ["java", "-XX:TieredStopAtLevel=1", "-cp", classes, "Cases", "deep", 400, 20]
    lbrstack.record(*QUICK, "--unwind", "fp,cfi", "--", *command)
    frames, _ = max(user_stacks(lbrstack), key=lambda stack: stack[1])
    mark = lbrstack.json()["truncations"][0]
    assert frames[-2] in ("[gap]", "[truncated]") and mark["reason"] == "jit-code" and "HotSpot" in mark["remedy"]
    assert "jcmd" in lbrstack.run("report").stdout
