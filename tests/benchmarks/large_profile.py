"""Flame graphs of 100,000 distinct stacks: how soon a browser has them ready, and how fast it reacts."""

import random
import statistics
from pathlib import Path

from harness.browser import Browser
from harness.measure import benchmark, cost_of
from harness.product import BINARY

STACKS, FUNCTIONS, ROUNDS = 100_000, 20_000, 3


def write_profile(path: Path) -> None:
    """Each stack leaves an earlier one at a random depth, and goes on to about 30 frames."""
    rng = random.Random(1)
    stacks = [["app", "main"]]
    while len(stacks) <= STACKS:
        earlier = rng.choice(stacks)
        frames = earlier[: rng.randint(2, len(earlier))]
        depth = max(len(frames), rng.randint(20, 40))
        frames += [f"module::function_{rng.randrange(FUNCTIONS)}" for _ in range(len(frames), depth + 1)]
        stacks.append(frames)
    path.write_text("".join(f"{';'.join(frames)} {rng.randint(1, 20)}\n" for frames in stacks[1:]))


def seconds_until_painted(browser: Browser, action: str = "") -> float:
    """With no action, from the start of the navigation."""
    start = "performance.now()" if action else "0"
    painted = "new Promise((done) => requestAnimationFrame(() => setTimeout(done)))"
    script = f"(async () => {{ const start = {start}; {action}; await {painted}; return performance.now() - start; }})()"
    return float(browser.evaluate(script)) / 1000


def measure(browser: Browser) -> dict[str, float]:
    browser.open(Path("page.html").resolve())
    search = "const box = document.getElementById('search'); box.value = '_12'; box.dispatchEvent(new Event('input'))"
    times = {
        "html: seconds until it is usable": seconds_until_painted(browser),
        "html: seconds to search": seconds_until_painted(browser, search),
        "html: seconds to invert": seconds_until_painted(browser, "document.getElementById('from-leaf').click()"),
    }
    assert not browser.errors, browser.errors
    return times


with benchmark() as card:
    write_profile(Path("large.folded"))
    for name in ("page.txt", "page.html", "page.svg", "page.folded", "page.json", "page.pb.gz"):
        cost = cost_of([BINARY, "report", "large.folded", "-o", name])
        print(f"report -o {name:<12} {cost.cpu:5.2f} s of CPU, {Path(name).stat().st_size / 1e6:6.1f} MB")
    chromium = Browser(Path("chromium").resolve())
    try:
        rounds = [measure(chromium) for _ in range(ROUNDS)]
    finally:
        chromium.close()
    for what in rounds[0]:
        card.at_most(what, statistics.median(times[what] for times in rounds), 2)
