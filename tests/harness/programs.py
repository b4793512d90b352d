"""Compiles the programs that tests profile."""

import subprocess
from pathlib import Path

from harness import TESTS
from harness.cache import cached_folder

PROGRAMS = TESTS / "programs"
COMPILERS = {".c": "gcc", ".S": "gcc", ".cc": "g++", ".cpp": "g++"}
# Goes before a command, so that its perf map and logs end with it.
IN_OWN_TMP = ["unshare", "-m", "sh", "-c", 'mount -t tmpfs none /tmp && cd /tmp && exec "$@"', "-"]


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


def strip_to(program: Path, stripped: Path) -> Path:
    """Writes the program without its symbols, and beside it the debug file that it links to."""
    subprocess.run(["objcopy", "--only-keep-debug", program, f"{stripped}.debug"], check=True)
    subprocess.run(["objcopy", "--strip-all", f"--add-gnu-debuglink={stripped}.debug", program, stripped], check=True)
    return stripped
