"""Each number means what a reader takes it to mean."""

import json
import re

import pytest

from harness.naming import run

pytestmark = pytest.mark.bpf


@pytest.mark.parametrize("options", [["-e", "page-faults,page-faults"], ["-e", "page-faults", "-e", "page-faults"]])
def test_an_event_that_is_given_twice_counts_once(lbrstack, options):
    once, twice = (
        lbrstack.json(lbrstack.record(*events, "-c", 1, "--no-debug-info", "--", "true"))["samples"]
        for events in (["-e", "page-faults"], options)
    )
    assert once > 20 and twice == pytest.approx(once, rel=0.3)


def test_a_probe_that_is_given_twice_counts_once(lbrstack, compile_program):
    sleepy = compile_program("sleepy.c")
    lbrstack.record(*["--probe=syscall:getppid", f"--probe=uprobe:{sleepy}:probed"] * 2, "--", sleepy, "calls", 5)
    assert [event["samples"] for event in lbrstack.json()["events"]] == [10, 10]


def test_an_unnamed_caller_is_not_shown_as_unnamed_time(lbrstack, compile_program, tmp_path):
    run("strip", "--strip-symbol=call_in_two_processes", "-o", tmp_path / "app", compile_program("sleepy.c", "-g0"))
    lbrstack.record("--probe=uprobe:./app:probed", "--", "./app", "calls", 5)
    assert re.search(r"unnamed functions.*\n +0\.00% +0  app \(on 100\.00% of stacks\)", lbrstack.run("report").stdout)


def test_all_of_compares_columns_are_shares_of_all_samples(lbrstack, compile_program):
    """The loader and the threads have no main."""
    lbrstack.record("--compare", "-e", "page-faults", "-c", 1, "--", compile_program("sleepy.c"), "naps")
    report = json.loads(lbrstack.run("compare", "lbrstack.data", "--format", "json").stdout)
    shown = re.search(r"^Merged +\S+ +([\d.]+)%", lbrstack.run("compare", "lbrstack.data").stdout, re.MULTILINE)
    assert float(shown[1]) == pytest.approx(100 * report["with_main"] / report["weight"], abs=0.11)
    assert float(shown[1]) < 100
