"""Folded stacks from 500 MB of `perf record --call-graph dwarf`, beside `perf script` on the same file."""

from pathlib import Path

from harness.maze import Maze
from harness.measure import benchmark, cost_of, median_costs, peak_megabytes, perf_record
from harness.product import BINARY

REPORT = [BINARY, "report", "--format=folded", "perf.data"]

with benchmark() as card:
    maze = Maze("fp")
    rounds, size = 100, 0.0
    while size < 500:
        rounds = int(rounds * 520 / size) if size else rounds
        cost_of(perf_record("--call-graph=dwarf", "--mmap-pages=32M", "-F", 10000, maze.program, rounds, 400000))
        size = Path("perf.data").stat().st_size / 1e6

    ours, peer = median_costs([REPORT, ["perf", "script", "--no-inline"]], 3)
    megabytes, folded = peak_megabytes(REPORT)
    detail = f"{size:.0f} MB in {ours.wall:.2f} s ({ours.cpu:.2f} s CPU), perf {peer.wall:.2f} s ({peer.cpu:.2f} s CPU)"
    card.at_least("times as fast as perf script", peer.wall / ours.wall, 5, detail)
    card.at_most("peak memory, MB", megabytes, 200)
    card.at_most("wrong stacks, percent", maze.score(folded).wrong, 0)
