"""Runs the oracle in tests/truth."""

import subprocess
from pathlib import Path

from harness import BUILD

TRUTH = BUILD / "tools" / "truth"


def parse_verdict(output: str) -> tuple[str, dict[str, int]]:
    """The stacks that it printed as examples, and the counts on its last line."""
    *examples, counts = output.splitlines(keepends=True)
    return "".join(examples), {name: int(count) for name, count in (field.split("=") for field in counts.split())}


def hold_against_truth(*arguments: str | Path, **environment: str) -> tuple[str, dict[str, int]]:
    result = subprocess.run([TRUTH, "-m", *arguments], capture_output=True, text=True, env=environment, timeout=600)
    assert result.returncode in (0, 1), result.stderr
    return parse_verdict(result.stdout)
