
// The ways to colour a graph. Each gives a box's colour, and a legend of [name, colour] pairs.

const hsl = (hue, saturation, lightness) => `hsl(${hue} ${saturation}% ${lightness}%)`;
const WORD_COLOURS = { group: "#dcdfe4", state: "#b4c6e4" };

// A little noise from the name tells neighbours apart.
function shade(hue, box) {
  let noise = 0;
  for (const character of box.label.name) noise = (noise * 31 + character.codePointAt(0)) % 65521;
  return hsl(hue + (noise % 13) - 6, box.isRootless ? 20 : 66, 71 + (noise % 9));
}

function libraryColouring(profile) {
  return {
    colourOf: (box) => WORD_COLOURS[box.label.kind] ?? (box.label.library && shade(box.label.library.hue, box)),
    legend: profile.libraries.filter(({ name }) => name).map(({ name, hue }) => [name, hsl(hue, 66, 73)]),
  };
}

function sourceColouring(profile) {
  const hues = { ip: 48, lbr: 135, fp: 205, cfi: 275, stitch: 325, code: 170, runtime: 85, kernel: 8 };
  const hueOf = (box) => hues[profile.sources[box.sources[0][0]]];
  return {
    colourOf: (box) => WORD_COLOURS[box.label.kind] ?? (box.label.library && shade(hueOf(box), box)),
    legend: Object.entries(hues).map(([name, hue]) => [name === "ip" ? "sampled address" : name, hsl(hue, 66, 73)]),
  };
}

// The deepest colour stands for at least this change, so that noise between like runs stays pale.
const LEAST_FULL_CHANGE = 0.1;

function changeColouring(stacks) {
  const [before, after] = stacks.totals;
  let largest = LEAST_FULL_CHANGE;
  for (let node = 0; node < stacks.count; node++) {
    largest = Math.max(largest, Math.abs(stacks.change([before[node], after[node]])));
  }
  const colourOfChange = (change) => {
    const strength = Math.sqrt(Math.min(1, Math.abs(change) / largest));
    return hsl(change > 0 ? 4 : 214, 85 * Math.min(1, 4 * strength), 90 - 25 * strength);
  };
  return {
    colourOf: (box) => colourOfChange(stacks.change(box.weights)),
    legend: [
      [`shrunk by ${(100 * largest).toFixed(0)} points`, colourOfChange(-largest)],
      ["unchanged", colourOfChange(0)],
      [`grown by ${(100 * largest).toFixed(0)} points`, colourOfChange(largest)],
    ],
  };
}
