"""Branch profiles as lbrstack, perf, BOLT and LLVM give them."""

import re
import subprocess
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness.recordings import chunks

# Only these names: the folders also hold compilers of other versions.
TOOLS = ["/usr/lib/llvm-19/bin/perf2bolt", "/usr/lib/llvm-19/bin/llvm-bolt", "/usr/lib/llvm-14/bin/llvm-profgen"]
SECTION_BRANCHES = 28


@dataclass(frozen=True)
class Instruction:
    address: int
    mnemonic: str
    operand: str

    @property
    def target(self) -> int:
        return int(self.operand.split()[0], 16)


def disassemble(binary: Path, function: str) -> list[Instruction]:
    command = ["objdump", f"--disassemble={function}", "--no-show-raw-insn", str(binary)]
    lines = re.findall(r"^ +([0-9a-f]+):\t(\S+) *(.*)", subprocess.check_output(command, text=True), re.MULTILINE)
    return [Instruction(int(address, 16), mnemonic, operand) for address, mnemonic, operand in lines]


def ends(row: Any) -> tuple[int, int]:
    """The addresses of a branch or a block in json."""
    return int(row["from"]["address"], 16), int(row["to"]["address"], 16)


def counts(rows: Any) -> dict[tuple[int, int], int]:
    return {ends(row): row["count"] for row in rows}


def read_fdata(path: Path) -> Counter[str]:
    """The count of each edge in BOLT's own format."""
    edges: Counter[str] = Counter()
    for line in path.read_text().splitlines():
        edge, _mispredicted, count = line.rsplit(" ", 2)
        edges[edge] += int(count)
    return edges


def read_llvm_text(path: Path) -> Counter[str]:
    """The count of each line of each function, in the text format of llvm-profgen."""
    lines: Counter[str] = Counter()
    function = ""
    for line in path.read_text().splitlines():
        if not line.startswith(" "):
            function = line.split(":")[0]
        elif match := re.match(r" +([\d.]+): (\d+)", line):
            lines[f"{function}:{match[1]}"] += int(match[2])
    return lines


def largest_gap(first: Counter[str], second: Counter[str]) -> float:
    """How far any count differs between two profiles, in points of each one's largest count."""
    scales = max(first.values()), max(second.values())
    return max(100 * abs(first[key] / scales[0] - second[key] / scales[1]) for key in first | second)


def _take_number(data: bytes, at: int) -> tuple[int, int]:
    value = shift = 0
    while True:
        value |= (data[at] & 0x7F) << shift
        at, shift = at + 1, shift + 7
        if data[at - 1] < 0x80:
            return value, at


def branch_section_size(recording: Path) -> int:
    """Before compression. It asserts that a reader which lacks the section may skip it."""
    total = 0
    for content in (chunk.content() for chunk in chunks(recording.read_bytes())):
        at = 0
        while at < len(content):
            tag, at = _take_number(content, at)
            size, at = _take_number(content, at)
            at += size
            assert tag != 2 * SECTION_BRANCHES + 1
            total += size if tag == 2 * SECTION_BRANCHES else 0
    return total
