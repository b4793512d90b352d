"""Programs from conda-forge, for the checks that need more releases than Debian has."""

import shutil
import subprocess
from pathlib import Path

import pytest

PREFIXES = Path.home() / ".cache" / "lbrstack-tests"


def conda_prefix(name: str, *packages: str) -> Path:
    """conda_prefix("python-3.13", "python=3.13") is a folder with bin/python3. It skips if there is none."""
    prefix = PREFIXES / name
    if (prefix / "bin").exists():
        return prefix
    micromamba = shutil.which("micromamba") or shutil.which("micromamba", path="/usr/local/bin")
    if not micromamba:
        pytest.skip(f"{name} needs micromamba")
    command = [micromamba, "create", "-qy", "-p", str(prefix), "-c", "conda-forge", *packages]
    if subprocess.run(command, check=False).returncode:
        pytest.skip(f"micromamba could not install {name}")
    return prefix
