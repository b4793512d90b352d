"""top with 100,000 distinct stacks: the time from a key to its drawing, and memory over a long run."""

import fcntl
import os
import random
import select
import statistics
import struct
import subprocess
import termios
import time
from collections import defaultdict
from pathlib import Path

from harness.measure import Command, Estimate, Scorecard, benchmark, cpu_seconds, resident_megabytes, words
from harness.product import BINARY
from harness.programs import compile_program

STACKS = 100_000
FUNCTIONS = 10_000
LONG_RUN_SECONDS = 150  # each third must hold several renewals
QUIET_SECONDS = 0.1
ROUNDS = 9


class Top:
    """top on a terminal of 200 by 60."""

    def __init__(self, *arguments: object) -> None:
        self.terminal, other_end = os.openpty()
        fcntl.ioctl(other_end, termios.TIOCSWINSZ, struct.pack("4H", 60, 200, 0, 0))
        command: Command = [BINARY, "top", *arguments]
        environment = {**os.environ, "TERM": "xterm-256color", "LC_ALL": "C.UTF-8"}
        self.process = subprocess.Popen(
            words(command), stdin=other_end, stdout=other_end, stderr=other_end, env=environment
        )

    def read(self, seconds: float) -> bytes:
        return os.read(self.terminal, 1 << 16) if select.select([self.terminal], [], [], seconds)[0] else b""

    def press(self, key: str) -> tuple[float, float]:
        """The milliseconds until the last byte of the drawing, and those of CPU time."""
        cpu, start = cpu_seconds(self.process.pid), time.perf_counter()
        os.write(self.terminal, key.encode())
        assert self.read(30), f"{key!r} drew nothing"
        end = time.perf_counter()
        while self.read(QUIET_SECONDS):
            end = time.perf_counter()
        return (end - start) * 1000, (cpu_seconds(self.process.pid) - cpu) * 1000

    def quit(self) -> None:
        self.process.terminate()
        while self.process.poll() is None:
            self.read(0.1)


def write_stacks(path: Path) -> None:
    """Each stack branches off an earlier one, and has 20 to 40 frames."""
    chance = random.Random(1)
    stacks = [["main"]]
    lines: set[str] = set()
    while len(lines) < STACKS:
        earlier, depth = chance.choice(stacks), chance.randint(20, 40)
        stack = earlier[: depth - chance.randint(1, 12)]
        stack += [f"function_{chance.randrange(FUNCTIONS)}" for _ in range(depth - len(stack))]
        stacks.append(stack)
        lines.add(";".join(stack))
    path.write_text("".join(f"app;{line} {chance.randint(1, 50)}\n" for line in sorted(lines)))


def measure_redraws(card: Scorecard) -> None:
    write_stacks(Path("many.folded"))
    top = Top("many.folded")
    while b"FILE" not in top.read(60):
        pass
    # Each trial has the keys that lead to it, the one that is timed, and those that lead back.
    trials = {
        "functions": ("7", "1", ""),
        "moving": ("", "j", ""),
        "sorting by name": (">", ">", "<<"),
        "calls": ("", "2", "1"),
        "tree": ("", "3", "1"),
        "inverted tree": ("3", "I", "I1"),
        "flame graph": ("", "4", "1"),
        "inverted flame graph": ("4", "I", "I1"),
        "threads": ("", "5", "1"),
        "code": ("", "6", "1"),
        "an update": ("f", "\x1b", ""),
        "hiding inlines": ("", "i", "i"),
    }
    top.press("6")
    top.press("1")
    walls, cpus = defaultdict(list), defaultdict(list)
    for _ in range(ROUNDS):
        for name, (before, key, after) in trials.items():
            wall, cpu = [top.press(each) for each in before + key + after][len(before)]
            walls[name].append(wall)
            cpus[name].append(cpu)
        # Each key goes on to the next of the six groupings.
        for name in "regrouping", "regrouping again":
            presses = [top.press("g") for _ in range(6)]
            walls[name].append(statistics.mean(wall for wall, _ in presses))
            cpus[name].append(statistics.mean(cpu for _, cpu in presses))
    for name in *trials, "regrouping":
        typical, cpu = Estimate.of(walls[name]), statistics.median(cpus[name])
        card.at_most(f"ms: {name}", typical.value, 50 if name in trials else 25, f"{typical}; {cpu:.1f} ms of CPU")
    # In CPU time, since the Escape that causes an update first waits for more keys.
    for what, other in ("an update", "an update"), ("itself, the control", "regrouping again"):
        print(f"regrouping over {what}:", Estimate.of_ratio(cpus["regrouping"], cpus[other]))
    top.quit()


def measure_memory(card: Scorecard) -> None:
    """Memory rises and falls as the catalog is renewed, so it compares peaks."""
    program = compile_program("many_stacks.c")
    top = Top("--window=5s", "-F", 2000, "--", program, LONG_RUN_SECONDS + 10)
    sizes, end = [], time.monotonic() + LONG_RUN_SECONDS
    while time.monotonic() < end:
        top.read(0.2)
        sizes.append(resident_megabytes(top.process.pid))
    top.quit()
    third = len(sizes) // 3
    middle, last = max(sizes[third:-third]), max(sizes[-third:])
    card.at_most("peak memory: last third over middle third", last / middle, 1.1, f"{last:.1f} MB")


with benchmark() as scorecard:
    measure_redraws(scorecard)
    measure_memory(scorecard)
