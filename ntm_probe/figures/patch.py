"""The heat map of a patch sweep."""

import math

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import QuadMesh
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from ntm_probe.analysis.patch import Patches
from ntm_probe.errors import ProbeError, choose
from ntm_probe.figures.style import DIVERGING, FAINT, GREY, new_figure, styled
from ntm_probe.figures.subspaces import plot_subspaces

MOST_LABELS = 8  # On one panel's vertical axis.
SHAMS = {"answer_restored": "answer_sham", "restored": "sham"}
SCALES = {"answer_restored": "share of answer restored", "restored": "share of logit difference"}


@styled()
def plot_patch(table: pd.DataFrame, seed: int | None = None, measure: str = "answer_restored") -> Figure:
    """A row of panels for each hook point and size of `ntm_probe.patch`: both directions, each beside its sham.

    A panel has a line for every seed. Cells that were split, or taken at several checkpoints, do not line up across
    seeds, so then it shows one `seed`: by default the first that is solved. `measure="restored"` shows the logit
    difference in place of the answer. A table with a `rank` gives each seed's subspace beside its controls.
    """
    result, measure = Patches.of(table), choose("measure", measure, SHAMS)
    lines = result.by or ("sequences" if "sequences" in table else "seed")
    if seed is None and lines != "seed":
        seed = table.seed[table.solved.ne(False).idxmax()]
    if seed is not None:
        if seed not in table.seed.array:
            raise ProbeError(f"the table has no seed {seed}; choose from: {', '.join(map(str, table.seed.unique()))}")
        table = table[table.seed == seed]
    if "rank" in table:
        return plot_subspaces(table, result.name, result.sizes, measure, SCALES[measure])
    if "sequences" in table and lines != "sequences":
        table = table[table.sequences == table.sequences.max()]

    sizes = result.sizes
    varied = [name for name in sizes if table[name].nunique() > 1]
    groups = list(table.groupby([*varied, "hook"], sort=False))
    columns = [(direction, value) for direction in table.direction.unique() for value in (measure, SHAMS[measure])]
    heights = [np.clip(0.1 * rows[lines].nunique(), 0.45, 1.8) for _, rows in groups]
    figure = new_figure(10, 1.0 + sum(heights) + 0.3 * len(groups))
    grid = figure.subplots(len(groups), len(columns), squeeze=False, height_ratios=heights)
    for panels, ((*size, hook), rows) in zip(grid, groups, strict=True):
        for axes, (direction, value) in zip(panels, columns, strict=True):
            mesh = _draw_panel(axes, rows[rows.direction == direction], value, lines)
            axes.tick_params(labelleft=axes is panels[0])
        at = "".join(f"\n{name} {value}" for name, value in zip(varied, size, strict=True))
        by = f"\nby {lines}" if rows[lines].notna().any() else ""
        panels[0].set_ylabel(f"{hook}{at}{by}", rotation=0, ha="right", va="center")
    for top, bottom, (direction, value) in zip(grid[0], grid[-1], columns, strict=True):
        top.set_title(direction.replace("-", " ") if value == measure else "its sham")
        bottom.set_xlabel("step patched")
    figure.colorbar(mesh, ax=grid, label=SCALES[measure], extend="both", pad=0.015, aspect=4 * figure.get_figheight())

    facts = [f"{name} {table[name].iloc[0]}" for name in sizes if name not in varied]
    if seed is not None:
        facts.append(f"seed {seed}")
    facts.append(f"corruption: {table.corrupt.iloc[0]}")
    if "from_step" in table:
        facts.append(f"patched from step {table.from_step.iloc[0]}")
    if lines == "seed" and table.solved.eq(False).any():
        facts.append("* not solved")
    figure.suptitle(", ".join([result.name, *facts]))
    return figure


def _draw_panel(axes: Axes, rows: pd.DataFrame, value: str, lines: str) -> QuadMesh:
    """Grey shows through where there is no value. A dotted line marks each change of phase."""
    place, labels = pd.factorize(rows[lines], sort=lines in ("seed", "sequences"), use_na_sentinel=False)
    cells = rows.assign(line=place).pivot(index="line", columns="step", values=value)
    first, last = cells.columns[[0, -1]]
    cells = cells.reindex(columns=range(first, last + 1))
    edges = np.arange(first, last + 2) - 0.5, np.arange(len(cells) + 1) - 0.5
    mesh = axes.pcolormesh(*edges, cells.to_numpy(float), cmap=DIVERGING, vmin=-1, vmax=1, rasterized=True)
    phases = rows.groupby("step").phase.first()
    for step in phases.index[1:][phases.array[1:] != phases.array[:-1]]:
        axes.axvline(step - 0.5, color=GREY, linewidth=0.6, linestyle=":")

    unsolved = set(rows.seed[rows.solved.eq(False)]) if lines == "seed" else set()
    every = 1 if unsolved else math.ceil(len(cells) / MOST_LABELS)
    ticks = range(0, len(cells), every) if rows[lines].notna().any() else range(0)
    axes.set_yticks(ticks, [f"*{line}" if line in unsolved else str(line) for line in labels[ticks]])
    axes.xaxis.set_major_locator(MaxNLocator(5, integer=True, min_n_ticks=1, steps=[1, 2, 5, 10]))
    axes.set(facecolor=FAINT, ylim=(len(cells) - 0.5, -0.5))
    return mesh
