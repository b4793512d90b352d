"""serve at 19 Hz with one busy process: its CPU and memory, and memory over 1,000 scrapes."""

import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from harness.maze import Maze
from harness.measure import benchmark, cpu_seconds, resident_megabytes
from harness.product import Lbrstack
from harness.server import Server

ROUNDS = 4
CLIENTS = 25


def fetch(server: Server, path: str) -> None:
    assert server.get(path).status == 200


def scrape(server: Server, count: int) -> float:
    """Returns the megabytes afterwards."""
    paths = ["/debug/pprof/profile?seconds=1", "/metrics", "/"] * count
    with ThreadPoolExecutor(CLIENTS) as pool:
        list(pool.map(lambda path: fetch(server, path), paths))
    return resident_megabytes(server.process.pid)


with benchmark() as card, subprocess.Popen([Maze("libc").program, "1000000000", "200000"]) as busy:
    try:
        process = Lbrstack(Path.cwd()).start("serve", "--listen=127.0.0.1:0", "-p", busy.pid)
        served = Server(process)
        fetch(served, "/debug/pprof/profile?seconds=3")
        cpu, start = cpu_seconds(process.pid), time.monotonic()
        for _ in range(ROUNDS):
            fetch(served, "/debug/pprof/profile?seconds=15")
            fetch(served, "/metrics")
        share = 100 * (cpu_seconds(process.pid) - cpu) / (time.monotonic() - start)
        card.at_most("percent of a CPU, scraped every 15 s", share, 0.2, f"{share:.3f}")
        before, after = scrape(served, 100), scrape(served, 1000)
        card.at_most("megabytes", after, 100)
        card.at_most("megabytes gained in 1,000 scrapes of each path", after - before, 2)
    finally:
        busy.kill()
