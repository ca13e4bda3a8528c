"""Fixtures that open a page in headless Chromium, and fail on a console error or on a request to a network."""

import os
import shutil

import pytest

LAPTOP, NARROW = 1366, 420
NO_NETWORK = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]

#: Names each element that spills out of the page or of its own box, and each pair of texts that overlap.
LAYOUT_FAULTS = """() => {
  const faults = [], page = document.documentElement, texts = [];
  if (page.scrollWidth > page.clientWidth) faults.push("the page scrolls sideways");
  for (const one of document.querySelectorAll(".card, .label, .control, .story, h1, h2, h3, p, li"))
    if (one.scrollWidth > one.clientWidth + 1) faults.push(`cut off: ${one.textContent}`);
  const walker = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT), range = document.createRange();
  while (walker.nextNode()) {
    const node = walker.currentNode;
    if (!node.data.trim()) continue;
    if (!node.parentElement.checkVisibility() || node.parentElement.closest(".scroller")) continue;
    range.selectNode(node);
    for (const box of range.getClientRects()) texts.push([node.data, box]);
  }
  for (const chart of document.querySelectorAll("canvas")) texts.push(["a chart", chart.getBoundingClientRect()]);
  texts.forEach(([first, a], place) => texts.slice(0, place).forEach(([second, b]) => {
    const across = Math.min(a.right, b.right) - Math.max(a.left, b.left);
    const down = Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top);
    if (across > 1 && down > 3) faults.push(`${first} overlaps ${second}`);
  }));
  return faults;
}"""


@pytest.fixture(scope="module")
def browser():
    names = [os.environ.get("CHROMIUM", "chromium"), "chromium-browser", "google-chrome"]
    executable = next(filter(None, map(shutil.which, names)), None)
    if executable is None:
        pytest.skip("the pages are not tested in a browser: put Chromium on PATH, or its path in CHROMIUM")
    playwright = pytest.importorskip("playwright.sync_api", reason="the browser tests need playwright")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=executable, args=[*NO_NETWORK, "--disable-gpu", "--no-first-run"])


@pytest.fixture
def visit(browser, tmp_path):
    tab, faults = browser.new_page(), []
    tab.on("console", lambda message: message.type == "error" and faults.append(message.text))
    tab.on("pageerror", lambda error: faults.append(str(error)))
    tab.on("request", lambda request: request.url.startswith(("file:", "data:")) or faults.append(request.url))

    def visit(page, width=LAPTOP, ready="body[data-ready]"):
        tab.set_viewport_size({"width": width, "height": 800})
        tab.goto(page.save(tmp_path / "page.html").as_uri())
        tab.wait_for_selector(ready)
        return tab

    yield visit
    tab.close()
    assert faults == []
