"""How near the totals of off-CPU time come to what a program measures itself."""

from harness.measure import benchmark, output_of
from harness.product import BINARY, parse_folded
from harness.programs import compile_program

PAUSES = ["blink", "doze", "slumber"]
CASES = {"": PAUSES, "--sample-sleeps 2ms": PAUSES, "--min-sleep 100ms": ["slumber"]}

with benchmark() as card:
    sleepy = compile_program("sleepy.c", "-fomit-frame-pointer")
    for options, pauses in CASES.items():
        output = output_of([BINARY, "record", "--off-cpu", *options.split(), "--", sleepy, "pauses", 5000])
        truth = sum(int(time) for name, time in map(str.split, output.splitlines()) if name in pauses)
        stacks = parse_folded(output_of([BINARY, "report", "--format=folded", "--user"]))
        total = sum(weight for frames, weight in stacks if set(frames) & set(pauses))
        card.at_most(f"--off-cpu {options}: percent off", 100 * abs(total / truth - 1), 2, f"{total} of {truth} us")
