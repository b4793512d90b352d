"""`make check-soak`: ten minutes of `record -a` in the VM, over processes that come and go."""

import os
import statistics
import sys
import tempfile
from pathlib import Path

from harness.maze import Maze
from harness.product import Lbrstack
from harness.vm import Vm

SECONDS = int(os.environ.get("SOAK_SECONDS", "600"))
# Each round runs programs that stay known, and one whose file is new and then deleted.
SCRIPT = f"""
cp maze /tmp; cd /tmp
lbrstack record -a -F 99 --no-debug-info -o soak.data &
until [ -e soak.data ]; do sleep 0.2; done
for ((round = 0, end = SECONDS + {SECONDS}; SECONDS < end; round++)); do
    cp maze once-$round; ./once-$round 1 100000 1000; rm once-$round
    ./maze 1 100000; ls / | sort >/dev/null; sleep 0.5
    locked=$(cat /proc/$!/fdinfo/* 2>/dev/null | awk '/^memlock/ {{ sum += $2 }} END {{ print int(sum / 1024) }}')
    echo "$(awk '/^VmRSS/ {{ print $2 }}' /proc/$!/status) $locked $(ls /proc/$!/fd | wc -l)"
done
kill $!; wait $!; cp soak.data "$OLDPWD"
"""


def main() -> int:
    with tempfile.TemporaryDirectory() as folder:
        vm = Vm(Path(folder))
        vm.add(Maze("libc").program)
        result = vm.run(SCRIPT, kernel="6.12", timeout=2 * SECONDS + 300)
        report = Lbrstack(vm.folder).json("soak.data")
    rounds = [[int(field) for field in line.split()] for line in result.stdout.splitlines()]
    quarter = len(rounds) // 4
    is_level = True
    print(f"{len(rounds)} rounds, {report['samples']} samples, {report['complete']} complete, {report['lost']} lost")
    for name, values in zip(("resident kB", "BPF maps' kB", "descriptors"), zip(*rounds)):
        early, late = statistics.median(values[quarter : 2 * quarter]), statistics.median(values[-quarter:])
        print(f"{name}: {early:.0f} in the second quarter, {late:.0f} in the last")
        is_level &= late <= 1.1 * early
    return 0 if is_level else 1


if __name__ == "__main__":
    sys.exit(main())
