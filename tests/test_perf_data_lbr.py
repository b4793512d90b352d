"""What `perf record --call-graph lbr` writes on an emulated CPU, where no stack memory is there to judge by."""

import re

from harness import perf_data
from harness.maze import KINDS

WITHIN_REACH = {"fp", "libc", "bare", "skip", "longjmp", "signal"}


def test_mazes_are_never_wrong_and_as_exact_as_with_perf(lbrstack, maze, vm):
    mazes = {kind: maze(kind) for kind in KINDS}
    for kind, built in mazes.items():
        vm.add(built.program, kind)
    runs = " && ".join(f"./{kind} 2 200000" for kind in KINDS)
    vm.run(f"perf record -q -N --no-bpf-event --call-graph lbr -e cycles:u -c 100003 sh -c '{runs}'")
    recording = vm.folder / "perf.data"
    folded = lbrstack.folded(recording)

    for kind, (ours, perfs) in perf_data.scores(mazes, folded, recording).items():
        assert ours.judged >= 50 and ours.wrong == 0 and ours.exact >= perfs.exact, kind
        assert ours.exact >= 99 or kind not in WITHIN_REACH, kind

    # No call leads into a signal handler, so the frames just above it are missing.
    above_handlers = re.findall(r"^signal;.*;raise;(.*?);mz_", folded, re.MULTILINE)
    assert above_handlers and all(frames.startswith("[gap]") for frames in above_handlers)
    assert "Unchecked LBR frames" in lbrstack.run("report", "--process", "bare", recording).stdout
