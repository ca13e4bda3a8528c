"""The figure of `compare`: for each measure, every seed above, and the effects below."""

import math

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator, PercentFormatter

from ntm_probe.analysis.compare import Comparison
from ntm_probe.analysis.scores import spell
from ntm_probe.errors import ProbeError
from ntm_probe.figures.effects import DOT, FOUND, HOLLOW, NOT_FOUND, draw_effects, draw_seeds, scale_bits, scale_shares
from ntm_probe.figures.facets import key_to, title, wrap
from ntm_probe.figures.style import FAINT, GREY, MOST_WIDTH, colours, new_figure, styled

MOST_COLUMNS = 4
ROW_HEIGHT = 0.4  # Inches.
TERMS = ["setting", "interaction", "pair"]
TITLES = {"solved": "seeds solved", "solved_at": "time to solve", "wrong_share": "wrong bits"}


@styled()
def plot_comparison(table: pd.DataFrame | Comparison) -> Figure:
    """A column for each measure. An effect is dark where its corrected p is below 0.05."""
    result = Comparison.of(table)
    table, titles = result.table, dict(TITLES)
    if result.score_baseline:
        titles[result.score] = f"cost above {result.score_baseline}"
    if "measure" not in table:
        raise ProbeError("this figure needs the effects: call compare without per_seed")
    seeds, measures = result.per_seed, list(table["measure"].unique())
    cells = {name: spell(levels) for grid in result.grids.values() for name, levels in grid.items()}
    names = list(dict.fromkeys([*cells, *seeds["recording"]]))
    is_one_grid = len(result.grids) == 1 and len(cells) == len(names)
    table = table.assign(contrast=[_contrast(row, is_one_grid) for row in table.to_dict("records")])
    contrasts = list(
        table.sort_values("term", key=lambda terms: terms.map(TERMS.index), kind="stable")["contrast"].unique()
    )

    bands = math.ceil(len(measures) / MOST_COLUMNS)
    columns, heights = math.ceil(len(measures) / bands), [len(names) + 0.4, len(contrasts) + 0.4]
    figure = new_figure(min(MOST_WIDTH, 3.6 + 1.7 * columns), 0.7 + bands * (1.3 + ROW_HEIGHT * sum(heights)))
    axes = figure.subplots(2 * bands, columns, sharey="row", squeeze=False, height_ratios=heights * bands)
    for index in range(bands * columns):
        band, column = divmod(index, columns)
        above, below = axes[2 * band : 2 * band + 2, column]
        if index >= len(measures):
            above.remove()
            below.remove()
            continue
        _draw_scores(above, seeds, names, measures[index], titles)
        _draw_contrasts(below, table[table["measure"] == measures[index]], contrasts, measures[index])
        _label_rows(above, [cells[name] if is_one_grid else name for name in names])
        _label_rows(below, contrasts)

    title(figure, f"{result.task}: every seed, and each effect with its 95% interval")
    unsolved = "unsolved seed (time: where it stopped)" if "solved_at" in measures else "unsolved seed"
    marks = {"solved seed": DOT, unsolved: HOLLOW, "p < 0.05": FOUND, "p ≥ 0.05": NOT_FOUND}
    handles = [key_to(mark) for mark in marks.values()]
    figure.legend(handles, marks, loc="outside lower center", ncols=len(marks), frameon=False)
    return figure


def _contrast(row: dict[str, str], is_one_grid: bool) -> str:
    if row["term"] == "pair":
        return f"{row['a']} vs {row['b']}"
    model = "" if is_one_grid else f"{row['grid']}: "
    if row["term"] == "setting":
        return f"{model}{row['a']} vs {row['b'].rpartition('=')[2]}"
    return model + row["a"].replace(" at ", " × ")


def _draw_scores(panel: Axes, seeds: pd.DataFrame, names: list[str], measure: str, titles: dict[str, str]) -> None:
    palette, column = colours(seeds["recording"]), "sequences" if measure == "solved_at" else measure
    for name, own in seeds.groupby("recording"):
        if measure != "solved":
            draw_seeds(panel, names.index(name), own[column], own["solved"].ne(False), palette[name])
        elif own["solved"].notna().all():
            panel.barh(names.index(name), own["solved"].mean(), 0.55, color=palette[name], alpha=0.45)
            panel.text(0.03, names.index(name), f"{own['solved'].sum()} of {len(own)}", va="center", fontsize=8)
    score, *sizes = measure.split(" at ")
    panel.set_title("\nat ".join([titles.get(score, score), *(wrap(one, 18) for one in sizes)]), fontsize=9)
    if measure == "solved":
        panel.set(xlim=(0, 1.1), xticks=[0, 0.5, 1], xlabel="share of seeds")
        panel.xaxis.set_major_formatter(PercentFormatter(1))
    elif measure == "solved_at":
        _scale_ratios(panel, seeds[column].clip(lower=1))
        panel.set_xlabel("sequences")
    elif score == "wrong_share":
        scale_shares(panel, seeds[column], ticks=4)
        panel.set_xlabel("share of bits")
    else:
        scale_bits(panel, seeds[column], 10 ** math.floor(math.log10(max(seeds[column].min(), 1))), ticks=4)
        panel.set_xlabel("bits per sequence")


def _draw_contrasts(panel: Axes, effects: pd.DataFrame, contrasts: list[str], measure: str) -> None:
    values = effects[["effect", "low", "high"]].to_numpy().ravel()
    if measure == "solved":
        panel.set(xlim=(-1.08, 1.08), xticks=[-1, 0, 1], xlabel="difference in share")
    elif measure == "solved_at":
        _scale_ratios(panel, np.append(values, [0.7, 1.4]))
        panel.set_xlabel("ratio of times")
    elif measure.startswith("wrong_share"):
        scale_shares(panel, values, ticks=4)
        panel.set_xlabel("difference in share")
    else:
        scale_bits(panel, values, linear_below=math.inf, ticks=4)
        panel.set_xlabel("difference (bits)")
    panel.axvline(1 if measure == "solved_at" else 0, color=GREY, linewidth=0.8, zorder=0)
    draw_effects(panel, effects["contrast"].map(contrasts.index), effects)


def _scale_ratios(panel: Axes, values: np.ndarray | pd.Series) -> None:
    """A logarithmic x axis with three or so round ticks."""
    finite = values[np.isfinite(values) & (values > 0)]
    low, high = finite.min() / 1.5, finite.max() * 1.5
    decades = 10.0 ** np.arange(math.floor(math.log10(low)), math.ceil(math.log10(high)) + 1)
    ticks = np.outer(decades, [1, 2, 5] if high / low < 12 else [1, 3] if high / low < 100 else [1]).ravel()
    ticks = ticks[(ticks >= low) & (ticks <= high)]
    panel.set(xlim=(low, high), xscale="log")  # Limits first: under a high bar every seed solves at 0, off the scale.
    panel.set_xticks(ticks, [f"{tick / 1000:,.6g}k" if tick >= 1000 else f"{tick:.6g}" for tick in ticks])
    panel.xaxis.set_minor_locator(NullLocator())


def _label_rows(panel: Axes, labels: list[str]) -> None:
    panel.set_yticks(range(len(labels)), [wrap(label, 28) for label in labels])
    panel.set_ylim(len(labels) - 0.4, -0.6)
    panel.grid(axis="y", color=FAINT, linewidth=0.6)
    panel.set_axisbelow(True)
    panel.tick_params(axis="y", length=0)
