"""perf.data files for tests: those of the real perf, public ones, and crafted ones."""

import os
import struct
import subprocess
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from harness import ROOT
from harness.maze import Maze, Score

PUBLIC_FILES = Path(os.environ.get("LBRSTACK_PERF_DATA", ROOT.parent / "shared" / "perf-data"))

IP, TID, TIME, READ, CALLCHAIN, PERIOD = 1, 2, 4, 0x10, 0x20, 0x100
BRANCH_STACK, REGS_USER, STACK_USER, IDENTIFIER = 0x800, 0x1000, 0x2000, 0x10000
CALL_STACK, ANY_BRANCH = 0x801, 0x8
GROUP_WITH_IDS = 0xC
KERNEL, USER, USER_DEFERRED = (2**64 - mark for mark in (128, 512, 640))
BUILD_IDS, HOSTNAME, ARCH, EVENT_NAMES = 2, 3, 6, 12
PID = 77


def perf_record(folder: Path, *arguments: str | Path, **options: Any) -> "subprocess.CompletedProcess[bytes]":
    """Writes perf.data in the folder, and keeps the build-id cache there too."""
    command = ["perf", "--buildid-dir", str(folder / "cache"), "record", "-q", "--no-bpf-event", "-e", "cpu-clock"]
    return subprocess.run([*command, "-F", "2000", *arguments], cwd=folder, check=True, **options)


def fold_with_perf(path: Path) -> str:
    command = ["perf", "script", "-f", "-i", str(path), "-F", "comm,ip,sym", "--no-inline", "--max-stack", "1000"]
    script = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    samples = (sample.strip().splitlines() for sample in script.split("\n\n") if sample.strip())
    stacks = ([comm.strip(), *(line.split(None, 1)[-1] for line in reversed(frames))] for comm, *frames in samples)
    return "".join(";".join(stack) + " 1\n" for stack in stacks)


def scores(mazes: dict[str, Maze], folded: str, path: Path) -> dict[str, tuple[Score, Score]]:
    """For each maze, which ran under its key as a name: the score of `folded`, and perf's own from the file."""

    def score(name: str, text: str) -> Score:
        return mazes[name].score("".join(line for line in text.splitlines(True) if line.startswith(name + ";")))

    perfs = fold_with_perf(path)
    return {name: (score(name, folded), score(name, perfs)) for name in mazes}


def words(*values: int) -> bytes:
    return struct.pack(f"<{len(values)}Q", *values)


def padded(text: str) -> bytes:
    return text.encode() + bytes(8 - len(text.encode()) % 8)


def string(text: str) -> bytes:
    return struct.pack("<I", len(padded(text))) + padded(text)


def record(kind: int, body: bytes, misc: int = 2) -> bytes:
    return struct.pack("<IHH", kind, misc, 8 + len(body)) + body


def chain(*addresses: int) -> bytes:
    return words(len(addresses), *addresses)


def branches(*calls: tuple[int, int]) -> bytes:
    return words(len(calls)) + b"".join(words(site, target, 0) for site, target in calls)


@dataclass
class PerfData:
    """Event N has the id N + 1. All have the same `fields`, beyond an id, ip, tid, time and period."""

    fields: int = CALLCHAIN
    events: Sequence[str] = ("cycles",)
    branch_filter: int = 0
    read_format: int = 0
    attr_size: int = 128
    features: dict[int, bytes] = field(default_factory=dict)
    records: list[bytes] = field(default_factory=list)
    time: int = 1000

    def add(self, kind: int, body: bytes, misc: int = 2, tid: int = PID) -> None:
        self.time += 1000
        self.records.append(record(kind, body + struct.pack("<IIQQ", PID, tid, self.time, 1), misc))

    def name(self, comm: str, is_exec: bool = False) -> None:
        self.add(3, struct.pack("<II", PID, PID) + padded(comm), misc=is_exec << 13)

    def map(self, path: object, start: int, size: int = 0x100000, offset: int = 0, inode: int = 0) -> None:
        self.add(10, struct.pack("<IIQQQ8xQ8xII", PID, PID, start, size, offset, inode, 5, 2) + padded(str(path)))

    def map_kernel(self, path: str, start: int) -> None:
        self.add(1, struct.pack("<iIQQQ", -1, 0, start, 0x1000, start) + padded(path), misc=1)

    def load_bpf(self, symbol: str, start: int) -> None:
        self.add(17, struct.pack("<QIHH", start, 0x100, 1, 0) + padded(symbol), misc=0)

    def sample(self, ip: int, rest: bytes, event: int = 0, tid: int = PID) -> None:
        self.time += 1000
        start = struct.pack("<QQIIQQ", event + 1, ip, PID, tid, self.time, 100)
        self.records.append(record(9, start + rest, misc=1 if ip >> 63 else 2))

    def end_round(self) -> None:
        self.records.append(record(68, b""))

    def compressed(self, piece: int = 50) -> "PerfData":
        """Pieces of one zstd stream, in both kinds of record by turns."""
        packed = subprocess.run(["zstd"], input=b"".join(self.records), capture_output=True, check=True).stdout
        pieces = [packed[start : start + piece] for start in range(0, len(packed), piece)]
        records = [
            record(83, words(len(part)) + part + bytes(-len(part) % 8)) if number % 2 else record(81, part)
            for number, part in enumerate(pieces)
        ]
        return replace(self, records=records)

    def as_pipe(self) -> bytes:
        attrs = [record(64, self._attr() + words(number + 1)) for number in range(len(self.events))]
        features = [record(80, words(number) + body) for number, body in self._features().items()]
        return b"PERFILE2" + words(16) + b"".join(attrs + features + self.records)

    def as_file(self) -> bytes:
        count, data, features = len(self.events), b"".join(self.records), self._features()
        ids = words(*range(1, count + 1))
        attrs = b"".join(self._attr() + words(104 + 8 * number, 8) for number in range(count))
        data_start = 104 + len(ids) + len(attrs)
        index, offset = b"", data_start + len(data) + 16 * len(features)
        for body in features.values():
            index += words(offset, len(body))
            offset += len(body)
        sections = words(104 + len(ids), len(attrs), data_start, len(data), 0, 0)
        header = b"PERFILE2" + words(104, self.attr_size + 16) + sections + words(sum(1 << n for n in features), 0, 0, 0)
        return header + ids + attrs + data + index + b"".join(features.values())

    def _attr(self) -> bytes:
        sample_type = IDENTIFIER | IP | TID | TIME | PERIOD | self.fields
        sample_id_all, bp_sp_ip = 1 << 18, 0x1C0
        start = struct.pack("<II", 0, self.attr_size) + words(0, 100, sample_type, self.read_format, sample_id_all)
        return (start + words(0, 0, 0, self.branch_filter, bp_sp_ip)).ljust(self.attr_size, b"\0")

    def _features(self) -> dict[int, bytes]:
        names = struct.pack("<II", len(self.events), self.attr_size)
        for number, name in enumerate(self.events):
            names += self._attr() + struct.pack("<I", 1) + string(name) + words(number + 1)
        return dict(sorted({ARCH: string("x86_64"), EVENT_NAMES: names, **self.features}.items()))


def examples() -> Iterator[PerfData]:
    """Small files that between them have every kind of record and of stack."""
    build_id = record(0, bytes(4) + bytes(range(24)) + padded("/missing/app"), misc=0x8002)
    features = {BUILD_IDS: build_id, HOSTNAME: string("example")}
    user = chain(USER, 0x1010, 0x1020)
    stacks = [
        (PerfData(), chain(KERNEL, 2**63 + 8, USER_DEFERRED, 5)),
        (PerfData(CALLCHAIN | BRANCH_STACK, branch_filter=CALL_STACK), user + branches((0x101B, 0x1000))),
        (PerfData(BRANCH_STACK, branch_filter=ANY_BRANCH), branches((0x101B, 0x1000), (2**63 + 8, 0x1010))),
        (PerfData(REGS_USER | STACK_USER, attr_size=200), words(2, 0x7010, 0x7000, 0x1010, 16, 0, 0x1020, 16)),
        (PerfData(READ | CALLCHAIN, ("cycles", "misses"), read_format=GROUP_WITH_IDS), words(2, 9, 1, 4, 2) + user),
    ]
    for data, stack in stacks:
        data.features = features
        data.map_kernel("[kernel.kallsyms]_text", 2**63)
        data.map_kernel("/lib/modules/some-module.ko", 2**63 + 0x1000)
        data.load_bpf("bpf_prog_example", 2**63 + 0x2000)
        data.name("app", is_exec=True)
        data.map("/missing/app", 0x1000)
        data.add(7, struct.pack("<4IQ", PID, PID, PID + 1, PID, 0))
        data.sample(0x1010, stack)
        data.end_round()
        data.add(22, words(5) + chain(0x1010, 0x1020))
        data.add(2, words(1, 3))
        data.add(4, struct.pack("<4IQ", PID, PID, PID + 1, PID, 0))
        yield data
