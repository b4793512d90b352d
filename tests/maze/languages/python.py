"""Run it as: python3 DIR/maze.py ROUNDS SPIN [SLEEP_US]

Each leaf spins SPIN times and then sleeps. A SPIN of 0 puts most samples into calls and returns.
A third of the paths run in threads of their own.
"""

import random
from pathlib import Path

PATHS = 12

HEADER = """import ctypes, sys, threading, time
rounds, spin, sleep_us = (list(map(int, sys.argv[1:])) + [0])[:3]
qsort = ctypes.CDLL(None).qsort
pair = (ctypes.c_int * 2)()
comparer = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)
"""
LEAF = """for _ in range(spin): pass
    if sleep_us: time.sleep(sleep_us / 1e6)"""
FOOTER = """threads = [threading.Thread(target=mz_main, args=([root],)) for root in {threaded}]
for thread in threads: thread.start()
mz_main({rest})
for thread in threads: thread.join()
"""
MAIN = """def mz_main(roots):
    for _ in range(rounds):
        for root in roots: root()
"""

# Each way to call {f}: its definition around {body}, and the call.
FUNCTION = "def {f}(*_):\n    {body}\n"
WAYS = {
    "plain": (FUNCTION, "{f}()"),
    "starred": (FUNCTION, "{f}(*(), **{{}})"),
    "sorted": (FUNCTION, "sorted([0], key={f})"),
    "map": (FUNCTION, "list(map({f}, [0]))"),
    "constructor": (FUNCTION + "class C{n}: __init__ = {f}\n", "C{n}()"),
    "property": (FUNCTION + "class C{n}: p = property({f})\nobject{n} = C{n}()\n", "object{n}.p"),
    "generator": (FUNCTION + "    yield\n", "for _ in {f}(): pass"),
    "thrown": (
        "def {f}():\n    try: yield\n    except KeyError: pass\n    {body}\n    yield\n",
        "g = {f}(); next(g); g.throw(KeyError); list(g)",
    ),
    "coroutine": ("async " + FUNCTION, "try: {f}().send(None)\n    except StopIteration: pass"),
    "qsort": (FUNCTION + "    return 0\ncallback{n} = comparer({f})\n", "qsort(pair, 2, 4, callback{n})"),
}


def build(folder: Path, rng: random.Random) -> list[list[str]]:
    source, paths = [HEADER, MAIN], []
    for index in range(PATHS):
        ways = ["plain", *rng.choices(list(WAYS), k=rng.randint(4, 30))]
        body, path = LEAF, list[str]()
        for depth, way in reversed(list(enumerate(ways))):
            definition, call = WAYS[way]
            words = {"f": f"mz_{index}_{depth}", "n": f"{index}_{depth}"}
            source.append(definition.format(body=body, **words))
            body = call.format(**words)
            path = ["sort_r"] * (way == "qsort") + [words["f"], *path]
        paths.append(["mz_main", *path])
    roots = [path[1] for path in paths]
    threaded, rest = (f"[{', '.join(part)}]" for part in (roots[: PATHS // 3], roots[PATHS // 3 :]))
    (folder / "maze.py").write_text("".join(source) + FOOTER.format(threaded=threaded, rest=rest))
    return paths
