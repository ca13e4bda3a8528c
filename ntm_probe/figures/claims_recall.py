"""The evidence for the claim about recall."""

import xarray as xr
from matplotlib.figure import Figure

from ntm_probe.figures.claims import draw_conditions, draw_seeds
from ntm_probe.figures.style import BLUE, ORANGE, RED, new_figure, styled


@styled()
def plot_lookup(measured: xr.Dataset) -> Figure:
    figure = new_figure(10, 3.1)
    numbers, follows, written = figure.subplots(1, 3)
    draw_conditions(
        numbers, measured, {"intact": "intact", "other_key": "another query's keys", "no_shift": "no read shift"}
    )
    for rows, colour in zip(measured["rows"].to_numpy(), (ORANGE, BLUE), strict=True):
        draw_seeds(follows, measured["follows"].sel(rows=rows), colour, f"{rows} rows")
    follows.set(title="Which rows carry the answer", xlabel="vector of the answer", xticks=measured["part"])
    follows.set(ylabel="bits that follow (share)", ylim=(-0.05, 1.05))
    follows.legend()
    draw_seeds(written, measured["written"], RED)
    written.set_xticks(measured["since_flag"], ["flag", "1", "2", "3"] * 2)
    written.set(title="When the best match was written", xlabel="the queried item, then its successor")
    written.set(ylabel="write weight", ylim=(-0.05, 1.05))
    return figure


PLOTS = {"recall-lookup": plot_lookup}
