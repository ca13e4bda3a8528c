// The pieces that views are made of: elements, colour scales, and charts that give their values when pointed at.

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children); // Strings become text, never markup.
  return made;
}

const WHITE = [255, 255, 255];
const INK = [38, 38, 38];
const HEAD_COLOURS = { read: [1, 115, 178], write: [213, 94, 0] };
const [BELOW_ZERO, ABOVE_ZERO] = [
  [84, 49, 143],
  [232, 176, 20],
]; // They differ in lightness too.
const TASK_COLOUR = [96, 125, 139];
const EDIT_COLOUR = [2, 130, 95];

function mix(from, to, share) {
  const clipped = Math.min(Math.max(share, 0), 1);
  return from.map((start, channel) => Math.round(start + (to[channel] - start) * clipped));
}

const css = (colour) => `rgb(${colour})`;
const inkScale = (value) => css(mix(WHITE, INK, value));
/** A logarithm lets it reach the largest value, and still show the usual ones. */
const signedScale = (limit) => (value) =>
  css(mix(WHITE, value < 0 ? BELOW_ZERO : ABOVE_ZERO, Math.log1p(3 * Math.abs(value)) / Math.log1p(3 * limit)));
/** A square root keeps a blurred head in sight. */
const headColour = (kind, weight) => mix(WHITE, HEAD_COLOURS[kind], Math.sqrt(weight));

/**
 * A grid of cells on a canvas. Row 0 is at the bottom, as in the figures.
 * `paint(context, box, column, row)` draws a cell, and `tell(column, row)` gives its name and its value.
 * `outlines()` lists the columns to frame, each as [column, colour].
 */
class Chart {
  static pointedAt = null;

  constructor({ name, columns, rows = 1, height, paint, tell, outlines = () => [] }) {
    Object.assign(this, { columns, rows, paint, tell, outlines });
    this.canvas = element("canvas", "");
    this.canvas.dataset.name = name;
    this.canvas.setAttribute("role", "img");
    this.canvas.setAttribute("aria-label", name.replaceAll("_", " "));
    this.element = element("div", "chart", this.canvas);
    this.element.style.height = `${height}px`;
    this.canvas.onpointermove = (event) => Chart.pointAt({ chart: this, event });
    this.canvas.onpointerleave = () => Chart.pointAt(null);
  }

  draw() {
    const { canvas, columns, rows } = this;
    const width = (canvas.width = Math.round(canvas.clientWidth * devicePixelRatio));
    const height = (canvas.height = Math.round(canvas.clientHeight * devicePixelRatio));
    const context = canvas.getContext("2d");
    // Cells lie on whole pixels, so that no seams show. Those finer than a pixel darken it, so that none is lost.
    context.globalCompositeOperation = columns > width || rows > height ? "darken" : "source-over";
    const edge = (index, count, size) => Math.round((index * size) / count);
    for (let column = 0; column < columns; column++) {
      const x = edge(column, columns, width);
      const w = Math.max(edge(column + 1, columns, width) - x, 1);
      for (let row = 0; row < rows; row++) {
        const y = edge(rows - row - 1, rows, height);
        this.paint(context, { x, y, w, h: Math.max(edge(rows - row, rows, height) - y, 1) }, column, row);
      }
    }
    context.lineWidth = Math.min(2 * devicePixelRatio, width / columns / 3);
    for (const [column, colour] of this.outlines()) {
      context.strokeStyle = colour;
      context.strokeRect(edge(column, columns, width), 1, width / columns, height - 2);
    }
  }

  cellAt({ clientX, clientY }) {
    const box = this.canvas.getBoundingClientRect();
    [clientX, clientY] = [clientX, clientY].map((pixel) => Math.floor(pixel) + 0.5);
    const index = (share, count) => Math.min(Math.max(Math.floor(share * count), 0), count - 1);
    return [
      index((clientX - box.left) / box.width, this.columns),
      index((box.bottom - clientY) / box.height, this.rows),
    ];
  }

  /** Shows the value under the pointer. With no argument it shows the same cell anew, after a change of step. */
  static pointAt(target = Chart.pointedAt) {
    const tooltip = document.getElementById("tooltip");
    Chart.pointedAt = target?.chart.canvas.checkVisibility({ visibilityProperty: true }) ? target : null;
    tooltip.hidden = !Chart.pointedAt;
    if (tooltip.hidden) return;
    const { chart, event } = target;
    const [name, value] = chart.tell(...chart.cellAt(event));
    const text = typeof value === "string" ? value : number(value, PAGE.decimals);
    tooltip.replaceChildren(element("span", "", name), element("b", "", text));
    tooltip.style.left = "0"; // So that its width is measured with room to spare.
    const room = document.documentElement.clientWidth - tooltip.offsetWidth - 4;
    const above = event.clientY - tooltip.offsetHeight - 10;
    tooltip.style.left = `${Math.max(Math.min(event.clientX + 12, room), 0)}px`;
    tooltip.style.top = `${above > 0 ? above : event.clientY + 18}px`;
  }
}

function fill(context, { x, y, w, h }, colour) {
  context.fillStyle = colour;
  context.fillRect(x, y, w, h);
}

/** A bar up from the bottom of a cell, whose full height is 1. */
function bar(context, { x, y, w, h }, share, colour) {
  const height = Math.min(share, 1) * h;
  fill(context, { x, y: y + h - height, w: w > 4 ? w - 1 : w, h: height }, colour);
}

/** A head's weight as a bar, on a tint that shows a blur too faint for any bar. */
function weightBar(context, box, weight, kind) {
  fill(context, box, css(headColour(kind, Math.min(3 * weight, 0.04))));
  bar(context, box, weight, css(HEAD_COLOURS[kind]));
}

/** Marks a wrong bit: with a cross, or with colour alone where a cross would not fit. */
function markWrong(context, box) {
  const { x, y, w, h } = box;
  const reach = Math.min(w, h) * 0.4;
  if (reach < 2) return fill(context, h > 12 ? { x, y: y + h / 3, w, h: h / 3 } : box, "#f0325a");
  context.strokeStyle = "#f0325a";
  context.lineWidth = 1.6 * devicePixelRatio;
  context.beginPath();
  for (const slope of [1, -1]) {
    context.moveTo(x + w / 2 - reach, y + h / 2 - slope * reach);
    context.lineTo(x + w / 2 + reach, y + h / 2 + slope * reach);
  }
  context.stroke();
}

function row(label, content) {
  return element("div", "row", element("div", "label", ...[label].flat()), content);
}

/** Round numbers under a chart whose columns have these labels. */
function axis(name, labels) {
  const ticks = element("div", "axis");
  new ResizeObserver(() => markTicks(ticks, labels)).observe(ticks);
  return row(element("small", "", name), ticks);
}

function markTicks(ticks, labels) {
  const fits = (size) => (size / labels.length) * ticks.clientWidth >= 44;
  const spacing = [1, 2, 5, 10, 20, 50, 100, 200, 500].find(fits) ?? labels.length >> 2;
  let last = -Infinity;
  ticks.replaceChildren();
  labels.forEach((label, place) => {
    if (label % spacing || place - last < spacing * 0.7) return; // Labels crowd where the circle wraps.
    last = place;
    const tick = ticks.appendChild(element("span", "", label));
    tick.style.left = `${(100 * (place + 0.5)) / labels.length}%`;
  });
}

/** A key to a scale: some values, each after its colour. */
function swatches(scale, values) {
  const parts = values.map((value) => {
    const swatch = element("span", "swatch");
    swatch.style.background = scale(value);
    return element("span", "", swatch, number(value, Number.isInteger(value) ? 0 : 1));
  });
  return element("span", "swatches", ...parts);
}
