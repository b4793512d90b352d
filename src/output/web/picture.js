
// Zoom and search for the SVG flame graph. Without scripts it is a plain picture.

const CHARACTER_WIDTH = 6.7;
const TEXT_INSET = 3;
const ROUNDING = 1e-7;

const byId = (id) => document.getElementById(id);
const graph = byId("frames");
const frames = Array.from(graph.children, (element) => ({
  element,
  name: element.dataset.name,
  depth: Number(element.dataset.depth),
  start: Number(element.dataset.start),
  share: Number(element.dataset.share),
}));
let query = "";

function shorten(name, width) {
  const characters = Array.from(name);
  const room = Math.floor((width - 2 * TEXT_INSET) / CHARACTER_WIDTH);
  if (characters.length <= room) return name;
  return room < 3 ? "" : `${characters.slice(0, room - 2).join("")}..`;
}

function place(frame, start, share) {
  const [, box, text] = frame.element.children;
  const x = Number(graph.dataset.left) + start * graph.dataset.width;
  const width = share * graph.dataset.width;
  box.setAttribute("x", x);
  box.setAttribute("width", width);
  text.setAttribute("x", x + TEXT_INSET);
  text.textContent = shorten(frame.name, width);
}

function holds(outer, inner) {
  const middle = inner.start + inner.share / 2;
  return outer.depth <= inner.depth && middle > outer.start && middle < outer.start + outer.share;
}

function zoom(focus) {
  for (const frame of frames) {
    const isInside = holds(focus, frame);
    const isAbove = !isInside && holds(frame, focus);
    frame.element.classList.toggle("hidden", !isInside && !isAbove);
    frame.element.classList.toggle("above", isAbove);
    if (isInside) place(frame, (frame.start - focus.start) / focus.share, frame.share / focus.share);
    if (isAbove) place(frame, 0, 1);
  }
  byId("reset").textContent = focus.depth ? "Reset zoom" : "";
}

function search(text) {
  const matches = nameMatcher(text);
  let matched = 0;
  let coveredUntil = 0;
  query = text;
  // Callers come before their callees, so a nested match is not counted twice.
  for (const frame of frames) {
    const isMatch = text !== "" && frame.depth > 0 && matches(frame.name);
    frame.element.classList.toggle("match", isMatch);
    if (isMatch && frame.start >= coveredUntil - ROUNDING) {
      matched += frame.share;
      coveredUntil = frame.start + frame.share;
    }
  }
  byId("matched").textContent = text ? `Matched: ${(100 * matched).toFixed(2)}%` : "";
  byId("search").textContent = text ? "Clear search" : "Search";
}

function askAndSearch() {
  search(prompt("Search for text, or a regular expression:", query) ?? query);
}

function frameOf(event) {
  return frames.find((frame) => frame.element === event.target.parentNode);
}

graph.addEventListener("click", (event) => zoom(frameOf(event)));
graph.addEventListener("mouseover", (event) => {
  byId("details").textContent = frameOf(event).element.firstChild.textContent;
});
graph.addEventListener("mouseout", () => (byId("details").textContent = ""));
byId("reset").addEventListener("click", () => zoom(frames[0]));
byId("search").addEventListener("click", () => (query ? search("") : askAndSearch()));
addEventListener("keydown", (event) => {
  if (event.key === "/" || (event.key === "f" && (event.ctrlKey || event.metaKey))) {
    event.preventDefault();
    askAndSearch();
  } else if (event.key === "Escape" && frames.length) {
    zoom(frames[0]);
    search("");
  }
});
search("");
frames[0]?.element.scrollIntoView({ block: "center" });
