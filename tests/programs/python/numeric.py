"""A numpy job whose functions take clearly different shares of the time."""

import sys

import numpy as np

values = np.random.default_rng(1).random((400, 400))
STEPS = {
    "multiply": "values @ values",
    "solve": "np.linalg.solve(values, values)",
    "sort": "np.sort(values, axis=None)",
    "transform": "np.fft.fft2(values)",
    "exponentiate": "np.exp(np.sin(values))",
    "listify": "sum(map(sum, values.tolist()))",
    "apply": "np.apply_along_axis(np.median, 0, values)",
    "format_row": "np.array2string(values[0])",
}
for name, work in STEPS.items():
    exec(f"def {name}(): {work}")
for _ in range(int(sys.argv[1])):
    for name in STEPS:
        globals()[name]()
