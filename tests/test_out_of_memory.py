"""Fails the allocations of a command one after another. None may crash it, or quietly change its result."""

import os
import re

import pytest

from harness import WIDE

pytestmark = [pytest.mark.bpf, pytest.mark.slow]

# How many places each test tries, evenly spread.
BUDGET = int(os.environ.get("ALLOCATION_PLACES", 50 if WIDE else 25))

# libdw 0.188 crashes on some of its own failed allocations, which no caller can prevent.
SPARED_LIBRARY = "libdw"


@pytest.fixture
def fail_allocations(lbrstack, compile_program, tmp_path, monkeypatch):
    """Each run must give a clear error, or else a result that `is_sound` accepts."""
    # Where loading a locale fails, charts are rightly drawn in ASCII.
    monkeypatch.setenv("LC_ALL", "C")
    allocator = compile_program("failing_allocator.c", "-shared", "-fPIC")
    environment = {**os.environ, "LD_PRELOAD": str(allocator), "PLACE_LOG": "places", "SPARE": SPARED_LIBRARY}

    def places():
        return (tmp_path / "places").read_text().splitlines()

    def run(arguments, is_sound):
        lbrstack.run(*arguments, env=environment)
        count = len(places())
        faults, refusals = [], 0
        for place in range(0, count, max(1, count // BUDGET)):
            result = lbrstack.run(*arguments, env={**environment, "FAIL_PLACE": str(place)}, status=None)
            if result.returncode == 1 and re.search("memory", result.stderr, re.IGNORECASE):
                refusals += 1
            elif result.returncode != 0 or not is_sound(result):
                faults.append(f"place {place}, {places()[-1]}: status {result.returncode}: {result.stderr[-200:]!r}")
        assert not faults, "\n".join(faults)
        assert refusals > 5

    return run


@pytest.mark.parametrize("form", ["json", *(pytest.param(form, marks=pytest.mark.wide) for form in ("text", "html"))])
def test_report(lbrstack, maze, fail_allocations, form):
    lbrstack.record("--", maze("libc").program, 1, 8000000)
    arguments = ["report", "--format", form]
    expected = lbrstack.run(*arguments)
    fail_allocations(arguments, lambda result: result.stdout == expected.stdout or result.stderr != expected.stderr)


def test_record(lbrstack, maze, fail_allocations):
    built = maze("libc")

    def has_no_wrong_frame(_):
        folded = lbrstack.folded()
        return "mz_leaf" not in folded or built.score(folded).wrong == 0

    fail_allocations(["record", "--", built.program, 1, 8000000], has_no_wrong_frame)
