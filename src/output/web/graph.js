
// Lays boxes out and paints them. The canvas covers only the rows that are scrolled into view.

const ROW_HEIGHT = 19;
const TEXT_INSET = 4;
const NARROWEST_BOX = 0.5;
const TRUNCATION_GAP = 8;

function hatching(context) {
  const tile = new OffscreenCanvas(8, 8);
  const pen = tile.getContext("2d");
  pen.fillStyle = "#eceef1";
  pen.fillRect(0, 0, 8, 8);
  pen.strokeStyle = "#b9bfc9";
  pen.stroke(new Path2D("M-1 1 L1 -1 M0 8 L8 0 M7 9 L9 7"));
  return context.createPattern(tile, "repeat");
}

class Graph {
  constructor(scroller, canvas, extent) {
    this.scroller = scroller;
    this.canvas = canvas;
    this.extent = extent;
    this.context = canvas.getContext("2d");
    this.hatching = hatching(this.context);
    this.rows = []; // of { box, x, width }; a crowd has no box
    this.focus = null;
    this.colouring = null;
    this.isMatch = null; // by label, during a search
  }

  layOut() {
    const width = this.scroller.clientWidth;
    const pending = this.focus.share ? [{ box: this.focus, x: 0, width }] : [];
    this.rows = [];
    for (let box = this.focus.parent; box; box = box.parent) this.rows[box.depth] = [{ box, x: 0, width }];
    while (pending.length) {
      const place = pending.pop();
      (this.rows[place.box.depth] ??= []).push(place);
      this.placeChildren(place, pending);
    }
    this.extent.style.height = `${Math.max(0, (this.rows.length + 1) * ROW_HEIGHT - this.scroller.clientHeight)}px`;
  }

  // Neighbours that are too narrow to draw become one crowd, or their time would pass for self time.
  placeChildren({ box, x, width }, pending) {
    let crowd = null;
    for (const child of box.children) {
      const childWidth = (width * child.share) / box.share;
      const standsApart = child.isTruncation && !box.inverted && box.children.length > 1;
      const gap = standsApart ? Math.min(TRUNCATION_GAP, childWidth / 4) : 0;
      if (childWidth >= NARROWEST_BOX) {
        pending.push({ box: child, x: x + gap, width: childWidth - gap });
        crowd = null;
      } else {
        if (!crowd) (this.rows[child.depth] ??= []).push((crowd = { x, width: 0 }));
        crowd.width += childWidth;
      }
      x += childWidth;
    }
  }

  paint() {
    const { canvas, context, scroller } = this;
    const { clientWidth: width, clientHeight: height, scrollTop } = scroller;
    canvas.width = Math.floor(width * devicePixelRatio);
    canvas.height = Math.floor(height * devicePixelRatio);
    canvas.style.width = `${canvas.width / devicePixelRatio}px`;
    canvas.style.height = `${canvas.height / devicePixelRatio}px`;
    context.scale(devicePixelRatio, devicePixelRatio);
    context.font = `11.5px ${getComputedStyle(canvas).getPropertyValue("--code")}`;
    context.textBaseline = "middle";
    this.characterWidth = context.measureText("m").width;
    const first = Math.floor(scrollTop / ROW_HEIGHT);
    this.rows.slice(first, first + Math.ceil(height / ROW_HEIGHT) + 1).forEach((row, index) => {
      const y = (first + index) * ROW_HEIGHT - scrollTop;
      for (const place of row) place.box ? this.paintBox(place, y) : this.paintCrowd(place, y);
    });
  }

  paintCrowd({ x, width }, y) {
    this.context.globalAlpha = 0.3;
    this.context.fillStyle = "#8b93a1";
    this.context.fillRect(x, y, width, ROW_HEIGHT - 1);
  }

  paintBox({ box, x, width }, y) {
    const { context } = this;
    const isFaint = this.isMatch ? !this.isMatch[box.label.id] : box.depth < this.focus.depth;
    const room = Math.floor((width - 2 * TEXT_INSET) / this.characterWidth);
    context.globalAlpha = isFaint ? 0.4 : 1;
    context.fillStyle = this.isMatch?.[box.label.id] ? "#e879f9" : this.colouring.colourOf(box) ?? this.hatching;
    if (width < 4) {
      context.fillRect(x, y, width * 0.85, ROW_HEIGHT - 1);
      return;
    }
    context.beginPath();
    context.roundRect(x, y, width - 1, ROW_HEIGHT - 1, 2);
    context.fill();
    if (room < 2) return;
    const { name } = box.label;
    const text = name.length <= room ? name : `${Array.from(name).slice(0, room - 1).join("")}…`;
    context.globalAlpha = isFaint ? 0.75 : 1;
    context.fillStyle = "#14171c";
    context.fillText(text, x + TEXT_INSET, y + ROW_HEIGHT / 2, width - 2 * TEXT_INSET);
  }

  boxAt({ offsetX, offsetY }) {
    const row = this.rows[Math.floor((offsetY + this.scroller.scrollTop) / ROW_HEIGHT)];
    return row?.find(({ x, width }) => offsetX >= x && offsetX < x + width)?.box;
  }

  reveal(box) {
    const { scroller } = this;
    const top = box.depth * ROW_HEIGHT;
    if (top < scroller.scrollTop || top + 2 * ROW_HEIGHT > scroller.scrollTop + scroller.clientHeight) {
      scroller.scrollTop = top - 3 * ROW_HEIGHT;
    }
  }
}
