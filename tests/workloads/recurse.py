"""Recursion that passes through the interpreter's C code at every level."""


def descend(depth: int) -> int:
    return sum(i * i for i in range(300)) if depth == 0 else sum(map(descend, [depth - 1]))


for _ in range(50000):
    descend(30)
