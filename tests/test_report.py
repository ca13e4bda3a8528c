import base64
import csv
import html
import io
import re
import shlex
import shutil
from unittest import mock
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

import ntm_probe
from ntm_probe.analysis.model_sets import ModelSet, gather_all
from ntm_probe.claims.claim import listed_claims
from ntm_probe.figures.style import PALETTE
from ntm_probe.reports.naming import as_cells
from ntm_probe.reports.report import _command
from ntm_probe.reports.results import run_analyses
from ntm_probe.training.settings import resolve
from tests import chromium
from tests.chromium import LAPTOP, LAYOUT_FAULTS, NARROW
from tests.pages import mine_source

browser, visit = chromium.browser, chromium.visit

MARKUP, FORMULA = "<b>a&b $x$", "=1+1"
QUIET = {"episodes": 0, "workers": 1, "quiet": True}


@pytest.fixture(scope="module")
def folder(tmp_path_factory, trained_copy):
    """Two recordings of copy, one trained and one a script that waits, and one of queue with no memory."""
    out = tmp_path_factory.mktemp("recordings_in_a_folder_with_a_long_name")
    shutil.copytree(trained_copy.path, out / "copy" / MARKUP)
    ntm_probe.record("copy", "scripted-wait", out=out, name=FORMULA, **QUIET)
    ntm_probe.record("queue", "lstm", out=out, set={"max_sequences": 8, "layers": 1, "units": 4}, **QUIET)
    return out


def with_claims(*names):
    """The other claims are tested elsewhere, and would be the slowest part."""

    def chosen(task, model):
        return {name: claim for name, claim in listed_claims(task, model).items() if name in names}

    return mock.patch("ntm_probe.reports.results.listed_claims", chosen)


@pytest.fixture(scope="module")
def page(folder):
    with with_claims("copy-array", "copy-rewind"):
        return ntm_probe.report(folder, baseline=FORMULA, at={"length": [5, 25], "pushes": 3}, episodes=4, programs=1)


def words(page, anchor):
    """The text of a section, up to its first inner one."""
    section = re.search(f'(?s)<section id="{anchor}">(.*?)</section>', page.html)[1]
    return " ".join(html.unescape(re.sub("<.*?>", "", section)).split())


def figures(page):
    return [base64.b64decode(data).decode() for data in re.findall(r'svg\+xml;base64,(.*?)"', page.html)]


def table(page, name):
    return pd.read_csv(io.StringIO(download(page, f"{name}.csv")))


def download(page, name):
    return base64.b64decode(re.search(f'download="{name}" href="data:[^,]*,([^"]*)"', page.html)[1]).decode()


def test_each_task_has_a_section_with_all_that_applies_to_it(page):
    both = ["results", "programs", "learning", "generalisation", "explorer"]
    anchors = re.findall(r'<section id="((?:copy|queue)-.*?)"', page.html)
    only_copy = {f"copy-{topic}" for topic in ("comparison", "ablations", "claims", "formation")}
    assert set(anchors) == {f"{task}-{topic}" for task in ("copy", "queue") for topic in both} | only_copy
    assert anchors[:2] == ["copy-results", "copy-programs"]
    assert set(re.findall(r'href="#(.*?)"', page.html)) <= set(re.findall(r'<section id="(.*?)"', page.html))


def test_each_algorithm_stands_once_with_its_seeds_and_how_they_generalise(page):
    census = table(page, "copy-census").set_index("recording")
    assert census.loc["'=1+1", ["which", "at length=25"]].tolist() == [0, "0% of bits wrong"]
    assert census.loc[MARKUP, "which"] == 1001 and "decompiled: 2 of the 4 solved ones" in page.html
    label = census.loc["'=1+1", "algorithm"]
    program, episodes = ntm_probe.Program(download(page, f"copy-{label}.py")), ntm_probe.get_task("copy").sample(2)
    assert (program.run(episodes.input, episodes.shown) == episodes.target)[episodes.scored].all()
    assert page.html.count(f"Algorithm {label},") == 1
    assert "has no program: it has no memory" in words(page, "queue-programs")


def test_the_first_screen_says_when_the_mechanism_formed(page, trained_copy):
    after, by = re.search(r"mechanism forms between ([\d,]+) and ([\d,]+) sequences", words(page, "findings")).groups()
    snapshots = pd.read_csv(io.StringIO(download(page, "copy-b-a-b-x-formation.csv"))).query("claim == 'copy-array'")
    first = snapshots[snapshots["mechanism"] == "array"].groupby("seed")["sequences"].min()
    assert int(after.replace(",", "")) < int(by.replace(",", "")) == first.median()
    assert "this forms between" in words(page, "copy-formation")


def test_a_users_claim_is_not_the_papers_and_a_memory_with_no_heads_has_no_program(own_registry):
    exec(mine_source(), {"__name__": "__main__"})
    model = resolve("reverse", {"model": "stack-ff", "units": 4}).build(0)
    page = ntm_probe.report(model, task="reverse", at={"length": 3}, episodes=2, solved_below=1000)
    assert "The items wait in the memory" in words(page, "reverse-claims")
    assert "paper" not in "".join(words(page, anchor) for anchor in ("findings", "reverse-claims"))
    assert "has no read and write heads" in words(page, "reverse-programs")


def first_seed(recording, out):
    others = shutil.ignore_patterns("seed-00[1-9]")
    return shutil.copytree(recording, out / recording.name, ignore=others)


def analysed(recordings, claim):
    options = {"baseline": None, "at": None, "episodes": None, "solved_below": None, "device": "cpu"}
    with with_claims(claim):
        return run_analyses(gather_all(recordings), {}, programs=0, **options)


def test_each_quantity_has_one_value(published, tmp_path):
    recordings = [first_seed(published / "copy" / name, tmp_path) for name in ("ntm-ff", "ntm-lstm")]
    results = analysed(recordings, "copy-sharpening")
    own, compared = results.models[0], results.comparison.table.set_index("measure")["value_a"]
    far = results.evaluation.table.query("recording == 'ntm-ff' and length == 120").iloc[0]
    in_the_claim = own.examination.seeds["intact_long"].item()
    assert 0 < far["wrong_share"] == pytest.approx(in_the_claim) == compared["wrong_share at length=120"]
    assert far["cost"] == compared["cost at length=120"] == own.ablations.table["intact"].iloc[-1]
    assert own.seeds["cost"].item() == compared["cost"]
    for one in results.models:
        claimed, ablated = one.examination.seeds.iloc[0], one.ablations.table.query("ablation == 'sharpen'")
        assert claimed[["removed_short", "removed_long"]].tolist() == pytest.approx(ablated["wrong_share"].tolist())
        assert claimed["intact_short"] == pytest.approx(results.errors(one.name, {"length": 20}).item())


def test_at_a_tasks_only_training_size_the_score_is_the_final_one(published, tmp_path, monkeypatch):
    monkeypatch.setattr("ntm_probe.reports.results.ablate", lambda one, **_: ntm_probe.ablate(one, "erase", episodes=1))
    results = analysed([first_seed(published / "ngrams/ntm-lstm", tmp_path)], "ngram-bayes")
    final = results.models[0].seeds["excess_cost"].item()
    assert final == pytest.approx(results.models[0].examination.seeds["excess"].item(), rel=1e-4)
    assert final == results.errors("ntm-lstm", {"length": 200}).item()
    assert final == results.comparison.table.set_index("measure").loc["excess_cost", "value_a"]


def test_compare_refuses_what_report_splits(folder, command):
    code, _, error = command("compare", folder)
    assert code == 2 and "one task" in error and "queue" in error


def test_names_stay_text_in_the_page_the_figures_the_csv_and_the_latex(page):
    assert "&lt;b&gt;a&amp;b $x$" in page.html and MARKUP not in page.html
    assert {MARKUP, FORMULA} <= {text.text for text in ElementTree.fromstring(figures(page)[1]).iterfind(".//{*}text")}
    rows = csv.DictReader(io.StringIO(download(page, "copy-learning.csv")))
    assert [row["recording"] for row in rows] == [MARKUP, "'=1+1"]
    assert r"\textless{}b\textgreater{}a\&b \$x\$ &" in download(page, "copy-learning.tex")


def test_the_tables_are_those_of_the_analyses(page, folder):
    saved = table(page, "copy-comparison").query("measure != 'cost'")  # The report compares the final costs.
    direct = ntm_probe.compare(folder / "copy", baseline=FORMULA, at={"length": [5, 25]}, episodes=4)
    direct = direct.query("measure != 'cost'")
    assert set(saved["b"]) == {"'=1+1"}
    np.testing.assert_allclose(saved[["effect", "low", "high", "p"]], direct[["effect", "low", "high", "p"]])


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--baseline", "nobody"], "unknown baseline 'nobody'"),
        (["--at", "top=3"], "choose from: length, pushes"),
        (["--at", "pushes=0"], "pushes must be"),
        (["--programs", "-1"], "programs"),
        (["-o", "report.pdf"], ".html"),
    ],
)
def test_bad_requests_get_one_line_before_any_work(folder, command, tmp_path, monkeypatch, arguments, cause):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("ntm_probe.reports.report.run_analyses", None)
    code, _, error = command("report", folder, *arguments)
    assert code == 2 and cause in error and error.count("\n") == 1 and not list(tmp_path.iterdir())


def test_a_baseline_that_is_given_as_settings_is_typed_as_the_command_takes_it(published):
    model_sets = gather_all(published / "copy" / "lstm-matched")
    assert shlex.split(_command(model_sets, {}, [], baseline={"units": 4}))[-2:] == ["--baseline", "units=4"]


def test_the_command_in_a_report_makes_the_same_report(folder, command, tmp_path):
    path = tmp_path / "my report.html"
    first = ntm_probe.report(folder / "queue", path, at={"pushes": [2, 3]}, episodes=2, programs=0, title="Q").html
    path.unlink()
    assert command(*shlex.split(re.search("<pre>ntm_probe (.*)</pre>", first)[1].replace("&#39;", "'")))[0] == 0
    assert path.read_text("utf-8") == first


@pytest.fixture(scope="module")
def grid_page(tmp_path_factory):
    """Its seeds are all but untrained, and count as solved."""
    out, vary = tmp_path_factory.mktemp("grid"), {"without": ["none", "sharpen"], "locations": [6, 8]}
    ntm_probe.record("copy", "ntm-ff", seeds=2, vary=vary, out=out, set={"max_sequences": 8, "units": 4}, **QUIET)
    with with_claims("copy-sharpening"):
        return ntm_probe.report(out, at={"length": 4}, episodes=2, programs=0, solved_below=1000)


def test_a_grid_has_the_same_colours_in_every_figure(grid_page):
    about = [svg for svg in figures(grid_page) if "copy-sharpening" not in svg]
    comparison, learning, generalisation, *ablations = ({one for one in PALETTE[:5] if one in svg} for svg in about)
    assert comparison == learning == generalisation == set.union(*ablations) and len(comparison) == 2


def test_a_cell_built_without_a_mechanism_is_left_out_of_its_claim(grid_page):
    assert re.search(r"left out For .*without=sharpen.*built with no sharpening", words(grid_page, "copy-claims"))
    tested = re.findall(r'download="copy-(without[^"]*)-claims.csv"', grid_page.html)
    assert tested == ["without=none-locations=6", "without=none-locations=8"]


def test_no_harm_is_reported_where_p_is_1(grid_page):
    assert set(table(grid_page, "copy-without=none-locations=6-ablations")["wrong_p"]) == {1}
    said = words(grid_page, "copy-ablations") + words(grid_page, "findings")
    assert "too few for a test" in said and "harm" not in said


def test_a_cell_has_one_name(grid_page):
    cells = [f"without={without}, locations={rows}" for without in ("none", "sharpen") for rows in (6, 8)]
    assert sorted(table(grid_page, "summary")["recording"]) == sorted(table(grid_page, "copy-learning")["recording"])
    assert sorted(table(grid_page, "summary")["recording"]) == cells
    before_settings = grid_page.html.partition('<section id="settings">')[0]
    assert "ntm-ff," not in before_settings + "".join(figures(grid_page))  # That is how their folders' names begin.


def test_recordings_that_the_user_has_named_keep_their_names():
    def names(*given):
        recording = mock.Mock(flat_settings={"model": "ntm-ff"})
        sets = [ModelSet(None, name, [], recording, {"units": units}) for units, name in enumerate(given, 4)]
        return [one.name for one in as_cells(sets)]

    assert names("ntm-ff", "ntm-ff,units=5") == ["units=4", "units=5"]
    assert names("ntm-ff", "mine") == ["ntm-ff", "mine"]


@pytest.mark.browser
def test_in_a_browser_it_fits_saves_and_explores(visit, page):
    tab = visit(page)
    assert "On 2 tasks, 4 of 5 seeds solve their task." in tab.inner_text("#findings")
    assert tab.evaluate("[...document.images].every((image) => image.complete && image.naturalWidth > 0)")
    for label, start in [("SVG", "<?xml"), ("CSV", "recording,"), ("LaTeX", "% Needs")]:
        with tab.expect_download() as saving:
            tab.click(f"#copy-learning a:text('{label}')")
        assert saving.value.path().read_text("utf-8").startswith(start)
    explorer = tab.frames[1]
    explorer.wait_for_selector("body[data-ready]")
    explorer.fill("#run", "1")
    assert explorer.inner_text("#run-label") == f"{FORMULA}, seed 0"
    assert explorer.inner_text(".listing h3") == "The network's program" and explorer.locator(".active").count()
    for width in (LAPTOP, NARROW):
        tab.set_viewport_size({"width": width, "height": 800})
        tab.evaluate("scrollTo(0, 0)")  # Elsewhere the contents lie over the text.
        assert tab.evaluate(LAYOUT_FAULTS) == []


#: The tables that are cut off, how many columns have been lost from any, and the smallest text of any figure in pixels.
LEGIBILITY = """() => {
  const parts = (table) => [...table.querySelectorAll(".scroller")].filter((box) => box.checkVisibility());
  const names = (boxes) => new Set(boxes.flatMap((box) => [...box.querySelectorAll("th")].map((th) => th.textContent)));
  const tables = [...document.querySelectorAll(".table")];
  const smallest = (image) => {
    const svg = atob(image.src.split(",")[1]), sizes = [...svg.matchAll(/font(?:-size)?: (?:\\d+ )?([\\d.]+)px/g)];
    return (Math.min(...sizes.map((size) => size[1])) * image.clientWidth) / svg.match(/width="([\\d.]+)pt"/)[1];
  };
  return {
    cut: tables.flatMap(parts).filter((box) => box.scrollWidth > box.clientWidth + 1).length,
    lost: tables.filter((one) => names(parts(one)).size < names([one.querySelector(".scroller")]).size).length,
    split: tables.filter((one) => parts(one).length > 1).length,
    text: Math.min(...[...document.images].map(smallest)),
  };
}"""


@pytest.mark.browser
@pytest.mark.parametrize("which", ["page", "grid_page"])
def test_a_narrow_window_and_paper_have_contents_legible_figures_and_whole_tables(visit, request, which):
    tab = visit(request.getfixturevalue(which), 700)
    tab.click("nav summary")
    tab.click("nav a[href='#methods']")
    assert tab.locator("nav summary").bounding_box()["y"] == pytest.approx(0, abs=10)  # It has stayed in sight.
    tab.evaluate("for (const fold of document.querySelectorAll('main details')) fold.open = true")
    tab.evaluate("async () => { for (const _ of [1, 2, 3]) await new Promise(requestAnimationFrame); }")
    on_screen = tab.evaluate(LEGIBILITY)
    tab.set_viewport_size({"width": LAPTOP, "height": 800})
    tab.emulate_media(media="print")
    tab.evaluate("dispatchEvent(new Event('beforeprint'))")
    assert tab.locator("nav a[href='#methods']").is_visible() and tab.evaluate("document.body.clientWidth") < 710
    for found in on_screen, tab.evaluate(LEGIBILITY):
        assert found["cut"] == found["lost"] == 0 < found["split"] and 8 <= found["text"] < 12
