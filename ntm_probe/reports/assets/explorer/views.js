// One run on the page: its episode over time, and its memory and heads at the current step.

const range = (count) => [...Array(count).keys()];

class RunView {
  /** `seek(step)` is called when the reader clicks on the episode. */
  constructor(run, seek) {
    Object.assign(this, { run, seek, step: 0, timelines: [], updates: [] });
    const cards = [episodeCard(this), ...stepCards(this)];
    this.score = element("span", "muted");
    const heading = element("h2", "", run.name, " ", this.score);
    this.element = element("section", "run", heading, element("div", "cards", ...cards));
  }

  /** Draws what does not change with the step. */
  drawTimelines() {
    for (const chart of this.timelines) chart.draw();
  }

  show(step) {
    const hasEnded = step >= this.run.steps;
    this.step = Math.min(step, this.run.steps - 1);
    this.element.classList.toggle("ended", hasEnded);
    this.score.textContent = this.run.score + (hasEnded ? `; it ended at step ${this.step}` : "");
    for (const update of this.updates) update();
  }

  /** Text that follows the step. */
  text(tag, name, write, className = "") {
    const made = element(tag, className);
    made.dataset.name = name;
    this.updates.push(() => (made.textContent = write()));
    return made;
  }

  /** A chart of the current step. */
  live(options) {
    const chart = new Chart(options);
    this.updates.push(() => chart.draw());
    return chart.element;
  }

  /** A chart with a column for each step. */
  timeline(options) {
    const chart = new Chart({ ...options, columns: this.run.steps });
    const cursor = chart.element.appendChild(element("div", "cursor"));
    cursor.style.width = `${100 / chart.columns}%`;
    chart.element.classList.add("timeline");
    for (const type of ["pointerdown", "pointermove"]) {
      chart.canvas.addEventListener(type, (event) => event.buttons === 1 && this.seek(chart.cellAt(event)[0]));
    }
    this.timelines.push(chart);
    this.updates.push(() => (cursor.style.left = `${(100 * this.step) / chart.columns}%`));
    return chart.element;
  }

  /** Rows whose charts share `columns`. Zoom widens them, and they scroll to keep the column `focus()` in sight. */
  zoomable(columns, focus, ...rows) {
    const inner = element("div", "zoomed", ...rows);
    const scroller = element("div", "zoomable", inner);
    inner.style.setProperty("--columns", columns);
    this.updates.push(() => {
      const chart = inner.querySelector(".axis");
      if (!chart || scroller.scrollWidth <= scroller.clientWidth) return;
      const visible = scroller.clientWidth - (inner.clientWidth - chart.clientWidth);
      const place = ((focus() + 0.5) / columns) * chart.clientWidth;
      if (place < scroller.scrollLeft || place > scroller.scrollLeft + visible) scroller.scrollLeft = place - visible / 2;
    });
    return scroller;
  }
}

function card(className, title, ...rows) {
  return element("div", `card ${className}`, element("h3", "", ...[title].flat()), ...rows);
}

/** A variable's colours. Each has the same ones in every run, and they cover all its values. */
function scaleOf(name, variable) {
  return variable.range && variable.range !== "any" ? inkScale : signedScale(PAGE.limits[name]);
}

function signedLegend(name) {
  const limit = PAGE.limits[name];
  return swatches(signedScale(limit), limit > 1.05 ? [-limit, -1, 0, 1, limit] : [-1, 0, 1]);
}
