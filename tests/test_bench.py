"""`lbrstack bench`. These check what it reports and refuses, never how fast anything is."""

import json
import os
import re
import signal

import pytest

from harness.product import BINARY, parse_folded

QUICK = ["--rounds=3", "--run-time=50ms"]


@pytest.mark.bpf
@pytest.mark.slow
def test_every_method_is_measured_or_explained(lbrstack, tmp_path):
    result = lbrstack.run("bench", *QUICK, "--load=medium", "--format=json", env={**os.environ, "TMPDIR": str(tmp_path)})
    results = json.loads(result.stdout)
    methods = {method["name"]: method for method in results["loads"][0]["methods"]}
    assert len(methods) + len(results["unavailable"]) == 9
    assert set(results["unavailable"]) <= {"lbr", "perf-lbr"} and all(results["unavailable"].values())
    assert (results["lbr_switch_ns"] is None) == ("lbr" not in methods)
    assert (results["rounds"], results["is_emulated"]) == (3, False) and "round 3 of 3" in result.stderr

    for method in methods.values():
        for key in ("slowdown_percent", "target_us", "stall_us", "profiler_us", "total_us"):
            figure = method[key]
            assert figure["low"] <= figure["value"] <= figure["high"]
            assert 0 in (figure["low"], figure["high"]) or figure["is_noise"] == (figure["low"] < 0 < figure["high"])
    complete = {name: method["complete"] / method["samples"] for name, method in methods.items()}
    assert complete["merged"] > 0.95 and complete["cfi"] > 0.95 and complete["perf-dwarf"] > 0.95
    assert complete["no-stack"] < 0.05 and complete["fp"] < 0.05 and complete["perf-fp"] < 0.05
    assert 8192 < methods["perf-dwarf"]["bytes"]["value"] < 9000
    assert not list(tmp_path.iterdir())


@pytest.mark.bpf
@pytest.mark.parametrize(
    "load, unwind, depth, stacks",
    [("shallow", "cfi", 6, 1), ("medium-fp", "fp", 30, 1), ("deep", "cfi", 200, 1), ("changing", "cfi", 30, 256)],
)
def test_the_loads_have_the_stacks_that_they_claim(lbrstack, load, unwind, depth, stacks):
    command = [BINARY, "bench", "--stopwatch=10000000", "--load", load]
    recording = lbrstack.record("-F", 10000, "--unwind", unwind, "--", *command, errors="replace")
    at_work = [stack for stack, _ in parse_folded(lbrstack.folded("--no-inline", recording)) if stack[-1] == "work"]
    # Above the load's own frames stand two of libc's, or a mark where the method cannot follow them.
    own = {tuple(frame for frame in stack if frame.startswith(("load_", "level_", "work"))) for stack in at_work}
    assert {len(stack) for stack in own} == {depth - 2}
    assert stacks / 2 < len(own) <= stacks


@pytest.mark.bpf
def test_a_command_gets_a_table(lbrstack, compile_program):
    text = lbrstack.run("bench", "--rounds=3", "--method=merged", "--", compile_program("work_for.c"), 60, 400).stdout
    assert re.search(r"^  merged +(noise|[+-][\d.]+%) +\[[+-][\d.]+, [+-][\d.]+\] .* [\d.]+%", text, re.MULTILINE)
    assert "work_for" in text and "perf" not in text.replace("work_for", "") and "emulated" not in text


@pytest.mark.parametrize(
    "command, message",
    [
        (["true"], "too short to measure"),
        (["sleep", "0.2"], "too short to measure"),
        (["sh", "-c", "exit 3"], "the command failed with status 3"),
        (["sh", "-c", "kill -KILL $$"], "the command failed: Killed"),
        (["no-such-program"], "cannot run no-such-program: No such file"),
    ],
)
def test_a_command_that_cannot_be_measured_gets_no_figure(lbrstack, command, message):
    result = lbrstack.run("bench", "--", *command, status=1)
    assert message in result.stderr and result.stderr.count("\n") == 1 and not result.stdout


@pytest.mark.bpf
@pytest.mark.slow
def test_a_noisy_command_gets_no_figure(lbrstack, compile_program):
    script = f"echo >>runs; {compile_program('work_for.c')} 60 $((70 + $(wc -l <runs) / 2 % 2 * 600))"
    result = lbrstack.run("bench", "--rounds=3", "--method=no-stack", "--", "sh", "-c", script, status=1)
    assert "too noisy to measure" in result.stderr and not result.stdout


@pytest.mark.bpf
def test_under_sudo_the_command_runs_as_the_invoking_user(lbrstack):
    environment = {**os.environ, "SUDO_UID": "65534", "SUDO_GID": "65534", "SUDO_USER": "nobody"}
    result = lbrstack.run("bench", "--", "sh", "-c", "test $(id -u) = 65534 && exit 42", env=environment, status=1)
    assert "status 42" in result.stderr


@pytest.mark.bpf
def test_an_interruption_keeps_the_whole_rounds(lbrstack, tmp_path):
    arguments = ["--rounds=1000", "--run-time=50ms", "--load=shallow", "--method=no-stack", "--format=json"]
    process = lbrstack.start("bench", *arguments, env={**os.environ, "TMPDIR": str(tmp_path)}, start_new_session=True)
    assert any("round 4 of" in line for line in process.stderr)
    os.killpg(process.pid, signal.SIGINT)
    assert 3 <= json.loads(process.communicate()[0])["rounds"] < 1000 and process.returncode == 0
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "arguments",
    ["--load=nope", "--method=nope", "--rounds=2", "-F 0", "--run-time=1ms", "--format=svg", "ls", "--load=deep -- ls"],
)
def test_wrong_usage(lbrstack, arguments):
    assert lbrstack.run("bench", *arguments.split(), status=2).stderr.startswith("lbrstack bench: ")
