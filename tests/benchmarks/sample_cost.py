"""CPU time for each sample, target and profiler together, beside perf's, at 30 frames.

The target's part is the stall that it sees, since on a shared machine its speed varies by more than sampling adds.
"""

import json
from typing import Any

from harness.measure import benchmark, output_of
from harness.product import BINARY

LOADS = "medium-fp,medium,changing-fp,changing,unique-fp"
TARGETS = {"perf-fp": 1.25, "perf-dwarf": 0.5}


def cost(method: Any) -> float:
    return float(method["stall_us"]["value"] + method["profiler_us"]["value"])


def describe(method: Any) -> str:
    return f"{method['name']} {method['stall_us']['value']:.1f} + {method['profiler_us']['value']:.1f} us"


with benchmark() as card:
    options = [f"--load={LOADS}", f"--method=no-stack,merged,{','.join(TARGETS)}", "--run-time=1s", "--duration=220"]
    for load in json.loads(output_of([BINARY, "bench", "--format=json", *options]))["loads"]:
        methods = {method["name"]: method for method in load["methods"]}
        ours = methods["merged"]
        for peer, target in TARGETS.items():
            details = f"{describe(ours)}, {describe(methods[peer])}"
            card.at_most(f"{load['name']}: CPU / {peer}'s", cost(ours) / cost(methods[peer]), target, details)
        complete = 100 * ours["complete"] / ours["samples"]
        card.at_least(f"{load['name']}: percent complete", complete, 99, describe(methods["no-stack"]))
