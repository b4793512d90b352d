"""`report` as text, tree, folded and json: its options, and what it does with bad input."""

import json
import os
import pty
import re
import subprocess
import time

import pytest

from harness.product import parse_folded
from harness.profiles import HOSTILE, HOSTILE_NAMES, SMALL, write

FORMATS = ["text", "tree", "folded", "json", "svg", "html", "pprof", "firefox"]


@pytest.fixture
def small(tmp_path):
    return write(tmp_path, SMALL)


def test_text_lists_functions_stacks_and_breaks(lbrstack, small):
    result = lbrstack.run("report", small)
    rows = re.findall(r"^ +\S+% +(\d+) +\S+% +(\d+) .* (\S+)$", result.stdout, re.M)
    assert rows[:3] == [("45", "45", "lex"), ("25", "25", "sys_write"), ("20", "45", "render")]
    assert ("0", "40", "parse") in rows
    assert "Why stacks are not complete" in result.stdout
    assert result.stderr.splitlines()[-1].startswith("lbrstack: 100 samples, 85.0% complete")


def test_sort_and_limit(lbrstack, small):
    text = lbrstack.run("report", small, "--sort", "total", "--limit", 2).stdout
    functions = text.partition("and 10 more")[0]
    assert re.findall(r"^ +\S+% +\d+ +\S+% +\d+ .* (\S+)$", functions, re.M) == ["_start", "main"]
    assert "and 10 more" in text


def test_folded_survives_a_round_trip(lbrstack, small):
    assert sorted(lbrstack.folded(small).splitlines()) == sorted(SMALL.splitlines())


def test_json_adds_up(lbrstack, small):
    report = lbrstack.json(small, small)
    counts = [report[key] for key in ("samples", "complete", "lost", "copied", "kernel_only", "unchecked")]
    assert counts == [200, 170, 0, 0, 0, 0]
    assert sum(stack["weight"] for stack in report["stacks"]) == report["weight"] == 200
    assert sum(stack["weight"] for stack in report["stacks"] if stack["complete"]) == report["complete_weight"]
    assert [frame["name"] for frame in report["stacks"][0]["frames"]] == ["_start", "main", "parse", "lex"]
    assert [(thread["comm"], thread["weight"]) for thread in report["threads"]] == [("app", 190), ("worker", 10)]


def test_trees_grow_from_the_root_or_the_leaf(lbrstack, small):
    def rows(*options):
        text = lbrstack.run("report", small, "--format", "tree", *options, env={"LC_ALL": "C"}).stdout
        return [(line[29:], int(line.split()[1])) for line in text.splitlines()[4:]]

    assert rows("--min-percent", 40) == [
        ("app", 95),
        ("_start", 85),
        ("main", 85),
        ("|- render", 45),
        ("`- parse", 40),
    ]
    assert rows("--invert")[:3] == [("|- lex", 45), ("|  |- parse", 40), ("|  |  |- main", 30)]


@pytest.mark.parametrize(
    ("options", "weight"),
    [
        (["--function", "parse"], 40),
        (["--function", "r*"], 55),
        (["--process", "worker"], 5),
        (["--thread", "nobody,a?p"], 95),
        (["--kernel"], 25),
        (["--kernel", "--function", "render"], 25),
        (["--user"], 100),
    ],
)
def test_filters(lbrstack, small, options, weight):
    stacks = parse_folded(lbrstack.folded(small, *options))
    assert sum(weight for _, weight in stacks) == weight == lbrstack.json(small, *options)["samples"]
    in_kernel = {frame.endswith("_[k]") for frames, _ in stacks for frame in frames[1:]}
    assert ("--user" not in options or in_kernel == {False}) and ("--kernel" not in options or in_kernel == {True})


@pytest.mark.parametrize(
    ("name", "start"),
    [
        ("out.txt", b"Profile"),
        ("out.folded", b"app;"),
        ("out.json", b'{"version"'),
        ("out.SVG", b"<?xml"),
        ("out.html", b"<!doctype html>"),
        ("out.pb.gz", b"\x1f\x8b"),
        ("out.firefox.json", b'{"meta"'),
    ],
)
def test_the_output_name_picks_the_format(lbrstack, small, name, start):
    assert lbrstack.run("report", small, "-o", name).stdout == ""
    assert (lbrstack.folder / name).read_bytes().startswith(start)
    lbrstack.run("report", small, "-o", name, "--format", "folded")
    assert (lbrstack.folder / name).read_text().startswith("app;")


@pytest.mark.parametrize("name", [name for name in FORMATS if name != "pprof"])
def test_hostile_names_stay_text(lbrstack, name):
    profile = write(lbrstack.folder, HOSTILE)
    output = lbrstack.run("report", profile, "--format", name, text=False).stdout.decode()
    assert not re.search(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\uffff]", output)
    if name in ("json", "firefox"):
        assert HOSTILE_NAMES[0] in json.dumps(json.loads(output))
    elif name == "folded":
        assert sorted(output.splitlines()) == sorted(HOSTILE.splitlines())
    else:
        assert (HOSTILE_NAMES[0] in output) == (name in ("text", "tree"))


@pytest.mark.parametrize("name", FORMATS)
def test_an_empty_profile_says_why(lbrstack, small, name):
    result = lbrstack.run("report", small, "--function", "absent", "--format", name, "-o", "out")
    assert "no sample passes the filters" in result.stderr


@pytest.mark.parametrize(
    ("options", "advice"),
    [
        (["--function", "pars"], "'*pars*' matches a part"),
        (["--only-cpu", "1"], "folded text has neither"),
        (["--state", "blocked"], "only --off-cpu and --wall"),
    ],
)
def test_a_filter_that_could_never_pass_is_named(lbrstack, small, options, advice):
    assert advice in lbrstack.run("report", small, *options).stderr


def test_the_title_says_whether_samples_were_left_out(lbrstack, small):
    titles = [lbrstack.run("report", small, "--process", name).stdout.splitlines()[0] for name in ("*", "app")]
    assert titles == ["Profile (samples)", "Profile (samples), filtered"]


def test_an_empty_filter_is_refused(lbrstack, small):
    assert "a filter is empty" in lbrstack.run("report", small, "--function", "", status=2).stderr


@pytest.mark.parametrize(
    "options",
    [
        ["--format", "xml"],
        ["--time", "3-1"],
        ["--time", "soon"],
        ["--cpu", "1-"],
        ["--limit", "-1"],
        ["--min-percent", "nan"],
        ["--state", "asleep"],
        ["--group-by", "colour"],
        ["--weight", "heavy"],
        ["--sysroot", "/no/such/folder"],
    ],
)
def test_a_bad_value_is_named(lbrstack, small, options):
    assert options[1] in lbrstack.run("report", small, *options, status=2).stderr


@pytest.mark.parametrize("option", ["-p", "--thread", "--host", "-e", "--function", "--time"])
def test_a_second_filter_does_not_replace_the_first_in_silence(lbrstack, small, option):
    assert '"3-4"' in lbrstack.run("report", small, option, "1-2", option, "3-4", status=2).stderr


def test_groups_add_up(lbrstack, small):
    folded = lbrstack.folded(small, "--group-by", "host", "--group-by", "process", "--process", "worker")
    assert folded == "[unknown];worker-0;start_thread;[gap];lex 5\n"


@pytest.mark.parametrize("command", ["report", "diff", "compare"])
def test_an_input_is_never_replaced(lbrstack, small, command):
    other = write(lbrstack.folder, SMALL, "other")
    assert "which is an input" in lbrstack.run(command, small, other, "-o", "./other", status=2).stderr
    assert other.read_text() == SMALL


@pytest.mark.parametrize("name", ["flame.png", "merged.data", "out.json.gz"])
def test_a_name_that_promises_another_format_is_refused(lbrstack, small, name):
    assert "choose from: text" in lbrstack.run("report", small, "-o", name, status=2).stderr
    assert not (lbrstack.folder / name).exists()
    lbrstack.run("report", small, "-o", name, "--format", "text")


def test_a_hostile_file_name_stays_text_in_a_refusal(lbrstack):
    name = write(lbrstack.folder, SMALL, "a\x1b[2Jb").name
    for words in (["report", name, "-o", name], ["report", "--sysroot", name], ["top", name, "-F", 9]):
        assert "a\\x1b[2Jb" in lbrstack.run(*words, status=2).stderr


def test_help_comes_by_any_usual_way(lbrstack):
    ways = [("report", "--help"), ("report", "-h"), ("help", "report")]
    (text,) = {lbrstack.run(*words).stdout for words in ways}
    assert text.startswith("Usage: lbrstack report")
    assert "did you mean report?" in lbrstack.run("reprot", status=2).stderr


def test_an_unknown_event_lists_the_known_ones(lbrstack, small):
    assert "choose from: samples" in lbrstack.run("report", small, "-e", "cycles", status=1).stderr


def test_a_failed_report_keeps_the_old_output(lbrstack):
    kept = write(lbrstack.folder, "precious", "out.svg")
    broken = write(lbrstack.folder, "app;main 1\napp;main one\n")
    assert "line 2" in lbrstack.run("report", broken, "-o", kept, status=1).stderr
    assert kept.read_text() == "precious"


def test_a_full_disk_is_an_error(lbrstack, small):
    assert "No space left" in lbrstack.run("report", small, "-o", "/dev/full", status=1).stderr


def test_a_binary_format_is_not_written_to_a_terminal(lbrstack, small):
    ours, theirs = pty.openpty()
    with open(ours), open(theirs):
        result = lbrstack.run("report", small, "--format", "pprof", stdout=theirs, status=2)
    assert "name a file with -o" in result.stderr


def test_long_work_shows_progress_on_a_terminal(lbrstack):
    ours, theirs = pty.openpty()
    process = lbrstack.start("report", "-o", "a.txt", "-", stdin=subprocess.PIPE, stderr=theirs, env={"TERM": "xterm"})
    os.close(theirs)
    with open(ours, "rb", buffering=0) as terminal:
        process.stdin.write("app;main 1\n" * 10_000)
        process.stdin.flush()
        time.sleep(1)
        process.communicate("app;main 1\n" * 10_000)
        shown = terminal.read(1 << 16)
    assert re.search(rb"read \d+ samples.*\r\x1b\[Klbrstack: 20000 samples", shown, re.S)


@pytest.mark.parametrize("name", FORMATS)
def test_a_very_deep_stack(lbrstack, name):
    profile = write(lbrstack.folder, "app;" + ";".join(f"f{depth % 5000}" for depth in range(60_000)) + " 1\n")
    assert "1 samples" in lbrstack.run("report", profile, "--format", name, "-o", "out").stderr
