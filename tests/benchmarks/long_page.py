"""The html page for ten minutes at 999 Hz on 16 threads: how soon it is ready, and how fast it reacts."""

import statistics
import subprocess
from pathlib import Path

from harness import BUILD
from harness.browser import Browser
from harness.measure import Cost, benchmark, cost_of, words
from harness.product import BINARY

ROUNDS = 3
PAINTED = "new Promise((done) => requestAnimationFrame(() => setTimeout(() => done(performance.now() / 1000))))"


def clocks(browser: Browser) -> Cost:
    """Since the start of the navigation. The CPU time is that of the page's thread."""
    wall = browser.evaluate(PAINTED)
    return Cost(
        wall,
        {metric["name"]: metric["value"] for metric in browser.call("Performance.getMetrics")["metrics"]}["ThreadTime"],
    )


def measure(browser: Browser) -> dict[str, Cost]:
    browser.open(Path("page.html").resolve())
    opened = clocks(browser)
    box = browser.bounds("#heat-map")
    browser.drag((box["x"] + 100, box["y"] + 50), (box["x"] + 110, box["y"] + 50))
    dragged = clocks(browser)
    assert "--time" in browser.text("#chosen") and not browser.errors, browser.errors
    return {"until it is usable": opened, "to show a range": Cost(dragged.wall - opened.wall, dragged.cpu - opened.cpu)}


with benchmark() as card:
    # With 20,000 stacks hardly any sample is like another in its slice, which is the worst case.
    for stacks in (100, 20_000):
        subprocess.run(words([BUILD / "tools" / "make_recording", "long.data", 600, 16, stacks, 100, 0]), check=True)
        cost = cost_of([BINARY, "report", "long.data", "-o", "page.html"])
        print(f"{stacks} stacks: {cost.cpu:.1f} s of CPU to write {Path('page.html').stat().st_size / 1e6:.1f} MB")
        rounds = []
        for _ in range(ROUNDS):
            chromium = Browser(Path("chromium").resolve())
            try:
                chromium.call("Performance.enable", timeDomain="threadTicks")
                rounds.append(measure(chromium))
            finally:
                chromium.close()
        for what in rounds[0]:
            cpu = statistics.median(costs[what].cpu for costs in rounds)
            card.at_most(
                f"seconds {what}", statistics.median(costs[what].wall for costs in rounds), 2, f"{cpu:.2f} s of CPU"
            )
