"""Compiles the programs that tests profile."""

import subprocess
from pathlib import Path

from harness import TESTS
from harness.cache import cached_folder

PROGRAMS = TESTS / "programs"
COMPILERS = {".c": "gcc", ".S": "gcc", ".cc": "g++", ".cpp": "g++"}


def compile_program(source: str | Path, *flags: str, compiler: str | None = None) -> Path:
    """Builds tests/programs/SOURCE, or a full path, with `-O2 -g` and then the flags.

    The result is named after the source, and other tests share it: copy it before changing it.
    """
    path = PROGRAMS / source
    command = [compiler or COMPILERS[path.suffix], "-O2", "-g", "-D_GNU_SOURCE", str(path), *flags]

    def fill(folder: Path) -> None:
        subprocess.run([*command, "-o", folder / path.stem], check=True)

    inputs: list[Path | str] = [path, *sorted(path.parent.glob("*.h")), *command]
    return cached_folder(path.stem, inputs, fill) / path.stem
