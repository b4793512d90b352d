"""What sampling 30 Python frames at 999 Hz costs, beside py-spy and beside our own native stacks."""

import random
import statistics
import subprocess

from harness.conda import conda_prefix
from harness.measure import Command, benchmark, words
from harness.product import BINARY
from harness.programs import PROGRAMS
from harness.stalls import HERTZ, ROUNDS, measure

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
    totals = {name: stalls[name] + cpus[name] for name in costs}
    card.at_most("cost / a native sample's", totals["python"] / totals["native"], 1.5)
