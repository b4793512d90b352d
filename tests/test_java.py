"""A real JVM, whose compiled methods keep rbp only on request."""

import re
import subprocess
from pathlib import Path

import pytest

from harness.naming import running
from harness.programs import PROGRAMS
from harness.stacks import percent_complete, user_stacks

pytestmark = pytest.mark.bpf

TRUE_CALLERS = {"third": "second", "second": "first", "first": "run"}


@pytest.fixture(scope="module")
def java(tmp_path_factory):
    folder = tmp_path_factory.mktemp("classes")
    subprocess.run(["javac", "-d", folder, PROGRAMS / "Chain.java"], check=True)
    return ["java", "-cp", folder, "-XX:-Inline", "-XX:-UsePerfData"]


def calls(lbrstack):
    """Each method of the chain with the frame above it."""
    for frames, _ in user_stacks(lbrstack):
        names = [re.sub(r".* Chain\.(\w+)\(.*", r"\1", frame) for frame in frames]
        yield from ((caller, callee) for caller, callee in zip(names, names[1:]) if callee in TRUE_CALLERS)


def record_with_names(lbrstack, java, *flags):
    named = ["-XX:+UnlockDiagnosticVMOptions", "-XX:+DumpPerfMapAtExit"]
    result = lbrstack.run("record", "--no-debug-info", "--", *java, *named, *flags, "Chain", 1500)
    Path(f"/tmp/perf-{int(result.stdout)}.map").unlink()
    return result.stderr


def test_with_frame_pointers_its_stacks_are_whole(lbrstack, java, tmp_path):
    (tmp_path / "flags").write_text("-XX:+PreserveFramePointer\n")
    assert "JVM" not in record_with_names(lbrstack, java, f"@{tmp_path / 'flags'}")
    assert percent_complete(lbrstack.json()) > 95
    assert {(caller, callee) for callee, caller in TRUE_CALLERS.items()} <= set(calls(lbrstack))


def test_without_them_no_caller_is_lost_in_silence(lbrstack, java):
    # The first compiler leaves rbp alone, so it leads to a true frame, with those between missing.
    assert "without -XX:+PreserveFramePointer" in record_with_names(lbrstack, java, "-XX:TieredStopAtLevel=1")
    callers = {caller for caller, _ in calls(lbrstack)}
    assert "[gap]" in callers and callers <= {"[gap]", "[truncated]"}
    assert lbrstack.json()["truncations"][0]["reason"] == "jit-code"


@pytest.mark.parametrize("sign", "+-")
def test_one_that_is_running_is_asked_too(lbrstack, java, sign):
    with running(*java, f"-XX:{sign}PreserveFramePointer", "Chain", 60000) as process:
        process.stdout.readline()
        messages = lbrstack.run("record", "--no-debug-info", "-p", process.pid, "-d", 0.3).stderr
    assert (f"JVM {process.pid} runs without" in messages) == ("JVM" in messages) == (sign == "-")


def test_one_that_cannot_be_asked_is_not_believed(lbrstack, compile_program):
    impostor = compile_program("false_jvm.c", "-shared", "-fPIC")
    (lbrstack.folder / "libjvm.so").write_bytes(impostor.read_bytes())
    program = compile_program("tricky.c", "-fno-omit-frame-pointer")
    messages = lbrstack.run("record", "--unwind", "fp,cfi", "--", "env", "LD_PRELOAD=./libjvm.so", program, "generated", 1).stderr
    frames, _ = max(user_stacks(lbrstack), key=lambda stack: stack[1])
    assert "cannot tell whether JVM" in messages and frames[-3:-1] == ["run_generated", "[gap]"]
