"""Usage: seeds.py FUZZER FOLDER. Writes the inputs that a fuzzer starts from."""

import struct
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from harness import TESTS, perf_data, recordings


def recording_seeds() -> Iterator[bytes]:
    for path in sorted((TESTS / "recordings").glob("*.data")):
        whole = path.read_bytes()
        contents = [chunk.content() for chunk in recordings.chunks(whole)]
        yield whole
        yield b"".join(struct.pack("<H", len(content)) + content for content in contents)


def perf_data_seeds() -> Iterator[bytes]:
    for example in perf_data.examples():
        yield example.as_file()
        yield example.as_pipe()
        yield example.compressed().as_file()


def cfi_seeds() -> Iterator[bytes]:
    yield bytes.fromhex("7708 8000 3f1a 3b2a 3324 22")  # a PLT entry
    yield bytes.fromhex("7678 06")  # a realigned frame
    yield bytes.fromhex("7708 7900 381e 22 06 2308")  # OpenSSL's tables of saved stack pointers
    source = """void use(void *, void *);
        int plain(int n) { char a[300]; if (n) use(a, 0); return n; }
        int realigned(int n) { _Alignas(64) char a[64]; use(a, __builtin_alloca(n)); return n; }"""
    with tempfile.TemporaryDirectory() as folder:
        library, dump = Path(folder, "library"), Path(folder, "dump")
        for section, flag in (".eh_frame", "-fexceptions"), (".debug_frame", "-fno-asynchronous-unwind-tables"):
            build = ["gcc", "-xc", "-", "-O2", "-g", "-shared", "-fPIC", flag, "-o", str(library)]
            subprocess.run(build, input=source, text=True, check=True)
            subprocess.run(["objcopy", f"--dump-section={section}={dump}", library], check=True)
            yield dump.read_bytes()


def perf_map_seeds() -> Iterator[bytes]:
    yield b"7f0000001000 40 LazyCompile:*main /app.js:1\n0x7f0000001020 0x1000 Lcom/Example;::run\r\nbad\n1 1 x"


def jitdump_seeds() -> Iterator[bytes]:
    def record(kind: int, body: bytes) -> bytes:
        return struct.pack("<IIQ", kind, 16 + len(body), 1000 + kind) + body

    load = record(0, struct.pack("<IIQQQQ", 7, 7, 0x1000, 0x1000, 4, 1) + b"hot\0" + b"\x90" * 4)
    move = record(1, struct.pack("<IIQQQQQ", 7, 7, 0x2000, 0x1000, 0x2000, 4, 1))
    for flags in 0, 1:
        header = struct.pack("<6IQQ", 0x4A695444, 1, 40, 62, 0, 7, 0, flags)
        yield header + load + record(2, bytes(16)) + move + record(3, b"")


def folded_seeds() -> Iterator[bytes]:
    yield b"app;main;work 3\napp;[truncated];a\\x3bb;[gap];read;vfs_read_[k] 9000000000\n"
    yield b"\xef\xbb\xbf# comment\r\n\r\nschedule_[k];idle_[k]\t1.0\r\napp 0"


SEEDS: dict[str, Callable[[], Iterator[bytes]]] = {
    "cfi": cfi_seeds,
    "folded": folded_seeds,
    "jitdump": jitdump_seeds,
    "perf_data": perf_data_seeds,
    "perf_map": perf_map_seeds,
    "recording": recording_seeds,
}


def write_seeds(fuzzer: str, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(SEEDS[fuzzer]()):
        (folder / f"seed-{number}").write_bytes(seed)


if __name__ == "__main__":
    write_seeds(sys.argv[1], Path(sys.argv[2]))
