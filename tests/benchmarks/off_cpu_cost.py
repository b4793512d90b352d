"""How much off-CPU recording slows a pipe ping-pong, beside libbpf-tools' offcputime."""

import random
import signal
import statistics
import subprocess
import sys
import time

from harness.measure import Command, benchmark, words
from harness.product import BINARY
from harness.programs import compile_program

ROUNDS, ATTACH_SECONDS = 7, 1.5


def play(game: "subprocess.Popen[str]") -> float:
    """Microseconds for each round trip."""
    assert game.stdin and game.stdout
    print(100000, file=game.stdin, flush=True)
    return float(game.stdout.readline()) / 1000


def slowdown(game: "subprocess.Popen[str]", profiler: Command) -> float:
    before = play(game)
    with subprocess.Popen(words(profiler), stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as process:
        time.sleep(ATTACH_SECONDS)
        during = play(game)
        if process.poll() is not None:
            sys.exit(f"{profiler[0]} ended early:\n{process.communicate()[1]}")
        process.send_signal(signal.SIGINT)
        process.communicate()
    return during - (before + play(game)) / 2


with benchmark() as card:
    for flag in ("-fno-omit-frame-pointer", "-fomit-frame-pointer"):
        program = compile_program("timed_ping_pong.c", flag, "-pthread")
        with subprocess.Popen(program, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as game:
            profilers: list[Command] = [[BINARY, "record", "--off-cpu"], ["/usr/sbin/offcputime"]]
            added: list[list[float]] = [[], []]
            for _ in range(ROUNDS):
                for index in random.sample(range(2), 2):
                    added[index].append(slowdown(game, [*profilers[index], "-p", game.pid]))
            ours, peer = (statistics.median(times) for times in added)
            detail = f"a round trip of {play(game):.2f} us gains {ours:.2f} us, with offcputime {peer:.2f} us"
        card.at_most(f"{flag}: slowdown ratio", ours / peer, 1.25, detail)
