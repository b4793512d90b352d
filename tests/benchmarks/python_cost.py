"""What sampling 30 Python frames at 999 Hz costs, beside py-spy and beside our own native stacks."""

import random
import signal
import statistics
import subprocess
import time

from harness.conda import conda_prefix
from harness.measure import Command, benchmark, cpu_seconds, words
from harness.product import BINARY
from harness.programs import PROGRAMS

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


with benchmark() as card:
    program: Command = ["/usr/bin/python3", PROGRAMS / "python" / "stalled.py"]
    with subprocess.Popen(words(program), stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as spinner:
        record: Command = [BINARY, "record", "--no-debug-info", "-F", HERTZ, "-p", spinner.pid]
        py_spy = conda_prefix("py-spy", "py-spy") / "bin" / "py-spy"
        profilers: dict[str, Command] = {
            "python": record,
            "native": [*record, "--unwind", "fp,cfi,code"],
            "py-spy": [py_spy, "record", "-r", HERTZ, "-f", "raw", "-o", "spy.txt", "-p", spinner.pid],
        }
        costs: dict[str, list[tuple[float, float]]] = {name: [] for name in profilers}
        for _ in range(ROUNDS):
            for name in random.sample(list(profilers), len(profilers)):
                costs[name].append(measure(spinner, profilers[name]))
    stalls, cpus = ({name: statistics.median(run[part] for run in costs[name]) for name in costs} for part in (0, 1))
    detail = ", ".join(f"{name} {stalls[name]:.1f} + {cpus[name]:.1f} us" for name in costs)
    card.at_most("slowdown / py-spy's", stalls["python"] / stalls["py-spy"], 0.2, detail)
    card.at_most("cost / a native sample's", (stalls["python"] + cpus["python"]) / (stalls["native"] + cpus["native"]), 1.5)
