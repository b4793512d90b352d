
// The controls, the function table and the tooltip. Names only ever enter the page as text nodes.

const TABLE_ROWS = 200;

const profile = JSON.parse(byId("profile").textContent);
const stacks = new Stacks(profile, byId("nodes").textContent);
const graph = new Graph(byId("scroller"), byId("graph"), byId("extent"));
const times = byId("times") && new Times(JSON.parse(byId("times").textContent), byId("heat").textContent, byId("cells"));
const timePanel = times && new TimePanel(times, showChosenTime);
const roots = new Map();
let sortsByTotal = false;
let nodeMatches = null; // during a search

const percent = (fraction) => `${(100 * fraction).toFixed(2)}%`;
const points = (change) => `${change > 0 ? "+" : ""}${(100 * change).toFixed(2)}`;

function amount(weight, unit) {
  if (!unit.endsWith("seconds")) return `${weight.toLocaleString("en")} ${unit}`;
  const step = Math.max(0, Math.min(3, Math.floor(Math.log10(weight) / 3)));
  return `${Number((weight / 1000 ** step).toPrecision(4))} ${["ns", "µs", "ms", "s"][step]}`;
}

function describeWeights(weights) {
  const shares = weights.map((weight, side) => percent(stacks.fraction(weight, side)));
  if (stacks.isDiff) return `${shares.join(" → ")} (${points(stacks.change(weights))} points)`;
  return `${shares[0]} (${amount(weights[0], profile.units[0])})`;
}

function describeBox(box) {
  const { name, library } = box.label;
  const lines = [element("b", name), describeWeights(box.weights)];
  if (library?.name) lines.push(element("small", library.name, box.isInline ? ", inlined" : ""));
  if (library && !stacks.isDiff) {
    const shares = box.sources.map(([source, weight]) => `${profile.sources[source]} ${percent(weight / box.weights[0])}`);
    lines.push(element("small", `Source: ${shares.join(", ")}`));
  }
  if (box.isRootless) lines.push(element("small", "The root of these stacks is missing."));
  return lines.map((line) => element("div", line));
}

function showTooltip(event) {
  const tooltip = byId("tooltip");
  const box = graph.boxAt(event);
  tooltip.hidden = !box;
  graph.canvas.style.cursor = box ? "pointer" : "";
  if (!box) return;
  tooltip.replaceChildren(...describeBox(box));
  tooltip.style.left = "0";
  const fitsBelow = event.clientY + 18 + tooltip.offsetHeight < innerHeight;
  tooltip.style.left = `${Math.max(0, Math.min(event.clientX + 12, innerWidth - tooltip.offsetWidth - 8))}px`;
  tooltip.style.top = `${fitsBelow ? event.clientY + 18 : event.clientY - 8 - tooltip.offsetHeight}px`;
}

function zoom(box) {
  if (!box) return;
  graph.focus = box;
  graph.layOut();
  graph.reveal(box);
  graph.paint();
  byId("reset").hidden = !box.parent;
  byId("focus").textContent = `${box.label.name}: ${describeWeights(box.weights)}`;
}

function zoomOut() {
  const inverted = byId("from-leaf").checked;
  if (!roots.has(inverted)) roots.set(inverted, stacks.rootBox(inverted));
  zoom(roots.get(inverted));
}

function chooseColouring() {
  const colouring = byId("by-source").checked ? sourceColouring : libraryColouring;
  graph.colouring = stacks.isDiff ? changeColouring(stacks) : colouring(profile);
  byId("colouring").hidden = stacks.isDiff;
  const entries = graph.colouring.legend.slice(0, 20).map(([name, colour]) => element("span", swatch(colour), name));
  byId("legend").replaceChildren(...entries);
}

// A label's weights are its self and its total, for each side in turn.
function tableValue(label, isTotal) {
  const weights = label.weights.filter((_, index) => index % 2 === Number(isTotal));
  return stacks.isDiff ? stacks.change(weights) : stacks.share(weights);
}

// Unnamed functions differ only in the offset at the end, so it is the library's name that is cut.
function nameCell(name) {
  const [, start, offset] = name.match(/^(.*?)(\+0x[0-9a-f]+)?$/s);
  return element("td", element("div", element("span", start), element("span", offset ?? "")));
}

function tableRow(label) {
  const cells = [false, true].map((isTotal) => {
    const value = tableValue(label, isTotal);
    const cell = element("td", (stacks.isDiff ? points : percent)(value));
    cell.style.setProperty("--share", percent(Math.abs(value)));
    return cell;
  });
  const row = element("tr", ...cells, nameCell(label.name));
  row.title = `${label.name}\n${label.library.name}`;
  row.addEventListener("click", () => {
    byId("search").value = `^${label.name.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")}$`;
    highlight();
  });
  return row;
}

function fillTable() {
  const rows = stacks.labels
    .filter((label) => label.library && label.weights.some(Boolean) && (!graph.isMatch || graph.isMatch[label.id]))
    .map((label) => ({ label, size: Math.abs(tableValue(label, sortsByTotal)) }))
    .sort((a, b) => b.size - a.size)
    .slice(0, TABLE_ROWS);
  byId("functions").replaceChildren(...rows.map(({ label }) => tableRow(label)));
  byId("sort-self").ariaPressed = !sortsByTotal;
  byId("sort-total").ariaPressed = sortsByTotal;
}

function highlight() {
  const query = byId("search").value;
  const matches = nameMatcher(query);
  graph.isMatch = query ? Uint8Array.from(stacks.labels, ({ id, name }) => id > 0 && matches(name)) : null;
  nodeMatches = graph.isMatch && stacks.nodesUnder(graph.isMatch);
  showMatched();
  timePanel?.showMatches(nodeMatches);
  graph.paint();
}

function showMatched() {
  byId("matched").textContent = nodeMatches ? `Matched: ${describeWeights(stacks.weightsOf(nodeMatches))}` : "";
}

function showChosenTime() {
  stacks.reweigh(timePanel?.chosenSelves(stacks.count));
  roots.clear();
  chooseColouring();
  showMatched();
  fillTable();
  zoomOut();
}

function search() {
  highlight();
  fillTable();
}

function showCaption() {
  const [title, ...lines] = profile.caption;
  document.title = `${title} - lbrstack`;
  byId("title").textContent = title;
  byId("caption").append(...lines.filter(Boolean).map((line) => element("div", line)));
}

function showTruncations() {
  const panel = byId("truncations");
  panel.hidden = profile.truncations.length === 0;
  panel.firstChild.textContent = "Why some stacks are not complete";
  for (const { mark, library, samples, cause, remedy } of profile.truncations.slice(0, 20)) {
    const heading = element("b", `[${mark}] in ${library || "[unknown]"}`);
    panel.append(element("p", heading, `, ${amount(samples, "samples")}: ${cause}.`, element("small", `Remedy: ${remedy}.`)));
  }
}

function sibling(box, step) {
  return box.parent?.children[box.parent.children.indexOf(box) + step];
}

const ARROW_KEYS = {
  ArrowUp: (box) => box.parent,
  ArrowDown: (box) => box.children.reduce((best, child) => (best?.share >= child.share ? best : child), null),
  ArrowLeft: (box) => sibling(box, -1),
  ArrowRight: (box) => sibling(box, 1),
};

function handleKey(event) {
  const isTyping = event.target === byId("search");
  if (event.key === "Escape") {
    if (!isTyping && !byId("search").value && !graph.focus.parent) timePanel?.clear();
    byId("search").value = "";
    search();
    if (isTyping) byId("scroller").focus();
    else zoomOut();
  } else if ((event.key === "/" && !isTyping) || (event.key === "f" && (event.ctrlKey || event.metaKey))) {
    byId("search").select();
  } else if (event.key in ARROW_KEYS && event.target.tagName !== "INPUT" && !event.altKey) {
    zoom(ARROW_KEYS[event.key](graph.focus));
  } else {
    return;
  }
  event.preventDefault();
}

function listen() {
  graph.canvas.addEventListener("mousemove", showTooltip);
  graph.canvas.addEventListener("mouseleave", () => (byId("tooltip").hidden = true));
  graph.canvas.addEventListener("click", (event) => zoom(graph.boxAt(event)));
  graph.scroller.addEventListener("scroll", () => graph.paint());
  byId("reset").addEventListener("click", zoomOut);
  byId("direction").addEventListener("change", zoomOut);
  byId("frames").addEventListener("change", (event) => {
    stacks.showFrames(event.target.value);
    showChosenTime();
  });
  byId("search").addEventListener("input", search);
  byId("colouring").addEventListener("change", () => {
    chooseColouring();
    graph.paint();
  });
  for (const id of ["sort-self", "sort-total"]) {
    byId(id).addEventListener("click", () => {
      sortsByTotal = id === "sort-total";
      fillTable();
    });
  }
  addEventListener("keydown", handleKey);
  addEventListener("resize", () => {
    timePanel?.paint();
    zoom(graph.focus);
  });
}

byId("from-leaf").checked = profile.inverted;
if (profile.frames) {
  byId("frames").hidden = false;
  byId(`frames-${profile.frames}`).checked = true;
  stacks.showFrames(profile.frames);
  stacks.reweigh(null);
}
showCaption();
showTruncations();
chooseColouring();
fillTable();
zoomOut();
listen();
