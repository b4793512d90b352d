"""Ten seconds at 10 kHz, beside perf's dwarf mode: nothing may be lost."""

from harness.measure import benchmark, load, peak_megabytes, perf_record, report_of
from harness.product import BINARY

with benchmark() as card:
    for name in ("changing", "deep"):
        arguments = ["-F", 10000, "--", *load(name, 10)]
        resident, _ = peak_megabytes([BINARY, "record", *arguments])
        peer_resident, _ = peak_megabytes(perf_record("--call-graph=dwarf", *arguments))
        ours, peer = report_of("lbrstack.data"), report_of("perf.data")
        detail = f"{ours['samples']} kept; perf lost {peer['lost']} and kept {peer['samples']}"
        card.at_most(f"{name}: samples lost", ours["lost"], 0, detail)
        card.at_most(f"{name}: the recorder's megabytes", resident, 100, f"perf {peer_resident:.1f}")
