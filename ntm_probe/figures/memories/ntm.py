"""The stages of addressing, one above the other, as in the paper's Figure 2."""

import numpy as np
import xarray as xr
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from ntm_probe import labels
from ntm_probe.errors import ProbeError
from ntm_probe.figures.style import BLUE, GREY, new_figure, styled

TITLES = {
    "previous": "previous: the last step's weighting",
    "content": "content: rows like the key (Eq. 5)",
    "gated": "gated: mixed with previous (Eq. 7)",
    "shifted": "shifted: rotated by the shift (Eq. 8)",
    "weights": "weights: sharpened (Eq. 9)",
}


@styled()
def plot_address(stages: xr.Dataset) -> Figure:
    """Bars for each stage of what `ntm_probe.address` returned, with a column for each head."""
    if not isinstance(stages, xr.Dataset) or not set(TITLES) <= set(stages) or "location" not in stages.dims:
        raise ProbeError("plot_address takes the Dataset that ntm_probe.address returns")
    stages = labels.sort(stages, ["heads", "location"], "the stages").transpose(..., "location")
    locations, names = stages["location"].to_numpy(), stages.get_index("heads") if "heads" in stages.dims else [0]
    weights = stages[list(TITLES)].to_dataarray().to_numpy().reshape(len(TITLES), -1, len(locations))
    heads = weights.shape[1]
    figure = new_figure(2 + 3.5 * heads, 5.5)
    grid = figure.subplots(len(TITLES), heads, sharex=True, sharey=True, squeeze=False)
    for (stage, head), axes in np.ndenumerate(grid):
        axes.bar(locations, weights[stage, head], color=BLUE if stage else GREY)
        axes.set_title(list(TITLES.values())[stage], fontsize=9)
    for head, axes in zip(names, grid[-1], strict=True):
        axes.set(xlabel=f"location (head {head})" if heads > 1 or head else "location", ylim=(0, 1))
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    figure.supylabel("weight", fontsize=9)
    return figure
