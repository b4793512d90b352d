"""What the tests and the benchmarks share. conftest.py offers it as fixtures."""

import os
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / os.environ.get("BUILD", "build")
TESTS = ROOT / "tests"
WORKLOADS = TESTS / "workloads"
# `make check-wide` runs whole matrices, of which CI runs a few cells.
WIDE = bool(os.environ.get("WIDE"))
