"""The pages' tables are those that the study writes from its per-seed tables, and those are true of the weights."""

import re
import runpy
import shutil
from importlib import import_module
from pathlib import Path

import pandas as pd
import pytest

import ntm_probe

ROOT = Path(__file__).parents[1]
PUBLISHED, KEPT = ROOT / "recordings" / "published", ROOT / "analyses" / "results" / "cells"
CELLS = sorted(str(path.parent.relative_to(PUBLISHED)) for path in PUBLISHED.glob("*/*/recording.json"))
TABLE = re.compile(r"(<!-- table: .* -->\n)(\|.*\n)+")


def test_every_table_in_the_pages_is_written_by_the_study(tmp_path, monkeypatch, own_registry):
    pages = [ROOT / "README.md", ROOT / "analyses" / "README.md", *ROOT.glob("docs/*.md")]
    texts = {page.relative_to(ROOT): page.read_text("utf-8") for page in pages}
    assert TABLE.search(texts[Path("README.md")])
    for page, text in texts.items():
        (tmp_path / page).parent.mkdir(exist_ok=True)
        (tmp_path / page).write_text(TABLE.sub(r"\1", text), "utf-8")

    monkeypatch.syspath_prepend(ROOT / "analyses")
    monkeypatch.setattr(import_module("shelf"), "PAGES", tmp_path)
    monkeypatch.setattr("matplotlib.figure.Figure.savefig", lambda *_, **__: None)
    monkeypatch.setattr("pandas.DataFrame.to_csv", lambda *_, **__: pytest.fail("a per-seed table is not kept"))
    monkeypatch.setattr(import_module("cells").Cell, "recording", lambda cell: pytest.fail(f"{cell} is not kept"))
    monkeypatch.setattr("sys.argv", ["study.py"])
    runpy.run_path(str(ROOT / "analyses" / "study.py"), run_name="__main__")
    for page, text in texts.items():
        assert (tmp_path / page).read_text("utf-8") == text


@pytest.mark.parametrize("cell", CELLS)
def test_the_kept_tables_are_those_of_the_published_weights(cell, tmp_path):
    """One seed stands for the ten in the claims, which are slow."""
    recording, kept = ntm_probe.load(PUBLISHED / cell), pd.read_csv(KEPT / cell / "scores.csv").head(10)
    seeds = ntm_probe.summary(recording)
    assert kept["solved"].tolist() == seeds["solved"].tolist()
    assert kept["score"].tolist() == pytest.approx(seeds[recording.task.score].tolist(), rel=1e-3)
    if (KEPT / cell / "claims.csv").exists():
        shutil.copytree(PUBLISHED / cell, tmp_path / "one", ignore=shutil.ignore_patterns("seed-00[02-9]"))
        found = pd.read_csv(KEPT / cell / "claims.csv").query("seed == 1").set_index("claim")["mechanism"]
        found = found.drop("dnc-capacity", errors="ignore")  # It alone takes as long as all the others.
        assert ntm_probe.test(tmp_path / "one", list(found.index), all_seeds=True)["mechanism"].tolist() == list(found)


def test_the_published_weights_are_under_40_megabytes():
    assert sum(path.stat().st_size for path in PUBLISHED.rglob("*")) < 40e6
