"""What a sample under 30 Java or JavaScript functions costs, compiled and interpreted, beside one under 30 of C."""

import random
import re
import statistics
import subprocess
from contextlib import ExitStack
from pathlib import Path

from harness.measure import Command, Estimate, benchmark, words
from harness.product import BINARY
from harness.stalls import HERTZ, ROUNDS, measure

LEVELS = 29
# This is both C and Java. Each function is another, since a recursion would be cheaper to read.
CHAIN = """static double level0(double seconds) {
    double stalled = 0, last = now(), end = last + seconds;
    for (double time; last < end; last = time)
        if ((time = now()) - last > 2e-6) stalled += time - last;
    return stalled;
}
""" + "".join(f"static double level{i}(double s) {{ return level{i - 1}(s) + 1e-12; }}\n" for i in range(1, LEVELS))
C = f"""#include <stdio.h>
#include <time.h>
static double now(void) {{ struct timespec t; clock_gettime(CLOCK_MONOTONIC, &t); return t.tv_sec + t.tv_nsec / 1e9; }}
{CHAIN}
int main(void) {{ for (double s; scanf("%lf", &s) == 1; fflush(stdout)) printf("%g\\n", level{LEVELS - 1}(s)); }}
"""
JAVA = f"""public class Chain {{
static double now() {{ return System.nanoTime() / 1e9; }}
{CHAIN}
public static void main(String[] args) {{
    for (int i = 0; i < 50000; i++) level{LEVELS - 1}(1e-6);
    for (java.util.Scanner in = new java.util.Scanner(System.in); in.hasNextLine();)
        System.out.println(level{LEVELS - 1}(Double.parseDouble(in.nextLine())));
}} }}
"""
JS_CHAIN = re.sub("double ", "let ", re.sub(r"static double (\w+)\(double ", r"function \1(", CHAIN))
JS = f"""const fs = require("fs"), {{ performance }} = require("perf_hooks"), line = Buffer.alloc(64);
function now() {{ return performance.now() / 1e3; }}
{JS_CHAIN}
for (let i = 0; i < 50000; i++) level{LEVELS - 1}(1e-6);
setImmediate(() => {{ // from here, the module loader's frames are not on the stack
  for (let size; (size = fs.readSync(0, line)); )
    fs.writeSync(1, level{LEVELS - 1}(Number(line.toString("utf8", 0, size))) + "\\n");
}});
"""

with benchmark() as card, ExitStack() as stack:
    Path("chain.c").write_text(C)
    Path("Chain.java").write_text(JAVA)
    Path("chain.js").write_text(JS)
    subprocess.run(["cc", "-O2", "-fno-inline", "-ochain", "chain.c"], check=True)
    subprocess.run(["javac", "Chain.java"], check=True)
    commands: dict[str, Command] = {
        "native": ["./chain"],
        "compiled Java": ["java", "-XX:-Inline", "Chain"],
        "interpreted Java": ["java", "-Xint", "Chain"],
        "optimized JavaScript": ["node", "--no-turbo-inlining", "chain.js"],
        "interpreted JavaScript": ["node", "--no-opt", "--no-sparkplug", "chain.js"],
    }
    targets = {
        name: stack.enter_context(
            subprocess.Popen(words(command), stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        )
        for name, command in commands.items()
    }
    costs: dict[str, list[tuple[float, float]]] = {name: [] for name in targets}
    for _ in range(ROUNDS):
        for name, target in random.sample(list(targets.items()), len(targets)):
            costs[name].append(measure(target, [BINARY, "record", "--no-debug-info", "-F", HERTZ, "-p", target.pid]))
    stalls, cpus = ({name: statistics.median(run[part] for run in costs[name]) for name in costs} for part in (0, 1))
    for name in list(commands)[1:]:
        ratio = Estimate.of_ratio(*([sum(run) for run in costs[each]] for each in (name, "native")))
        detail = ", ".join(f"{each} {stalls[each]:.1f} + {cpus[each]:.1f} us" for each in (name, "native"))
        card.at_most(f"{name} / native", ratio.value, 2, f"{ratio}: {detail}")
