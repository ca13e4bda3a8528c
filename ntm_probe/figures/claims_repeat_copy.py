"""The evidence for each claim about repeat copy."""

import xarray as xr
from matplotlib.figure import Figure

from ntm_probe.claims.repeat_copy.count import TRAINED
from ntm_probe.figures.claims import AGREEMENT, draw_conditions, draw_seeds
from ntm_probe.figures.style import BLUE, GREY, ORANGE, new_figure, styled


@styled()
def plot_loop(measured: xr.Dataset) -> Figure:
    figure = new_figure(9, 3.2)
    for axes, after in zip(figure.subplots(1, 2, sharey=True), measured["after"].to_numpy(), strict=True):
        for rows, colour in zip(measured["changed"].to_numpy(), (BLUE, ORANGE), strict=True):
            draw_seeds(axes, measured["follows"].sel(after=after, changed=rows), colour, rows)
        axes.set(title=f"Items are inverted after repeat {after}", xlabel="repeat", xticks=measured["repeat"])
    figure.axes[0].set(ylabel="bits that follow (share)", ylim=(-0.05, 1.05))
    figure.axes[1].legend(title="in the")
    return figure


@styled()
def plot_goto(measured: xr.Dataset) -> Figure:
    figure = new_figure(7, 3.2)
    labels = {
        "intact": "intact",
        "goto_wiped_first": "goto row wiped: worst item of the first repeat",
        "goto_wiped": "goto row wiped: later repeats",
        "returns_at_mark": "an earlier item marked last: returns there",
        "returns_at_blank": "the same, unmarked: returns there",
        "returns_on_time": "longer memory: returns on time",
        "reads_on": "longer memory: reads on",
    }
    draw_conditions(figure.subplots(), measured, labels)
    return figure


@styled()
def plot_count(measured: xr.Dataset) -> Figure:
    figure = new_figure(10, 3)
    content, end, probes = figure.subplots(1, 3, width_ratios=[3, 3, 2])
    draw_conditions(probes, measured, {"probe_trained": "1 to 10", "probe_beyond": "11 to 20"}, "R², beyond the step's")
    probes.set(title="Probe for repeats left", ylabel="repeats asked for")
    draw_seeds(content, measured["content"])
    draw_seeds(end, measured["end_on_time"], ORANGE)
    content.set(title="Content, when asked for over 10", xlabel="repeat", ylabel=AGREEMENT, ylim=(-0.1, 1.05))
    end.set(title="End marker", xlabel="repeats asked for", ylabel="on time (share of episodes)", ylim=(-0.1, 1.05))
    for axes in (content, end):
        axes.axvline(TRAINED + 0.5, color=GREY, linestyle="--", linewidth=0.8)
        axes.set_xticks([1, 5, 10, 15, 20])
    return figure


PLOTS = {"repeat-loop": plot_loop, "repeat-goto": plot_goto, "repeat-count": plot_count}
