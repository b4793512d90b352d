"""Ten times the samples, threads or processes must cost at most about ten times as much."""

from harness.measure import Command, benchmark, cost_of, load, median_costs, peak_megabytes, perf_record
from harness.product import BINARY
from harness.programs import compile_program

ABOUT_TEN = 11
REPORT = [BINARY, "report", "--format=folded"]


def costs(command: Command) -> dict[str, float]:
    """The tools' own CPU seconds, and the report's megabytes."""
    arguments = ["-F", 10000, "--", *command]
    return {
        "record": cost_of([BINARY, "record", *arguments]).cpu,
        "report": median_costs([REPORT], 5)[0].cpu,
        "memory": peak_megabytes(REPORT)[0],
        "perf record": cost_of(perf_record("-g", *arguments)).cpu,
        "perf report": cost_of(["perf", "report", "--stdio", "--no-inline"]).cpu,
    }


with benchmark() as card:
    crowd = compile_program("crowd.c", "-pthread")
    pairs: dict[str, list[Command]] = {
        "samples": [load("changing", seconds) for seconds in (1.5, 15)],
        "threads": [[crowd, "threads", count] for count in (500, 5000)],
        "processes": [[crowd, "processes", count] for count in (500, 5000)],
    }
    for name, commands in pairs.items():
        few, many = map(costs, commands)
        for step in ("record", "report"):
            peer = many[f"perf {step}"] / few[f"perf {step}"]
            detail = f"{few[step]:.3f} s to {many[step]:.3f} s; perf's ratio {peer:.2f}"
            card.at_most(f"10 x {name}: CPU ratio of {step}", many[step] / few[step], ABOUT_TEN, detail)
        if name == "samples":
            detail = f"{few['memory']:.1f} MB to {many['memory']:.1f} MB, for the same stacks"
            card.at_most("10 x samples: memory ratio of report", many["memory"] / few["memory"], 1.25, detail)
