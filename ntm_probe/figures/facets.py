"""Panels and colours for a table with several recordings: the settings that differ decide both."""

import math
import re
import textwrap
from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd
import seaborn
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from ntm_probe.analysis.grids import axes_of, in_order
from ntm_probe.figures.style import GREY, LABELS, MOST_WIDTH, new_figure

Mark = dict[str, Any]  # The properties of a matplotlib line.

MOST_COLUMNS = 3


def split(table: pd.DataFrame, settings: list[str], name: str = "", also: Sequence[str] = ()) -> pd.DataFrame:
    """The table with a `series` (its colour) and a `panel` for each row. Each column in `also` makes panels too.

    In a grid the first setting gives the series and the others the panels. Otherwise each recording is a series,
    and `name` is that of a table with only one.
    """
    table = table.assign(series=table.get("recording", name)).reset_index(drop=True)
    first_rows = table.drop_duplicates("series")
    levels = axes_of(first_rows.set_index("series")[settings]) if "model" not in settings else pd.DataFrame()
    facets = table[list(also)].astype(str)
    if not levels.empty and not levels.duplicated().any():
        levels = in_order(levels)
        table = table.sort_values("series", key=lambda names: names.map(levels.index.get_loc), kind="stable")
        by_row = levels.loc[table["series"]].set_index(table.index)
        table["series"] = f"{levels.columns[0]}=" + by_row.iloc[:, 0]
        facets = by_row.iloc[:, 1:].join(facets)
    titles = [[f"{key}={value}" for value in facets[key]] for key in facets]
    return table.assign(panel=[", ".join(parts) for parts in zip(*titles, strict=True)] if titles else "")


def score_label(score: str, baseline: str) -> str:
    """The label of a task's score, which may be measured above that of a `baseline` predictor."""
    return f"cost above {baseline} (bits per sequence)" if baseline else LABELS.get(score, score)


def panels(titles: Sequence[str], height: float = 2.8, most_columns: int = MOST_COLUMNS) -> tuple[Figure, list[Axes]]:
    """A titled panel for each, on shared scales."""
    rows = math.ceil(len(titles) / most_columns)
    columns = math.ceil(len(titles) / rows)
    figure = new_figure(min(MOST_WIDTH, 3.8 + 2.8 * columns), 0.9 + height * rows)
    axes = figure.subplots(rows, columns, sharex=True, sharey=True, squeeze=False).ravel()
    for index, panel in enumerate(axes):
        if index < len(titles):
            panel.set_title(wrap(titles[index], 36 if columns < 3 else 26), fontsize=9)
            panel.tick_params(labelbottom=True)
        else:
            panel.remove()
    return figure, list(axes[: len(titles)])


def draw_seed_lines(panel: Axes, rows: pd.DataFrame, x: str, y: str, palette: Mapping[str, str], mark: Mark) -> None:
    """A line for each seed, in the colour of its `series`. The axes' labels are left to the caller."""
    if rows[y].notna().any():
        rows = rows[["series", "seed", x, y]].astype({x: float, y: float})
        seaborn.lineplot(
            rows, x=x, y=y, hue="series", units="seed", estimator=None, palette=palette, legend=False, ax=panel, **mark
        )
        panel.set(xlabel="", ylabel="")


def add_legend(figure: Figure, palette: Mapping[str, str], **marks: Mark) -> None:
    """A key beside the panels: a line for each colour, then each mark in grey. `_` in a mark's name is a space."""
    handles = [Line2D([], [], color=colour) for colour in palette.values()]
    handles += map(key_to, marks.values())
    labels = [wrap(name, 26) for name in palette] + [name.replace("_", " ") for name in marks]
    figure.legend(handles, labels, loc="outside right center", frameon=False)


def key_to(mark: Mark) -> Line2D:
    grey: Mark = {"color": GREY}
    return Line2D([], [], **grey | mark)


def wrap(name: str, width: int) -> str:
    """Lines that end at spaces, or at the commas between the settings in a recording's name."""
    spaced = re.sub(r",(?=\S)", ", ", name) if len(name) > width else name
    return textwrap.fill(spaced, width, break_on_hyphens=False)


def title(figure: Figure, text: str) -> None:
    figure.suptitle(textwrap.fill(text, int(figure.get_figwidth() * 11)), x=0.01, ha="left")
