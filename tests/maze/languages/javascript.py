"""Run it as: node DIR/maze.js MILLISECONDS SPIN [SLEEP_MS]

Each leaf spins SPIN times and then sleeps. A SPIN of 0 puts most samples into calls and returns.
A third of the paths run in a worker. Within a second, V8 has taken the hot functions through all its tiers.
"""

import random
from pathlib import Path

PATHS = 12

HEADER = """const { Worker, isMainThread } = require("worker_threads");
const [duration, spin, sleepMs = 0] = process.argv.slice(2).map(Number);
const one = [0], pair = [0, 1], set = new Set(one), cell = new Int32Array(new SharedArrayBuffer(4));
let sum = 0;
function mz_main(roots) {
  for (const end = Date.now() + duration; Date.now() < end; )
    for (const root of roots) root();
}
"""
LEAF = "for (let i = 0; i < spin; i++) sum = (sum * 31 + i) & 0xffffff; if (sleepMs) Atomics.wait(cell, 0, 0, sleepMs);"
FOOTER = """if (isMainThread) new Worker(__filename, {{ argv: process.argv.slice(2) }});
mz_main(isMainThread ? {rest} : {threaded});
"""

# Each way to call {f}: its definition around {body}, and the call.
FUNCTION = "function {f}() {{ {body} }}\n"
WAYS = {
    "plain": (FUNCTION, "{f}();"),
    "arrow": ("const {f} = () => {{ {body} }};\n", "{f}();"),
    "inferred": ("const o{n} = {{}};\no{n}.{f} = function () {{ {body} }};\n", "o{n}.{f}();"),
    "closure": ("const make{n} = (k) => function {f}() {{ sum += k; {body} }};\n", "make{n}(1)();"),
    "applied": (FUNCTION, "Reflect.apply({f}, null, pair);"),
    "bound": (FUNCTION + "const bound{n} = {f}.bind(null, 1);\n", "bound{n}();"),
    "each": (FUNCTION, "one.forEach({f});"),
    "set": (FUNCTION, "set.forEach({f});"),
    "sorted": (FUNCTION, "pair.sort({f});"),
    "constructor": ("class {f} {{ constructor() {{ {body} }} }}\n", "new {f}();"),
    "getter": ("const o{n} = {{ get {f}() {{ {body} return 0; }} }};\n", "o{n}.{f};"),
    "generator": ("function* {f}() {{ {body} yield; }}\n", "{f}().next();"),
    "async": ("async " + FUNCTION, "{f}();"),
    "json": (FUNCTION + "const o{n} = {{ toJSON: {f} }};\n", "JSON.stringify(o{n});"),
}
# Most calls are plain ones, so that chains of them get inlined.
WEIGHTS = [8 if way == "plain" else 1 for way in WAYS]


def build(folder: Path, rng: random.Random) -> list[list[str]]:
    source, paths = [HEADER], []
    for index in range(PATHS):
        ways = ["plain", *rng.choices(list(WAYS), WEIGHTS, k=rng.randint(4, 30))]
        body, path = LEAF, list[str]()
        for depth, way in reversed(list(enumerate(ways))):
            definition, call = WAYS[way]
            words = {"f": f"mz_{index}_{depth}", "n": f"{index}_{depth}"}
            source.append(definition.format(body=body, **words))
            body = call.format(**words)
            path = [words["f"], *path]
        paths.append(["mz_main", *path])
    roots = [path[1] for path in paths]
    threaded, rest = (f"[{', '.join(part)}]" for part in (roots[: PATHS // 3], roots[PATHS // 3 :]))
    (folder / "maze.js").write_text("".join(source) + FOOTER.format(threaded=threaded, rest=rest))
    return paths
