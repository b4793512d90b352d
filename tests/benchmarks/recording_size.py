"""Bytes for each sample, headers and names included, beside `perf record -g`, at 30 frames."""

from pathlib import Path

from harness.measure import benchmark, cost_of, load, perf_record, report_of
from harness.product import BINARY


def bytes_per_sample(file: str) -> float:
    return Path(file).stat().st_size / int(report_of(file)["samples"])


with benchmark() as card:
    for name, frequency, seconds in [("medium-fp", 999, 5), ("changing-fp", 999, 10), ("changing-fp", 10000, 3)]:
        arguments = ["-F", frequency, "--", *load(name, seconds)]
        cost_of([BINARY, "record", *arguments])
        cost_of(perf_record("-g", "--no-bpf-event", *arguments))
        ours, peer = bytes_per_sample("lbrstack.data"), bytes_per_sample("perf.data")
        card.at_most(f"{name}, {seconds} s at {frequency} Hz: bytes", ours, 28, f"perf -g {peer:.0f}, ratio {ours / peer:.3f}")
