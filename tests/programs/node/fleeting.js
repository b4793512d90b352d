// Keeps making, optimizing and dropping functions that differ only in their numbers. Needs --expose-gc and natives.
const vm = require("vm");

const optimize = new Function("f", "g", `
  %PrepareFunctionForOptimization(f); %PrepareFunctionForOptimization(g); f(1); f(1); %OptimizeFunctionOnNextCall(f)`);
const callers = Array.from({ length: 10 }, (_, i) => vm.runInThisContext(`(function caller_${i}(f) { f(20000) })`));

callers.forEach(new Function("f", "%NeverOptimizeFunction(f)"));
for (let i = 0; i < Number(process.argv[2]); i++) {
  const number = String(i).padStart(6, "0");
  const source = `(() => {
    function inner_${number}(n) { let sum = 0; while (n--) sum = (sum * 31 + n) & 0xffff; return sum }
    return [function made_${number}(n) { return inner_${number}(n) }, inner_${number}];
  })()`;
  const [made, inner] = vm.runInThisContext(source, { filename: `file_${number}.js` });
  if (i % 4 === 0) optimize(made, inner);
  callers[i % 10](made);
  if (i % 100 === 0) global.gc();
}
