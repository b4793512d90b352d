"""pprof and firefox output, from real recordings, as their readers see it."""

import collections
import json
import re
import shutil
import subprocess

import pytest

from harness.product import Lbrstack, parse_folded
from harness.profiles import HOSTILE, write

pytestmark = pytest.mark.bpf
needs_go = pytest.mark.skipif(not shutil.which("go"), reason="go is not installed")

# The columns of each table in version 48 of the Firefox Profiler's processed format, after its
# src/types/profile.js and docs-developer/CHANGELOG-formats.md. A name is the table that the column
# indexes, and the values after it are those that it may hold instead.
NUMBER = (int, float)
FIREFOX_48 = {
    "samples": {"stack": ["stackTable", None], "time": NUMBER, "weight": NUMBER},
    "stackTable": {"frame": ["frameTable"], "prefix": ["stackTable", None], "category": ["categories"], "subcategory": int},
    "frameTable": {
        "address": int,
        "inlineDepth": int,
        "category": ["categories", None],
        "subcategory": int,
        "func": ["funcTable"],
        "nativeSymbol": ["nativeSymbols", None],
        "innerWindowID": int,
        "implementation": ["stringArray", None],
        "line": type(None),
        "column": type(None),
    },
    "funcTable": {
        "name": ["stringArray"],
        "isJS": bool,
        "relevantForJS": bool,
        "resource": ["resourceTable", -1],
        "fileName": ["stringArray", None],
        "lineNumber": type(None),
        "columnNumber": type(None),
    },
    "resourceTable": {"lib": ["libs", None], "name": ["stringArray"], "host": ["stringArray", None], "type": int},
    "nativeSymbols": {"libIndex": ["libs"], "address": int, "name": ["stringArray"], "functionSize": int},
    "markers": {"data": dict, "name": ["stringArray"], "startTime": NUMBER, "endTime": NUMBER, "phase": int, "category": int},
}
FIREFOX_48_THREAD = {
    "processType": str,
    "processStartupTime": NUMBER,
    "processShutdownTime": type(None),
    "registerTime": NUMBER,
    "unregisterTime": type(None),
    "pausedRanges": list,
    "name": str,
    "isMainThread": bool,
    "pid": str,
    "tid": (int, str),
}
FIREFOX_48_META = {
    "interval": NUMBER,
    "startTime": NUMBER,
    "processType": int,
    "product": str,
    "stackwalk": int,
    "version": int,
    "markerSchema": list,
}


@pytest.fixture(scope="module")
def recordings(tmp_path_factory, maze):
    product = Lbrstack(tmp_path_factory.mktemp("recordings"))
    twice = ["sh", "-c", '"$0" 2 8000000 3000; "$0" 2 8000000 3000', maze("libc").program]
    modes = {"cpu": [], "off_cpu": ["--off-cpu"], "wall": ["--wall"]}
    return {name: product.record(*flags, "--", *twice, output=name) for name, flags in modes.items()}


def pprof(lbrstack, *options):
    result = subprocess.run(["go", "tool", "pprof", *options, "out.pb.gz"], cwd=lbrstack.folder, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return result.stdout


def pprof_top(lbrstack, *options):
    table = pprof(lbrstack, "-top", "-nodefraction=0", "-nodecount=100000", *options)
    rows = re.findall(r"^ *([\d.]+)\w* +\S+% +\S+% +([\d.]+)\w* +\S+%  (.*?)(?: \((?:partial-)?inline\))?$", table, re.M)
    return {name: (float(flat), float(cumulative)) for flat, cumulative, name in rows}


def totals_of_folded(folded):
    totals = collections.defaultdict(lambda: [0, 0])
    for frames, weight in parse_folded(folded):
        names = [frame.removesuffix("_[k]") for frame in frames[1:]]
        totals[names[-1]][0] += weight
        for name in set(names):
            totals[name][1] += weight
    return {name: tuple(pair) for name, pair in totals.items()}


@needs_go
def test_pprof_agrees_with_our_totals(lbrstack, recordings):
    lbrstack.run("report", recordings["cpu"], "-o", "out.pb.gz")
    theirs = pprof_top(lbrstack, "-sample_index=samples")
    assert theirs == totals_of_folded(lbrstack.folded(recordings["cpu"]))
    assert theirs["main"][1] > 20


@needs_go
@pytest.mark.parametrize("mode", ["off_cpu", "wall"])
def test_pprof_has_a_sample_type_for_each_kind_of_time(lbrstack, recordings, mode):
    lbrstack.run("report", recordings[mode], "-o", "out.pb.gz")
    assert f"Type: {mode}" in pprof(lbrstack, "-top")
    ours = {function["name"]: function["total"] for function in lbrstack.json(recordings[mode])["functions"]}
    assert pprof_top(lbrstack, "-unit=us")["mz_leaf_0"][1] == pytest.approx(ours["mz_leaf_0"], abs=1)


@needs_go
def test_pprof_has_build_ids_and_labels(lbrstack, recordings, maze):
    lbrstack.run("report", recordings["cpu"], "-o", "out.pb.gz")
    notes = subprocess.check_output(["readelf", "-n", maze("libc").program], text=True)
    raw = pprof(lbrstack, "-raw")
    assert re.search(r"Build ID: (\w+)", notes)[1] in raw
    assert "thread:[maze]" in raw and "process:[maze]" in raw


@needs_go
def test_pprof_lasts_as_long_as_the_time_range(lbrstack, recordings):
    lbrstack.run("report", recordings["cpu"], "--time", "10ms-30ms", "-o", "out.pb.gz")
    assert "Duration: 20ms" in pprof(lbrstack, "-raw")


@needs_go
def test_pprof_reads_hostile_names(lbrstack):
    lbrstack.run("report", write(lbrstack.folder, HOSTILE), "-o", "out.pb.gz")
    assert pprof_top(lbrstack)["new\\x0aline\\x0d"] == (1, 1)


def check_firefox_thread(profile, thread):
    sizes = {name: thread[name]["length"] for name in FIREFOX_48}
    sizes.update(stringArray=len(thread["stringArray"]), libs=len(profile["libs"]), categories=len(profile["meta"]["categories"]))
    assert all(isinstance(thread[key], kind) for key, kind in FIREFOX_48_THREAD.items())
    for table, columns in FIREFOX_48.items():
        assert set(thread[table]) - {"length", "weightType"} == set(columns)
        for column, kind in columns.items():
            assert len(thread[table][column]) == sizes[table]
            for value in thread[table][column]:
                assert value in kind[1:] or 0 <= value < sizes[kind[0]] if isinstance(kind, list) else isinstance(value, kind)
    assert all(prefix is None or prefix < row for row, prefix in enumerate(thread["stackTable"]["prefix"]))
    assert thread["samples"]["time"] == sorted(thread["samples"]["time"]) and thread["samples"]["time"][0] >= 0


def firefox_stacks(thread):
    for stack, weight in zip(thread["samples"]["stack"], thread["samples"]["weight"]):
        names = []
        while stack is not None:
            function = thread["frameTable"]["func"][thread["stackTable"]["frame"][stack]]
            names.insert(0, thread["stringArray"][thread["funcTable"]["name"][function]])
            stack = thread["stackTable"]["prefix"][stack]
        yield ";".join(names), weight


@pytest.mark.parametrize(("mode", "weight_type", "scale"), [("cpu", "samples", 1), ("wall", "tracing-ms", 1000)])
def test_firefox_follows_the_version_that_it_declares(lbrstack, recordings, mode, weight_type, scale):
    weighing = ["--weight", "samples"] if mode == "cpu" else []
    profile = json.loads(lbrstack.run("report", recordings[mode], "--format", "firefox", *weighing).stdout)
    assert profile["meta"]["preprocessedProfileVersion"] == 48
    assert all(isinstance(profile["meta"][key], kind) for key, kind in FIREFOX_48_META.items())
    assert "grey" in [category["color"] for category in profile["meta"]["categories"]]
    assert len({thread["tid"] for thread in profile["threads"] if thread["name"] == "maze"}) == 2

    theirs, ours = collections.Counter(), collections.Counter()
    for thread in profile["threads"]:
        check_firefox_thread(profile, thread)
        assert thread["samples"]["weightType"] == weight_type
        for stack, weight in firefox_stacks(thread):
            theirs[stack] += weight * scale
    for frames, weight in parse_folded(lbrstack.folded(recordings[mode])):
        ours[";".join(frames[1:]).replace("_[k]", "")] += weight
    assert theirs == pytest.approx(ours, abs=0 if mode == "cpu" else 2)


def test_filters_divide_a_recording(lbrstack, recordings):
    def samples(*options):
        return lbrstack.json(recordings["cpu"], *options)["samples"]

    report = lbrstack.json(recordings["cpu"])
    middle = report["run"]["seconds"] / 2
    assert 0 < samples("--time", f"-{middle}") == report["samples"] - samples("--time", f"{middle}s-1h") < report["samples"]
    assert samples("--cpu", "0") + samples("--cpu", "1-9999") == report["samples"]
    assert sum(samples("--pid", pid) for pid in {thread["pid"] for thread in report["threads"]}) == report["samples"]


def test_a_recording_equals_its_own_folded_text(lbrstack, recordings):
    folded = write(lbrstack.folder, lbrstack.folded(recordings["cpu"]))
    diff = json.loads(lbrstack.run("diff", folded, recordings["cpu"], "--weight", "samples", "--format", "json").stdout)
    assert {(function["self"]["change"], function["total"]["change"]) for function in diff["functions"]} == {(0, 0)}
