"""For benchmarks: what a command costs, and whether a figure meets its target."""

import contextlib
import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness.product import BINARY

Command = Sequence[object]


@dataclass(frozen=True)
class Cost:
    """Seconds. `cpu` is the process's own, without its children's."""

    wall: float
    cpu: float


@dataclass(frozen=True)
class Estimate:
    """The median of some rounds, and its 95% interval."""

    value: float
    low: float
    high: float

    @classmethod
    def of(cls, rounds: Sequence[float]) -> "Estimate":
        resampled = [statistics.median(random.choices(rounds, k=len(rounds))) for _ in range(1000)]
        cuts = statistics.quantiles(resampled, n=40)
        return cls(statistics.median(rounds), cuts[0], cuts[-1])

    @classmethod
    def of_ratio(cls, ours: Sequence[float], theirs: Sequence[float]) -> "Estimate":
        """Divides round by round, since a shared machine's speed drifts."""
        return cls.of([a / b for a, b in zip(ours, theirs, strict=True)])

    def __str__(self) -> str:
        return f"{self.value:.2f} ({self.low:.2f} to {self.high:.2f})"


def words(command: Command) -> list[str]:
    return [str(word) for word in command]


def output_of(command: Command) -> str:
    result = subprocess.run(words(command), capture_output=True, text=True, errors="replace")
    if result.returncode:
        sys.exit(f"{' '.join(words(command))} failed:\n{result.stderr}")
    return result.stdout


def cpu_seconds(pid: int) -> float:
    """Without its children's."""
    return time.clock_gettime(~pid << 3 | 2)  # the clock that clock_getcpuclockid gives


def resident_megabytes(pid: int) -> float:
    return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 1e6


def cost_of(command: Command) -> Cost:
    start = time.perf_counter()
    with tempfile.TemporaryFile("w+") as messages:
        process = subprocess.Popen(words(command), stdout=subprocess.DEVNULL, stderr=messages)
        os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
        cost = Cost(time.perf_counter() - start, cpu_seconds(process.pid))
        if process.wait():
            messages.seek(0)
            sys.exit(f"{' '.join(words(command))} failed:\n{messages.read()}")
    return cost


def median_costs(commands: Sequence[Command], rounds: int) -> list[Cost]:
    """Runs the commands in turn, round after round."""
    runs = zip(*([cost_of(command) for command in commands] for _ in range(rounds)))
    return [Cost(statistics.median(c.wall for c in run), statistics.median(c.cpu for c in run)) for run in runs]


def peak_megabytes(command: Command) -> tuple[float, str]:
    """The largest resident size in the command's tree, and its output."""
    # A child of this interpreter would start with the interpreter's own peak.
    output = output_of(["/usr/bin/time", "--format=%M", "--output=peak", *command])
    return int(Path("peak").read_text()) * 1024 / 1e6, output


def report_of(file: str) -> Any:
    return json.loads(output_of([BINARY, "report", "--format=json", file]))


def load(name: str, seconds: float) -> Command:
    """A command that runs one of the loads of `lbrstack bench` for about that long."""

    def with_steps(steps: float) -> Command:
        return [BINARY, "bench", f"--stopwatch={int(steps)}", "--load", name]

    steps = 4e6
    return with_steps(steps * seconds / cost_of(with_steps(steps)).cpu)


def perf_record(*arguments: object) -> Command:
    return ["perf", "record", "--no-buildid-cache", "--output=perf.data", *arguments]


class Scorecard:
    def __init__(self) -> None:
        self.missed = 0

    def at_most(self, what: str, value: float, target: float, detail: str = "") -> None:
        self._print(what, f"{value:8.2f}  target <= {target:<5g}", value <= target, detail)

    def at_least(self, what: str, value: float, target: float, detail: str = "") -> None:
        self._print(what, f"{value:8.2f}  target >= {target:<5g}", value >= target, detail)

    def _print(self, what: str, figures: str, is_met: bool, detail: str) -> None:
        self.missed += not is_met
        print(f"{what:<46} {figures} {'met   ' if is_met else 'MISSED'}  {detail}".rstrip())


@contextlib.contextmanager
def benchmark() -> Iterator[Scorecard]:
    """Works in a temporary folder, and ends the program with a failure if a target was missed."""
    card = Scorecard()
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        yield card
    sys.exit(card.missed > 0)
