"""The time to build unwind rules with no cache, and the tables' sizes."""

import statistics

from harness import BUILD
from harness.measure import benchmark, output_of

BINARIES = {"libc": ("-print-file-name=libc.so.6", 50), "cc1": ("-print-prog-name=cc1", 1000)}

with benchmark() as card:
    for name, (question, target) in BINARIES.items():
        runs = [output_of([BUILD / "tools" / "time_rules", output_of(["gcc", question]).strip()]).split() for _ in range(5)]
        _, rows, rules, size = runs[0]
        detail = f"{rows} rows, {rules} rules, {int(size) / 1000:.0f} kB"
        card.at_most(f"{name}: milliseconds", statistics.median(float(run[0]) for run in runs), target, detail)
