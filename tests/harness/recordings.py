"""Takes recordings apart, by docs/format.md alone."""

import struct
import subprocess
from dataclasses import dataclass

FILE_HEADER_SIZE = 12
CHUNK_HEADER = struct.Struct("<4sIQII")


@dataclass(frozen=True)
class Chunk:
    start: int
    end: int
    stored: bytes

    def content(self) -> bytes:
        return subprocess.run(["zstd", "-dc"], input=self.stored, capture_output=True, check=True).stdout


def chunks(recording: bytes) -> list[Chunk]:
    found = []
    start = FILE_HEADER_SIZE
    while start < len(recording):
        magic, size, *_ = CHUNK_HEADER.unpack_from(recording, start)
        assert magic == b"\xc4LBc"
        end = start + CHUNK_HEADER.size + size
        found.append(Chunk(start, end, recording[end - size : end]))
        start = end
    return found
