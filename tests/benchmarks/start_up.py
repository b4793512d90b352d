"""What it costs to record anything at all: time beside perf's, and memory with the BPF maps."""

import re

from harness.measure import benchmark, median_costs, peak_megabytes, perf_record
from harness.product import BINARY

# The recorder is this shell's parent. Maps that it has mapped count twice, which errs on the safe side.
SCRIPT = "/usr/bin/python3 -c 'import json, ssl; sum(i * i for i in range(30000000))'; cat /proc/$PPID/fdinfo/* || true"

with benchmark() as card:
    commands = [[BINARY, "record", "--", "true"], perf_record("--", "true"), perf_record("--no-bpf-event", "--", "true")]
    ours, peer, lean_peer = median_costs(commands, 11)
    detail = f"{ours.wall:.3f} s, perf {peer.wall:.3f} s (with --no-bpf-event {lean_peer.wall:.3f} s)"
    card.at_most("record -- true: time / perf's", ours.wall / peer.wall, 1, detail)

    resident, descriptors = peak_megabytes([BINARY, "record", "--", "sh", "-c", SCRIPT])
    kernel = sum(map(int, re.findall(r"memlock:\s*(\d+)", descriptors))) / 1e6
    assert kernel, "the recorder held no BPF object"
    peer_resident, _ = peak_megabytes(perf_record("-g", "--", "sh", "-c", SCRIPT))
    detail = f"{resident:.1f} resident + {kernel:.1f} BPF; perf -g {peer_resident:.1f} resident"
    card.at_most("recording python3: megabytes", resident + kernel, 50, detail)
