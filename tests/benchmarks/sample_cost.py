"""What a sample of 30 frames costs, target and profiler together, beside an empty sample and beside `perf -g`.

The target's part is the stall that it sees. A shared machine's speed drifts by more than a stack adds, so each
method keeps a copy of the load, and they take short turns in a shuffled order. Loads may be named as arguments.
"""

import random
import signal
import statistics
import subprocess
import sys

from harness import BUILD
from harness.measure import Estimate, Scorecard, benchmark, cpu_seconds, report_of

LOADS = sys.argv[1:] or ["medium", "medium-fp", "changing", "changing-fp", "unique", "unique-fp"]
ROUNDS, TURN_SECONDS, HERTZ = 21, 0.2, 10000


class Player:
    """A profiler and its load. The profiler is stopped between turns, so that it idles no more than it would alone."""

    def __init__(self, method: str, load: str, file: str) -> None:
        command = [str(BUILD / "tools" / "load_in_turns"), method, load, file]
        self.process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
        )
        self.is_profiled = method != "unprofiled"
        self.stalls: list[float] = []
        self.cpus: list[float] = []

    def run(self, steps: int) -> tuple[float, float]:
        """Seconds in all, and seconds held up."""
        assert self.process.stdin and self.process.stdout
        print(steps, file=self.process.stdin, flush=True)
        elapsed, stall = self.process.stdout.readline().split()
        return int(elapsed) / 1e9, int(stall) / 1e9

    def take_turn(self, steps: int) -> None:
        self.process.send_signal(signal.SIGCONT)
        before = cpu_seconds(self.process.pid)
        elapsed, stall = self.run(steps)
        self.process.send_signal(signal.SIGSTOP)
        cpu = cpu_seconds(self.process.pid) - before if self.is_profiled else 0
        self.stalls.append(1e6 * stall / (elapsed * HERTZ))
        self.cpus.append(1e6 * cpu / (elapsed * HERTZ))

    def finish(self) -> None:
        self.process.send_signal(signal.SIGCONT)
        self.process.communicate()


def play(load: str) -> dict[str, Player]:
    players = {name: Player(name, load, name) for name in ("unprofiled", "no-stack", "perf-no-stack", "merged")}
    players["control"] = Player("no-stack", load, "control")
    players["perf-fp"] = Player("perf-fp", load.removesuffix("-fp") + "-fp", "perf-fp")
    trial_steps = 1_000_000
    steps = int(trial_steps * TURN_SECONDS / min(player.run(trial_steps)[0] for player in players.values()))
    for _ in range(ROUNDS):
        for player in random.sample(list(players.values()), len(players)):
            player.take_turn(steps)
    for player in players.values():
        player.finish()
    return players


def judge(card: Scorecard, load: str, players: dict[str, Player]) -> None:
    background = statistics.median(players.pop("unprofiled").stalls)
    # A profiler works in bursts, which a single turn may miss.
    cpus = {name: statistics.mean(player.cpus[1:]) for name, player in players.items()}
    costs = {name: [stall - background + cpus[name] for stall in player.stalls] for name, player in players.items()}
    parts = (f"{name} {statistics.median(costs[name]) - cpu:.1f} + {cpu:.1f}" for name, cpu in cpus.items())
    print(f"{load}, us a sample:", ", ".join(parts))
    print("  control: no stack / no stack", Estimate.of_ratio(costs["control"], costs["no-stack"]))
    for peer, target in (("no-stack", 1.1), ("perf-no-stack", 1.1), ("perf-fp", 1)):
        ratio = Estimate.of_ratio(costs["merged"], costs[peer])
        card.at_most(f"  lbrstack / {peer}", ratio.value, target, f"{ratio.low:.2f} to {ratio.high:.2f}")
    report = report_of("merged")
    card.at_least("  percent complete", 100 * report["complete"] / report["samples"], 99)


with benchmark() as scorecard:
    for chosen in LOADS:
        judge(scorecard, chosen, play(chosen))
