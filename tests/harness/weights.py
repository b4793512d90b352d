"""What must hold of two_locks, slow_calls and leaky, both on the host and in the VM."""

import collections
import shutil
from pathlib import Path
from typing import Any

import pytest

from harness.naming import compile_go
from harness.product import Lbrstack, parse_folded
from harness.programs import PROGRAMS, compile_program


def check_lock(lock: Any, waited: str, holder: str) -> None:
    assert lock["total"] == pytest.approx(float(waited), rel=0.1)
    assert lock["median"] <= lock["max"] <= lock["total"]
    assert lock["holders"] and all(holder in each["frames"] for each in lock["holders"])


def check_locks(lbrstack: Lbrstack, recording: Path | str, output: str) -> None:
    heavy, light, light_address = output.split()
    locks = {lock["name"]: lock for lock in lbrstack.json(recording)["locks"]}
    heavy_name = next(name for name in locks if name.startswith("[lock heavy_lock"))
    for name, waited, holder in ((heavy_name, heavy, "hold_heavy"), (f"[lock {light_address}]", light, "hold_light")):
        check_lock(locks[name], waited, holder)
        assert {each["frames"][-1] for each in locks[name]["holders"]} == {"_start"}
    stacks = parse_folded(lbrstack.folded(recording))
    assert all(frames[-1].startswith("[lock ") and "[truncated]" not in frames for frames, _ in stacks)
    assert not any("idle_worker" in frames for frames, _ in stacks)
    assert "idle_worker" in lbrstack.folded("--only-event", "other-waits", recording)


def build_slow_calls(language: str, folder: Path) -> tuple[Path, str]:
    """Returns the program, and the prefix of its functions' names."""
    if language == "go":
        return compile_go("slow_calls.go", "-ldflags=-s"), "main."
    if language == "c++":
        return compile_program("slow_calls.cc"), ""
    return compile_program(shutil.copy(PROGRAMS / "slow_calls.cc", folder / "slow_c.c")), ""


def check_slow_calls(lbrstack: Lbrstack, recording: Path | str, calls: int, prefix: str) -> Any:
    report = lbrstack.json(recording)
    callers: collections.Counter[str] = collections.Counter()
    for frames, count in parse_folded(lbrstack.folded("--weight", "samples", recording)):
        assert frames[-1] == prefix + "serve" and frames[1] in ("_start", "runtime.goexit")
        callers[frames[-2]] += count
    assert callers.pop(prefix + "rare_caller") == calls // 1000
    assert sum(callers.values()) < calls / 100
    assert report["complete"] == report["samples"] and report["unit"] == "microseconds"
    assert report["calls"][0]["max"] >= 20_000
    return report


def bytes_by_caller(lbrstack: Lbrstack, recording: Path | str, weight: str) -> collections.Counter[str]:
    callers: collections.Counter[str] = collections.Counter()
    for frames, size in parse_folded(lbrstack.folded("--weight", weight, recording)):
        if "main" in frames:
            callers[frames[frames.index("main") + 1]] += size
    return callers


def check_memory(lbrstack: Lbrstack, recording: Path | str, output: str) -> None:
    truth = {name: int(size) for name, size in map(str.split, output.splitlines())}
    allocated, live = (bytes_by_caller(lbrstack, recording, weight) for weight in ("allocated", "live"))
    assert {name: allocated[name] for name in truth} == pytest.approx(truth, rel=0.1)
    assert {name: live[name] for name in truth if live[name]} == pytest.approx({"leaks": truth["leaks"]}, rel=0.1)
