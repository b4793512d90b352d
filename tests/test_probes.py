"""--probe, and trace."""

import re
import signal
import subprocess

import pytest

from harness.programs import strip_to
from harness.stacks import paths_to, user_stacks, wait_for_recording

pytestmark = pytest.mark.bpf

CALLERS = "main;call_in_two_processes;direct_caller;probed"


@pytest.fixture
def sleepy(compile_program):
    return compile_program("sleepy.c", "-fno-optimize-sibling-calls")


def test_every_kind_of_probe_counts_exactly(lbrstack, sleepy):
    leaves = {
        f"uprobe:{sleepy}:probed": "",
        f"usdt:{sleepy}:sleepy:marker": "",
        "uprobe:libc:getppid": ";getppid",
        "syscall:getppid": ";getppid",
    }
    lbrstack.record(*(f"--probe={probe}" for probe in [*leaves, "tracepoint:sched:sched_process_fork"]), "--", sleepy, "calls", 500)
    counts = {event["name"]: event["samples"] for event in lbrstack.json()["events"]}
    assert counts == {**dict.fromkeys(leaves, 1000), "tracepoint:sched:sched_process_fork": 1}
    for probe, leaf in leaves.items():
        stacks = user_stacks(lbrstack, "--event", probe)
        assert paths_to(leaf[1:] or "probed", stacks) == {CALLERS + leaf} and len(stacks) == 1


@pytest.mark.parametrize("flags", [["-fPIE", "-pie"], ["-fno-PIE", "-no-pie"]], ids=["pie", "fixed"])
def test_a_name_stands_for_every_function_that_has_it(lbrstack, compile_program, tmp_path, flags):
    built = compile_program("namesakes.cc", "-O3", *flags)
    strip_to(built, tmp_path / "stripped")
    assert "cloned.constprop" in subprocess.check_output(["nm", built], text=True)
    for program in (built, "./stripped"):
        calls = {f"uprobe:{program}:{name}": count for name, count in {"shapes::Pen::draw": 20, "cloned": 10, "chosen": 10}.items()}
        lbrstack.record(*(f"--probe={probe}" for probe in calls), "--", program)
        assert {event["name"]: event["samples"] for event in lbrstack.json()["events"]} == calls


def test_the_direct_caller_is_there_without_unwind_data(lbrstack, compile_program):
    program = compile_program("sleepy.c", "-g0", "-fno-asynchronous-unwind-tables", "-fno-omit-frame-pointer", "-fno-optimize-sibling-calls")
    lbrstack.record("--probe", f"uprobe:{program}:probed", "--", program, "calls", 5)
    assert paths_to("probed", user_stacks(lbrstack)) == {CALLERS}


@pytest.mark.parametrize("probe", ["syscall:getppid", "uprobe:sleepy:probed"])
def test_a_storm_is_dropped_with_a_count(lbrstack, sleepy, tmp_path, probe):
    with subprocess.Popen([sleepy, "calls-when-told", "50000"], stdin=subprocess.PIPE) as target:
        recorder = lbrstack.start("record", "--buffer", 64, "--probe", probe, "-p", target.pid)
        wait_for_recording(tmp_path / "lbrstack.data")
        recorder.send_signal(signal.SIGSTOP)
        target.communicate(b"\n")
        recorder.send_signal(signal.SIGCONT)
    summary = recorder.communicate()[1].splitlines()[-1]
    report = lbrstack.json()
    assert target.returncode == 0 and report["lost"] > 0 and report["samples"] + report["lost"] == 50000
    assert f"{report['lost']} lost" in summary


def test_another_tools_return_probe_hides_no_caller(lbrstack, compile_program):
    program = compile_program("tricky.c")
    symbols = subprocess.check_output(["objdump", "--disassemble=recurse", "--file-offsets", program], text=True)
    offset = re.search(r"<recurse> \(File Offset: (\w+)\)", symbols)[1]
    lbrstack.record("--", compile_program("hook_return.c"), offset, program, "recurse", 5)
    assert paths_to("spin", user_stacks(lbrstack)) == {"main;" + "recurse;" * 5 + "spin"}


def test_trace_prints_each_event_while_the_target_runs(lbrstack, sleepy):
    tracer = lbrstack.start("trace", "--probe", "syscall:getppid", "--", "sh", "-c", f"{sleepy} calls 1; read line", stdin=subprocess.PIPE)
    lines = []
    while not lines or "_start" not in lines[-1].split() or not any("probed" in line for line in lines):
        lines.append(tracer.stdout.readline())
        assert lines[-1]
    start = max(index for index, line in enumerate(lines) if "syscall:getppid" in line)
    time, comm, ids, cpu, event = lines[start].split()
    assert float(time) > 0 and comm == "sleepy" and "/" in ids and cpu.startswith("cpu") and event == "syscall:getppid"
    assert [line.split()[1] for line in lines[start + 1 : start + 4]] == ["getppid", "probed", "direct_caller"]
    tracer.communicate("\n")
    assert tracer.returncode == 0


def test_trace_shows_how_long_a_sleep_was_and_who_ended_it(lbrstack, sleepy):
    output = lbrstack.run("trace", "--off-cpu", "--min-sleep", "50ms", "--", sleepy, "contend", 100).stdout
    assert any("waiter" in line and "blocked for" in line and "woken by sleepy" in line for line in output.splitlines())
