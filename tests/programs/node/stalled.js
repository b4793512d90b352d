// For each line of input, spins for that many seconds under 30 frames, and prints how long it was held up.
const fs = require("fs");

const SHORTEST_STALL_MS = 0.002;

function spin(seconds) {
  let stalled = 0;
  for (let last = performance.now(), end = last + 1000 * seconds; last < end; ) {
    const now = performance.now();
    if (now - last > SHORTEST_STALL_MS) stalled += now - last;
    last = now;
  }
  return stalled / 1000;
}

// Each function is another, since a recursion would be cheaper to read. Node's own frames make up the 30.
let outermost = spin;
for (let depth = 0; depth < 22; depth++)
  outermost = new Function("next", `return function level_${depth}(seconds) { return next(seconds) }`)(outermost);
const line = Buffer.alloc(64);
for (let size; (size = fs.readSync(0, line)); ) fs.writeSync(1, `${outermost(Number(line.toString("utf8", 0, size)))}\n`);
