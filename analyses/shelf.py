"""Where the study keeps things: per-seed tables and figures in results/, and summary tables in the pages themselves."""

import re
from collections.abc import Callable
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

ROOT = PAGES = Path(__file__).resolve().parents[1]
RESULTS = ROOT / "analyses" / "results"
NOTHING = "–"


def kept(name: str, measure: Callable[[], pd.DataFrame]) -> pd.DataFrame:
    """A per-seed table, measured only if it is not in results/. It is always read back, to be rounded alike."""
    path = RESULTS / f"{name}.csv"
    if not path.exists():
        table = measure()
        path.parent.mkdir(parents=True, exist_ok=True)
        unfinished = path.with_suffix(".part")  # So that a run that is stopped leaves no half of a table.
        table.to_csv(unfinished, index=False, float_format="%.4g")
        unfinished.replace(path)
    return pd.read_csv(path)


def draw(name: str, figure: Figure) -> None:
    RESULTS.mkdir(exist_ok=True)
    figure.savefig(RESULTS / f"{name}.png", dpi=110)


def publish(page: str, name: str, rows: list[dict[str, str]]) -> None:
    """Rewrites the table that follows `<!-- table: name -->` in a page."""
    lines = [list(rows[0]), ["---"] * len(rows[0]), *(row.values() for row in rows)]
    marker = f"<!-- table: {name} -->\n"
    table = marker + "".join(f"| {' | '.join(line)} |\n" for line in lines)
    text, found = re.subn(rf"{marker}(\|.*\n)*", lambda _: table, (PAGES / page).read_text("utf-8"))
    if not found:
        raise LookupError(f"{page} has no line {marker.strip()}")
    (PAGES / page).write_text(text, "utf-8")


def share_of(passes: pd.Series) -> str:
    """Such as `9 of 10`."""
    return f"{passes.sum()} of {len(passes)}"


def tally(names: pd.Series) -> str:
    """Such as `waits 9, rewind 1`."""
    return ", ".join(f"`{name}` {count}" for name, count in names.value_counts().items()) or NOTHING


def figures(value: float, digits: int = 2) -> str:
    """Rounded to so many significant figures, with no exponent."""
    return f"{float(f'{value:.{digits}g}'):,.10f}".rstrip("0").rstrip(".").replace("-", "−")


def percent(share: float) -> str:
    """Such as `47%`, `1.2%` or `0.01%`."""
    return f"{figures(round(100 * share, 2))}%"


def p_value(p: float) -> str:
    return "p < 0.001" if p < 0.001 else f"p = {figures(p)}"
