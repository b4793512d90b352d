"""From a recording to folded stacks, beside `perf script` on a dwarf recording of the same run."""

import subprocess

from harness.measure import benchmark, cost_of, load, median_costs, perf_record, report_of, words
from harness.product import BINARY

SECONDS, FREQUENCY = 8, 3001


def record_with_both(name: str) -> None:
    with subprocess.Popen(words(load(name, SECONDS)), stdout=subprocess.DEVNULL) as target:
        arguments = ["-F", FREQUENCY, "-p", target.pid]
        with subprocess.Popen(words([BINARY, "record", *arguments]), stderr=subprocess.DEVNULL):
            cost_of(perf_record("--call-graph=dwarf", "--mmap-pages=16M", *arguments))


with benchmark() as card:
    for name in ("medium", "changing"):
        record_with_both(name)
        ours, peer = median_costs([[BINARY, "report", "--format=folded"], ["perf", "script", "--no-inline"]], 5)
        counts = [report_of(file)["samples"] for file in ("lbrstack.data", "perf.data")]
        detail = f"{ours.wall:.3f} s for {counts[0]} samples, perf {peer.wall:.3f} s for {counts[1]}"
        card.at_least(f"{name}: times as fast as perf script", peer.wall / ours.wall, 20, detail)
