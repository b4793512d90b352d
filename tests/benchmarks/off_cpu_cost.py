"""How much off-CPU recording slows a pipe ping-pong, beside libbpf-tools' offcputime."""

import random
import signal
import statistics
import subprocess
import sys
import time

from harness.measure import Command, Estimate, benchmark, words
from harness.product import BINARY
from harness.programs import compile_program

ROUNDS, ATTACH_SECONDS, TRIPS = 9, 1.0, 30000
RECORD: Command = [BINARY, "record", "--no-debug-info", "--off-cpu"]
PROFILERS: dict[str, Command] = {
    "offcputime": ["/usr/sbin/offcputime"],
    "control": ["/usr/sbin/offcputime"],
    "--off-cpu": RECORD,
    "--min-sleep": [*RECORD, "--min-sleep", "1ms"],
    "--sample-sleeps": [*RECORD, "--sample-sleeps", "1ms"],
}


def play(game: "subprocess.Popen[str]") -> float:
    """Microseconds for each round trip, in the median of some bouts."""
    assert game.stdin and game.stdout
    bouts = 15
    print(f"{TRIPS // bouts}\n" * bouts, end="", file=game.stdin, flush=True)
    return statistics.median(float(game.stdout.readline()) for _ in range(bouts)) / 1000


def slowdown(game: "subprocess.Popen[str]", profiler: Command) -> tuple[float, float]:
    """What the profiler adds to a round trip, and the round trip without it."""
    before = play(game)
    with subprocess.Popen(words(profiler), stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as process:
        time.sleep(ATTACH_SECONDS)
        play(game)
        during = play(game)
        if process.poll() is not None:
            sys.exit(f"{profiler[0]} ended early:\n{process.communicate()[1]}")
        process.send_signal(signal.SIGINT)
        process.communicate()
    alone = (before + play(game)) / 2
    return during - alone, alone


with benchmark() as card:
    program = compile_program("timed_ping_pong.c", "-fno-omit-frame-pointer", "-pthread")
    runs: dict[str, list[tuple[float, float]]] = {name: [] for name in PROFILERS}
    with subprocess.Popen(program, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as player:
        for _ in range(ROUNDS):
            for name in random.sample(list(PROFILERS), len(PROFILERS)):
                runs[name].append(slowdown(player, [*PROFILERS[name], "-p", player.pid]))
    added, trips = ({name: [run[part] for run in runs[name]] for name in runs} for part in (0, 1))
    gains = ", ".join(f"{name} {statistics.median(times):.2f}" for name, times in added.items())
    print(f"microseconds added to a round trip of {statistics.median(trips['control']):.2f}: {gains}")
    print("control: offcputime / offcputime", Estimate.of_ratio(added["control"], added["offcputime"]))
    ratio = Estimate.of_ratio(added["--off-cpu"], added["offcputime"])
    card.at_most("--off-cpu / offcputime", ratio.value, 0.5, f"{ratio.low:.2f} to {ratio.high:.2f}")
    share = Estimate.of_ratio(added["--min-sleep"], trips["--min-sleep"])
    card.at_most("--min-sleep 1ms / the round trip", share.value, 0.1, f"{share.low:.2f} to {share.high:.2f}")
    print("--sample-sleeps 1ms / the round trip", Estimate.of_ratio(added["--sample-sleeps"], trips["--sample-sleeps"]))
