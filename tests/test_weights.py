"""--locks, --timed, --slower-than, --memory and kprobes."""

import collections
import gzip
import re
import shutil
import subprocess

import pytest

from harness.product import parse_folded
from harness.programs import PROGRAMS
from harness.stacks import wait_for_recording
from harness.vm import HIDE_KERNEL_NAMES, SHOW_KERNEL_NAMES

pytestmark = pytest.mark.bpf

LIBRARIES = "/usr/lib/x86_64-linux-gnu"


def build_slow_calls(language, compile_program, folder):
    """Returns the program, and the prefix of its functions' names."""
    if language == "go":
        subprocess.run(["go", "build", "-o", "slow_go", PROGRAMS / "slow_calls.go"], cwd=folder, check=True)
        return folder / "slow_go", "main."
    if language == "c++":
        return compile_program("slow_calls.cc"), ""
    return compile_program(shutil.copy(PROGRAMS / "slow_calls.cc", folder / "slow_c.c")), ""


def check_locks(lbrstack, recording, output, tolerance=0.1):
    heavy, light, light_address = output.split()
    locks = {lock["name"]: lock for lock in lbrstack.json(recording)["locks"]}
    heavy_name = next(name for name in locks if name.startswith("[lock heavy_lock"))
    for name, waited, holder in ((heavy_name, heavy, "hold_heavy"), (f"[lock {light_address}]", light, "hold_light")):
        lock = locks[name]
        assert lock["total"] == pytest.approx(float(waited), rel=tolerance)
        assert lock["median"] <= lock["max"] <= lock["total"]
        assert all(holder in each["frames"] and each["frames"][-1] == "_start" for each in lock["holders"]) and lock["holders"]
    stacks = parse_folded(lbrstack.folded(recording))
    assert all(frames[-1].startswith("[lock ") and "[truncated]" not in frames for frames, _ in stacks)
    assert not any("idle_worker" in frames for frames, _ in stacks)
    assert "idle_worker" in lbrstack.folded("--only-event", "other-waits", recording)


def check_slow_calls(lbrstack, recording, calls, prefix=""):
    report = lbrstack.json(recording)
    callers = collections.Counter()
    for frames, count in parse_folded(lbrstack.folded("--weight", "samples", recording)):
        assert frames[-1] == prefix + "serve" and frames[1] in ("_start", "runtime.goexit")
        callers[frames[-2]] += count
    assert callers.pop(prefix + "rare_caller") == calls // 1000
    assert sum(callers.values()) < calls / 100
    assert report["complete"] == report["samples"] and report["unit"] == "microseconds"
    assert report["calls"][0]["max"] >= 20_000
    return report


def bytes_by_caller(lbrstack, recording, weight):
    callers = collections.Counter()
    for frames, size in parse_folded(lbrstack.folded("--weight", weight, recording)):
        if "main" in frames:
            callers[frames[frames.index("main") + 1]] += size
    return callers


def check_memory(lbrstack, recording, output):
    truth = {name: int(size) for name, size in map(str.split, output.splitlines())}
    allocated, live = (bytes_by_caller(lbrstack, recording, weight) for weight in ("allocated", "live"))
    assert {name: allocated[name] for name in truth} == pytest.approx(truth, rel=0.1)
    assert {name: live[name] for name in truth if live[name]} == pytest.approx({"leaks": truth["leaks"]}, rel=0.1)


@pytest.mark.parametrize("kind", ["mutex", "rwlock", "timed"])
def test_locks_are_ranked_with_their_holders(lbrstack, compile_program, kind):
    output = lbrstack.run("record", "--locks", "--", compile_program("two_locks.cc"), kind, 8).stdout
    check_locks(lbrstack, "lbrstack.data", output)
    assert re.search(r"Total +Waits +Median +99% +Maximum +Lock\n.*\[lock heavy_lock", lbrstack.run("report").stdout)


def test_a_deadlock_from_before_the_start_is_found(lbrstack):
    script = "import ctypes; c = ctypes.CDLL(None); m = ctypes.create_string_buffer(64); c.pthread_mutex_lock(m)\n"
    script += "def again(): print(hex(ctypes.addressof(m)), flush=True); c.pthread_mutex_lock(m)\nagain()"
    with subprocess.Popen(["/usr/bin/python3", "-c", script], stdout=subprocess.PIPE, text=True) as stuck:
        try:
            address = stuck.stdout.readline().strip()
            lbrstack.record("--locks", "-p", stuck.pid, "-d", "0.2")
        finally:
            stuck.kill()
    assert any(frames[-1] == f"[lock {address}]" and "again (<string>)" in frames for frames, _ in parse_folded(lbrstack.folded()))


@pytest.mark.parametrize("language", ["c", "c++", "go"])
def test_slow_calls_are_found_and_the_program_is_unharmed(lbrstack, compile_program, tmp_path, language):
    program, prefix = build_slow_calls(language, compile_program, tmp_path)
    output = lbrstack.run("record", f"--probe=uprobe:{program}:{prefix}serve", "--slower-than=15ms", "--", program, 4000).stdout
    assert output == subprocess.check_output([program, "4000"], text=True)
    report = check_slow_calls(lbrstack, "lbrstack.data", 4000, prefix)
    assert report["losses"]["unfinished-call"] == (0 if language == "go" else 40)


def test_recursion_tail_calls_and_exits(lbrstack, compile_program):
    program = compile_program("slow_calls.cc")
    probes = [f"uprobe:{program}:{name}" for name in ("descend", "hand_on", "end_thread")] + ["syscall:clock_nanosleep"]
    lbrstack.record(*(f"--probe={probe}" for probe in probes), "--timed", "--", program, 1000)
    report = lbrstack.json()
    calls = {call["name"].rpartition(":")[2]: call for call in report["calls"]}
    assert {name: call["count"] for name, call in calls.items()} == {"descend": 5, "hand_on": 1000, "clock_nanosleep": 3}
    assert all(call["max"] >= 20_000 for call in calls.values()) and calls["descend"]["total"] >= 5 * 20_000
    assert sum(bucket["count"] for bucket in calls["hand_on"]["histogram"]) == 1000
    assert "rare_caller" in calls["hand_on"]["slowest"][0]["frames"] or calls["hand_on"]["slowest"][1]["duration"] >= 20_000
    assert report["losses"]["unfinished-call"] == 1
    assert "The slowest calls" in lbrstack.run("report").stdout


@pytest.mark.parametrize("language", ["c++", "go"])
def test_trace_shows_arguments_results_and_durations(lbrstack, compile_program, tmp_path, language):
    program, prefix = build_slow_calls(language, compile_program, tmp_path)
    output = lbrstack.run("trace", f"--probe=uprobe:{program}:{prefix}serve", "--slower-than=15ms", "--", program, 1000).stdout
    assert re.search(r"serve: took [\d.]+ ms\n(    .*\n)+  arguments: 999 1 .*\n  returned: 2997\n", output)


def test_trace_shows_a_system_calls_arguments(lbrstack):
    assert "\n  arguments: 7 " in lbrstack.run("trace", "--probe=syscall:exit_group", "--", "sh", "-c", "exit 7", status=7).stdout


@pytest.mark.parametrize("allocator", ["", "libjemalloc.so.2", "libtcmalloc_minimal.so.4"])
def test_live_bytes_name_the_caller_that_leaks(lbrstack, compile_program, allocator):
    preload = ["env", f"LD_PRELOAD={LIBRARIES}/{allocator}"] if allocator else []
    result = lbrstack.run("record", "--memory", "--", *preload, compile_program("leaky.cc"), 4000)
    check_memory(lbrstack, "lbrstack.data", result.stdout)
    assert "whose probes cost the target" in result.stderr
    lbrstack.run("report", "--format=pprof", "-o", "heap.pb.gz")
    profile = gzip.decompress((lbrstack.folder / "heap.pb.gz").read_bytes())
    assert b"alloc_space" in profile and b"inuse_space" in profile


def test_a_leak_in_a_running_python_process(lbrstack):
    script = "old = [bytes(50_000) for _ in range(100)]\ndef leak(): return bytes(100_000)\ndef churn(): return bytes(200_000)\n"
    script += "print(flush=True); input(); del old; kept = [(leak(), len(churn())) for _ in range(50)]; import os; os._exit(0)"
    with subprocess.Popen(["/usr/bin/python3", "-c", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as target:
        target.stdout.readline()
        recorder = lbrstack.start("record", "--memory", "-p", target.pid)
        wait_for_recording(lbrstack.folder / "lbrstack.data")
        target.communicate("\n")
    assert "their frees are ignored" in recorder.communicate()[1]
    live = {frames[-1]: size for frames, size in parse_folded(lbrstack.folded("--weight=live", "--frames=script"))}
    assert live["leak (<string>)"] == pytest.approx(5_000_000, rel=0.01) and "churn (<string>)" not in live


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


@pytest.mark.wide
@pytest.mark.parametrize("kernel", ["6.1", "6.12"])
def test_every_weight_holds_with_the_lbr_on(vm, lbrstack, compile_program, kernel):
    slow = {language: build_slow_calls(language, compile_program, lbrstack.folder) for language in ("c", "c++", "go")}
    runs = {"locks": "--locks -- ./two_locks mutex 8", "memory": "--memory -c 256 -- ./leaky 1000"}
    for language, (program, prefix) in slow.items():
        name = vm.add(program, f"slow-{language}").name
        runs[language] = f"--probe uprobe:./{name}:{prefix}serve --slower-than 15ms -- ./{name} 2000"
    vm.add(compile_program("two_locks.cc"))
    vm.add(compile_program("leaky.cc"))
    script = "".join(f"lbrstack record --unwind lbr,fp,cfi -o {name}.data {run} >{name}.out\n" for name, run in runs.items())
    kprobe = "lbrstack trace --probe kprobe:hrtimer_nanosleep"
    script += f"{SHOW_KERNEL_NAMES}{kprobe} -- sleep 0.1 >hit.out; {kprobe} --timed -- sleep 0.1 >timed.out\n"
    vm.run(HIDE_KERNEL_NAMES + script, kernel=kernel, timeout=900)
    check_locks(lbrstack, vm.folder / "locks.data", vm.read("locks.out"))
    check_memory(lbrstack, vm.folder / "memory.data", vm.read("memory.out"))
    for language, (_, prefix) in slow.items():
        check_slow_calls(lbrstack, vm.folder / f"{language}.data", 2000, prefix)
    assert re.search(r"nanosleep\n +kernel hrtimer_nanosleep .*_start.*arguments: 100000000 ", vm.read("hit.out"), re.DOTALL)
    assert re.search(r": took \d{3,}\.\d+ ms\n.*arguments: 100000000 .*returned: 0\n", vm.read("timed.out"), re.DOTALL)
