// Run it as: node --allow-natives-syntax cases.js CASE. Each case calls getpriority where its stack is to be taken.
const fs = require("fs");
const os = require("os");
const vm = require("vm");

const native = (call) => new Function("f", `%${call}(f)`);
let isMarking = true;

function mark() {
  if (isMarking) os.getPriority();
}

// Runs `outer` in one tier. The functions that it calls are inlined, if that tier inlines.
function compile(how, outer, ...inner) {
  isMarking = false;
  [outer, ...inner].forEach(native("PrepareFunctionForOptimization"));
  for (let i = 0; i < 50; i++) outer();
  native(how)(outer);
  outer();
  isMarking = true;
}

const cases = {
  // Prints the stack as V8 itself gives it, from the same line as the mark.
  tier(how, fate) {
    const source = `(function (probe) {
      function inner() {
        probe();
      }
      function middle() {

        inner();
      }
      function outer() {
        let unused = 0;
        middle();
      }
      return [outer, middle, inner];
    })`;
    function probe() {
      if (isMarking) console.log(new Error().stack);
      if (isMarking && fate === "given-up") native("DeoptimizeFunction")(functions[0]);
      mark();
    }
    native("NeverOptimizeFunction")(probe);
    const functions = vm.runInThisContext(source, { filename: "/some/where/tiers.js", lineOffset: 10 })(probe);
    if (how) compile(how, ...functions);
    functions[0]();
    setTimeout(() => {}, 500); // for lbrstack to read the source
  },

  names() {
    const long = "n".repeat(600);
    const source = `
      function größe() { mark() } größe();
      function 名前() { mark() } 名前();
      function ${long}() { mark() } ${long}();
      ({ "a;b\\n\\x1b[2J"() { mark() } })["a;b\\n\\x1b[2J"]();
      const shelf = {}; shelf.inferred = function () { mark() }; shelf.inferred();
      (function () { mark() })();
      function crowded() {
        let ${Array.from({ length: 80 }, (_, i) => `v${i}`)};
        mark();
        return () => [${Array.from({ length: 80 }, (_, i) => `v${i}`)}];
      }
      crowded();`;
    vm.compileFunction(source, ["mark"], { filename: `${__dirname}/${"nämes"}.js` })(mark);
  },

  deep() {
    const dive = (depth) => (depth ? dive(depth - 1) : mark());
    dive(2000);
  },

  asleep() {
    fs.writeSync(1, "ready\n");
    fs.readSync(0, Buffer.alloc(1));
  },
};

// lbrstack needs a moment to see that this is Node, where V8 is in a library.
const [name, ...rest] = process.argv.slice(2);
setTimeout(() => cases[name](...rest), 500);
