// A figure's link takes its address from the picture, so that the file holds each figure once.
for (const picture of document.querySelectorAll(".picture")) {
  picture.querySelector(".save").href = picture.querySelector("img").src;
}

// Figures and tables are numbered here, since CSS counters pass over those that are folded away.
for (const kind of [".picture", ".table"]) {
  document.querySelectorAll(`${kind} figcaption`).forEach((caption, place) => (caption.dataset.number = place + 1));
}

/** Cuts a table that is too wide into parts, one under another. Each part repeats the columns that name a row. */
function fitTable(figure) {
  const [box, ...oldParts] = figure.querySelectorAll(".scroller");
  for (const part of oldParts) part.remove();
  box.hidden = false;
  if (box.scrollWidth <= box.clientWidth) return;
  const room = box.clientWidth - 2;
  const widths = [...box.querySelectorAll("th")].map((cell) => cell.getBoundingClientRect().width);
  const widthOf = (columns) => columns.reduce((sum, column) => sum + widths[column], 0);
  const keys = [...widths.keys()].slice(0, box.dataset.keys);
  while (keys.length > 1 && widthOf(keys) > 0.6 * room) keys.pop();
  const parts = [];
  for (let column = keys.length; column < widths.length; column++) {
    if (!parts.length || widthOf([...parts.at(-1), column]) > room) parts.push([...keys]);
    parts.at(-1).push(column);
  }
  for (const columns of parts) {
    const part = figure.appendChild(box.cloneNode(true));
    for (const row of part.querySelectorAll("tr")) row.replaceChildren(...columns.map((at) => row.cells[at]));
  }
  box.hidden = parts.length > 0;
}

// A table is fitted when it is unfolded, and when the window's width changes.
const fittedWidths = new Map();
const resizes = new ResizeObserver((entries) => {
  for (const { target, contentRect } of entries) {
    if (fittedWidths.get(target) !== contentRect.width) requestAnimationFrame(() => fitTable(target));
    fittedWidths.set(target, contentRect.width);
  }
});
const tables = document.querySelectorAll(".table");
for (const figure of tables) resizes.observe(figure);

// In a narrow window the contents fold into a bar at the top.
const [contents, isNarrow] = [document.querySelector("nav details"), matchMedia("screen and (max-width: 900px)")];
const placeContents = () => (contents.open = !isNarrow.matches);
for (const link of contents.querySelectorAll("a")) link.addEventListener("click", placeContents);
isNarrow.addEventListener("change", placeContents);
placeContents();

// A printed page cannot be clicked or scrolled, so all is unfolded, and the tables are fitted to the paper.
let folded = [];
addEventListener("beforeprint", () => {
  folded = [...document.querySelectorAll("details:not([open])")];
  for (const fold of folded) fold.open = true;
  document.body.classList.add("paper");
  tables.forEach(fitTable);
});
addEventListener("afterprint", () => {
  document.body.classList.remove("paper");
  tables.forEach(fitTable);
  for (const fold of folded) fold.open = false;
});

// Links to a part of the page scroll by hand, since inside a notebook's frame they would load the notebook.
for (const link of window === top ? [] : document.querySelectorAll('a[href^="#"]')) {
  link.onclick = (event) => {
    event.preventDefault();
    document.getElementById(link.getAttribute("href").slice(1)).scrollIntoView();
  };
}
document.body.dataset.ready = "";
