"""Questions that tests ask of recorded stacks, and the waits that attaching needs."""

import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

from harness.product import Lbrstack, parse_folded

Stacks = list[tuple[list[str], int]]


def user_stacks(lbrstack: Lbrstack, *arguments: object) -> Stacks:
    """Each line's user frames, root first and without inlines, and its weight."""
    lines = parse_folded(lbrstack.folded("--no-inline", *arguments))
    return [([frame for frame in frames[1:] if not frame.endswith("_[k]")], weight) for frames, weight in lines]


def paths_to(leaf: str, stacks: Stacks) -> set[str]:
    """The distinct stacks that end in `leaf`, from main if they have it. There must be some."""
    found = (frames for frames, _ in stacks if frames[-1:] == [leaf])
    paths = {";".join(frames[frames.index("main") if "main" in frames else 0 :]) for frames in found}
    assert paths, f"no stack ends in {leaf}: {stacks[:20]}"
    return paths


def percent_complete(report: Any) -> float:
    return float(100 * report["complete_weight"] / report["weight"])


def count_shared_leaders(ours: Counter[str], theirs: Counter[str]) -> int:
    """How many of our first ten are among another profiler's first twenty: near the tenth, chance sets the order."""
    for name, weight in ours.most_common(10):
        print(f"{100 * weight / ours.total():6.1f} {100 * theirs[name] / theirs.total():6.1f}  {name}")
    shared = [len(dict(ours.most_common(10)).keys() & dict(theirs.most_common(count))) for count in (10, 20)]
    print(f"{shared[0]} are among their first ten, and {shared[1]} among their first twenty, of {theirs.total()}")
    return shared[1]


def wait_until(condition: Callable[[], object], seconds: float = 60) -> None:
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.01)


def wait_for_recording(file: Path) -> None:
    """The file appears once the capture has started."""
    wait_until(file.exists)
