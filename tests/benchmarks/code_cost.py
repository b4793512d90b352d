"""What a sample by `code` costs beside one by `cfi`: the same program with its unwind data, and without."""

import os
import statistics
import subprocess
import tempfile
from pathlib import Path

from harness.measure import benchmark, words
from harness.product import BINARY
from harness.programs import compile_program

ROUNDS = 5


def stall_us(program: Path, folder: str) -> float:
    """The median time for which a sample stops the program, as the program itself sees it."""
    command = [BINARY, "record", "--no-debug-info", "-F", "10000", "-o", os.path.join(folder, "data"), "--", program]
    return float(subprocess.check_output(words(command), stderr=subprocess.DEVNULL)) / 1000


with benchmark() as card, tempfile.TemporaryDirectory() as scratch:
    stated = compile_program("stalled.c", "-fomit-frame-pointer")
    bare = compile_program("stalled.c", "-fomit-frame-pointer", "-fno-asynchronous-unwind-tables", "-g0")
    pairs = [(stall_us(bare, scratch), stall_us(stated, scratch)) for _ in range(ROUNDS)]
    by_code, by_cfi = (statistics.median(pair[side] for pair in pairs) for side in (0, 1))
    card.at_most("stall by code / by cfi", by_code / by_cfi, 1.1, f"{by_code:.1f} and {by_cfi:.1f} us at 100 frames")
