"""For each line of input, spins for that many seconds under 30 Python frames, and prints how long it was held up."""

import sys
import time

SHORTEST_STALL = 2e-6


def spin(seconds: float) -> float:
    stalled, last = 0.0, time.perf_counter()
    end = last + seconds
    while last < end:
        now = time.perf_counter()
        if now - last > SHORTEST_STALL:
            stalled += now - last
        last = now
    return stalled


# Each function is another, since a recursion would be cheaper to read.
scope = {"level_0": spin}
for depth in range(1, 29):
    exec(f"def level_{depth}(seconds): return level_{depth - 1}(seconds)", scope)
for line in sys.stdin:
    print(scope["level_28"](float(line)), flush=True)
