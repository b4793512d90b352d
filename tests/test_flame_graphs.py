"""The html and svg flame graphs, in headless Chromium. Screenshots stay in each test's folder."""

import shutil

import pytest

from harness.browser import Browser
from harness.profiles import HOSTILE, HOSTILE_NAMES, SMALL, write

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
