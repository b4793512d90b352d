"""The memory of report and diff, for about 137,000 different stacks of 50 frames that share few of them."""

import re
import subprocess

from harness.measure import benchmark, peak_megabytes, words
from harness.product import BINARY
from harness.programs import compile_program

STACKS = 137_000
TRIAL_RATE = 20_000
COMMANDS = [("report", 1, 100, "text folded json pprof svg tree html firefox"), ("diff", 2, 200, "text json svg html")]
# These hold a tree of every stack, and have no target.
WITH_TREES = {("report", "html"), ("report", "firefox"), ("diff", "svg"), ("diff", "html")}


def record(rate: int) -> int:
    """Returns the number of different stacks. A limit on CPU time keeps that the same on a busy machine."""
    program = ["prlimit", "--cpu=7", compile_program("many_stacks.c"), 1000]
    subprocess.run(words([BINARY, "record", "-F", rate, "--", *program]), check=False)
    report = subprocess.check_output([BINARY, "report"], text=True)
    return int(re.findall(r"Heaviest stacks.* of (\d+)", report)[0])


with benchmark() as card:
    stacks = record(round(TRIAL_RATE * STACKS / record(TRIAL_RATE)))
    print(stacks, "stacks")
    for command, files, most, formats in COMMANDS:
        for name in formats.split():
            arguments = [command, "--format", name, "-o", "out", *["lbrstack.data"] * files]
            megabytes, _ = peak_megabytes([BINARY, *arguments])
            if (command, name) in WITH_TREES:
                print(f"MB for {command} as {name}: {megabytes:.0f}")
            else:
                card.at_most(f"MB for {command} as {name}", megabytes, most)
