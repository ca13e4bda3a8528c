"""How recordings and result tables look in a notebook. They take the notebook's own colours, light or dark."""

from typing import Any

import pandas as pd
from markupsafe import Markup

from ntm_probe.analysis.summary import summary
from ntm_probe.recording.store import Recording
from ntm_probe.reports.export import LONG_TEXT, cell_text
from ntm_probe.reports.page import render


def recording_html(recording: Recording) -> str:
    """What a recording is, a row for each seed, and its settings."""
    settings = pd.DataFrame(recording.flat_settings.items(), columns=["setting", "value"]).astype(str)
    tables = {"seeds": table_html(summary(recording)), "settings": _table(settings, None)}
    return render("notebook/recording.html", recording=recording, **tables)


def table_html(table: pd.DataFrame) -> str:
    """The rows, then the sentences in `attrs["notes"]`, which say how far to trust them."""
    rows = _table(table, pd.get_option("display.max_rows"))
    return Markup(render("notebook/table.html", rows=rows, notes=table.attrs.get("notes", [])))


def _is_long(column: pd.Series) -> bool:
    return any(len(str(value)) > LONG_TEXT for value in column)


def _table(table: pd.DataFrame, most_rows: int | None) -> Markup:
    sentences = {name: "28em" for name, column in table.head().items() if _is_long(column)}
    options: dict[str, Any] = {"max_rows": most_rows, "show_dimensions": "truncate", "col_space": sentences}
    html = table.to_html(index=False, border=0, na_rep="–", float_format=cell_text, **options)
    return Markup(html.replace("&lt;NA&gt;", "–"))  # pandas has escaped every cell.
