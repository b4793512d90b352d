"""Merging ten times the recordings must take about ten times as long."""

from pathlib import Path

from harness.measure import benchmark, cost_of, median_costs
from harness.product import BINARY
from harness.programs import compile_program

with benchmark() as card:
    command = [compile_program("wander.c"), 600]
    series = ["--rotate=100ms", "--output=series", "-d", 15]
    cost_of([BINARY, "record", *series, "--", *command])
    files = sorted(Path().glob("series.*"))[:100]
    few, many = median_costs([[BINARY, "report", "--format=folded", *files[:count]] for count in (len(files) // 10, None)], 5)
    detail = f"{few.cpu:.3f} s for {len(files) // 10}, {many.cpu:.3f} s for {len(files)}, with no stack in two of them"
    card.at_most("10 x recordings: CPU ratio of report", many.cpu / few.cpu, 11, detail)
