// The sliders, buttons and keys, and the start of it all.

const STEPS_PER_SECOND = 4;
const LONGEST_PLAY = 30; // In seconds. A long episode plays faster.
const MOST_ZOOM = 16;

const byId = (id) => document.getElementById(id);
const runs = await Promise.all(PAGE.runs.map(unpackRun));
const views = runs.map((run) => new RunView(run, seek));
let visible = [];
let lastStep = 0; // Of the runs that are visible.
let zoom = 1;
let timer = null;

function seek(step) {
  byId("step").value = step; // The slider keeps it in range.
  step = byId("step").valueAsNumber;
  const phase = visible.flatMap((view) => view.run.phases).find(({ start, stop }) => start <= step && step < stop);
  byId("step-label").textContent = `step ${step} of ${lastStep}` + (phase ? ` · ${phase.name}` : "");
  for (const view of visible) view.show(step);
  Chart.pointAt();
}

function move(steps) {
  seek(byId("step").valueAsNumber + steps);
}

function redraw() {
  for (const view of visible) view.drawTimelines();
  move(0);
}

function chooseRun(index) {
  byId("run").value = index;
  const stop = PAGE.stops[byId("run").valueAsNumber];
  visible = stop.runs.map((place) => views[place]);
  lastStep = byId("step").max = Math.max(...visible.map((view) => view.run.steps)) - 1;
  byId("run-label").textContent = stop.label;
  byId("runs").replaceChildren(...visible.map((view) => view.element));
  redraw();
}

function setZoom(factor) {
  zoom = Math.min(Math.max(factor, 1), MOST_ZOOM);
  document.body.style.setProperty("--zoom", zoom);
  byId("zoom").textContent = `${zoom}×`;
  redraw();
}

/** Puts the view into the address. A page inside another has no address of its own. */
function remember() {
  const place = new URLSearchParams({ step: byId("step").value, run: byId("run").value, zoom });
  if (window === top) history.replaceState(null, "", `#${place}`);
}

function restore() {
  const place = new URLSearchParams(location.hash.slice(1));
  const whole = (name) => parseInt(place.get(name)) || 0;
  chooseRun(whole("run"));
  setZoom(whole("zoom"));
  seek(whole("step"));
}

function playOrPause() {
  if (timer) {
    clearInterval(timer);
    timer = null;
    remember();
  } else {
    if (byId("step").valueAsNumber === lastStep) seek(0);
    const advance = () => {
      move(1);
      if (byId("step").valueAsNumber === lastStep) playOrPause();
    };
    timer = setInterval(advance, 1000 / Math.max(STEPS_PER_SECOND, lastStep / LONGEST_PLAY));
  }
  byId("play").textContent = timer ? "Pause" : "Play";
}

const KEYS = {
  ArrowLeft: () => move(-1),
  ArrowRight: () => move(1),
  Home: () => seek(0),
  End: () => seek(lastStep),
  " ": playOrPause,
  "[": () => chooseRun(byId("run").valueAsNumber - 1),
  "]": () => chooseRun(byId("run").valueAsNumber + 1),
  "+": () => setZoom(zoom * 2),
  "=": () => setZoom(zoom * 2),
  "-": () => setZoom(Math.floor(zoom / 2)),
};

// These keys do the same whichever control has the focus. Enter still presses a button.
addEventListener("keydown", (event) => {
  if (!(event.key in KEYS) || event.altKey || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  KEYS[event.key]();
});
addEventListener("keyup", (event) => event.key === " " && event.preventDefault());
// Browsers ration changes of address, so it changes only when a move has ended.
for (const type of ["keyup", "change", "click"]) addEventListener(type, remember);
byId("step").oninput = () => move(0);
byId("back").onclick = KEYS.ArrowLeft;
byId("forward").onclick = KEYS.ArrowRight;
byId("zoom-in").onclick = KEYS["+"];
byId("zoom-out").onclick = KEYS["-"];
byId("play").onclick = playOrPause;
byId("run").max = PAGE.stops.length - 1;
byId("run").oninput = () => chooseRun(byId("run").valueAsNumber);
byId("run-name").textContent = PAGE.slider;
byId("run-control").hidden = PAGE.stops.length < 2;

restore();
addEventListener("hashchange", restore);
addEventListener("resize", redraw);
if (frameElement) {
  // In a notebook or a report, take no more height than the page needs.
  const tallest = frameElement.clientHeight || 820;
  const fit = () => (frameElement.style.height = `${Math.min(document.documentElement.offsetHeight + 1, tallest)}px`);
  new ResizeObserver(() => requestAnimationFrame(fit)).observe(document.body);
}
document.body.dataset.ready = "";
