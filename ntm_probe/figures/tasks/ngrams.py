"""The cost above Bayes: overall, by position in the episode, and by count seen."""

import numpy as np
import xarray as xr
from matplotlib.figure import Figure

from ntm_probe.errors import check_made_by
from ntm_probe.figures.style import BLUE, FAINT, GREY, INK, LABELS, new_figure, styled

KINDS = {"overall": "", "position": "position of the predicted bit", "count": "times the context has been seen"}


@styled()
def plot_bayes(compared: xr.Dataset) -> Figure:
    """From `compare_to_bayes`. Thin lines are seeds (grey if not counted), and bars are the median's 95% interval."""
    check_made_by("compare_to_bayes", compared, xr.Dataset, "by", "excess_cost")
    figure = new_figure(10, 3.2)
    panels = figure.subplots(1, len(KINDS), sharey=True, width_ratios=[1, 5, 5])
    for axes, (kind, label) in zip(panels, KINDS.items(), strict=True):
        part = compared.isel(group=compared["by"].values == kind)
        names = [name.split()[-1] for name in part["group"].values]
        axes.axhspan(0, compared.attrs["margin"], color=FAINT, label="within the margin")
        for excess, counted in zip(
            part["excess_cost"].transpose(..., "group").values, part["counted"].values, strict=True
        ):
            axes.plot(names, excess, "o-", color=BLUE if counted else GREY, alpha=0.5, linewidth=0.6, markersize=3)
        ends = part[["low", "high"]].where(np.isfinite(part["high"] - part["low"]))
        axes.vlines(names, ends["low"], ends["high"], color=INK, zorder=3)
        axes.plot(names, part["effect"], "_", color=INK, markersize=12, label="median, with its 95% interval")
        axes.set(xlabel=label, xlim=(-0.5, len(names) - 0.5))
    panels[0].set(ylabel=LABELS["excess_cost"])
    panels[1].legend(*panels[0].get_legend_handles_labels(), loc="lower left", bbox_to_anchor=(0, 1), ncols=2)
    return figure
