import base64
import csv
import io
import re
import shlex
import shutil
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

import ntm_probe
from ntm_probe.figures.style import PALETTE
from tests import chromium
from tests.chromium import LAPTOP, LAYOUT_FAULTS, NARROW

browser, visit = chromium.browser, chromium.visit

MARKUP, FORMULA = "<b>a&b $x$", "=1+1"


@pytest.fixture(scope="module")
def folder(tmp_path_factory, trained_copy):
    """Two recordings of copy, one trained and one a script that waits, and a script for recall."""
    out = tmp_path_factory.mktemp("recordings")
    shutil.copytree(trained_copy.path, out / "copy" / MARKUP)
    ntm_probe.record("copy", "scripted-wait", out=out, name=FORMULA, episodes=0, workers=1, quiet=True)
    ntm_probe.record("recall", "scripted-lookup", out=out, episodes=0, workers=1, quiet=True)
    return out


@pytest.fixture(scope="module")
def page(folder):
    return ntm_probe.report(folder, baseline=FORMULA, at={"length": [5, 25], "items": 3}, episodes=4)


def download(page, name):
    return base64.b64decode(re.search(f'download="{name}" href="data:[^,]*,([^"]*)"', page.html)[1]).decode()


def test_each_task_has_a_section_with_all_that_applies_to_it(page):
    both = ["results", "learning", "generalisation", "ablations", "claims", "explorer"]
    anchors = set(re.findall(r'<section id="((?:copy|recall)-.*?)"', page.html))
    assert anchors == {f"{task}-{topic}" for task in ("copy", "recall") for topic in both} | {
        "copy-comparison",
        "copy-formation",
    }
    assert set(re.findall(r'href="#(.*?)"', page.html)) <= set(re.findall(r'<section id="(.*?)"', page.html))


def test_compare_refuses_what_report_splits(folder, command):
    code, _, error = command("compare", folder)
    assert code == 2 and "one task" in error and "recall" in error


def test_names_stay_text_in_the_page_the_figures_the_csv_and_the_latex(page):
    assert "&lt;b&gt;a&amp;b $x$" in page.html and MARKUP not in page.html
    svgs = [base64.b64decode(data) for data in re.findall(r'src="data:image/svg\+xml;base64,(.*?)"', page.html)]
    assert {MARKUP, FORMULA} <= {text.text for text in ElementTree.fromstring(svgs[1]).iterfind(".//{*}text")}
    rows = csv.DictReader(io.StringIO(download(page, "copy-learning.csv")))
    assert [row["recording"] for row in rows] == [MARKUP, "'=1+1"]
    assert r"\textless{}b\textgreater{}a\&b \$x\$ &" in download(page, "copy-learning.tex")


def test_the_tables_are_those_of_the_analyses(page, folder):
    saved = pd.read_csv(io.StringIO(download(page, "copy-comparison.csv")))
    direct = ntm_probe.compare(folder / "copy", baseline=FORMULA, at={"length": [5, 25]}, episodes=4)
    assert set(saved["b"]) == {"'=1+1"}
    np.testing.assert_allclose(saved[["effect", "low", "high", "p"]], direct[["effect", "low", "high", "p"]])


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--baseline", "nobody"], "unknown baseline 'nobody'"),
        (["--at", "top=3"], "choose from: length, items"),
        (["--at", "items=1"], "items must be"),
        (["-o", "report.pdf"], ".html"),
    ],
)
def test_bad_requests_get_one_line_before_any_work(folder, command, tmp_path, monkeypatch, arguments, cause):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("ntm_probe.reports.report.run_analyses", None)
    code, _, error = command("report", folder, *arguments)
    assert code == 2 and cause in error and error.count("\n") == 1 and not list(tmp_path.iterdir())


def test_the_command_in_a_report_makes_the_same_report(folder, command, tmp_path):
    path = tmp_path / "my report.html"
    first = ntm_probe.report(folder / "recall", path, at={"items": [2, 3]}, episodes=2, title="Recall").html
    path.unlink()
    assert command(*shlex.split(re.search("<pre>ntm_probe (.*)</pre>", first)[1].replace("&#39;", "'")))[0] == 0
    assert path.read_text("utf-8") == first


@pytest.fixture(scope="module")
def grid_page(tmp_path_factory):
    """The claims are not what a grid's tests are about, and are the slowest part."""
    out, vary = tmp_path_factory.mktemp("grid"), {"locations": [24, 40], "confidence": [0.9, 1.0]}
    ntm_probe.record("copy", "scripted-wait", seeds=2, vary=vary, out=out, episodes=0, workers=1, quiet=True)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("ntm_probe.reports.results.claims_about", lambda task: {})
        return ntm_probe.report(out, at={"length": 4}, episodes=2)


def test_a_grid_has_the_same_colours_in_every_figure(grid_page):
    svgs = [base64.b64decode(data).decode() for data in re.findall(r'svg\+xml;base64,(.*?)"', grid_page.html)]
    comparison, generalisation, *ablations = ({colour for colour in PALETTE[:5] if colour in svg} for svg in svgs)
    assert comparison == generalisation == set.union(*ablations) and len(comparison) == 2


@pytest.mark.browser
def test_in_a_browser_it_fits_saves_and_explores(visit, page):
    tab = visit(page)
    assert tab.locator("#findings dd").first.inner_text().startswith(f"{MARKUP} solves the task in 3 of 3 seeds")
    assert tab.evaluate("[...document.images].every((image) => image.complete && image.naturalWidth > 0)")
    for label, start in [("SVG", "<?xml"), ("CSV", "recording,"), ("LaTeX", "% Needs")]:
        with tab.expect_download() as saving:
            tab.click(f"#copy-learning a:text('{label}')")
        assert saving.value.path().read_text("utf-8").startswith(start)
    explorer = tab.frames[1]
    explorer.wait_for_selector("body[data-ready]")
    explorer.fill("#run", "1")
    assert explorer.inner_text("#run-label") == f"{FORMULA}, seed 0"
    for width in (LAPTOP, NARROW):
        tab.set_viewport_size({"width": width, "height": 800})
        assert tab.evaluate(LAYOUT_FAULTS) == []


@pytest.mark.browser
def test_no_open_table_of_a_grid_is_cut_off_on_a_laptop(visit, grid_page):
    spills = "(boxes) => boxes.filter((box) => box.checkVisibility() && box.scrollWidth > box.clientWidth + 1).length"
    assert visit(grid_page).locator("#copy-results .scroller").evaluate_all(spills) == 0
