"""Learning curves: the validation score of every seed, over training."""

import math
from typing import Any

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from ntm_probe.analysis.curves import Curves, learning_curves
from ntm_probe.figures.facets import Mark, add_legend, draw_seed_lines, panels, score_label, split, title
from ntm_probe.figures.style import INK, LABELS, colours, styled
from ntm_probe.wording import counted

SEED: Mark = {"linewidth": 0.9, "alpha": 0.65}
BAR: Mark = {"color": INK, "linewidth": 0.8, "linestyle": "--"}
LINEAR_BELOW = 0.01  # Bits. The scale is logarithmic above this.
WIDE_BUDGETS = 5  # Curves whose lengths differ by more than this factor need a logarithmic axis.


@styled()
def plot_curves(source: Any) -> Figure:
    """One line per seed, from a recording, a folder or list of them, or the table of `learning_curves`."""
    curves = Curves.of(source if isinstance(source, pd.DataFrame | Curves) else learning_curves(source))
    table, bar = split(curves.table, curves.settings), curves.solved_below
    palette, by_panel = colours(table["series"]), dict(list(table.groupby("panel", sort=False)))
    figure, axes = panels(list(by_panel))
    for panel, rows in zip(axes, by_panel.values(), strict=True):
        draw_seed_lines(panel, rows, "sequences", "validation", palette, SEED)
        panel.axhline(bar, **BAR)
        panel.set_xlabel(LABELS["sequences"])

    lengths = table.groupby("recording")["sequences"].max()
    if lengths.max() > WIDE_BUDGETS * lengths.min():
        first = math.ceil(math.log10(table.loc[table["sequences"] > 0, "sequences"].min()))
        axes[0].set_xscale("symlog", linthresh=10**first, linscale=0.5)
        axes[0].set_xticks([0, *(10**power for power in range(first, math.floor(math.log10(lengths.max())) + 1))])
        axes[0].set_xlim(left=0)
    else:
        axes[0].xaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
        axes[0].xaxis.set_major_formatter("{x:,.0f}")
    if table["validation"].min() > LINEAR_BELOW:
        axes[0].set_yscale("log")
    else:
        axes[0].set_yscale("symlog", linthresh=LINEAR_BELOW, linscale=0.5)
        axes[0].set_ylim(-LINEAR_BELOW / 5, 1.5 * max(table["validation"].max(), bar))
    figure.supylabel(f"validation {score_label(curves.score, curves.score_baseline)}", fontsize=9)
    title(figure, f"{curves.task}: learning curves, one line per seed")
    add_legend(figure, palette, **{f"solved: under {counted(bar, 'bit')}": BAR})
    return figure
