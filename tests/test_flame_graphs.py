"""The html and svg flame graphs, in headless Chromium. Screenshots stay in each test's folder."""

import re
import shutil

import pytest

from harness.browser import Browser
from harness.product import parse_folded
from harness.profiles import HOSTILE, HOSTILE_NAMES, SMALL, make_recording, write
from harness.programs import PROGRAMS
from harness.stacks import wait_until

ROW_HEIGHT = 19


@pytest.fixture(scope="module")
def chromium(tmp_path_factory):
    if not shutil.which("chromium"):
        pytest.skip("chromium is not installed")
    browser = Browser(tmp_path_factory.mktemp("chromium"))
    yield browser
    browser.close()


@pytest.fixture
def show(chromium, lbrstack):
    """show("html", FOLDED...) opens a report of one profile, or the diff of two."""

    def open_page(suffix, *profiles, options=()):
        files = [write(lbrstack.folder, text, f"{index}.folded") for index, text in enumerate(profiles)]
        lbrstack.run("report" if len(files) == 1 else "diff", *files, *options, "-o", f"page.{suffix}")
        chromium.open(lbrstack.folder / f"page.{suffix}")
        return chromium

    yield open_page
    chromium.screenshot(lbrstack.folder / "page.png")
    assert chromium.errors == [] and chromium.requests == []


def point(page, across, row):
    canvas = page.bounds("#graph")
    return canvas["x"] + across * canvas["width"], canvas["y"] + (row + 0.5) * ROW_HEIGHT


def name_at(page, across, row):
    page.hover(*point(page, across, row))
    return None if page.evaluate("document.getElementById('tooltip').hidden") else page.text("#tooltip b")


def colour_at(page, across, row):
    x, y = f"{across} * document.getElementById('graph').width", row * ROW_HEIGHT + 2
    return page.evaluate(f"[...document.getElementById('graph').getContext('2d').getImageData({x}, {y}, 1, 1).data]")


def test_html_zooms(show):
    page = show("html", SMALL)
    assert [name_at(page, across, 4) for across in (0.01, 0.39, 0.41, 0.84)] == ["parse", "parse", "render", "render"]
    page.click_at(*point(page, 0.2, 4))
    assert page.text("#focus") == "parse: 40.00% (40 samples)"
    assert [name_at(page, across, 5) for across in (0.7, 0.8)] == ["lex", "parse"]
    page.press("ArrowRight")
    assert page.text("#focus").startswith("render: 45.00%")
    page.click("#reset")
    assert page.text("#focus").startswith("all: 100.00%")


def test_html_searches(show):
    page = show("html", SMALL)
    plain = colour_at(page, 0.2, 4)
    page.press("/")
    page.type("^pars")
    assert page.text("#matched") == "Matched: 40.00% (40 samples)"
    assert colour_at(page, 0.2, 4) != plain
    assert page.text("#functions") == "0.00%40.00%parse"
    page.press("Escape")
    assert colour_at(page, 0.2, 4) == plain
    page.click("#functions tr")
    assert page.text("#matched") == "Matched: 45.00% (45 samples)"


def test_html_inverts(show):
    page = show("html", SMALL)
    page.click("label:has(#from-leaf)")
    assert [name_at(page, 0.01, row) for row in (1, 2, 3)] == ["lex", "[gap]", "start_thread"]
    page.click_at(*point(page, 0.3, 2))
    assert page.text("#focus") == "parse: 40.00% (40 samples)"


def test_html_colours_by_library_or_source(show):
    page = show("html", SMALL)
    assert page.text("#legend") == "[kernel]"
    by_library = colour_at(page, 0.5, 3)
    assert colour_at(page, 0.5, 6) != by_library
    page.click("label:has(#by-source)")
    assert "lbr" in page.text("#legend") and colour_at(page, 0.5, 3) != by_library


@pytest.mark.bpf
def test_html_switches_between_the_sets_of_frames(chromium, lbrstack):
    command = ["/usr/bin/python3", PROGRAMS / "python" / "cases.py", "method"]
    recording = lbrstack.record("--no-debug-info", "--probe", "syscall:getpriority", "--", *command)
    lbrstack.run("report", recording, "-o", "page.html")
    chromium.open(lbrstack.folder / "page.html")
    for name in ("mixed", "script", "native", "all"):
        if name != "mixed":
            chromium.click(f"label:has(#frames-{name})")
        ((frames, _),) = parse_folded(lbrstack.folded("--frames", name, recording))
        shown = frames[:20]
        assert [name_at(chromium, 0.5, row + 1) for row in range(len(shown))] == shown
    assert chromium.errors == []


def test_html_sets_truncated_stacks_apart(show):
    page = show("html", SMALL)
    assert name_at(page, 0.9, 2) == "[truncated]"
    assert name_at(page, 0.852, 2) is None
    assert name_at(page, 0.9, 4) == "round" and "root of these stacks is missing" in page.text("#tooltip")
    assert "Remedy" in page.text("#truncations")


def test_html_keeps_hostile_names_as_text(show):
    page = show("html", HOSTILE)
    shown = {name_at(page, (index + 0.5) / len(HOSTILE_NAMES), 3) for index in range(len(HOSTILE_NAMES))}
    assert shown == {name.replace("\\x3b", ";") for name in HOSTILE_NAMES}
    assert page.evaluate("document.querySelectorAll('img, script').length") == 3


def test_html_of_an_empty_profile_says_why(show):
    page = show("html", SMALL, options=["--process", "nobody"])
    page.click("label:has(#from-leaf)")
    assert "no sample passes the filters" in page.text("#caption")


def test_html_diff_is_red_where_it_grew(show):
    page = show("html", "app;main;grown 1\napp;main;vanished 3\n", "app;main;grown 500\n")
    grown, vanished = colour_at(page, 0.5, 3), colour_at(page, 0.9, 3)
    assert grown[0] > grown[2] and vanished[0] < vanished[2]
    assert name_at(page, 0.9, 3) == "vanished" and "75.00% → 0.00% (-75.00 points)" in page.text("#tooltip")


def test_a_small_change_is_pale_even_if_it_is_the_largest(show):
    slight, strong = ("app;a 50\napp;b 50\n", "app;a 51\napp;b 49\n"), ("app;a 50\napp;b 50\n", "app;a 70\napp;b 30\n")
    assert colour_at(show("html", *slight), 0.3, 2)[1] > colour_at(show("html", *strong), 0.3, 2)[1] + 50
    assert "grown by 20 points" in show("html", *strong).text("#legend")
    fill = "document.querySelector('[data-name=a] rect').getAttribute('fill')"
    greens = [int(show("svg", *sides).evaluate(fill)[3:5], 16) for sides in (slight, strong)]
    assert greens[0] > greens[1] + 50


def test_html_table_cuts_a_long_name_before_its_offset(show):
    page = show("html", f"app;lib{'long' * 30}.so+0x1a2b40 1\n")
    offset, table = page.bounds("#functions span + span"), page.bounds("#functions")
    assert page.text("#functions span + span") == "+0x1a2b40"
    assert offset["width"] > 50 and offset["right"] <= table["right"]


# The first and the last of the heat map's pixels that are deep red, as the eye would find them.
FIND_HOT_SPOT = """(() => {
  const canvas = document.getElementById("heat-map"), { x, y } = canvas.getBoundingClientRect();
  const pixels = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height).data, hot = [];
  for (let at = 0; 4 * at < pixels.length; at++) {
    if (pixels[4 * at] > 200 && pixels[4 * at + 1] < 90 && pixels[4 * at + 3] > 180) hot.push(at);
  }
  return [hot[0], hot.at(-1)].map((at) => [x + (at % canvas.width) + 0.5, y + Math.floor(at / canvas.width) + 0.5]);
})()"""


@pytest.fixture
def burst_page(show, chromium, lbrstack):
    """A minute of four threads, and 200 ms of rebuild_index from 37.4 s on."""
    lbrstack.run("report", make_recording(lbrstack.folder), "-o", "page.html", env={"TZ": "UTC-2"})
    chromium.open(lbrstack.folder / "page.html")
    return chromium


def drag_over_hot_spot(page, **options):
    (left, top), (right, bottom) = page.evaluate(FIND_HOT_SPOT)
    page.drag(((left + right) / 2, top), ((left + right) / 2, bottom), **options)


def test_dragging_on_the_heat_map_finds_a_burst(burst_page, lbrstack):
    page = burst_page
    assert name_at(page, 0.3, 3) != "rebuild_index"
    drag_over_hot_spot(page)
    assert page.text("#chosen") == "14:00:37.40 to 14:00:37.60 --time 37.4-37.6"
    assert name_at(page, 0.3, 3) == "rebuild_index"
    report = lbrstack.json("made.data", "--time", "37.4-37.6")
    share = 100 * report["functions"][0]["self"] / report["weight"]
    assert page.text("#focus") == f"all: 100.00% ({report['weight']} samples)"
    assert page.text("#functions tr") == f"{share:.2f}%{share:.2f}%rebuild_index"
    page.click("#whole-run")
    assert name_at(page, 0.3, 3) != "rebuild_index"


def test_a_second_range_gives_the_difference(burst_page):
    page, box = burst_page, burst_page.bounds("#heat-map")
    page.drag((box["x"] + 20, box["y"] + 50), (box["x"] + 200, box["y"] + 50))
    page.click("#compare")
    drag_over_hot_spot(page)
    assert name_at(page, 0.2, 3) == "rebuild_index" and re.search(r"0.00% → \S+ \(\+[67]\d", page.text("#tooltip"))
    red, _, blue, _ = colour_at(page, 0.2, 3)
    assert red > blue + 50


def test_a_threads_timeline_chooses_the_thread_and_the_time(burst_page):
    page, box = burst_page, burst_page.bounds("#lanes")
    page.click_at(box["x"] + 10, box["y"] + 22)
    burst = (box["x"] + 150 + (box["width"] - 150) * 37.5 / 60, box["y"] + 22)
    page.click_at(*burst)
    assert page.text("#chosen").endswith("--time 37.4-37.6Only service 100")
    assert page.text("#functions tr") == "100.00%100.00%rebuild_index"


def test_a_search_shows_when_its_matches_ran(burst_page):
    page = burst_page
    page.press("/")
    page.type("rebuild")
    wait_until(lambda: page.text("#chosen").startswith("Matches"))
    drag_over_hot_spot(page)
    assert page.text("#chosen").endswith("--time 37.4-37.6") and page.text("#matched").endswith("(200 samples)")


def test_svg_zooms_and_searches(show):
    page = show("svg", SMALL)
    whole = page.bounds("[data-name=all] rect")["width"]
    assert page.bounds("[data-name=render] rect")["width"] == pytest.approx(0.45 * whole, abs=1)
    page.click("[data-name=render] rect")
    assert page.bounds("[data-name=write] rect")["width"] == pytest.approx(25 / 45 * whole, abs=1)
    assert page.bounds("[data-name=parse] rect")["width"] == 0
    page.click("#reset")
    assert page.bounds("[data-name=parse] rect")["width"] == pytest.approx(0.4 * whole, abs=1)
    page.answer = "parse|lex"
    page.click("#search")
    assert page.text("#matched") == "Matched: 45.00%"
    assert page.evaluate("document.querySelectorAll('.match').length") == 6


def test_svg_keeps_hostile_names_as_text(show):
    page = show("svg", HOSTILE)
    shown = page.evaluate("[...document.querySelectorAll('[data-depth=\"3\"]')].map((frame) => frame.dataset.name)")
    assert set(shown) == {name.replace("\\x3b", ";") for name in HOSTILE_NAMES}
    assert page.evaluate("document.querySelectorAll('img, script, parsererror').length") == 1


def test_svg_of_an_empty_profile_says_why(show):
    assert "no sample passes the filters" in show("svg", SMALL, options=["--process", "nobody"]).text("svg")
