"""CPU time for each sample, target and profiler together, beside perf's, at 30 frames."""

import json
from typing import Any

from harness.measure import benchmark, output_of
from harness.product import BINARY

LOADS = "medium-fp,medium,changing-fp,changing"
TARGETS = {"perf-fp": 1.25, "perf-dwarf": 0.5}


def describe(method: Any) -> str:
    total = method["total_us"]
    return f"{method['name']} {total['value']:.2f} us [{total['low']:.2f}, {total['high']:.2f}]"


with benchmark() as card:
    options = [f"--load={LOADS}", f"--method=merged,{','.join(TARGETS)}", "--run-time=300ms", "--duration=80"]
    for load in json.loads(output_of([BINARY, "bench", "--format=json", *options]))["loads"]:
        methods = {method["name"]: method for method in load["methods"]}
        ours = methods["merged"]
        for peer, target in TARGETS.items():
            ratio = ours["total_us"]["value"] / methods[peer]["total_us"]["value"]
            card.at_most(f"{load['name']}: CPU / {peer}'s", ratio, target, f"{describe(ours)}, {describe(methods[peer])}")
        parts = ", ".join(f"{part} {ours[part + '_us']['value']:.2f} us" for part in ("target", "stall", "profiler"))
        card.at_least(f"{load['name']}: percent complete", 100 * ours["complete"] / ours["samples"], 99, parts)
