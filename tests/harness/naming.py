"""Names chosen addresses of a binary, with lbrstack's symbolizer and with LLVM's.

`make unit-tests` builds the tool that this runs.
"""

import contextlib
import json
import os
import random
import subprocess
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from harness import BUILD
from harness.cache import cached_folder
from harness.programs import PROGRAMS


class Frame(NamedTuple):
    name: str
    full_name: str
    symbol: str
    file: str
    line: int


class Symbol(NamedTuple):
    start: int
    size: int
    name: str


def run(*command: object, cwd: Path | None = None, stdin: str = "") -> str:
    words = [str(word) for word in command]
    return subprocess.run(words, cwd=cwd, input=stdin, stdout=subprocess.PIPE, text=True, check=True).stdout


@contextlib.contextmanager
def running(*command: object) -> Iterator["subprocess.Popen[bytes]"]:
    with subprocess.Popen([str(word) for word in command], stdout=subprocess.PIPE) as process:
        try:
            yield process
        finally:
            process.kill()


def compile_rust(source: str, *flags: str) -> Path:
    path = PROGRAMS / source
    folder = cached_folder(path.stem, [path, *flags], lambda out: run("rustc", "-O", "-g", *flags, path, cwd=out))
    return folder / path.stem


def compile_go(source: str, *flags: str) -> Path:
    path = PROGRAMS / source
    go = ["env", f"GOCACHE={BUILD / 'test-cache' / 'go'}", "GOFLAGS=", "GOPROXY=off", "go"]
    return cached_folder(path.stem, [path, *flags], lambda out: run(*go, "build", *flags, path, cwd=out)) / path.stem


def functions(binary: Path, *flags: str) -> list[Symbol]:
    rows = (line.split(maxsplit=3) for line in run("nm", "-S", "--defined-only", *flags, binary).splitlines())
    return [Symbol(int(row[0], 16), int(row[1], 16), row[3]) for row in rows if len(row) == 4 and row[2] in "tTwWi"]


def addresses_of(binary: Path, name: str) -> range:
    (symbol,) = (symbol for symbol in functions(binary) if symbol.name == name)
    return range(symbol.start, symbol.start + symbol.size)


def sample_addresses(binary: Path, count: int = 1000) -> list[int]:
    """Each byte of each function is as likely as any other."""
    spans = sorted({(symbol.start, symbol.size) for symbol in functions(binary)})
    generator = random.Random(1)
    chosen = generator.choices(spans, weights=[size for _, size in spans], k=count)
    return [start + generator.randrange(size) for start, size in chosen]


def build_id(binary: Path) -> str:
    return run("readelf", "--notes", binary).split("Build ID: ")[1].split()[0]


def path_by_build_id(folder: Path, binary: Path) -> Path:
    """Where the binary's debug file belongs. The folders are made."""
    digits = build_id(binary)
    path = folder / ".build-id" / digits[:2] / f"{digits[2:]}.debug"
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def name_addresses(binary: Path, addresses: Sequence[int], *debug_dirs: Path) -> tuple[list[list[Frame]], list[str]]:
    """Each address's frames, innermost first, and the warnings."""
    result = subprocess.run(
        [BUILD / "tools" / "name_addresses", binary, *debug_dirs],
        input="".join(f"{address:x}\n" for address in addresses),
        env={**os.environ, "ASAN_OPTIONS": "allocator_may_return_null=1"},
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert result.returncode == 0, result.stderr
    rows = [line.split("\t") for line in result.stdout.splitlines()]
    chains = [
        [Frame(row[i], row[i + 1], row[i + 2], row[i + 3], int(row[i + 4])) for i in range(0, len(row), 5)]
        for row in rows
    ]
    return chains, result.stderr.splitlines()


def llvm_frames(binary: Path, addresses: Sequence[int]) -> list[list[Frame]]:
    """Only the symbol, file and line are filled in."""
    command = ["llvm-symbolizer", "--no-demangle", "--output-style=JSON", f"--obj={binary}"]
    output = run(*command, stdin="".join(f"{address:#x}\n" for address in addresses))
    return [
        [Frame("", "", frame["FunctionName"], frame["FileName"], frame["Line"]) for frame in json.loads(line)["Symbol"]]
        for line in output.splitlines()
    ]
