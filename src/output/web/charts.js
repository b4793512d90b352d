
/* exported HeatMap, Lanes, RANGE_COLOURS */

// Two pictures of time. Each takes heat, paints it, and turns a point into the range under it.

const AXIS_HEIGHT = 16;
const HEAT_ROWS = 50;
const MAX_HEAT_COLUMNS = 720;
const LANE_HEIGHT = 15;
const LANE_NAME_WIDTH = 150;
const MAX_LANE_COLUMNS = 300;
const RANGE_COLOURS = ["#1f7ae0", "#16a34a"];

const HEAT_COLOURS = Array.from({ length: 33 }, (_, step) => {
  const heat = step / 32;
  return `hsl(${42 - 42 * heat} 90% ${58 - 13 * heat}% / ${0.2 + 0.8 * heat})`;
});

const clamp = (value, least, most) => Math.max(least, Math.min(most, value));
const largest = (values) => values.reduce((most, value) => Math.max(most, value), 0);

// Adds each `step` values of a row to one of the sums.
function addInto(sums, row, step) {
  for (let index = 0; index < row.length; index++) sums[Math.floor(index / step)] += row[index];
  return sums;
}

class Chart {
  constructor(canvas, times) {
    this.canvas = canvas;
    this.times = times;
  }

  rowOf(heat, lane) {
    return heat.subarray(lane * this.times.sliceCount, (lane + 1) * this.times.sliceCount);
  }

  // Clears the canvas, and returns its context, which then counts in CSS pixels.
  start(height) {
    const { canvas } = this;
    const style = getComputedStyle(canvas);
    canvas.style.height = `${height}px`;
    this.width = canvas.clientWidth;
    canvas.width = Math.round(this.width * devicePixelRatio);
    canvas.height = Math.round(height * devicePixelRatio);
    const context = canvas.getContext("2d");
    context.scale(devicePixelRatio, devicePixelRatio);
    context.font = `10.5px ${style.getPropertyValue("--code")}`;
    context.textBaseline = "middle";
    this.colours = Object.fromEntries(["panel", "ink", "faint"].map((name) => [name, style.getPropertyValue(`--${name}`)]));
    return context;
  }

  // Its edges lie on whole pixels, or seams would show between neighbours.
  paintCell(context, heat, x, y, width, height) {
    if (!heat) return;
    const left = Math.round(x);
    context.fillStyle = HEAT_COLOURS[Math.round(heat * (HEAT_COLOURS.length - 1))];
    context.fillRect(left, y, Math.max(1, Math.round(x + width) - left), height);
  }

  // `span` is the number of slices from `left` to the right edge.
  paintAxis(context, left, span) {
    const { times } = this;
    const pixelsPerSecond = (this.width - left) / (span * times.sliceSeconds);
    const steps = [0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 30, 60, 120, 300, 600, 1800, 3600];
    const step = steps.find((seconds) => seconds * pixelsPerSecond >= 90) || 120 / pixelsPerSecond;
    context.fillStyle = this.colours.faint;
    const untilRoundTime = (step - ((times.localStart + times.start) % step)) % step;
    for (let seconds = untilRoundTime; left + seconds * pixelsPerSecond < this.width - 70; seconds += step) {
      const x = left + seconds * pixelsPerSecond;
      context.fillRect(Math.round(x), 3, 1, AXIS_HEIGHT - 3);
      context.fillText(times.clock(seconds / times.sliceSeconds, step < 1 ? 1 : 0), x + 4, AXIS_HEIGHT / 2);
    }
  }

  paintRange(context, index, rectangles) {
    context.fillStyle = `${RANGE_COLOURS[index]}38`;
    context.strokeStyle = RANGE_COLOURS[index];
    for (const rectangle of rectangles) {
      context.fillRect(...rectangle);
      context.strokeRect(...rectangle);
    }
  }

  pointOf({ clientX, clientY }) {
    const { left, top } = this.canvas.getBoundingClientRect();
    return { x: clientX - left, y: clientY - top - AXIS_HEIGHT };
  }

  // The lane whose name is under the pointer, or null.
  laneAt() {
    return null;
  }

  // The `index`th stretch of that many slices, or else the nearest that there is.
  stretch(index, slices) {
    const { sliceCount } = this.times;
    const from = clamp(index, 0, Math.ceil(sliceCount / slices) - 1) * slices;
    return { from, until: Math.min(from + slices, sliceCount) };
  }
}

// Time runs down each column, so that a moment within a second still gets a cell of its own.
class HeatMap extends Chart {
  constructor(canvas, times) {
    super(canvas, times);
    const duration = times.sliceCount * times.sliceSeconds;
    this.columnSeconds = duration < 10 ? 0.1 : 1;
    while (duration / this.columnSeconds > MAX_HEAT_COLUMNS) this.columnSeconds *= 10;
    const slicesInColumn = Math.max(1, Math.round(this.columnSeconds / times.sliceSeconds));
    this.rows = Math.min(HEAT_ROWS, slicesInColumn);
    this.slicesInCell = Math.round(slicesInColumn / this.rows);
    this.columns = Math.ceil(times.sliceCount / this.slicesInCell / this.rows);
    this.rowHeight = (3 * HEAT_ROWS) / this.rows;
  }

  // The rectangles that cover these slices: the end of a column, whole ones, and the start of one.
  cover({ from, until }) {
    const { rows, rowHeight } = this;
    const width = this.width / this.columns;
    const rectangles = [];
    for (let cell = from / this.slicesInCell, end = until / this.slicesInCell; cell < end; ) {
      const row = cell % rows;
      const columns = row ? 1 : Math.max(1, Math.floor((end - cell) / rows));
      const height = Math.min(rows - row, end - cell);
      rectangles.push([Math.floor(cell / rows) * width, AXIS_HEIGHT + row * rowHeight, columns * width, height * rowHeight]);
      cell += columns * height;
    }
    return rectangles;
  }

  take(heat, chosenLane) {
    this.cells = new Float64Array(this.rows * this.columns);
    for (const lane of chosenLane === null ? this.times.lanes.keys() : [chosenLane]) {
      addInto(this.cells, this.rowOf(heat, lane), this.slicesInCell);
    }
  }

  paint(ranges) {
    const { rows, rowHeight, columns, slicesInCell, cells } = this;
    const context = this.start(AXIS_HEIGHT + rows * rowHeight);
    const width = this.width / columns;
    const most = largest(cells);
    context.fillStyle = this.colours.panel;
    for (const rectangle of this.cover(this.times.wholeRun)) context.fillRect(...rectangle);
    cells.forEach((value, cell) => {
      this.paintCell(context, value / most, Math.floor(cell / rows) * width, AXIS_HEIGHT + (cell % rows) * rowHeight, width, rowHeight);
    });
    this.paintAxis(context, 0, columns * rows * slicesInCell);
    ranges.forEach((range, index) => this.paintRange(context, index, this.cover(range)));
  }

  rangeAt(event) {
    const { x, y } = this.pointOf(event);
    const column = clamp(Math.floor((x / this.width) * this.columns), 0, this.columns - 1);
    const row = clamp(Math.floor(y / this.rowHeight), 0, this.rows - 1);
    return this.stretch(column * this.rows + row, this.slicesInCell);
  }
}

// A row for each thread, the busiest first.
class Lanes extends Chart {
  take(heat, chosenLane) {
    const { lanes, sliceCount } = this.times;
    this.chosenLane = chosenLane;
    this.slicesInColumn = Math.ceil(sliceCount / MAX_LANE_COLUMNS);
    this.columns = Math.ceil(sliceCount / this.slicesInColumn);
    this.rows = lanes.map((_, lane) => addInto(new Float64Array(this.columns), this.rowOf(heat, lane), this.slicesInColumn));
  }

  paint(ranges) {
    const { columns, slicesInColumn, chosenLane } = this;
    const { lanes } = this.times;
    const height = lanes.length * LANE_HEIGHT;
    const context = this.start(AXIS_HEIGHT + height);
    const width = (this.width - LANE_NAME_WIDTH) / columns;
    const most = largest(this.rows.map(largest));
    lanes.forEach((name, lane) => {
      const y = AXIS_HEIGHT + lane * LANE_HEIGHT;
      context.globalAlpha = chosenLane === null || chosenLane === lane ? 1 : 0.35;
      context.fillStyle = this.colours.ink;
      context.fillText(name, 0, y + LANE_HEIGHT / 2, LANE_NAME_WIDTH - 6);
      context.fillStyle = this.colours.panel;
      context.fillRect(LANE_NAME_WIDTH, y, this.width - LANE_NAME_WIDTH, LANE_HEIGHT - 2);
      this.rows[lane].forEach((value, column) => {
        this.paintCell(context, value / most, LANE_NAME_WIDTH + column * width, y, width, LANE_HEIGHT - 2);
      });
    });
    context.globalAlpha = 1;
    this.paintAxis(context, LANE_NAME_WIDTH, columns * slicesInColumn);
    const scale = width / slicesInColumn;
    ranges.forEach(({ from, until }, index) => {
      this.paintRange(context, index, [[LANE_NAME_WIDTH + from * scale, AXIS_HEIGHT, (until - from) * scale, height]]);
    });
  }

  laneAt(event) {
    const { x, y } = this.pointOf(event);
    const lane = Math.floor(y / LANE_HEIGHT);
    return x < LANE_NAME_WIDTH && lane in this.times.lanes ? lane : null;
  }

  rangeAt(event) {
    const across = (this.pointOf(event).x - LANE_NAME_WIDTH) / (this.width - LANE_NAME_WIDTH);
    return this.stretch(Math.floor(across * this.columns), this.slicesInColumn);
  }
}
