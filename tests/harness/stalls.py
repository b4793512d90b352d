"""The cost of a sample, on a target that spins for as long as each line of input says, and prints its stall."""

import signal
import subprocess
import time

from harness.measure import Command, cpu_seconds, words

ROUNDS, SECONDS, ATTACH_SECONDS, HERTZ = 7, 1.5, 0.8, 999


def stall(target: "subprocess.Popen[str]") -> float:
    assert target.stdin and target.stdout
    print(SECONDS, file=target.stdin, flush=True)
    return float(target.stdout.readline())


def measure(target: "subprocess.Popen[str]", profiler: Command) -> tuple[float, float]:
    """Microseconds for each sample: the target's stall, and the profiler's CPU time."""
    unprofiled = stall(target)
    with subprocess.Popen(words(profiler), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        time.sleep(ATTACH_SECONDS)
        stall(target)
        start = cpu_seconds(process.pid)
        stalled, cpu = stall(target), cpu_seconds(process.pid) - start
        process.send_signal(signal.SIGINT)
    return 1e6 * (stalled - unprofiled) / (SECONDS * HERTZ), 1e6 * cpu / (SECONDS * HERTZ)
