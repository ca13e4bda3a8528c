"""A probe's score beside its controls, and what an edit along it costs."""

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ntm_probe.analysis.probes import Probes
from ntm_probe.figures.style import BLUE, GREY, new_figure, styled

SCORES = {"score": "probe", "baselines": "baselines", "untrained": "untrained", "shuffled": "shuffled labels"}
EDITS = {"edit_cost": "along the probe", "random_cost": "random direction"}


@styled()
def plot_probe(table: pd.DataFrame) -> Figure:
    """From `probe`. Each line is a seed; unsolved ones are grey."""
    result, figure = Probes.of(table), new_figure(8, 3.2)
    has_edit = table["edit_cost"].notna().any()
    axes = figure.subplots(1, 2, width_ratios=[2, 1]) if has_edit else [figure.subplots()]
    _draw_seeds(axes[0], table, SCORES)
    measure = "R²" if table["measure"].iloc[0] == "r2" else "accuracy"
    axes[0].set(title=f"{result.target} from {result.variable}", ylabel=f"held-out {measure}")
    if has_edit:
        _draw_seeds(axes[1], table, EDITS)
        axes[1].set(title="An edit at one step", ylabel="added cost (bits per sequence)")
    return figure


def _draw_seeds(axes: Axes, table: pd.DataFrame, columns: dict[str, str]) -> None:
    values = table[list(columns)].dropna(axis=1, how="all").rename(columns=columns)
    axes.axhline(0, color=GREY, linewidth=0.6)
    for solved, (_, row) in zip(table["solved"], values.iterrows(), strict=True):
        axes.plot(row.index, row.to_numpy(), "o-", color=GREY if solved is False else BLUE, alpha=0.6, linewidth=0.6)
    axes.margins(x=0.2)
