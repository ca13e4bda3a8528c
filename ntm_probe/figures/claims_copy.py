"""The evidence for each claim about copy."""

import xarray as xr
from matplotlib.figure import Figure

from ntm_probe.claims.answers import HOLDS
from ntm_probe.figures.claims import AGREEMENT, draw_conditions, draw_seeds
from ntm_probe.figures.style import GREY, HEAD_COLOURS, INK, PALETTE, new_figure, styled


@styled()
def plot_array(measured: xr.Dataset) -> Figure:
    figure = new_figure(9, 3.2)
    skips, numbers = figure.subplots(1, 2)
    moves = measured["move"].to_numpy()
    upwards = measured["agreement"].sel(move=moves[-1])
    way = xr.where(upwards.sel(skip=moves[-1]) >= upwards.sel(skip=moves[0]), 1, -1).reset_coords(drop=True)
    for move, colour in zip(moves, PALETTE, strict=False):
        draw_seeds(skips, measured["agreement"].sel(move=move * way), colour, f"{move:+}".replace("-", "−"))
    skips.set(xlabel="items skipped", ylabel=AGREEMENT, title="Output after a move of the read head")
    skips.legend(title="rows forwards", loc="center left", bbox_to_anchor=(1, 0.5))
    labels = {
        "intact": "intact",
        "skips": "moved by k rows: skips k",
        "skips_to_later_row": "put on a later row: skips to it",
        "foreign_reads": "another episode's reads: own items",
        "follows_reads": "… that episode's items",
        "retraced": "reads retrace writes (r)",
        "reads_match_adds": "reads match adds (r)",
    }
    draw_conditions(numbers, measured, labels, "agreement, or correlation r")
    return figure


@styled()
def plot_rewind(measured: xr.Dataset) -> Figure:
    figure = new_figure(7, 3.4)
    labels = {
        "intact": "intact",
        "no_content": "g = 0 throughout",
        "no_later_content": "g = 0 after the first quarter of the input",
        "late": "displaced at the last input step",
        "late_no_content": "… and g = 0 from the delimiter on",
        "early": "displaced early in the input",
        "early_no_content": "… and g = 0 throughout",
        "kept_away": "kept away during the input",
        "at_start": "at the start as the input ends (share)",
    }
    draw_conditions(figure.subplots(), measured, labels, AGREEMENT)
    return figure


@styled()
def plot_removal(measured: xr.Dataset) -> Figure:
    error = measured["error"]
    removed = [str(name) for name in error["removed"].to_numpy()[1:]]
    figure = new_figure(min(10, 2.6 * len(removed)), 2.9)
    for axes, name in zip(figure.subplots(1, len(removed), sharey=True), removed, strict=True):
        draw_seeds(axes, error.sel(removed="nothing"), GREY, "intact")
        draw_seeds(axes, error.sel(removed=name), HEAD_COLOURS.get(name.partition("-")[0], INK), "without")
        axes.set(title=f"without {name}", xlabel="length", xticks=error["length"], ylim=(-0.02, 0.55))
    figure.axes[0].set_ylabel("errors per bit (grey: intact)")
    return figure


@styled()
def plot_capacity(measured: xr.Dataset) -> Figure:
    figure = new_figure(9, 2.9)
    for axes, factor in zip(figure.subplots(1, 3, sharey=True), measured["factor"].to_numpy(), strict=True):
        draw_seeds(axes, measured["worst_item"].sel(factor=factor))
        axes.axhline(HOLDS, color=GREY, linestyle="--", linewidth=0.8)
        axes.set(title=f"{factor * measured['rows'].item(0)} locations", xlabel="length, as a share of the locations")
        axes.set(xticks=measured["fill"], ylim=(-0.45, 1.05))
    figure.axes[0].set_ylabel("agreement of the worst item\n(under the dashes, the copy fails)")
    return figure


PLOTS = {
    "copy-array": plot_array,
    "copy-rewind": plot_rewind,
    "copy-sharpening": plot_removal,
    "copy-relative-shift": plot_removal,
    "copy-capacity": plot_capacity,
}
