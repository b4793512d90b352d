"""Replays the fuzzers' seeds and findings, and feeds the product files that are cut or flipped."""

import random
import resource
import subprocess

import pytest

from fuzz.seeds import SEEDS, write_seeds
from harness import BUILD, TESTS, WIDE, perf_data

MUTANTS_OF_EACH_FORMAT = 500 if WIDE else 150


@pytest.mark.parametrize("fuzzer", SEEDS)
def test_seeds_and_findings_replay_cleanly(tmp_path, fuzzer):
    write_seeds(fuzzer, tmp_path)
    inputs = [*tmp_path.iterdir(), *(TESTS / "fuzz" / "findings" / fuzzer).glob("*")]
    result = subprocess.run([BUILD / "replay" / fuzzer, *inputs], capture_output=True, text=True)
    assert inputs and result.returncode == 0, result.stdout + result.stderr


def mutate(rng, original):
    if rng.random() < 0.3:
        return original[: rng.randrange(len(original))]
    mutant = bytearray(original)
    for _ in range(rng.choice([1, 2, 8, 32])):
        # Headers are a small part of a file, and decide the most.
        end = len(mutant) if rng.random() < 0.7 else min(len(mutant), 512)
        mutant[rng.randrange(end)] ^= 1 << rng.randrange(8)
    return mutant


def cap_memory():
    resource.setrlimit(resource.RLIMIT_AS, (2 << 30, 2 << 30))


def check_mutants(lbrstack, originals):
    rng = random.Random(1)
    results = 0
    for number in range(MUTANTS_OF_EACH_FORMAT):
        (lbrstack.folder / "mutant").write_bytes(mutate(rng, originals[number % len(originals)]))
        result = lbrstack.run(
            "report", "--format", "folded", "mutant", status=None, timeout=10, preexec_fn=cap_memory, errors="replace"
        )
        last_line = result.stderr.splitlines()[-1:]
        assert result.returncode in (0, 1) and last_line, f"mutant {number}: {result.returncode} {result.stderr}"
        assert ("mutant" if result.returncode else " samples, ") in last_line[0], f"mutant {number}"
        results += result.returncode == 0
    assert results > MUTANTS_OF_EACH_FORMAT / 2


def test_damaged_recordings_give_a_result_or_a_clear_error(lbrstack):
    check_mutants(lbrstack, [path.read_bytes() for path in sorted((TESTS / "recordings").glob("*.data"))])


@pytest.mark.bpf
def test_damaged_perf_data_gives_a_result_or_a_clear_error(lbrstack, maze):
    originals = [example.as_pipe() for example in perf_data.examples()]
    for flags in ["-g"], ["--all-user", "--call-graph", "dwarf,2048"], ["--all-user", "--call-graph", "dwarf,2048", "-z"]:
        perf_data.perf_record(lbrstack.folder, *flags, maze("mixed").program, "1", "2000000")
        originals += [(lbrstack.folder / "perf.data").read_bytes()] * 2
    check_mutants(lbrstack, originals)
