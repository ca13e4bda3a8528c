"""How values and tables are shown to people. In a notebook they take its own colours, light or dark."""

import math
from collections.abc import Iterable
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd
from markupsafe import Markup

LONG_TEXT = 40  # A column with a longer cell is set as a paragraph.

#: The classes keep MathJax from reading a name such as $x$ as mathematics. `format` escapes all that is not `Markup`.
BOX = Markup('<div class="tex2jax_ignore mathjax_ignore">{}</div>')
NOTE = Markup('<p style="max-width: 56em; margin: 0.3em 0; font-size: 0.9em; opacity: 0.8">{}</p>')


class NotedTable(pd.DataFrame):
    """A DataFrame that a notebook shows with its notes. All that is derived from it is a plain DataFrame."""

    def _repr_html_(self) -> Markup:
        notes = Markup().join(map(NOTE.format, notes_of(self)))
        return BOX.format(rows_html(self, pd.get_option("display.max_rows")) + notes)


def with_notes(table: pd.DataFrame, notes: Iterable[str], **facts: Any) -> NotedTable:
    """The table as a public function returns it: the sentences that say how far to trust it are in `attrs["notes"]`."""
    noted = NotedTable(table)
    noted.attrs = {**facts, "notes": list(notes)}
    return noted


def notes_of(table: pd.DataFrame) -> list[str]:
    return table.attrs.get("notes", [])


def rows_html(table: pd.DataFrame, most_rows: int | None = None) -> Markup:
    arrays = [name for name, column in table.head(1).items() if any(isinstance(one, np.ndarray) for one in column)]
    table = table.assign(**{name: table[name].map(cell_text) for name in arrays})
    wide = {name: "28em" for name, column in table.head().items() if any(len(str(one)) > LONG_TEXT for one in column)}
    options: dict[str, Any] = {"max_rows": most_rows, "show_dimensions": "truncate", "col_space": wide}
    html = table.to_html(index=False, border=0, na_rep="–", float_format=cell_text, **options)
    rows = Markup(html.replace("&lt;NA&gt;", "–"))  # pandas has escaped every cell.
    return Markup('<div style="overflow-x: auto">{}</div>').format(rows)


def cell_text(value: Any) -> str:
    """A value as people read it.

    >>> [cell_text(value) for value in (12000, 0.012345, -131.6, True, None, float("inf"))]
    ['12,000', '0.0123', '−132', 'yes', '–', '∞']
    """
    if pd.api.types.is_scalar(value) and pd.isna(value):
        return "–"
    if isinstance(value, np.ndarray):
        return f"array {value.shape}"
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if not isinstance(value, Real):
        return str(value)
    number = float(value)
    size = abs(number)
    digits = (
        "∞" if math.isinf(size) else f"{size:,.0f}" if isinstance(value, Integral) or size >= 100 else f"{size:.3g}"
    )
    return f"−{digits}" if number < 0 else digits
