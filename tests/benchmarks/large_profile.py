"""Flame graphs of 100,000 distinct stacks: how soon a browser has them ready, and how fast it reacts."""

import random
import statistics
from pathlib import Path

from harness.browser import Browser
from harness.measure import Cost, benchmark, cost_of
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


def cost_until_painted(browser: Browser, action: str = "") -> Cost:
    """With no action, from the start of the navigation. The CPU time is that of the page's thread."""

    def thread_time() -> float:
        return float({metric["name"]: metric["value"] for metric in browser.call("Performance.getMetrics")["metrics"]}["ThreadTime"])

    start, start_cpu = ("performance.now()", thread_time()) if action else ("0", 0)
    painted = "new Promise((done) => requestAnimationFrame(() => setTimeout(done)))"
    script = f"(async () => {{ const start = {start}; {action}; await {painted}; return performance.now() - start; }})()"
    return Cost(browser.evaluate(script) / 1000, thread_time() - start_cpu)


def measure(browser: Browser) -> dict[str, Cost]:
    search = "const box = document.getElementById('search'); box.value = '_12'; box.dispatchEvent(new Event('input'))"
    browser.open(Path("page.html").resolve())
    costs = {
        "html: seconds until it is usable": cost_until_painted(browser),
        "html: seconds to search": cost_until_painted(browser, search),
        "html: seconds to invert": cost_until_painted(browser, "document.getElementById('from-leaf').click()"),
    }
    assert not browser.errors, browser.errors
    return costs


with benchmark() as card:
    write_profile(Path("large.folded"))
    for name in ("page.txt", "page.html", "page.svg", "page.folded", "page.json", "page.pb.gz"):
        cost = cost_of([BINARY, "report", "large.folded", "-o", name])
        print(f"report -o {name:<12} {cost.cpu:5.2f} s of CPU, {Path(name).stat().st_size / 1e6:6.1f} MB")
    chromium = Browser(Path("chromium").resolve())
    try:
        chromium.call("Performance.enable", timeDomain="threadTicks")
        rounds = [measure(chromium) for _ in range(ROUNDS)]
    finally:
        chromium.close()
    for what in rounds[0]:
        cpu = statistics.median(costs[what].cpu for costs in rounds)
        card.at_most(what, statistics.median(costs[what].wall for costs in rounds), 2, f"{cpu:.2f} s of CPU")
