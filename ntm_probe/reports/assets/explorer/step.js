// The cards of the current step: the memory, each head, the memory's other hook points, and a listing.

const SHORT_LISTING = 22; // Lines. So many fit beside the episode.

function stepCards(view) {
  const { run } = view;
  const kinds = Object.keys(run.heads);
  if (run.writesFirst) kinds.reverse();
  const heads = range(Math.max(0, ...kinds.map((kind) => headCount(run, kind)))).flatMap((head) =>
    kinds.filter((kind) => head < headCount(run, kind)).map((kind) => headCard(view, kind, head)),
  );
  const others = run.rows.filter(({ name }) => !run.variables[name].dims.includes("location"));
  return [
    run.listing ? listingCard(view) : "",
    run.axes.location || run.allLocations ? memoryCard(view) : "",
    ...heads,
    others.length ? card("controls", "At this step", ...others.map((one) => hookRow(view, one))) : "",
  ];
}

/** From the top, in the order of a step. */
function memoryCard(view) {
  const { run } = view;
  const { memory, initial_memory } = run.variables;
  const locations = run.axes.location ?? [];
  const before = (place, column) =>
    view.step ? memory.at(view.step - 1, place, column) : initial_memory.at(0, place, column);
  const after = (place, column) => memory.at(view.step, place, column);
  const contents = (when, valueAt, kinds) => (memory ? memoryRow(view, when, valueAt, kinds) : "");
  const [reading, writing] = [headsRow(view, "read"), headsRow(view, "write")];
  const rows = run.writesFirst
    ? [contents("before", before, []), writing, contents("after", after, ["write", "read"]), reading]
    : [reading, contents("before", before, ["read"]), writing, contents("after", after, ["write"])];
  const byLocation = run.rows.filter(({ name }) => run.variables[name].dims.includes("location"));
  rows.push(...byLocation.map((one) => hookRow(view, one)), axis("location", locations));

  const [kind] = Object.keys(run.heads);
  const focus = () => (kind ? placeOfLargest(weightsOf(run, kind).row(view.step, 0)) : 0);
  const legend = memory
    ? [signedLegend("memory"), "Each upright stripe is one location."]
    : ["This trace does not hold the memory's contents. To see them, run with with_memory=True."];
  const extent = `${locations.length < run.allLocations ? `${locations.length} of its` : "all"} ${run.allLocations}`;
  const title = ["The memory ", element("span", "muted", `${extent} locations`)];
  return card("memory", title, view.zoomable(locations.length, focus, ...rows), element("p", "legend", ...legend));
}

/** The heads of those kinds are outlined on it. */
function memoryRow(view, when, valueAt, kinds) {
  const { run } = view;
  const scale = signedScale(PAGE.limits.memory);
  const outlines = (kind) =>
    range(headCount(run, kind))
      .flatMap((head) => [...weightsOf(run, kind).row(view.step, head).entries()])
      .filter(([, weight]) => weight >= 0.1)
      .map(([place, weight]) => [place, css(headColour(kind, weight))]);
  const chart = view.live({
    name: `memory_${when}`,
    columns: run.axes.location.length,
    rows: run.axes.column.length,
    height: Math.max(116, run.axes.column.length),
    outlines: () => kinds.flatMap(outlines),
    paint: (context, box, place, column) => fill(context, box, scale(valueAt(place, column))),
    tell: (place, column) => [
      `memory ${when} the write, location ${run.axes.location[place]}, column ${column}`,
      valueAt(place, column),
    ],
  });
  return row([`${when} the write`, element("small", "", kinds.includes("read") ? "what is read" : "")], chart);
}

function headsRow(view, kind) {
  const { run } = view;
  const heads = headCount(run, kind);
  if (!heads) return "";
  const weight = (place, head) => weightsOf(run, kind).at(view.step, head, place);
  const chart = view.live({
    name: `${kind}_heads`,
    columns: run.axes.location.length,
    rows: heads,
    height: Math.max(13 * heads, 24),
    paint: (context, box, place, head) => {
      if (heads > 1) fill(context, box, css(headColour(kind, weight(place, head))));
      else weightBar(context, box, weight(place, head), kind);
    },
    tell: (place, head) => [`${kind} head ${head}, location ${run.axes.location[place]}`, weight(place, head)],
  });
  const names = range(heads).map((head) => element("small", "", element("b", kind, headName(run, kind, head))));
  return row(element("div", "ticks", ...names.reverse()), chart);
}

function headCard(view, kind, head) {
  const { run } = view;
  const story = view.text("p", "story", () => run.stories.heads[kind][head][view.step], "story");
  const rows = run.heads[kind].rows.map((one) => [run.variables[one.name].dims.at(-1), hookRow(view, one, kind, head)]);
  const first = rows.findIndex(([dim]) => dim === "location");
  const pick = (test) => rows.filter(([dim], place) => test(dim === "location", place)).map(([, made]) => made);
  const focus = () => placeOfLargest(weightsOf(run, kind).row(view.step, head));
  const weightings = [...pick((isWeighting) => isWeighting), axis("location", run.axes.location)];
  const name = headName(run, kind, head);
  const made = card(
    `head ${kind}`,
    name[0].toUpperCase() + name.slice(1),
    story,
    ...pick((_, place) => place < first),
    view.zoomable(run.axes.location.length, focus, ...weightings),
    ...pick((isWeighting, place) => !isWeighting && place > first),
  );
  made.dataset.head = `${kind} ${head}`;
  return made;
}

/** One hook point, of one head if a `kind` is given, with a `parameter` beside its label. */
function hookRow(view, { name, label, parameter, symbol }, kind, head) {
  const { variables, stories } = view.run;
  const index = () => (kind ? [view.step, head] : [view.step]);
  const words = [element("div", "", label)];
  const own = hookChart(view, name, index, kind);
  let labelled = [...words, own.chart ? own.summary("") : ""];
  if (parameter in variables) {
    const { chart, summary } = hookChart(view, parameter, index);
    words.push(element("div", "", summary(symbol)));
    labelled = chart ? element("div", "with-bars", element("div", "", ...words), chart) : words;
  }
  const made = row(labelled, own.chart ?? own.summary(""));
  made.firstChild.title = `${name}: ${variables[name].meaning}`;
  const isEdited = () => stories.edited[view.step].some((hook) => hook === name || hook === parameter);
  view.updates.push(() => made.classList.toggle("edited", isEdited()));
  return made;
}

/** The picture that a hook point's dimensions and range call for, and its `summary(symbol)` in a few letters. */
function hookChart(view, name, index, kind) {
  const { variables, axes } = view.run;
  const variable = variables[name];
  const dims = variable.dims.slice(index().length);
  const value = (...cell) => variable.at(...index(), ...cell.slice(0, dims.length));
  const say = (tag, part, write) => view.text(tag, part ? `${name}_${part}` : name, write);
  if (!dims.length) {
    return { summary: (symbol) => element("span", "", symbol && `${symbol} = `, say("b", "", () => number(value()))) };
  }
  const [across, up] = dims.map((dim) => axes[dim]);
  const scale = scaleOf(name, variable);
  const isBars = !up && scale === inkScale && dims[0] !== "column";
  const colour = css(kind ? HEAD_COLOURS[kind] : mix(WHITE, INK, 0.7));
  const chart = view.live({
    name,
    columns: across.length,
    rows: up?.length ?? 1,
    height: up ? Math.min(Math.max(up.length, up.length > 4 ? 116 : 13 * up.length), TALLEST) : isBars ? 28 : 13,
    paint: (context, box, ...cell) => {
      if (isBars && kind && dims[0] === "location") weightBar(context, box, value(...cell), kind);
      else if (isBars) bar(context, box, value(...cell), colour);
      else fill(context, { ...box, w: box.w > 6 && !up ? box.w - 2 : box.w }, scale(value(...cell)));
    },
    tell: (...cell) => [[name, ...dims.map((dim, at) => `${dim} ${axes[dim][cell[at]]}`)].join(", "), value(...cell)],
  });
  if (isBars && typeof across[0] === "string" && across.length <= 8) {
    chart.append(element("div", "captions", ...across.map((label) => element("span", "", label))));
  }
  const summary = (symbol) => {
    if (!isBars || dims[0] === "location") return up ? element("small", "", `by ${dims.at(-1)}`) : "";
    const shares = () => variable.row(...index());
    const likeliest = () => signed(across[placeOfLargest(shares())]);
    const choice = say("span", "likeliest", () => (symbol ? `${symbol}(${likeliest()}) = ` : `${likeliest()} `));
    return element("span", "", choice, say("b", "share", () => number(Math.max(...shares()))));
  };
  return { chart, summary };
}

function listingCard(view) {
  const { title, lines, active, notes, caption } = view.run.listing;
  const made = lines.map((line) => element("div", "", line || " "));
  view.updates.push(() => made.forEach((line, at) => line.classList.toggle("active", !!active[view.step]?.includes(at))));
  const note = notes.length ? view.text("p", "listing_note", () => notes[view.step] ?? "", "note") : "";
  const text = lines.length ? element("pre", "", ...made) : "";
  const size = lines.length > SHORT_LISTING ? "long" : lines.length ? "short" : "empty";
  return card(`listing ${size}`, title, text, note, element("p", "legend", caption));
}
