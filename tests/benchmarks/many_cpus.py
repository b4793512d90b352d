"""The memory that `record -a` takes on a large machine, in the VM. The argument is its number of CPUs."""

import os
import re
import sys
import tempfile
from pathlib import Path

from harness.measure import benchmark
from harness.vm import Vm

CPUS = int(sys.argv[1]) if sys.argv[1:] else 64
SECONDS = 1800
# The recorder is this shell's parent.
SCRIPT = """
lbrstack record -a -F 9 --no-debug-info -o /tmp/data -- \
    sh -c 'sleep 3; cat /proc/$PPID/status /proc/$PPID/smaps /proc/$PPID/fdinfo/* || true'
"""


def total(pattern: str, text: str) -> int:
    return sum(map(int, re.findall(pattern, text)))


with benchmark() as card, tempfile.TemporaryDirectory() as folder:
    os.environ["LBR_VM_BOOT_SECONDS"] = str(SECONDS)
    shown = Vm(Path(folder)).run(SCRIPT, cpu="none", kernel="6.12", smp=CPUS, timeout=SECONDS).stdout
    resident = total(r"VmHWM:\s*(\d+)", shown) * 1024 / 1e6
    rings = total(r"\[perf_event\]\nSize:\s*(\d+)", shown) * 1024 / 1e6
    maps = total(r"memlock:\s*(\d+)", shown) / 1e6
    assert resident and rings and maps, shown
    detail = f"{resident:.1f} resident + {rings:.1f} rings + {maps:.1f} BPF"
    card.at_most(f"megabytes at {CPUS} CPUs", resident + rings + maps, 100, detail)
