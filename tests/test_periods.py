"""Samples that stand for different amounts, and the idle task's, in perf.data."""

import struct

import pytest

from harness.perf_data import PerfData, chain, record

KERNEL = 0xFFFFFFFF81000000


def write_samples(lbrstack, periods):
    """Ten samples of the idle task, and ten of process 7."""
    data = PerfData()
    data.add(3, struct.pack("<II8s", 7, 7, b"worker"))
    for pid, period in zip((0, 7), periods):
        for _ in range(10):
            data.time += 1000
            data.records.append(
                record(9, struct.pack("<QQIIQQ", 1, KERNEL, pid, pid, data.time, period) + chain(), misc=1)
            )
    (lbrstack.folder / "perf.data").write_bytes(data.as_file())


def weights(folded):
    return {line.split(";")[0]: int(line.split()[-1]) for line in folded.splitlines()}


def test_folded_counts_stay_and_stderr_names_the_remedy(lbrstack):
    write_samples(lbrstack, (1, 99))
    result = lbrstack.run("report", "--format", "folded", "perf.data")
    assert weights(result.stdout) == {"swapper": 10, "worker": 10}
    assert "swapper has 50.0% of the samples and 1.0% of the events; use --weight period" in result.stderr
    assert weights(lbrstack.folded("--weight", "period", "perf.data")) == {"swapper": 10, "worker": 990}


@pytest.mark.parametrize(
    "periods, options", [((100, 110), []), ((1, 99), ["--weight", "samples"]), ((1, 99), ["--weight", "period"])]
)
def test_no_warning_for_a_small_difference_or_a_chosen_weight(lbrstack, periods, options):
    write_samples(lbrstack, periods)
    assert "mislead" not in lbrstack.run("report", "--format", "folded", *options, "perf.data").stderr
