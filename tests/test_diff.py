import json

import pytest

from harness.profiles import HOSTILE, HOSTILE_NAMES, SMALL, write

BEFORE = "app;main;parse 60\napp;main;render 30\napp;main;legacy 10\n"
AFTER = "app;main;parse 200\napp;main;render 650\napp;main;render;cache 150\n"


@pytest.fixture
def pair(tmp_path):
    return write(tmp_path, BEFORE, "before"), write(tmp_path, AFTER, "after")


def changes(lbrstack, *arguments):
    report = json.loads(lbrstack.run("diff", "--format", "json", *arguments).stdout)
    return [(f["name"], round(f["self"]["change"], 6), round(f["total"]["change"], 6)) for f in report["functions"]]


def test_shares_are_normalised_and_ranked(lbrstack, pair):
    expected = [("parse", -40, -40), ("render", 35, 50), ("cache", 15, 15), ("legacy", -10, -10), ("main", 0, 0)]
    assert changes(lbrstack, *pair) == expected
    assert changes(lbrstack, "--sort", "total", *pair)[0] == ("render", 35, 50)


def test_text_shows_what_came_and_went(lbrstack, pair):
    rows = {line.split()[-1]: line.split()[:3] for line in lbrstack.run("diff", *pair).stdout.splitlines() if line}
    assert rows["cache"] == ["-", "15.00%", "+15.00"]
    assert rows["legacy"] == ["10.00%", "-", "-10.00"]


def test_many_files_merge_into_a_side(lbrstack, pair):
    before, after = pair
    assert {change[1:] for change in changes(lbrstack, "--before", before, after, "--after", after, before)} == {(0, 0)}


def test_a_file_from_windows_reads_like_a_clean_one(lbrstack):
    clean = write(lbrstack.folder, SMALL)
    saved = write(lbrstack.folder, "\ufeff" + SMALL.replace("\n", "\r\n\r\n"), "saved")
    assert changes(lbrstack, clean, saved) == changes(lbrstack, clean, clean)


def test_renamed_programs_line_up_in_the_graph(lbrstack, pair):
    renamed = write(lbrstack.folder, AFTER.replace("app;", "app-v2;"))
    picture = lbrstack.run("diff", pair[0], renamed, "--format", "svg").stdout
    assert "<title>parse (60.00% to 20.00%, -40.00 points)</title>" in picture


def test_an_inverted_graph_starts_with_the_leaves(lbrstack, pair):
    picture = lbrstack.run("diff", *pair, "--format", "svg", "--invert").stdout
    assert "<title>render (30.00% to 65.00%, +35.00 points)</title>" in picture


def test_hostile_names_stay_text(lbrstack, pair):
    text = lbrstack.run("diff", pair[0], write(lbrstack.folder, HOSTILE)).stdout
    assert "\x1b" not in text and HOSTILE_NAMES[4] in text


def test_bad_input(lbrstack, pair):
    broken = write(lbrstack.folder, "app;main 1\n\napp;main\n")
    assert f"{broken}, line 3" in lbrstack.run("diff", pair[0], broken, status=1).stderr
    assert "name two profiles" in lbrstack.run("diff", pair[0], status=2).stderr
    assert "--before and --after" in lbrstack.run("diff", *pair, broken, status=2).stderr
    assert "text, json, svg, html" in lbrstack.run("diff", *pair, "-o", "out.pb.gz", status=2).stderr
    assert "no sample passes" in lbrstack.run("diff", *pair, "--function", "cache").stderr
