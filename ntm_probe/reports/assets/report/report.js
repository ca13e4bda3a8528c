// A figure's link takes its address from the picture, so that the file holds each figure once.
for (const picture of document.querySelectorAll(".picture")) {
  picture.querySelector(".save").href = picture.querySelector("img").src;
}

// Figures and tables are numbered here, since CSS counters pass over those that are folded away.
for (const kind of [".picture", ".table"]) {
  document.querySelectorAll(`${kind} figcaption`).forEach((caption, place) => (caption.dataset.number = place + 1));
}

// A printed page cannot be clicked, so print what is folded too.
addEventListener("beforeprint", () => {
  for (const fold of document.querySelectorAll("details")) fold.open = true;
});

// Links to a part of the page scroll by hand, since inside a notebook's frame they would load the notebook.
for (const link of window === top ? [] : document.querySelectorAll('a[href^="#"]')) {
  link.onclick = (event) => {
    event.preventDefault();
    document.getElementById(link.getAttribute("href").slice(1)).scrollIntoView();
  };
}
document.body.dataset.ready = "";
