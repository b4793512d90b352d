
/* exported Times */
/* global NumberReader */

// When each stack was sampled, as html_times.c writes it. Time is in slices, and a range of them is
// { from, until }. Heat is an array with a row of slices for each lane. The cells, of which there
// may be millions, are read only when they are needed.

const DETAIL_SLICE = 1;
const DETAIL_LENGTH = 2;
const DETAIL_UNITS = 4;

class Times {
  constructor(description, heatText, cellsElement) {
    Object.assign(this, description);
    const reader = new NumberReader(heatText);
    this.wholeRun = { from: 0, until: this.sliceCount };
    this.cellsElement = cellsElement;
    this.heat = new Float32Array(this.lanes.length * this.sliceCount);
    for (let index = 0; index < this.heat.length; index++) this.heat[index] = reader.next();
  }

  readStacks() {
    const [stacks, ...lines] = this.cellsElement.textContent.split("\n");
    const reader = new NumberReader(stacks);
    this.lines = lines;
    this.node = new Int32Array(this.stackCount);
    this.lane = new Uint8Array(this.stackCount);
    this.unit = new Float64Array(this.stackCount);
    for (let stack = 0; stack < this.stackCount; stack++) {
      this.node[stack] = reader.next();
      this.lane[stack] = reader.next();
      this.unit[stack] = reader.next();
    }
  }

  // Calls visit(stack, units, first slice, slices) for the cells in the range, and some near it.
  forEachCell({ from, until }, visit) {
    for (const line of this.lines) {
      const reader = new NumberReader(line);
      let slice = reader.next();
      if (slice >= until || reader.next() <= from) continue;
      while (reader.at < line.length) {
        const head = reader.next();
        const details = head & 1 ? reader.next() : DETAIL_UNITS;
        if (details & DETAIL_SLICE) slice = reader.next();
        visit(head >> 1, Math.floor(details / DETAIL_UNITS), slice, details & DETAIL_LENGTH ? reader.next() : 1);
      }
    }
  }

  // For each node, the weight in the range of the stacks that end in it. A null lane is all.
  selvesIn(range, lane, nodeCount) {
    if (!this.lines) this.readStacks();
    const units = new Float64Array(this.stackCount);
    const selves = new Float64Array(nodeCount);
    this.forEachCell(range, (stack, count, slice, length) => {
      const overlap = Math.min(slice + length, range.until) - Math.max(slice, range.from);
      if (overlap > 0) units[stack] += (count * overlap) / length;
    });
    for (let stack = 0; stack < this.stackCount; stack++) {
      if (lane === null || this.lane[stack] === lane) selves[this.node[stack]] += Math.round(units[stack] * this.unit[stack]);
    }
    return selves;
  }

  // The heat of the stacks that end in the nodes that match.
  heatOf(nodeMatches) {
    if (!this.lines) this.readStacks();
    const { lane, unit, sliceCount } = this;
    const matches = Uint8Array.from(this.node, (node) => nodeMatches[node]);
    const heat = new Float32Array(this.heat.length);
    this.forEachCell(this.wholeRun, (stack, count, slice, length) => {
      if (!matches[stack]) return;
      const first = lane[stack] * sliceCount + slice;
      for (let index = first; index < first + length; index++) heat[index] += (count * unit[stack]) / length;
    });
    return heat;
  }

  seconds(slice) {
    return this.start + slice * this.sliceSeconds;
  }

  // "14:03:10.25", or seconds since the start if the date is not known.
  clock(slice, decimals = 2) {
    if (this.localStart === null) return `${this.seconds(slice).toFixed(decimals)} s`;
    const text = new Date(Math.round(1000 * (this.localStart + this.seconds(slice)))).toISOString();
    return text.slice(11, decimals ? 20 + decimals : 19);
  }

  // As --time takes it.
  rangeText({ from, until }) {
    return [from, until].map((slice) => Number(this.seconds(slice).toFixed(3))).join("-");
  }
}
