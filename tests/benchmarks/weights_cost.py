"""What --memory, --slower-than, --timed and --locks add to each call, beside libbpf-tools' memleak and funclatency."""

import os
import random
import signal
import statistics
import subprocess
import sys
import time
from pathlib import Path

from harness.cache import cached_folder
from harness.measure import Command, Estimate, benchmark, cpu_seconds, words
from harness.product import BINARY
from harness.programs import compile_program

ROUNDS, ROUNDS_WITHOUT_PEER = 7, 3
CALLS = {"allocate": 200_000, "leaf": 50_000, "guard": 50_000, "wrapper": 50_000, "syscall": 500_000, "lock": 10_000}
ATTACH_SECONDS, DRAIN_SECONDS = 1.2, 0.3


def fetch_memleak(folder: Path) -> None:
    """Debian 12's libbpf-tools has no memleak. This unpacks Debian 13's and its libc, and installs nothing."""
    (folder / "lists" / "partial").mkdir(parents=True)
    keyring = "/usr/share/keyrings/debian-archive-keyring.gpg"
    (folder / "sources.list").write_text(f"deb [signed-by={keyring}] http://deb.debian.org/debian trixie main\n")
    places = {"Etc::sourcelist": "sources.list", "Etc::sourceparts": "none", "State::lists": "lists", "Cache": "."}
    apt = ["apt-get", "-qq", "-oAPT::Sandbox::User=root"]
    apt += [f"-oDir::{key}={folder / place}" for key, place in places.items()]
    subprocess.run([*apt, "update"], check=True)
    subprocess.run([*apt, "download", "libbpf-tools", "libc6"], cwd=folder, check=True)
    for package in folder.glob("*.deb"):
        subprocess.run(["dpkg-deb", "-x", package, folder], check=True)


def memleak() -> Command:
    if os.path.exists("/usr/sbin/memleak-libbpf"):
        return ["/usr/sbin/memleak-libbpf"]
    folder = cached_folder("memleak", ["trixie"], fetch_memleak)
    libraries = folder / "usr/lib/x86_64-linux-gnu"
    return [libraries / "ld-linux-x86-64.so.2", "--library-path", libraries, folder / "usr/sbin/memleak-libbpf"]


def play(target: "subprocess.Popen[str]", kind: str) -> float:
    """Microseconds for each call."""
    assert target.stdin and target.stdout
    print(kind, CALLS[kind], file=target.stdin, flush=True)
    return float(target.stdout.readline()) / 1000


def added_cost(target: "subprocess.Popen[str]", kind: str, profiler: Command) -> tuple[float, float]:
    """Microseconds for each call: in the target, and in the profiler."""
    alone = play(target, kind)
    command = words([*profiler, "-p", target.pid])
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as process:
        time.sleep(ATTACH_SECONDS)
        before = cpu_seconds(process.pid)
        during = play(target, kind)
        time.sleep(DRAIN_SECONDS)
        if process.poll() is not None:
            sys.exit(f"{' '.join(command)} ended early:\n{process.communicate()[1]}")
        own = (cpu_seconds(process.pid) - before) * 1e6 / CALLS[kind]
        process.send_signal(signal.SIGINT)
        process.communicate()
    return during - alone, own


def costs(target: "subprocess.Popen[str]", kind: str, rounds: int, *profilers: Command) -> list[list[float]]:
    """Each profiler's whole cost in each round. Prints the medians of its two parts."""
    runs: list[list[tuple[float, float]]] = [[] for _ in profilers]
    for _ in range(rounds):
        for index in random.sample(range(len(profilers)), len(profilers)):
            runs[index].append(added_cost(target, kind, profilers[index]))
    for profiler, run in zip(profilers, runs):
        stall, own = (statistics.median(part) for part in zip(*run))
        print(f"{kind}, {Path(str(profiler[-1])).name}: {stall:.2f} us in the target + {own:.2f} in the profiler")
    return [[sum(parts) for parts in run] for run in runs]


with benchmark() as card:
    program = compile_program("timed_loops.c", "-pthread")
    record: Command = [BINARY, "record"]
    with subprocess.Popen(program, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as target:
        ratio = Estimate.of_ratio(*costs(target, "allocate", ROUNDS, [*record, "--memory"], memleak()))
        card.at_most("malloc and free: --memory / memleak", ratio.value, 0.5, str(ratio))
        for function in "leaf", "guard", "wrapper":
            ours = [*record, f"--probe=uprobe:{program}:{function}", "--slower-than=10ms"]
            ratio = Estimate.of_ratio(*costs(target, function, ROUNDS, ours, ["/usr/sbin/funclatency", f":{function}"]))
            card.at_most(f"a fast {function}: --slower-than / funclatency", ratio.value, 1, str(ratio))
        for kind, *mode in (
            ["guard", f"--probe=uprobe:{program}:guard", "--timed"],
            ["syscall", "--probe=syscall:getppid", "--slower-than=10ms"],
            ["lock", "--locks"],
        ):
            costs(target, kind, ROUNDS_WITHOUT_PEER, [*record, *mode])
