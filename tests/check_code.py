"""make check-code: hides the unwind data of Debian's binaries, and holds our rules against the compilers'.

Arguments name binaries to check instead. `build/tools/check_code BINARY -v` lists the places.
"""

import collections
import concurrent.futures
import os
import random
import subprocess
import sys
from pathlib import Path

from harness import BUILD

LIBRARIES = Path("/usr/lib/x86_64-linux-gnu")
# Always among them: Debian builds little with clang and rustc.
LLVM = Path("/usr/lib/llvm-14")
NAMED: dict[str, list[Path]] = {
    "gcc": [
        *(Path("/usr/bin") / name for name in ("perl", "python3", "cmake")),
        *(LIBRARIES / name for name in ("libc.so.6", "libstdc++.so.6")),
    ],
    "clang": [
        *LLVM.glob("lib/libc++*.so.1.0"),
        *LLVM.glob("lib/libunwind.so.1.0"),
        *LLVM.glob("lib/clang/*/lib/linux/*x86_64.so"),
        *(LLVM / "bin" / name for name in ("llvm-objdump", "llvm-readobj", "llvm-tblgen", "llvm-cov", "lli")),
    ],
    "rustc": [
        *(Path("/usr/bin") / name for name in ("rg", "fdfind", "hyperfine", "batcat")),
        *LIBRARIES.glob("libstd-*.so"),
        *LIBRARIES.glob("librav1e.so.*"),
    ],
}
DRAWN = 220
SIZES = range(30_000, 8_000_000)
MIN_COVERAGE, MAX_DIFFERENCES = 0.99, 1e-5
DIFFERENCES = ("other_cfa", "other_rbp", "other_base")


def is_binary(path: Path) -> bool:
    if path.is_symlink() or not path.is_file() or path.stat().st_size not in SIZES:
        return False
    with path.open("rb") as file:
        return file.read(4) == b"\x7fELF"


def choose() -> dict[Path, str]:
    """The named binaries with their compilers, and a draw from the rest of the system."""
    named = {path.resolve(): compiler for compiler, paths in NAMED.items() for path in paths if path.exists()}
    system = [*Path("/usr/bin").iterdir(), *LIBRARIES.glob("*.so*")]
    others = sorted(path for path in system if is_binary(path) and path not in named)
    random.Random(os.environ.get("CHECK_CODE_SEED", "1")).shuffle(others)
    return dict.fromkeys(others[:DRAWN], "gcc") | named


def check(path: Path) -> collections.Counter[str]:
    output = subprocess.check_output([BUILD / "tools" / "check_code", path], text=True)
    counts = collections.Counter({name: int(count) for name, count in (field.split("=") for field in output.split())})
    counts["differ"] = sum(counts[name] for name in DIFFERENCES)
    counts["instructions"] = counts["same"] + counts["missing"] + counts["differ"] + counts["theirs_false"]
    counts["binaries"] = counts["instructions"] > 0
    return counts


def coverage(counts: collections.Counter[str]) -> float:
    return 1 - counts["missing"] / max(counts["instructions"], 1)


def print_row(label: str, counts: collections.Counter[str]) -> None:
    starts = counts["true_starts"] / max(counts["functions"], 1)
    print(
        f"{label:<40.40}{counts['binaries']:>9}{counts['instructions']:>14}{coverage(counts):>12.3%}"
        f"{counts['differ']:>8}{counts['theirs_false']:>15}{starts:>13.2%}{counts['false_starts']:>14}"
    )


def main() -> int:
    chosen = dict.fromkeys(map(Path, sys.argv[1:]), "given") or choose()
    totals: dict[str, collections.Counter[str]] = collections.defaultdict(collections.Counter)
    print(
        f"{'':<40}{'binaries':>9}{'instructions':>14}{'with a rule':>12}{'differ':>8}"
        f"{'data is false':>15}{'true starts':>13}{'false starts':>14}"
    )
    with concurrent.futures.ThreadPoolExecutor(os.cpu_count()) as pool:
        for path, counts in zip(chosen, pool.map(check, chosen)):
            totals[chosen[path]].update(counts)
            if counts["differ"] or coverage(counts) < MIN_COVERAGE:
                print_row(path.name, counts)
    print()
    total: collections.Counter[str] = sum(totals.values(), collections.Counter())
    for label, counts in [*totals.items(), ("all", total)]:
        print_row(label, counts)
    print(f"\n{1e5 * total['differ'] / total['instructions']:.2f} in 100,000 differ")
    return int(coverage(total) < MIN_COVERAGE or total["differ"] >= MAX_DIFFERENCES * total["instructions"])


if __name__ == "__main__":
    sys.exit(main())
