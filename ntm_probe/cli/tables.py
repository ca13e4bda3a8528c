"""Printing a result: rows go to standard output, and everything else to standard error."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING, Any

from ntm_probe.errors import choose

if TYPE_CHECKING:
    import pandas as pd


def check_format(format: str) -> str:
    """Call this before the work, so that a mistyped format costs nothing."""
    return choose("format", format, ["table", "json", "csv"])


def print_table(table: pd.DataFrame, format: str = "table") -> None:
    """Prints the rows, then the sentences in `table.attrs["notes"]`."""
    from ntm_probe.reports.export import to_csv

    format = check_format(format)
    if format == "json":
        print(table.to_json(orient="records", indent=2, force_ascii=False, double_precision=15))
    elif format == "csv":
        print(to_csv(table), end="")
    else:
        print(table.astype(object).where(table.notna(), "–").map(_cell).to_string(index=False))
    for sentence in table.attrs.get("notes", []):
        note(sentence)


def note(sentence: str) -> None:
    sys.stdout.flush()
    print(sentence, file=sys.stderr)


def _cell(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.3g}" if abs(value) < 100 else f"{value:.0f}"
    return f"{value:,}" if isinstance(value, int) else str(value)
