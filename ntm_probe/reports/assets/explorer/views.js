// One run on the page: its episode over time, and its memory and heads at the current step.

const KINDS = ["read", "write"];
const STAGES = [
  { stage: "content", title: "1 content", parameter: "strength", symbol: "β" },
  { stage: "gated", title: "2 gated", parameter: "gate", symbol: "g" },
  { stage: "shifted", title: "3 shifted", parameter: "shift", symbol: "s" },
  { stage: "weights", title: "4 sharpened", parameter: "sharpness", symbol: "γ" },
];
const range = (count) => [...Array(count).keys()];

class RunView {
  /** `seek(step)` is called when the reader clicks on the episode. */
  constructor(run, seek) {
    Object.assign(this, { run, seek, step: 0, timelines: [], updates: [] });
    const { memory, write_add, read_vector } = run.variables;
    // One scale serves the memory, the adds and the reads, so that a vector looks the same wherever it goes.
    const sizes = [memory, write_add, read_vector].map((variable) => largestSize(variable?.values ?? []));
    this.limit = Math.min(Math.max(1, ...sizes), 3 * Math.max(1, sizes[1]));

    const cards = [this.episodeCard()];
    if (KINDS.some((kind) => headCount(run, kind))) cards.push(this.memoryCard());
    for (const head of range(Math.max(...KINDS.map((kind) => headCount(run, kind))))) {
      cards.push(...KINDS.filter((kind) => head < headCount(run, kind)).map((kind) => this.headCard(kind, head)));
    }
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

  // The whole episode, with time running to the right.

  episodeCard() {
    const { run } = this;
    const phases = run.phases.map(({ name, start, stop }) => {
      const span = element("span", "", element("i", "", name));
      span.style.flex = `${stop - start} 0 0`;
      span.title = `${name}: steps ${start} to ${stop - 1}`;
      return span;
    });
    const present = ["input", "target", "output"].filter((name) => name in run.variables);
    const rows = [row("phase", element("div", "phases", ...phases)), ...present.map((name) => this.bitsRow(name))];
    if (run.variables.controller) rows.push(this.controllerRow());
    if (KINDS.some((kind) => headCount(run, kind))) rows.push(this.pathsRow());
    const legend = ["0 ", ramp(WHITE, INK), " 1. Wrong bits are marked in red. Grey steps are not scored."];
    if (!run.locations.length) legend.push(" This model has no memory: all that it knows is in its controller.");
    return this.card(
      "episode",
      ["The episode"],
      ...rows,
      axis("step", range(run.steps)),
      element("p", "legend", ...legend),
    );
  }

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

  bitsRow(name) {
    const { [name]: values, scored, wrong } = this.run.variables;
    const counts = (step) => name === "input" || scored.at(step);
    const isWrong = (step, channel) => name === "output" && wrong.at(step, channel);
    const chart = this.timeline({
      name,
      rows: values.shape[1],
      height: Math.min(Math.max(6 * values.shape[1], 26), 120),
      paint: (context, box, step, channel) => {
        fill(context, box, counts(step) ? inkScale(values.at(step, channel)) : UNSCORED);
        if (isWrong(step, channel)) markWrong(context, box);
      },
      tell: (step, channel) => {
        const remark = isWrong(step, channel) ? " (wrong)" : counts(step) ? "" : " (not scored)";
        return [`${name}, step ${step}, channel ${channel}${remark}`, values.at(step, channel)];
      },
    });
    if (name !== "output") return row(name, chart);
    const wrongNow = () => wrong.row(this.step).reduce((sum, bit) => sum + bit, 0);
    return row([name, this.text("small", "wrong", () => (counts(this.step) ? `${wrongNow()} wrong` : ""))], chart);
  }

  controllerRow() {
    const { controller } = this.run.variables;
    const scale = signedScale(Math.max(1, largestSize(controller.values)));
    const chart = this.timeline({
      name: "controller",
      rows: controller.shape[1],
      height: 256,
      paint: (context, box, step, unit) => fill(context, box, scale(controller.at(step, unit))),
      tell: (step, unit) => [`controller, step ${step}, unit ${unit}`, controller.at(step, unit)],
    });
    return row(["controller", element("small", "", `${controller.shape[1]} units`)], chart);
  }

  /** Where the heads go. Of several heads, a cell shows the one with most weight there. */
  pathsRow() {
    const { run } = this;
    const most = (kind, step, place) =>
      Math.max(0, ...range(headCount(run, kind)).map((head) => run.variables[`${kind}_weights`].at(step, head, place)));
    const chart = this.timeline({
      name: "paths",
      rows: run.locations.length,
      height: 104,
      paint: (context, box, step, place) => {
        const [reading, writing] = KINDS.map((kind) => headColour(kind, most(kind, step, place)));
        fill(context, box, css(reading.map((level, channel) => Math.round((level * writing[channel]) / 255))));
      },
      tell: (step, place) => [
        `weight at step ${step}, location ${run.locations[place]}`,
        KINDS.map((kind) => `${kind} ${number(most(kind, step, place), PAGE.decimals)}`).join(", "),
      ],
    });
    const kinds = KINDS.map((kind) => element("div", "", element("b", kind, `${kind}s`)));
    return row([...kinds, element("b", "", "both"), element("small", "", "by location")], chart);
  }

  // The current step.

  text(tag, name, write) {
    const made = element(tag, "");
    made.dataset.name = name;
    this.updates.push(() => (made.textContent = write()));
    return made;
  }

  live(options) {
    const chart = new Chart(options);
    this.updates.push(() => chart.draw());
    return chart.element;
  }

  card(className, title, ...rows) {
    return element("div", `card ${className}`, element("h3", "", ...title), ...rows);
  }

  /** In the order of a step, from the top: read heads look at the old memory, then write heads make the new. */
  memoryCard() {
    const { run } = this;
    const { memory, initial_memory } = run.variables;
    const before = (place, column) =>
      this.step ? memory.at(this.step - 1, place, column) : initial_memory.at(0, place, column);
    const after = (place, column) => memory.at(this.step, place, column);
    const rows = [
      this.headsRow("read"),
      memory ? this.memoryRow("before", before, "read") : "",
      this.headsRow("write"),
      memory ? this.memoryRow("after", after, "write") : "",
    ];
    const legend = memory
      ? [
          `${number(-this.limit, 1)} `,
          ramp(BELOW_ZERO, WHITE, ABOVE_ZERO),
          ` ${number(this.limit, 1)}. Each upright stripe is one location.`,
        ]
      : ["This trace does not hold the memory's contents. To see them, run with with_memory=True."];
    const isCropped = run.locations.length < run.allLocations;
    const extent = isCropped
      ? `the ${run.locations.length} locations in use, of ${run.allLocations}`
      : `all ${run.allLocations} locations`;
    const title = ["The memory ", element("span", "muted", extent)];
    return this.card("memory", title, ...rows, axis("location", run.locations), element("p", "legend", ...legend));
  }

  memoryRow(when, valueAt, kind) {
    const { locations, variables } = this.run;
    const scale = signedScale(this.limit);
    const chart = this.live({
      name: `memory_${when}`,
      columns: locations.length,
      rows: variables.memory.shape[2],
      height: 116,
      outlines: () =>
        range(headCount(this.run, kind))
          .flatMap((head) => [...variables[`${kind}_weights`].row(this.step, head).entries()])
          .filter(([, weight]) => weight >= 0.1)
          .map(([place, weight]) => [place, css(headColour(kind, weight))]),
      paint: (context, box, place, column) => fill(context, box, scale(valueAt(place, column))),
      tell: (place, column) => [
        `memory ${when} the write, location ${locations[place]}, column ${column}`,
        valueAt(place, column),
      ],
    });
    return row([`${when} the write`, element("small", "", when === "before" ? "what the heads see" : "")], chart);
  }

  headsRow(kind) {
    const { locations, variables } = this.run;
    const [weights, heads] = [variables[`${kind}_weights`], headCount(this.run, kind)];
    if (!heads) return "";
    const chart = this.live({
      name: `${kind}_heads`,
      columns: locations.length,
      rows: heads,
      height: Math.max(7 * heads, 24),
      paint: (context, box, place, head) => {
        const weight = weights.at(this.step, head, place);
        if (heads > 1) fill(context, box, css(headColour(kind, weight)));
        else bar(context, box, weight, css(HEAD_COLOURS[kind]));
      },
      tell: (place, head) => [`${kind} head ${head}, location ${locations[place]}`, weights.at(this.step, head, place)],
    });
    return row(element("b", kind, heads > 1 ? `${heads} ${kind} heads` : `${kind} head`), chart);
  }

  headCard(kind, head) {
    const story = this.text("p", "story", () => headStory(this.run, kind, head, this.step));
    story.className = "story";
    const results =
      kind === "read"
        ? [["read_vector", "it reads"]]
        : [
            ["write_erase", "it erases"],
            ["write_add", "it adds"],
          ];
    const card = this.card(
      `head ${kind}`,
      [`${kind === "read" ? "Read" : "Write"} head${headCount(this.run, kind) > 1 ? ` ${head}` : ""}`],
      story,
      this.vectorRow(`${kind}_key`, "its key", head),
      ...STAGES.map((stage) => this.stageRow(kind, head, stage)),
      axis("location", this.run.locations),
      ...results.map(([name, label]) => this.vectorRow(name, label, head)),
    );
    card.dataset.head = `${kind} ${head}`;
    return card;
  }

  vectorRow(name, label, head) {
    const values = this.run.variables[name];
    if (!values) return "";
    const scale = name === "write_erase" ? inkScale : signedScale(this.limit);
    const chart = this.live({
      name,
      columns: values.shape[2],
      height: 13,
      paint: (context, box, column) => {
        const gap = box.w > 6 ? 2 : 0;
        fill(context, box, UNSCORED);
        fill(context, { ...box, w: box.w - gap }, scale(values.at(this.step, head, column)));
      },
      tell: (column) => [`${name}, column ${column}`, values.at(this.step, head, column)],
    });
    return row(label, chart);
  }

  stageRow(kind, head, { stage, title, parameter, symbol }) {
    const { locations, offsets, variables } = this.run;
    const name = `${kind}_${stage}`;
    const [weights, parameters] = [variables[name], variables[`${kind}_${parameter}`]];
    if (!weights) return "";
    const colour = css(mix(WHITE, HEAD_COLOURS[kind], stage === "weights" ? 1 : 0.65));
    const chart = this.live({
      name,
      columns: locations.length,
      height: 28,
      paint: (context, box, place) => bar(context, box, weights.at(this.step, head, place), colour),
      tell: (place) => [`${name}, location ${locations[place]}`, weights.at(this.step, head, place)],
    });
    if (!parameters) return row(title, chart);
    if (parameter !== "shift") {
      const value = this.text("b", `${kind}_${parameter}`, () => number(parameters.at(this.step, head)));
      return row([element("div", "", title), element("div", "", `${symbol} = `, value)], chart);
    }
    const shift = () => parameters.row(this.step, head);
    const bars = this.live({
      name: `${kind}_shift`,
      columns: offsets.length,
      height: 28,
      paint: (context, box, place) => bar(context, box, shift()[place], css(mix(WHITE, INK, 0.7))),
      tell: (place) => [`${kind}_shift, offset ${signed(offsets[place])}`, shift()[place]],
    });
    const likeliest = () => `s(${signed(offsets[placeOfLargest(shift())])}) = `;
    const share = this.text("b", "likeliest_shift", () => number(Math.max(...shift())));
    const words = element(
      "div",
      "",
      element("div", "", title),
      this.text("span", "likeliest_offset", likeliest),
      share,
    );
    return row(element("div", "with-bars", words, bars), chart);
  }
}
