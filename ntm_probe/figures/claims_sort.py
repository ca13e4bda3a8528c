"""The evidence for the claim about sort."""

import xarray as xr
from matplotlib.figure import Figure

from ntm_probe.figures.claims import draw_conditions
from ntm_probe.figures.priorities import choose_seed, draw_figure_17, draw_fits, draw_locations
from ntm_probe.figures.style import new_figure, styled


@styled()
def plot_linear(measured: xr.Dataset) -> Figure:
    figure, one = new_figure(10, 6), choose_seed(measured)
    top, bottom = figure.subfigures(2, squeeze=False).flat
    draw_figure_17(top, one)
    scatter, fits, numbers = bottom.subplots(1, 3)
    draw_locations(scatter, one)
    draw_fits(fits, measured)
    labels = {
        "intact": "new priority in the input",
        "moved_to_line": "write moved along the line",
        "where_it_is_written": "twin's locations",
        "what_is_written": "twin's erases and adds",
        "trades_when_exchanged": "two writes change places",
        "stays_when_exchanged": "… (it keeps its old rank)",
        "neighbour_without_shift": "no read shift (gives a neighbour)",
    }
    draw_conditions(numbers, measured, labels, "share of episodes")
    numbers.set_title("The item takes its new rank")
    return figure


PLOTS = {"sort-linear": plot_linear}
