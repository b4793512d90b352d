"""--locks."""

import json
import re
import subprocess

import pytest

from harness.naming import compile_rust
from harness.product import parse_folded
from harness.programs import PROGRAMS
from harness.weights import check_lock, check_locks

pytestmark = pytest.mark.bpf


@pytest.mark.parametrize("kind", ["mutex", "rwlock", "timed"])
def test_locks_are_ranked_with_their_holders(lbrstack, compile_program, kind):
    output = lbrstack.run("record", "--locks", "--", compile_program("two_locks.cc"), kind, 8).stdout
    check_locks(lbrstack, "lbrstack.data", output)
    assert re.search(r"Total +Waits +Median +99% +Maximum +Lock\n.*\[lock heavy_lock", lbrstack.run("report").stdout)


def test_locks_in_top_a_flame_graph_and_a_diff(lbrstack, compile_program):
    run = ["--locks", "--", compile_program("two_locks.cc"), "mutex", 4]
    assert re.search(r" m?s +\[lock\] +\[lock heavy_lock", lbrstack.run("top", *run).stdout)
    before, after = (lbrstack.record(*run, output=name) for name in ("before.data", "after.data"))
    assert re.search(r"<title>\[lock heavy_lock.* m?s, ", lbrstack.run("report", "--format=svg", before).stdout)
    changes = json.loads(lbrstack.run("diff", "--format=json", before, after).stdout)["functions"]
    locks = [change["self"] for change in changes if change["name"].startswith("[lock")]
    assert len(locks) == 2 and all(lock["before"] and lock["after"] for lock in locks)


@pytest.mark.parametrize("kind", ["mutex", "read", "write"])
def test_rusts_locks(lbrstack, kind):
    output = lbrstack.run("record", "--locks", "--", compile_rust("two_locks.rs"), kind, 8).stdout
    check_locks(lbrstack, "lbrstack.data", output)


@pytest.mark.parametrize(
    ("command", "holders", "waiters"),
    [
        (
            ["/usr/bin/python3", PROGRAMS / "python" / "two_locks.py"],
            ["hold_heavy (two_locks.py)", "hold_light (two_locks.py)"],
            ["wait_for_both (two_locks.py)"] * 2,
        ),
        (
            ["java", "-XX:TieredStopAtLevel=1", PROGRAMS / "java" / "TwoLocks.java"],
            ["TwoLocks.holdHeavy", "TwoLocks.holdLight"],
            ["TwoLocks.waitForHeavy", "TwoLocks.waitForLight"],
        ),
    ],
    ids=["python", "java"],
)
def test_a_runtimes_locks(lbrstack, command, holders, waiters):
    output = lbrstack.run("record", "--locks", "--", *command, 8).stdout
    locks = lbrstack.json()["locks"]
    for waited, holder, waiter in zip(output.split(), holders, waiters, strict=True):
        held = (lock for lock in locks if any(holder in each["frames"] for each in lock["holders"]))
        lock = next(lock for lock in held if waiter in lock["slowest"][0]["frames"] and "GIL" not in lock["name"])
        check_lock(lock, waited, holder)
        assert lock["count"] < 16, "the JVM polls a monitor three times in each wait"
    idling = r"idle_worker|ThreadPoolExecutor.getTask"
    assert re.search(idling, lbrstack.folded("--only-event=other-waits"))
    assert all("[lock GIL]" in line for line in lbrstack.folded().splitlines() if re.search(idling, line))


def test_musls_waits_are_told_apart(lbrstack, compile_program):
    """Its join waits on the value that means contention in glibc."""
    lbrstack.run("record", "--locks", "--", compile_program("rare_leak.c", compiler="musl-gcc"), 20000)
    assert "join" not in lbrstack.folded() and "join" in lbrstack.folded("--only-event=other-waits")


def test_a_program_that_only_idles_has_an_empty_report(lbrstack):
    script = "import ctypes, signal; c = ctypes.CDLL(None); signal.setitimer(0, 0.1); c.sem_wait(bytes(64))"
    lbrstack.record("--locks", "--", "/usr/bin/python3", "-c", script, status=None)
    empty = lbrstack.run("report", "--format=folded")
    assert not empty.stdout and "no thread slept on a lock" in empty.stderr


def test_a_deadlock_from_before_the_start_is_found(lbrstack):
    script = "import ctypes; c = ctypes.CDLL(None); m = ctypes.create_string_buffer(64); c.pthread_mutex_lock(m)\n"
    script += "def again(): print(hex(ctypes.addressof(m)), flush=True); c.pthread_mutex_lock(m)\nagain()"
    with subprocess.Popen(["/usr/bin/python3", "-c", script], stdout=subprocess.PIPE, text=True) as stuck:
        try:
            address = stuck.stdout.readline().strip()
            lbrstack.record("--locks", "-p", stuck.pid, "-d", "0.2")
        finally:
            stuck.kill()
    stacks = parse_folded(lbrstack.folded())
    assert any(frames[-1] == f"[lock {address}]" and "again (<string>)" in frames for frames, _ in stacks)
