"""Reads pprof without our code, and holds it to the rules of the servers that collect it."""

import gzip
import re
from collections import Counter, defaultdict
from typing import Any

Message = dict[int, list[Any]]


def read_varint(data: bytes, at: int) -> tuple[int, int]:
    value = shift = 0
    while data[at] & 0x80:
        value |= (data[at] & 0x7F) << shift
        at, shift = at + 1, shift + 7
    return value | data[at] << shift, at + 1


def decode(data: bytes) -> Message:
    """Each field's values by its number: integers, or bytes."""
    fields: Message = defaultdict(list)
    at = 0
    while at < len(data):
        tag, at = read_varint(data, at)
        value, at = read_varint(data, at)
        assert tag & 7 in (0, 2)
        fields[tag >> 3].append(data[at : at + value] if tag & 7 else value)
        at += value if tag & 7 else 0
    return fields


def number(message: Message, field: int) -> int:
    return int(message[field][-1]) if message[field] else 0


def numbers(message: Message, field: int) -> list[int]:
    data, at, values = b"".join(message[field]), 0, []
    while at < len(data):
        value, at = read_varint(data, at)
        values.append(value)
    return values


class Profile:
    """The field numbers are those of pprof's profile.proto."""

    def __init__(self, body: bytes) -> None:
        data = gzip.decompress(body)
        whole = decode(data)
        self.size = len(data)
        self.strings: list[str] = [text.decode() for text in whole[6]]
        self.types = [self.strings[number(decode(item), 1)] for item in whole[1]]
        self.samples, self.mappings, self.locations, self.functions = (
            [decode(item) for item in whole[field]] for field in (2, 3, 4, 5)
        )

    def labels(self, sample: Message) -> dict[str, str]:
        return {self.strings[number(label, 1)]: self.strings[number(label, 2)] for label in map(decode, sample[3])}

    def stacks(self, value: int = 0) -> Counter[tuple[str, ...]]:
        """The weights by stack, root first."""
        names = [self.strings[number(function, 2)] for function in self.functions]
        frames = [[names[number(decode(line), 1) - 1] for line in place[4]] for place in self.locations]
        stacks: Counter[tuple[str, ...]] = Counter()
        for sample in self.samples:
            leaf_first = [name for place in numbers(sample, 1) for name in frames[place - 1]]
            stacks[tuple(reversed(leaf_first))] += numbers(sample, 2)[value]
        return stacks


def check_parca_rules(profile: Profile) -> None:
    """After ValidatePprofProfile in Parca."""
    texts = range(len(profile.strings))
    assert profile.strings[0] == "" and profile.types
    for items in (profile.mappings, profile.functions, profile.locations):
        assert [number(item, 1) for item in items] == list(range(1, len(items) + 1))
    assert all(number(mapping, field) in texts for mapping in profile.mappings for field in (5, 6))
    assert all(number(function, field) in texts for function in profile.functions for field in (2, 3, 4))
    for location in profile.locations:
        assert number(location, 2) <= len(profile.mappings)
        assert all(number(decode(line), 1) <= len(profile.functions) for line in location[4])
    for sample in profile.samples:
        assert len(numbers(sample, 2)) == len(profile.types)
        assert all(1 <= place <= len(profile.locations) for place in numbers(sample, 1))
        assert "" not in profile.labels(sample)


def check_pyroscope_rules(profile: Profile, max_samples: int = 16000, max_bytes: int = 4 << 20) -> None:
    """After ValidateProfile and ValidateLabels in Pyroscope, with its default limits. Profile checks the UTF-8."""
    assert len(profile.samples) <= max_samples and profile.size <= max_bytes
    assert profile.strings[0] == "" and not any("-" in name for name in profile.types)
    assert all(number(item, 1) for item in profile.locations + profile.functions)
    for sample in profile.samples:
        labels = profile.labels(sample)
        assert len(numbers(sample, 2)) == len(profile.types) and len(labels) == len(sample[3]) <= 30
        assert all(re.fullmatch(r"[A-Za-z_]\w*", key) and len(text.encode()) <= 2048 for key, text in labels.items())
