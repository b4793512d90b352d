"""The memory of report and diff, for about 137,000 different stacks of 50 frames that share few of them."""

import re
import subprocess

from harness.measure import benchmark, peak_megabytes, words
from harness.product import BINARY
from harness.programs import compile_program

STACKS = 137_000


def record(seconds: int) -> int:
    """Returns the number of different stacks."""
    command = [BINARY, "record", "-F", 20_000, "-d", seconds, "--", compile_program("many_stacks.c"), 1000]
    subprocess.run(words(command), check=False)
    report = subprocess.check_output([BINARY, "report"], text=True)
    return int(re.findall(r"Heaviest stacks.* of (\d+)", report)[0])


with benchmark() as card:
    stacks = record(round(4 * STACKS / record(4)))
    for name, files, most in (("report", 1, 100), ("diff", 2, 200)):
        megabytes, _ = peak_megabytes([BINARY, name, *["lbrstack.data"] * files])
        card.at_most(f"MB for {name}", megabytes, most, f"{stacks} stacks")
