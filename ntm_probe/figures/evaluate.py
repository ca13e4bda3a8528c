"""The figure of `evaluate`: error against size, for every seed."""

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from ntm_probe.analysis.evaluate import Evaluation
from ntm_probe.errors import choose
from ntm_probe.figures.facets import Mark, add_legend, draw_seed_lines, panels, score_label, split, title
from ntm_probe.figures.style import FAINT, LABELS, colours, styled

SEED: Mark = {"linewidth": 0.7, "alpha": 0.45, "marker": "o", "markersize": 2.6, "markeredgewidth": 0}
UNSOLVED = SEED | {"linestyle": ":"}
MEDIAN: Mark = {"linewidth": 2.2, "marker": "o", "markersize": 4}
SHARES = (0, 0.001, 0.01, 0.1, 0.5)  # The ticks of a logarithmic axis, on which nearly perfect seeds stand apart.
TRAINED = {"color": FAINT, "linewidth": 8}


@styled()
def plot_evaluation(table: pd.DataFrame | Evaluation, measure: str | None = None) -> Figure:
    """A measure against the size that varies most, or against training if the table has several snapshots.

    By default that is the share of wrong bits, which can be compared across sizes. A task of prediction has its score,
    and a table with a user's metric has that.
    """
    result = Evaluation.of(table)
    table, ranges = result.table, result.training_sizes
    labels = LABELS | {"wrong_share": "wrong bits (share of scored bits)"}
    labels[result.score] = score_label(result.score, result.score_baseline)
    default = result.metric or (result.score if result.score_baseline else "wrong_share")
    measure = choose("measure", measure or default, table.columns[table.columns.get_loc("cost") :])
    over_training = table.duplicated(table.columns.intersection(["recording", "seed", *ranges])).any()
    along = "sequences" if over_training else max(ranges, key=lambda size: result.table[size].nunique())
    others = [size for size in ranges if size != along and (over_training or table[size].nunique() > 1)]
    table = split(table, result.settings, result.name, others)
    palette, by_panel = colours(table["series"]), dict(list(table.groupby("panel", sort=False)))

    figure, axes = panels(list(by_panel))
    for panel, rows in zip(axes, by_panel.values(), strict=True):
        is_unsolved = rows["solved"].eq(False) & (not over_training)
        draw_seed_lines(panel, rows[~is_unsolved], along, measure, palette, SEED)
        draw_seed_lines(panel, rows[is_unsolved], along, measure, palette, UNSOLVED)
        for name, series in rows.groupby("series", sort=False):
            _draw_median(panel, series, along, measure, palette[name])
        is_trained = all(rows[size].between(*ranges[size]).all() for size in ranges if size != along)
        if is_trained and not over_training:
            panel.axvspan(*ranges[along], facecolor=FAINT, edgecolor=FAINT, linewidth=4, zorder=0)
        panel.xaxis.set_major_locator(MaxNLocator(5, integer=True, steps=[1, 2, 5, 10]))
        panel.xaxis.set_major_formatter("{x:,.0f}")
        panel.set_xlabel(labels.get(along, along))
    if measure == "wrong_share":
        axes[0].set_yscale("symlog", linthresh=SHARES[1], linscale=0.5)
        axes[0].set_yticks(SHARES, [f"{100 * share:g}%" for share in SHARES])
        axes[0].set_ylim(-SHARES[1] / 5, 1)
    figure.supylabel(labels.get(measure, measure), fontsize=9)
    under = f", under {result.interventions}" if result.interventions else ""
    title(figure, f"{result.task}: {result.episodes:,} fresh episodes at each size{under}")
    marks = {"median": MEDIAN, "seed": SEED}
    if not over_training:
        marks |= {"unsolved_seed": UNSOLVED} if table["solved"].eq(False).any() else {}
        marks |= {"training_range": TRAINED}
    add_legend(figure, palette, **marks)
    return figure


def _draw_median(panel: Axes, rows: pd.DataFrame, along: str, measure: str, colour: str) -> None:
    """Seaborn's own median would skip a seed that has no value, such as the first error of a perfect one."""
    values = rows.pivot(index=along, columns="seed", values=measure)
    if along == "sequences":  # Seeds take their snapshots at different times, so each stands until its next.
        panel.plot(values.ffill().median(axis=1, skipna=False), color=colour, linewidth=MEDIAN["linewidth"])
    else:
        panel.plot(values.median(axis=1, skipna=False), color=colour, **MEDIAN)
