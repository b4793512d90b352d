"""--timed and --slower-than, and the values that trace shows."""

import re
import subprocess

import pytest

from harness.weights import build_slow_calls, check_slow_calls

pytestmark = pytest.mark.bpf


@pytest.mark.parametrize("language", ["c", "c++", "go"])
def test_slow_calls_are_found_and_the_program_is_unharmed(lbrstack, tmp_path, language):
    program, prefix = build_slow_calls(language, tmp_path)
    probe = f"--probe=uprobe:{program}:{prefix}serve"
    output = lbrstack.run("record", probe, "--slower-than=15ms", "--", program, 4000).stdout
    assert output == subprocess.check_output([program, "4000"], text=True)
    report = check_slow_calls(lbrstack, "lbrstack.data", 4000, prefix)
    assert report["losses"]["unfinished-call"] == (0 if language == "go" else 40)


def test_recursion_tail_calls_and_exits(lbrstack, compile_program):
    program = compile_program("slow_calls.cc")
    probes = [f"uprobe:{program}:{name}" for name in ("descend", "hand_on", "end_thread")] + ["syscall:clock_nanosleep"]
    lbrstack.record(*(f"--probe={probe}" for probe in probes), "--timed", "--", program, 1000)
    report = lbrstack.json()
    calls = {call["name"].rpartition(":")[2]: call for call in report["calls"]}
    counts = {name: call["count"] for name, call in calls.items()}
    assert counts == {"descend": 5, "hand_on": 1000, "clock_nanosleep": 3}
    assert all(call["max"] >= 20_000 for call in calls.values()) and calls["descend"]["total"] >= 5 * 20_000
    assert sum(bucket["count"] for bucket in calls["hand_on"]["histogram"]) == 1000
    assert any("rare_caller" in call["frames"] for call in calls["hand_on"]["slowest"])
    assert report["losses"]["unfinished-call"] == 1
    assert "The slowest calls" in lbrstack.run("report").stdout


def test_a_loop_through_the_entry_is_one_call(lbrstack, compile_program):
    program = compile_program("slow_calls.cc")
    report = lbrstack.json(lbrstack.record(f"--probe=uprobe:{program}:count_down", "--timed", "--", program))
    assert report["samples"] == 1 and not report["losses"]["unfinished-call"]


@pytest.mark.parametrize("language", ["c++", "go"])
def test_trace_shows_arguments_results_and_durations(lbrstack, tmp_path, language):
    program, prefix = build_slow_calls(language, tmp_path)
    probe = f"--probe=uprobe:{program}:{prefix}serve"
    output = lbrstack.run("trace", probe, "--slower-than=15ms", "--", program, 1000).stdout
    assert re.search(r"serve: took [\d.]+ ms\n(    .*\n)+  arguments: 999 1 .*\n  returned: 2997\n", output)


def test_a_slow_system_call_has_pythons_frames(lbrstack):
    script = "import time\ndef nap(): time.sleep(0.03)\nnap()"
    lbrstack.record("--probe=syscall:clock_nanosleep", "--slower-than=20ms", "--", "/usr/bin/python3", "-c", script)
    [call] = lbrstack.json("--frames=script")["calls"][0]["slowest"]
    assert call["frames"] == ["nap (<string>)", "<module> (<string>)"] and call["duration"] >= 30_000


def test_trace_shows_a_system_calls_arguments(lbrstack):
    result = lbrstack.run("trace", "--probe=syscall:exit_group", "--", "sh", "-c", "exit 7", status=7)
    assert "\n  arguments: 7 " in result.stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--timed", "need a --probe"),
        ("--slower-than soon --probe syscall:read", "takes a time"),
        ("--locks --memory", "goes with no other mode"),
        ("--memory -e cycles", "goes with no other mode"),
        ("--timed --probe tracepoint:sched:sched_switch", "has no duration"),
        ("--timed --probe uprobe:PROGRAM:never_returns", "never returns"),
        ("--probe kprobe:no_such_function", "no kprobes|no single function"),
    ],
)
def test_bad_input_is_refused(lbrstack, compile_program, arguments, message):
    words = arguments.replace("PROGRAM", str(compile_program("slow_calls.cc"))).split()
    result = lbrstack.run("record", *words, "--", "true", status=None)
    assert result.returncode and re.search(message, result.stderr)
