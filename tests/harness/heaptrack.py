"""heaptrack, which logs every allocation from inside the process, as the oracle for --memory."""

import collections
import subprocess
from collections.abc import Sequence
from pathlib import Path

Bytes = collections.Counter[tuple[str, ...]]


def heaptrack(folder: Path, command: Sequence[object]) -> dict[str, Bytes]:
    """Allocated and live bytes by stack, root first. Its own reports lack the former, so this reads its log."""
    subprocess.run(["heaptrack", "-o", folder / "heaptrack", *map(str, command)], check=True, capture_output=True)
    log = subprocess.check_output(["zstdcat", folder / "heaptrack.zst"], text=True)
    strings, functions = [""], [""]
    stacks: list[tuple[str, ...]] = [()]
    kinds: list[tuple[int, tuple[str, ...]]] = []
    weights: dict[str, Bytes] = {"allocated": collections.Counter(), "live": collections.Counter()}
    for tag, *fields in filter(None, map(str.split, log.splitlines())):
        if tag == "s":
            strings.append(" ".join(fields[1:]))
        elif tag == "i":
            # After the address and the module, each inlined function has a name, a file and a line.
            functions.append(strings[int(fields[2::3][-1], 16)] if fields[2:] else "")
        elif tag == "t":
            stacks.append((*stacks[int(fields[1], 16)], functions[int(fields[0], 16)]))
        elif tag == "a":
            kinds.append((int(fields[0], 16), stacks[int(fields[1], 16)]))
        elif tag in ("+", "-"):
            size, stack = kinds[int(fields[0], 16)]
            weights["allocated"][stack] += size * (tag == "+")
            weights["live"][stack] += size if tag == "+" else -size
    return weights
