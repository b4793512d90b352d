"""When samples were taken: the chart, the json's timeline, --time, and trace of a file."""

import re

import pytest

from harness.profiles import SMALL, make_recording, write

TWO_HOURS_EAST = {"TZ": "UTC-2", "LC_ALL": "C.UTF-8"}


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    return make_recording(tmp_path_factory.mktemp("time"))


def burst_samples(lbrstack, made, time, zone="UTC-2"):
    folded = lbrstack.run(
        "report", made, "--format", "folded", "--function", "rebuild_index", "--time", time, env={"TZ": zone}
    )
    return int(folded.stdout.split()[-1]) if folded.stdout else 0


def test_the_chart_points_at_the_burst(lbrstack, made):
    line = lbrstack.run("report", made, "--thread", 100, env=TWO_HOURS_EAST).stdout.splitlines()[2]
    assert re.fullmatch(r"2026-03-01 14:00:00 \|[▁-▅]{37}█[▁-▅]{22}\| 14:00:59, busiest at 37-38 s", line)
    odd = lbrstack.run("report", made, "--thread", 100, "--time", "37.0001234-37.45").stdout.splitlines()[2]
    assert re.search(r"busiest at 37\.4\d{0,2}-37\.4\d{1,2} s$", odd)
    assert lbrstack.run("report", made, env={"LC_ALL": "C"}).stdout.isascii()


def test_the_timeline_adds_up_and_follows_the_filters(lbrstack, made):
    report = lbrstack.json(made)
    assert report["run"]["started"] == "2026-03-01T12:00:00.000000Z"
    assert len(report["timeline"]) == 600 and sum(part["weight"] for part in report["timeline"]) == report["weight"]
    for options in ([], ["--time", "30-"]):
        timeline = lbrstack.json(made, "--function", "rebuild_index", *options)["timeline"]
        assert [(part["start"], part["weight"]) for part in timeline if part["weight"]] == [(37.4, 100), (37.5, 100)]


def test_folded_text_has_no_time(lbrstack):
    small = write(lbrstack.folder, SMALL)
    report = lbrstack.json(small)
    assert report["timeline"] == [] and report["run"]["started"] is None
    for time in ("-3", "1-2", "14:00-14:01"):
        assert "folded text has no times" in lbrstack.run("report", small, "--time", time).stderr
    assert "folded text has no times" in lbrstack.run("trace", small, status=1).stderr


@pytest.mark.parametrize(
    ("time", "count"),
    [
        ("14:00:37.5-14:00:40", 100),
        ("13:59-14:00:37.5", 100),
        ("13:30-", 200),
        ("-14:01", 200),
        ("37.5-14:01", 100),
        ("2026-03-01T12:00:37.5Z-", 100),
        ("2026-03-01T07:00:00-05:00-2026-03-01T07:00:37.5-05:00", 100),
        ("2026-03-01 14:00:37.5,2026-03-02 00:00", 100),
    ],
)
def test_clock_times_choose_samples(lbrstack, made, time, count):
    assert burst_samples(lbrstack, made, time) == count


def test_a_range_may_hold_a_midnight(lbrstack, made):
    assert burst_samples(lbrstack, made, "23:59-00:00:37.5", zone="UTC-12") == 100


@pytest.mark.parametrize("command", ["report", "trace"])
@pytest.mark.parametrize("time", ["61-70", "9:00-10:00", "15:00-", "2025-01-01T10:00-2025-01-01T11:00"])
def test_a_range_outside_the_run_says_when_that_was(lbrstack, made, command, time):
    said = lbrstack.run(command, made, "--time", time, env=TWO_HOURS_EAST).stderr
    assert "outside the run; the run took 60 s, from 2026-03-01 14:00:00.0 to 14:00:59.9" in said
    assert "no sample" not in said


@pytest.mark.parametrize(
    "time", ["25:00-26:00", "14:00", "14:00-14:00", "2026-03-02T10:00-2026-03-01T10:00", "14:00:x-"]
)
def test_a_bad_range_is_refused(lbrstack, made, time):
    assert "14:03:10-14:03:12.5" in lbrstack.run("report", made, "--time", time, status=2).stderr


def test_trace_prints_a_files_events_with_the_filters(lbrstack, made):
    output = lbrstack.run(
        "trace", made, "--function", "rebuild*", "--time", "37.5-", "--clock", env=TWO_HOURS_EAST
    ).stdout
    events = output.split("\n\n")[:-1]
    assert len(events) == 100
    assert re.fullmatch(
        r"14:00:37.500\d+ service 100/100 cpu0 cpu-clock\n +cfi +rebuild_index \(service\)\n.* main .*", events[0]
    )
    for options in (
        ["--thread", 101, "--function", "rebuild*"],
        ["--kernel"],
        ["--state", "blocked"],
        ["--only-event", "cycles"],
    ):
        result = lbrstack.run("trace", made, *options)
        assert not result.stdout and "no event passes the filters" in result.stderr
    assert "is a file" in lbrstack.run("trace", "-F", 99, made, status=2).stderr
    assert "absent.data" in lbrstack.run("trace", "absent.data", status=1).stderr
