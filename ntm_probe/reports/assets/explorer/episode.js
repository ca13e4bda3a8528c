// The card of the whole episode, with time running to the right.

const TALLEST = 1024; // In pixels.

function episodeCard(view) {
  const { run } = view;
  const phases = run.phases.map(({ name, start, stop }) => {
    const span = element("span", "", element("i", "", name));
    span.style.flex = `${stop - start} 0 0`;
    span.title = `${name}: steps ${start} to ${stop - 1}`;
    return span;
  });
  const categories = run.quantities.filter(([name]) => name in run.stories.categories);
  const hasHeads = Object.keys(run.heads).length > 0;
  const inside = hasHeads ? run.gates : run.rows;
  const overTime = run.variables.controller ? [{ name: "controller", label: "controller" }] : inside;
  const rows = [
    row("phase", element("div", "phases", ...phases)),
    ...["input", "target", "output"].filter((name) => name in run.variables).flatMap((name) => bitsRows(view, name)),
    ...run.quantities.map(([name, label]) => (name in run.variables ? numberRow : categoryRow)(view, name, label)),
    ...overTime.map((one) => historyRow(view, one)),
    hasHeads ? pathsRow(view) : "",
    PAGE.isEdited ? editsRow(view) : "",
    axis("step", range(run.steps)),
  ];
  const notes = categories.map(([name, label]) => {
    const { values, places } = run.stories.categories[name];
    const write = () => (values[view.step] ? `The ${label} is ${values[view.step]}. ${places[values[view.step]]}` : "");
    return view.text("p", `${label}_story`, write, "note");
  });
  if (PAGE.isEdited) {
    const write = (hooks) => (hooks.length ? `An intervention acts on ${hooks.join(", ")} at this step.` : "");
    notes.push(view.text("p", "edited_story", () => write(run.stories.edited[view.step]), "note edited"));
  }
  const legend = [swatches(inkScale, [0, 0.5, 1]), "Hatched steps are not scored. "];
  if (run.variables.wrong) legend.push("Wrong bits are marked in red. ");
  if (signedInputs(run).length) legend.push(`Colours of ${signedInputs(run).join(", ")}: `, signedLegend("input"));
  for (const { name, label } of overTime) {
    if (scaleOf(name, run.variables[name]) !== inkScale) legend.push(`${label}: `, signedLegend(name));
  }
  if (!run.allLocations) legend.push("This model has no memory: all that it knows is in its controller.");
  const charts = view.zoomable(run.steps, () => view.step, ...rows);
  return card("episode", "The episode", charts, ...notes, element("p", "legend", ...legend));
}

const isShares = (values) => values.every((value) => value >= 0 && value <= 1);

/** The names of the inputs that leave the range from 0 to 1, and so are not drawn in ink. */
function signedInputs({ variables: { input }, channels, steps }) {
  const isSigned = (channel) => !isShares(range(steps).map((step) => input.at(step, channel)));
  const signed = range(input?.shape[1] ?? 0).filter(isSigned);
  return [...new Set(signed.map((channel) => channels.input[channel] ?? "the input"))];
}

/** One chart for the data bits, and one for each channel that has a name. */
function bitsRows(view, name) {
  const { [name]: values, scored, wrong } = view.run.variables;
  const names = view.run.channels[name === "input" ? "input" : "output"];
  const counts = (step) => name === "input" || scored.at(step);
  const isWrong = (step, channel) => name === "output" && wrong?.at(step, channel);
  const chart = (title, channels) => {
    const all = range(view.run.steps).flatMap((step) => channels.map((channel) => values.at(step, channel)));
    const scale = name !== "input" || isShares(all) ? inkScale : signedScale(PAGE.limits.input);
    return view.timeline({
      name: title,
      rows: channels.length,
      height: Math.min(Math.max(6 * channels.length, title === name ? 26 : 14), Math.max(120, channels.length)),
      paint: (context, box, step, place) => {
        if (counts(step)) fill(context, box, scale(values.at(step, channels[place])));
        if (isWrong(step, channels[place])) markWrong(context, box);
      },
      tell: (step, place) => {
        const channel = channels[place];
        const remark = isWrong(step, channel) ? " (wrong)" : counts(step) ? "" : " (not scored)";
        return [`${name}, step ${step}, ${names[channel] ?? `bit ${channel}`}${remark}`, values.at(step, channel)];
      },
    });
  };
  const bits = range(values.shape[1]).filter((channel) => !(channel in names));
  const remark = () => {
    if (name !== "output" || !counts(view.step)) return "";
    return wrong ? `${wrong.row(view.step).reduce((sum, bit) => sum + bit, 0)} wrong` : "";
  };
  const label = name === "output" ? [name, view.text("small", "wrong", remark)] : name;
  const named = Object.entries(names).map(([channel, title]) => row(`· ${title}`, chart(`${name}_${title}`, [+channel])));
  for (const one of name === "input" ? [] : named) one.classList.add("hatched");
  const main = bits.length ? row(label, chart(name, bits)) : element("div", "");
  main.classList.toggle("hatched", name !== "input");
  return [main, ...named];
}

/** A number that the task knows at each step, as bars that span its range. */
function numberRow(view, name, label) {
  const { values } = view.run.variables[name];
  const known = values.filter(Number.isFinite);
  const [low, high] = [Math.min, Math.max].map((most) => known.reduce((one, other) => most(one, other), 0));
  const write = (step) => (Number.isFinite(values[step]) ? brief(values[step]) : "–");
  const chart = view.timeline({
    name: label,
    height: 18,
    paint: (context, box, step) => bar(context, box, (values[step] - low) / (high - low), css(TASK_COLOUR)),
    tell: (step) => [`${label}, step ${step}`, write(step)],
  });
  return row([`${label} `, view.text("b", `${label}_now`, () => write(view.step))], chart);
}

/** A category that the task knows at each step. The steps that share the current one are marked. */
function categoryRow(view, name, label) {
  const { values } = view.run.stories.categories[name];
  const chart = view.timeline({
    name: label,
    height: 14,
    paint: (context, box, step) => values[step] && values[step] === values[view.step] && fill(context, box, css(TASK_COLOUR)),
    tell: (step) => [`${label}, step ${step}`, values[step] || "–"],
  });
  const drawn = view.timelines.at(-1);
  view.updates.push(() => drawn.draw());
  return row([`${label} `, view.text("b", `${label}_now`, () => values[view.step] || "–")], chart);
}

/** Any hook point over time, with all its numbers in one column. */
function historyRow(view, { name, label }) {
  const variable = view.run.variables[name];
  const [scale, dim] = [scaleOf(name, variable), variable.dims.at(-1)];
  const rows = variable.values.length / view.run.steps;
  const labels = view.run.axes[dim] ?? [""];
  const value = (step, place) => variable.values[step * rows + place];
  const chart = view.timeline({
    name: `${name}_history`,
    rows,
    height: Math.min(Math.max(2 * rows, rows > 1 ? 36 : 14), Math.max(256, Math.min(rows, TALLEST))),
    paint: (context, box, step, place) => fill(context, box, scale(value(step, place))),
    tell: (step, place) => [`${name}, step ${step}, ${dim} ${labels[place % labels.length]}`, value(step, place)],
  });
  const order = typeof labels[0] === "string" ? labels.toReversed().map((one) => element("small", "", one)) : [];
  return row([label, ...(order.length ? [element("div", "ticks", ...order)] : [])], chart);
}

/** Where the heads go. Of several heads, a cell shows the one with most weight there. */
function pathsRow(view) {
  const { run } = view;
  const [kinds, locations] = [Object.keys(run.heads), run.axes.location];
  const strongest = (kind, step, place) => {
    const weights = range(headCount(run, kind)).map((head) => weightsOf(run, kind).at(step, head, place));
    return { head: placeOfLargest(weights), weight: Math.max(...weights) };
  };
  const chart = view.timeline({
    name: "paths",
    rows: locations.length,
    height: Math.min(Math.max(104, locations.length), TALLEST),
    paint: (context, box, step, place) => {
      const colours = kinds.map((kind) => headColour(kind, strongest(kind, step, place).weight));
      fill(context, box, css(WHITE.map((full, at) => colours.reduce((level, one) => (level * one[at]) / 255, full))));
    },
    tell: (step, place) => {
      const parts = kinds.map((kind) => {
        const { head, weight } = strongest(kind, step, place);
        return `${headName(run, kind, head)} ${number(weight, PAGE.decimals)}`;
      });
      return [`weight at step ${step}, location ${locations[place]}`, parts.join(", ")];
    },
  });
  const key = kinds.map((kind) => element("div", "", element("b", kind, `${kind}s`)));
  return row([...key, element("b", "", "both"), element("small", "", "by location")], chart);
}

function editsRow(view) {
  const { edited } = view.run.stories;
  const chart = view.timeline({
    name: "edited",
    height: 10,
    paint: (context, box, step) => edited[step].length && fill(context, box, css(EDIT_COLOUR)),
    tell: (step) => [`intervention at step ${step}`, edited[step].join(", ") || "none"],
  });
  return row(element("b", "edited", "intervention"), chart);
}
