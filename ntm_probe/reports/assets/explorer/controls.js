// The sliders, buttons and keys, and the start of it all.

const STEPS_PER_SECOND = 4;
const LONGEST_PLAY = 30; // In seconds. A long episode plays faster.

const byId = (id) => document.getElementById(id);
const runs = await Promise.all(PAGE.runs.map(unpackRun));
const views = runs.map((run) => new RunView(run, seek));
const lastStep = Math.max(...runs.map((run) => run.steps)) - 1;
let visible = [];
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
  byId("run-label").textContent = stop.label;
  byId("runs").replaceChildren(...visible.map((view) => view.element));
  redraw();
}

function playOrPause() {
  if (timer) {
    clearInterval(timer);
    timer = null;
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
};

addEventListener("keydown", (event) => {
  const isTaken =
    event.key === " " ? event.target.matches("button, summary") : event.target === byId("run") && event.key.length > 1;
  if (!(event.key in KEYS) || isTaken || event.altKey || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  KEYS[event.key]();
});
byId("step").max = lastStep;
byId("step").oninput = () => move(0);
byId("back").onclick = KEYS.ArrowLeft;
byId("forward").onclick = KEYS.ArrowRight;
byId("play").onclick = playOrPause;
byId("run").max = PAGE.stops.length - 1;
byId("run").oninput = () => chooseRun(byId("run").valueAsNumber);
byId("run-name").textContent = PAGE.slider;
byId("run-control").hidden = PAGE.stops.length < 2;

chooseRun(0);
addEventListener("resize", redraw);
if (frameElement) {
  // In a notebook or a report, take no more height than the page needs.
  const tallest = frameElement.clientHeight || 820;
  const fit = () => (frameElement.style.height = `${Math.min(document.documentElement.offsetHeight + 1, tallest)}px`);
  new ResizeObserver(() => requestAnimationFrame(fit)).observe(document.body);
}
document.body.dataset.ready = "";
