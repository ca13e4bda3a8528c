"""What a notebook shows, and what a paper takes from a report."""

import shutil
import sys
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import pandas as pd

import ntm_probe
from ntm_probe.recording import progress
from ntm_probe.recording.cells import open_cell
from ntm_probe.reports.export import to_latex
from ntm_probe.training.settings import resolve
from ntm_probe.training.state import Point, SeedState

FIXTURE = Path(__file__).parent / "fixtures" / "format-1"


def test_progress_needs_no_widgets(monkeypatch, tmp_path):
    display = mock.Mock()
    monkeypatch.setattr("rich.console._is_jupyter", lambda: True)
    monkeypatch.setattr(progress, "REDRAW_SECONDS", -1)
    monkeypatch.setitem(sys.modules, "IPython.display", SimpleNamespace(display=display))
    monkeypatch.setitem(sys.modules, "ipywidgets", None)
    cell = open_cell(tmp_path / "<b>", resolve("copy"), None, None, None)
    with progress.Display(2, is_grid=True, quiet=False) as bars:
        bars.update(cell, SeedState(7, curve=[Point(1500, 9.0, 8.25, 0)]))
        bars.finish(cell, 7, "converged")
    training, finished, cleared = (call.args[0] for call in display.return_value.update.call_args_list)
    assert "1,500 sequences, 8.25 bits" in training["text/html"] and "&lt;b&gt; seed 7" in training["text/html"]
    assert "1 of 2" in finished["text/plain"] and cleared == {"text/plain": ""} and display.call_count == 1


def test_verdicts_are_shown_whole_and_with_their_notes():
    table = ntm_probe.test(FIXTURE, "copy-array")
    assert table["statement"][0] in table._repr_html_() and "no evidence either way: seed 0" in table._repr_html_()


def test_a_name_in_a_title_is_not_read_as_mathematics(tmp_path, caplog):
    figure = ntm_probe.show(shutil.copytree(FIXTURE, tmp_path / "한글 $_$"), at={"length": 1})
    assert figure._repr_png_() and figure.get_suptitle().startswith("한글 $_$ on copy")
    assert "dummy symbol" not in caplog.text


def test_no_row_or_column_of_latex_runs_off_the_page():
    small, long = (to_latex(pd.DataFrame({"number": range(rows)})) for rows in (3, 100))
    assert [text.count("number") for text in (small, long)] == [1, 3] and "graphicx" not in small + long
    assert [int(line.split()[0]) for line in long.splitlines() if line[:1].isdigit()] == list(range(100))
    wide = to_latex(pd.DataFrame({f"measure {number}": [1] for number in range(10)}))
    assert r"\usepackage{booktabs, graphicx}" in wide and r"\resizebox" in wide
