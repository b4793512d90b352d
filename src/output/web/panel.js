
/* exported TimePanel */
/* global HeatMap, Lanes, RANGE_COLOURS */

// The panel above the graph, in which dragging chooses the time that the graph shows.

const TYPING_PAUSE_MS = 250;

const byId = (id) => document.getElementById(id);

function element(tag, ...children) {
  const made = document.createElement(tag);
  made.append(...children);
  return made;
}

function swatch(colour) {
  const made = element("span");
  made.className = "swatch";
  made.style.background = colour;
  return made;
}

class TimePanel {
  // onChoice() is called when the ranges or the lane have changed.
  constructor(times, onChoice) {
    this.times = times;
    this.onChoice = onChoice;
    this.ranges = []; // none, one, or the two sides of a difference
    this.lane = null;
    this.heat = times.heat;
    this.drag = null; // the index of the range, and where it began
    this.awaitsSecond = false;
    this.heatMap = new HeatMap(byId("heat-map"), times);
    this.lanes = new Lanes(byId("lanes"), times);
    byId("time").hidden = false;
    for (const chart of [this.heatMap, this.lanes]) this.listenTo(chart);
    byId("whole-run").addEventListener("click", () => this.clear());
    byId("compare").addEventListener("click", () => {
      this.awaitsSecond = true;
      this.paint();
    });
    this.measure();
  }

  listenTo(chart) {
    const { canvas } = chart;
    canvas.addEventListener("pointerdown", (event) => this.press(chart, event));
    canvas.addEventListener("pointermove", (event) => this.move(chart, event));
    canvas.addEventListener("pointerleave", () => (byId("pointed").textContent = ""));
    canvas.addEventListener("lostpointercapture", () => {
      this.drag = null;
      this.paint();
      this.onChoice();
    });
  }

  press(chart, event) {
    if (event.button) return;
    const lane = chart.laneAt(event);
    if (lane !== null) {
      this.lane = lane === this.lane ? null : lane;
      this.measure();
      this.onChoice();
      return;
    }
    const isSecond = this.ranges.length > 0 && (event.shiftKey || this.awaitsSecond);
    this.awaitsSecond = false;
    this.drag = { index: Number(isSecond), anchor: chart.rangeAt(event) };
    this.ranges.length = this.drag.index;
    chart.canvas.setPointerCapture(event.pointerId);
    this.move(chart, event);
  }

  move(chart, event) {
    const { times, drag } = this;
    const { from, until } = chart.rangeAt(event);
    const isOnName = !drag && chart.laneAt(event) !== null;
    chart.canvas.style.cursor = isOnName ? "pointer" : "";
    byId("pointed").textContent = isOnName ? "Click for this thread alone" : times.clock(from);
    if (!drag) return;
    this.ranges[drag.index] = { from: Math.min(from, drag.anchor.from), until: Math.max(until, drag.anchor.until) };
    this.paint();
  }

  get hasChoice() {
    return this.ranges.length > 0 || this.lane !== null;
  }

  clear() {
    if (!this.hasChoice) return;
    Object.assign(this, { ranges: [], lane: null, awaitsSecond: false });
    this.measure();
    this.onChoice();
  }

  // The weight that ends in each node, for each range; or null for the whole profile.
  chosenSelves(nodeCount) {
    const ranges = this.ranges.length ? this.ranges : [this.times.wholeRun];
    return this.hasChoice ? ranges.map((range) => this.times.selvesIn(range, this.lane, nodeCount)) : null;
  }

  // Shows only the stacks that end in these nodes, or all for null. That reads every cell, so it
  // waits until the user has stopped typing.
  showMatches(nodeMatches) {
    clearTimeout(this.timer);
    this.timer = setTimeout(() => {
      this.heat = nodeMatches ? this.times.heatOf(nodeMatches) : this.times.heat;
      this.measure();
    }, TYPING_PAUSE_MS);
  }

  measure() {
    for (const chart of [this.heatMap, this.lanes]) chart.take(this.heat, this.lane);
    this.paint();
  }

  describeChoice() {
    const { times, ranges } = this;
    const words = ranges.map((range, index) => {
      const side = ranges.length > 1 ? ["Before: ", "After: "][index] : "";
      const text = `${side}${times.clock(range.from)} to ${times.clock(range.until)} `;
      return element("span", swatch(RANGE_COLOURS[index]), text, element("code", `--time ${times.rangeText(range)}`));
    });
    if (this.lane !== null) words.push(element("span", `Only ${times.lanes[this.lane]}`));
    if (this.awaitsSecond) words.push(element("small", "Now drag over the range to compare it with."));
    if (words.length) return words;
    const what = this.heat !== times.heat ? "Matches" : times.mode === "off-cpu" ? "Sleeps begun" : "Activity";
    return [element("small", `${what}, with ${this.heatMap.columnSeconds} s down each column. Drag over a range to see its stacks.`)];
  }

  paint() {
    for (const chart of [this.heatMap, this.lanes]) chart.paint(this.ranges);
    byId("chosen").replaceChildren(...this.describeChoice());
    byId("whole-run").hidden = !this.hasChoice;
    byId("compare").hidden = this.ranges.length !== 1 || this.awaitsSecond;
  }
}
