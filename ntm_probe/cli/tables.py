"""Printing a result: rows go to standard output, and everything else to standard error."""

import sys

lazy import pandas as pd
lazy from rich.cells import cell_len

from ntm_probe.errors import choose
lazy from ntm_probe.display import notes_of
lazy from ntm_probe.reports.export import cell_texts, to_csv


def check_format(format: str) -> str:
    """Call this before the work, so that a mistyped format costs nothing."""
    return choose("format", format, ["table", "json", "csv"])


def print_table(table: pd.DataFrame, format: str = "table") -> None:
    """Prints the rows, then their notes."""
    format = check_format(format)
    if format == "json":
        print(table.to_json(orient="records", indent=2, force_ascii=False, double_precision=15))
    elif format == "csv":
        print(to_csv(table), end="")
    else:
        print(_aligned(table))
    for sentence in notes_of(table):
        note(sentence)


def note(sentence: str) -> None:
    sys.stdout.flush()
    print(sentence, file=sys.stderr)


def _aligned(table: pd.DataFrame) -> str:
    """Text to the left and numbers to the right. Lines are never wrapped, so that they can be searched."""
    columns = []
    for name, *cells in zip(table.columns, *cell_texts(table), strict=True):
        texts, is_text = [str(name), *cells], any(isinstance(value, str) for value in table[name])
        width = max(map(cell_len, texts))
        gaps = (" " * (width - cell_len(text)) for text in texts)
        columns.append([text + gap if is_text else gap + text for text, gap in zip(texts, gaps, strict=True)])
    return "\n".join("  ".join(row).rstrip() for row in zip(*columns, strict=True))
