"""Runs each cmocka program of tests/unit. `make unit-tests` builds them."""

import re
import subprocess

import pytest

from harness import BUILD, ROOT, TESTS

NAMES = sorted(source.stem for source in (TESTS / "unit").glob("*_test.c"))


@pytest.mark.parametrize("name", NAMES)
def test_cmocka_program(name):
    result = subprocess.run(
        [BUILD / "unit" / name], cwd=ROOT, capture_output=True, text=True, errors="replace", timeout=300
    )
    output = result.stdout + result.stderr
    assert result.returncode == 0 and "[       OK ]" in output, output
    skipped = re.findall(r"\[  SKIPPED \] (\w+)$", output, re.MULTILINE)
    if skipped:
        pytest.skip(f"the rest passed, but not run: {', '.join(sorted(set(skipped)))}")
