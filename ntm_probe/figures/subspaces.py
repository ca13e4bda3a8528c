"""What a learned subspace restores in each seed, beside its controls."""

import pandas as pd
from matplotlib.figure import Figure

from ntm_probe.figures.facets import Mark, add_legend, panels, title
from ntm_probe.figures.style import BLUE, GREY, RED

CONTROLS = {"restored": "learned", "whole": "whole", "random": "random", "untrained": "untrained"}
FINDINGS = {"found": BLUE, "dormant": RED, "not found": GREY}
SEED: Mark = {"marker": "o", "linewidth": 0.6, "alpha": 0.7}
UNSOLVED: Mark = SEED | {"linestyle": ":", "markerfacecolor": "none"}


def plot_subspaces(table: pd.DataFrame, name: str, sizes: list[str], measure: str, label: str) -> Figure:
    """A line for each seed, with the mean of the two directions. With several steps, it runs over those."""
    prefix = measure.removesuffix("restored")
    controls = {prefix + column: text for column, text in CONTROLS.items() if table[prefix + column].notna().any()}
    apart = ["hook", *(column for column in (*sizes, "sequences") if column in table and table[column].nunique() > 1)]
    by_panel = {
        ", ".join([hook, *(f"{column} {value}" for column, value in zip(apart[1:], values, strict=True))]): rows
        for (hook, *values), rows in table.groupby(apart, sort=False)
    }
    figure, axes = panels(list(by_panel))
    has_steps = table.step.nunique() > 1
    for panel, rows in zip(axes, by_panel.values(), strict=True):
        panel.axhline(0, color=GREY, linewidth=0.6)
        for _, own in rows.groupby("seed"):
            style = UNSOLVED if own.solved.eq(False).any() else SEED
            colours = own.groupby("step").finding.first().map(FINDINGS).fillna(GREY)
            if has_steps:
                restored = own.groupby("step")[measure].mean()
                line: Mark = style | {"marker": ""}
                panel.plot(restored, color=GREY, **line)
                panel.scatter(restored.index, restored, s=14, c=colours.tolist(), zorder=3)
            else:
                panel.plot(list(controls.values()), own[list(controls)].mean(), color=colours.iloc[0], **style)
        panel.set_xlabel("step patched" if has_steps else f"patch at step {table.step.iloc[0]}")
        panel.margins(x=0.12)
        if has_steps:
            panel.locator_params(axis="x", integer=True)
    axes[0].set_ylabel(f"{label}, held out")
    title(figure, f"{name}: a subspace of rank {table['rank'].iloc[0]}, corruption: {table.corrupt.iloc[0]}")
    marks = {"unsolved_seed": UNSOLVED} if table.solved.eq(False).any() else {}
    add_legend(
        figure, {finding: colour for finding, colour in FINDINGS.items() if (table.finding == finding).any()}, **marks
    )
    return figure
