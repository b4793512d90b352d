"""The report for `gcc -O2` on a large file, inlines included, beside perf's."""

import time
from pathlib import Path

from harness.measure import benchmark, cost_of, median_costs, peak_megabytes, perf_record, report_of
from harness.product import BINARY

FUNCTIONS = 220


def function_source(number: int) -> str:
    steps = "".join(
        f"if (a[i] % {step + 2}) s += a[i + {step}] * {number + step}; else a[s & 63] ^= s >> {step % 7};\n"
        for step in range(14)
    )
    return f"long f{number}(long *a, int n) {{ long s = 0; for (int i = 0; i < n; i++) {{\n{steps}}} return s; }}\n"


def describe_perf(*flags: str) -> str:
    start = time.perf_counter()
    megabytes, _ = peak_megabytes(["perf", "report", "--stdio", *flags])
    return f"{time.perf_counter() - start:.2f} s, {megabytes:.0f} MB"


with benchmark() as card:
    Path("big.c").write_text("".join(map(function_source, range(FUNCTIONS))))
    compiler = ["gcc", "-O2", "-c", "big.c"]
    cost_of([BINARY, "record", "--", *compiler])
    cost_of(perf_record("-F", 999, "--call-graph=dwarf", "--", *compiler))

    # A recording has its names already. With perf.data the report must unwind and name it all.
    for file in "lbrstack.data", "perf.data":
        report = report_of(file)
        inlines = {frame["name"] for stack in report["stacks"] for frame in stack["frames"] if frame.get("inline")}
        (cost,) = median_costs([[BINARY, "report", file]], 5)
        card.at_most(f"report {file}: seconds", cost.wall, 1, f"{report['samples']} samples, {len(inlines)} inlines")
        card.at_most(f"report {file}: MB", peak_megabytes([BINARY, "report", file])[0], 100)
    print("perf report --no-inline:", describe_perf("--no-inline"))
    print("perf report:", describe_perf())
