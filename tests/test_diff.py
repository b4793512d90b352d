import json
import random
import re
from collections import Counter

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
    empty = lbrstack.run("diff", *pair, "--function", "cache")
    assert "the before side is empty" in empty.stderr and "nothing to compare" in empty.stdout


def significant(lbrstack, *arguments):
    report = json.loads(lbrstack.run("diff", "--format", "json", *arguments).stdout)
    marks = [f["self"]["significant"] or f["total"]["significant"] for f in report["functions"]]
    assert marks == sorted(marks, reverse=True)
    return [f["name"] for f, mark in zip(report["functions"], marks) if mark]


def drawn_run(folder, name, chance, hot=0.2, samples=10_000, functions=300):
    """A run in which `hot` takes that much time beside 0.8 for the rest, sampled at random."""
    rest = [1 / rank for rank in range(1, functions)]
    stacks = ["app;main;hot", *(f"app;main;part{index % 7};f{index}" for index in range(len(rest)))]
    counts = Counter(chance.choices(stacks, [hot * sum(rest) / 0.8, *rest], k=samples))
    return write(folder, "".join(f"{stack} {count}\n" for stack, count in counts.items()), name)


def test_noise_is_not_significant_and_a_slower_function_is(lbrstack, tmp_path):
    chance, alarms, finds = random.Random(1), 0, 0
    for _ in range(20):
        first, second, slower = (drawn_run(tmp_path, name, chance, hot) for name, hot in zip("abc", (0.2, 0.2, 0.25)))
        alarms += bool(significant(lbrstack, first, second))
        finds += "hot" in significant(lbrstack, first, slower)
    assert alarms <= 1 and finds >= 19


def test_several_runs_a_side_are_judged_by_their_spread(lbrstack, tmp_path):
    chance = random.Random(2)

    def side(name, *hots):
        return [f"--{name}", *(drawn_run(tmp_path, f"{name}{index}", chance, hot) for index, hot in enumerate(hots))]

    assert "hot" in significant(lbrstack, *side("before", 0.2, 0.2, 0.2), *side("after", 0.25, 0.25, 0.25))
    assert not significant(lbrstack, *side("before", 0.1, 0.2, 0.3), *side("after", 0.15, 0.25, 0.35))


def test_a_small_clump_of_samples_is_not_significant(lbrstack, tmp_path):
    plain = write(tmp_path, "app;main;work 10000\n", "plain")
    for extra, expected in (("atoi 30", False), ("atoi 70", True), ("softirq_[k] 70", False)):
        other = write(tmp_path, f"app;main;work 10000\napp;main;{extra}\n")
        assert bool({"atoi", "softirq"} & set(significant(lbrstack, plain, other))) == expected


def test_absolute_shows_what_shares_hide(lbrstack, tmp_path):
    before = write(tmp_path, "app;main;parse 3000\napp;main;render 1000\n", "before")
    after = write(tmp_path, "app;main;parse 6000\napp;main;render 2000\n", "after")
    assert not significant(lbrstack, before, after)
    text = lbrstack.run("diff", before, after).stdout
    assert re.search(r"3000 +6000 +\+100.0% +parse", text) and "add --absolute" in text
    assert significant(lbrstack, "--absolute", before, after) == ["parse", "render", "main"]
    assert changes(lbrstack, "--absolute", "--before", before, before, "--after", after)[0] == ("parse", 3000, 3000)
    assert (
        "(75.00% to 150.00%, +75.00 points)"
        in lbrstack.run("diff", "--absolute", before, after, "--format", "svg").stdout
    )


def test_different_programs_get_a_warning(lbrstack, pair):
    assert "cannot be matched" in lbrstack.run("diff", pair[0], write(lbrstack.folder, "app;main;other 9\n")).stderr
    assert "cannot be matched" not in lbrstack.run("diff", *pair).stderr


@pytest.mark.bpf
def test_two_stripped_builds_get_a_warning(lbrstack, compile_program):
    old, new = (compile_program("shop.c", "-s", level) for level in ("-O1", "-O2"))
    first, second, other = (
        lbrstack.record("--", program, "batch", 500, 0, output=f"{index}.data")
        for index, program in enumerate((old, old, new))
    )
    assert "the builds differ" in lbrstack.run("diff", first, other).stderr
    assert not [name for name in significant(lbrstack, first, other) if "+0x" in name]
    assert "cannot be matched" not in lbrstack.run("diff", first, second).stderr
