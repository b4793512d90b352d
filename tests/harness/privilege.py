"""What this process may ask of the kernel."""

import re
from pathlib import Path

CAP_SYS_ADMIN, CAP_PERFMON, CAP_BPF = 1 << 21, 1 << 38, 1 << 39


def why_no_bpf() -> str | None:
    effective = re.findall(r"CapEff:\s*(\w+)", Path("/proc/self/status").read_text())
    held = int(effective[0], 16)
    if held & CAP_SYS_ADMIN or (held & CAP_PERFMON and held & CAP_BPF):
        return None
    return "BPF needs root, or CAP_BPF and CAP_PERFMON"
