// What a head does at one step, in words. Each phrase only reads recorded values.

const FOCUSED = 0.5; // A head is "on" a location that has at least this much of its weight.
const DECIDED = 0.2; // A gate this near to 0 or to 1 has chosen.

function headStory(run, kind, head, step) {
  const phrases = [whereItIs, howItGotThere, whatItWrites].map((phrase) => phrase(run, kind, head, step));
  return phrases.filter(Boolean).join(" ");
}

function whereItIs(run, kind, head, step) {
  const weights = run.variables[`${kind}_weights`];
  const now = weights.row(step, head);
  const place = placeOfLargest(now);
  const [location, weight] = [run.locations[place], now[place]];
  if (!(weight >= FOCUSED)) return `Spread out: no location has more than ${number(weight)}.`;

  const last = step ? weights.row(step - 1, head) : [0];
  if (!(last[placeOfLargest(last)] >= FOCUSED)) return `On location ${location} (weight ${number(weight)}).`;
  const from = run.locations[placeOfLargest(last)];
  const verb = from === location ? "Stays on" : `Moves from ${from} to`;
  return `${verb} location ${location} (weight ${number(weight)}).`;
}

function howItGotThere(run, kind, head, step) {
  const { [`${kind}_gate`]: gates, [`${kind}_shift`]: shifts } = run.variables;
  if (!gates || !shifts) return "";
  const gate = gates.at(step, head);
  let start = "mixes a look-up by content with its last place";
  if (gate < DECIDED) start = "starts from its last place";
  if (gate > 1 - DECIDED) start = "looks up its key by content";

  const shift = shifts.row(step, head);
  const likeliest = placeOfLargest(shift);
  const offset = run.offsets[likeliest];
  if (shift[likeliest] < FOCUSED) return `It ${start}, then spreads over several shifts.`;
  return offset ? `It ${start}, then shifts by ${signed(offset)}.` : `It ${start}, and does not shift.`;
}

function whatItWrites(run, kind, head, step) {
  const { write_add: add, write_erase: erase } = run.variables;
  if (kind !== "write" || !add || !erase) return "";
  return [add, erase].every((vector) => largestSize(vector.row(step, head)) < 0.05) ? "It writes almost nothing." : "";
}
