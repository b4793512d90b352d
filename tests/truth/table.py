"""`make check-truth`: lbrstack's stacks against the true ones, in Debian's programs.

`make check-truth PROGRAMS="perl x264"` runs only those, and prints their marked stacks too.
"""

import collections
import os
import random
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

from harness import WORKLOADS
from harness.programs import compile_program
from harness.truth import TRUTH, parse_verdict

STOPS = os.environ.get("TRUTH_STOPS", "100000")
COLUMNS = ["exact", "marked", "wrong", "unjudged", "places", "threads", "signals", "jumps"]
LIBRARIES = "/usr/lib/x86_64-linux-gnu"
# Go's signals for preemption rewrite the interrupted stack, which the shadow stack cannot follow.
ENVIRONMENT = {"PATH": "/usr/bin:/bin", "GODEBUG": "asyncpreemptoff=1", "GOMAXPROCS": "1", "OPENBLAS_NUM_THREADS": "1"}

# A name, a language, and a line for the shell: variables, options of the tool, the command and its input.
PROGRAMS = [
    ("bash", "C",
     """bash -c 'trap "echo caught" USR1; f() { kill -USR1 $$; return 3; }; f; echo $((6 * 7)) ${x/a/b}'"""),
    ("dash", "C", """-a dash -c 'trap "echo caught" USR1; kill -USR1 $$; command eval "if" 2>&-; kill -USR1 $$'"""),
    ("perl", "C",
     """perl -e 'eval { die "no" }; $SIG{USR1} = sub { print 1 }; kill USR1 => $$;"""
     " print sort grep /1.?2/, 1 .. 999'"),
    ("python3", "C", "python3 -ISc 'print(sorted(str(3 ** 999)))'"),
    ("lua", "C",
     """lua5.4 -e 'print(pcall(error, "no"));"""
     " for n in coroutine.wrap(function() coroutine.yield(1) end) do print(n) end'"),
    ("luajit", "assembly", "luajit exits.lua"),
    ("sqlite3", "C",
     "sqlite3 :memory: 'create table t(a); insert into t values (1), (2); select sum(x.a) from t x, t y'"),
    ("gawk", "C", "gawk '/e+/ { seen[$1]++ } END { for (word in seen) printf \"%s %f\", word, seen[word] }' words.txt"),
    ("git", "C", "git diff --no-index --word-diff words.txt page.tex"),
    ("jq", "C", "jq -n '[range(99)] | map(tostring) | sort'"),
    ("xz", "C", "xz -T2 --block-size=20000 -c words.txt"),
    ("cc1", "C++", "$(gcc -print-prog-name=cc1) -quiet -O2 small.c -o small.s"),
    ("cmake", "C++", "cmake -P script.cmake"),
    ("cppcheck", "C++", "cppcheck -q broken.c"),
    ("ninja", "C++", "ninja -n"),
    ("exceptions", "C++", "LD_BIND_NOW=1 -a ./caught"),
    ("ripgrep", "Rust", r"rg -j2 '\w+e\s' ."),
    ("fd", "Rust", "fdfind -j2 txt"),
    ("hyperfine", "Rust", "hyperfine -N -r2 true"),
    ("gofmt", "Go", "gofmt small.go"),
    ("fzf", "Go", "fzf -f abc <words.txt"),
    ("shfmt", "Go", f"shfmt {WORKLOADS}/short-lived.sh"),
    ("hevea", "OCaml", "hevea -s page.tex"),
    ("unison", "OCaml", "HOME=. unison-2.52 -batch -silent left right"),
    ("mopac", "Fortran", "FOR005=water.dat /usr/lib/mopac7/mopac7"),
    ("blas", "Fortran", f"LD_LIBRARY_PATH={LIBRARIES}/blas {LIBRARIES}/blas/xblat2z <{LIBRARIES}/blas/zblat2.in"),
    ("openblas", "assembly",
     f"OPENBLAS_CORETYPE=Haswell LD_LIBRARY_PATH={LIBRARIES}/openblas-pthread {LIBRARIES}/blas/xblat3d <dgemm.in"),
    ("gmp", "assembly", "./bignum 30000"),
    ("x264", "assembly", "x264 --quiet --threads 1 --input-res 64x64 -o film.264 film.yuv"),
    ("zstd", "assembly", "zstd -dc words.zst"),
    ("openssl", "assembly", "openssl dgst -sha512 words.txt"),
]  # fmt: skip

INPUTS = {
    "small.c": "int f(int *a, int n) { int s = 0; while (n--) s += a[n]; return s; }\n",
    "broken.c": "int f(int a) { if (a) { return (1; }\n",
    "small.go": 'package main\nimport "fmt"\nfunc main() { for i := range []int{1} { fmt.Println(i) } }\n',
    "script.cmake": 'foreach(n RANGE 9)\nstring(REGEX REPLACE "[0-4]" x y ${n})\nendforeach()\n',
    "build.ninja": "rule copy\n  command = cp $in $out\nbuild a: copy small.c\nbuild b: copy a\n",
    "page.tex": "\\documentclass{article}\\begin{document}\\section{One} $x^2$\\end{document}\n",
    "water.dat": "PM3\nwater\n\nO\nH 0.96 1\nH 0.96 1 104.5 1 0 0 1 2\n\n",
    "dgemm.in": "'dgemm.out'\n6\n'snap'\n-1\nF\nF\nF\n16.0\n2\n31 63\n1\n0.7\n1\n1.3\nDGEMM  T\nDTRSM  T\nDSYRK  T\n",
    "exits.lua": (WORKLOADS / "traces.lua").read_text().replace("while os.clock() < 1 do", "do"),
    "left/file": "text\n",
    "right/other": "text\n",
}


def write_inputs(folder: Path) -> None:
    for name, text in INPUTS.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text)
    chance = random.Random(1)
    words = ("".join(chance.choices("aabcdeeefghst", k=chance.randrange(2, 9))) for _ in range(20000))
    (folder / "words.txt").write_text("".join(word + chance.choice("  \n") for word in words))
    pixels = ((at % 61 + at // 700 + chance.randrange(9)) % 256 for at in range(64 * 96 * 6))
    (folder / "film.yuv").write_bytes(bytes(pixels))
    subprocess.run(["zstd", "-q", "words.txt", "-o", "words.zst"], cwd=folder, check=True)
    (folder / "bignum").symlink_to(compile_program(WORKLOADS / "bignum.c", "-lgmp"))
    (folder / "caught").symlink_to(compile_program("caught.cc", "-pthread"))


def judge(line: str, folder: Path, prints_marked: bool) -> dict[str, int]:
    words = line.split(" ")
    first = next(index for index, word in enumerate(words) if "=" not in word)
    words.insert(first, f"{shlex.quote(str(TRUTH))} -n {STOPS}{' -m' * prints_marked}")
    result = subprocess.run(["bash", "-c", " ".join(words)], cwd=folder, env=ENVIRONMENT, stdin=subprocess.DEVNULL,
                            capture_output=True, text=True, timeout=600)  # fmt: skip
    if result.returncode not in (0, 1):
        sys.exit(f"{line}: {result.stderr}")
    examples, counts = parse_verdict(result.stdout)
    print(examples, end="", file=sys.stderr)
    return counts


def print_row(*cells: object) -> None:
    print("|", " | ".join(f"{cell:,}" if isinstance(cell, int) else str(cell) for cell in cells), "|")


def main(chosen: list[str]) -> None:
    total: collections.Counter[str] = collections.Counter()
    barely_judged = []
    print_row("Program", "Language", *map(str.capitalize, COLUMNS))
    print_row("---", "---", *["--:"] * len(COLUMNS))
    with tempfile.TemporaryDirectory() as folder:
        write_inputs(Path(folder))
        for name, language, line in PROGRAMS:
            if chosen and name not in chosen:
                continue
            counts = judge(line, Path(folder), bool(chosen))
            total.update(counts)
            print_row(name, language, *(counts[column] for column in COLUMNS))
            if counts["places"] < 1000:
                barely_judged.append(name)
    print_row("All", "", *(total[column] for column in COLUMNS))
    if total["wrong"]:
        sys.exit(f"{total['wrong']} stacks are wrong")
    if barely_judged:
        sys.exit(f"too little was judged of {barely_judged}")


if __name__ == "__main__":
    main(sys.argv[1:])
