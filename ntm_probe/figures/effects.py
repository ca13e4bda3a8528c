"""The marks that `ablate` and `compare` share: a dot for every seed, and an interval for every effect."""

import math

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter, SymmetricalLogLocator
from numpy.typing import ArrayLike

from ntm_probe.figures.facets import Mark
from ntm_probe.figures.style import GREY, INK
from ntm_probe.statistics.estimate import ALPHA

DOT: Mark = {"marker": "o", "linestyle": "", "markersize": 3.6, "alpha": 0.7, "markeredgewidth": 0.8}
HOLLOW = DOT | {"markerfacecolor": "none"}
FOUND: Mark = {"color": INK, "marker": "D", "markersize": 4.5, "linewidth": 2}
NOT_FOUND = FOUND | {"color": GREY, "markerfacecolor": "white", "linewidth": 1.2}


def draw_seeds(panel: Axes, place: float, values: pd.Series, is_filled: pd.Series, colour: str) -> None:
    """Dots along one row, fanned out so that equal values do not hide each other."""
    places = place + (np.linspace(-0.2, 0.2, len(values)) if len(values) > 1 else np.zeros(len(values)))
    for chosen, style in ((is_filled.to_numpy(bool), DOT), (~is_filled.to_numpy(bool), HOLLOW)):
        panel.plot(values[chosen], places[chosen], color=colour, **style)


def draw_effects(panel: Axes, places: ArrayLike, effects: pd.DataFrame) -> None:
    """Each row's effect and interval, dark where p < 0.05. Set the scale first: an unbounded end runs to the edge."""
    left, right = panel.get_xlim()
    for place, row in zip(np.asarray(places), effects.to_dict("records"), strict=True):
        if np.isnan(row["effect"]):
            continue
        style, ends = FOUND if row["p"] < ALPHA else NOT_FOUND, np.clip([row["low"], row["high"]], left, right)
        line = {"marker": "", "linestyle": ":" if ends[0] == left or ends[1] == right else "-"}
        panel.plot(ends, [place, place], **style | line)
        panel.plot(row["effect"], place, **style | {"linestyle": ""})
    panel.set_xlim(left, right)


def scale_bits(panel: Axes, values: ArrayLike, linear_below: float = 1.0, ticks: int = 5) -> None:
    """An x axis that holds 0 and these values. Where they span decades, it is logarithmic above `linear_below`."""
    numbers = np.asarray(values, float)
    numbers = numbers[np.isfinite(numbers)]
    low, high = numbers.min(initial=0.0), numbers.max(initial=0.0)
    if max(-low, high) > 30 * linear_below:
        panel.set_xscale("symlog", linthresh=linear_below)
        panel.set_xlim(min(2 * low, -0.4 * linear_below), max(2 * high, 0.4 * linear_below))
        decades = np.array(SymmetricalLogLocator(base=10, linthresh=linear_below).tick_values(*panel.get_xlim()))
        decades = decades[(decades >= panel.get_xlim()[0]) & (decades <= panel.get_xlim()[1])]
        from_zero = np.arange(len(decades)) - np.abs(decades).argmin()
        panel.set_xticks(decades[from_zero % math.ceil(len(decades) / ticks) == 0])
        panel.set_xticks([], minor=True)
    else:
        margin = 0.08 * (high - low or 1)
        panel.set_xlim(low - margin, high + margin)
        panel.locator_params(axis="x", nbins=ticks - 1)
    panel.xaxis.set_major_formatter(lambda value, _: f"{value:,.6g}".replace("-", "−"))


def scale_shares(panel: Axes, values: ArrayLike, ticks: int = 6) -> None:
    """An x axis in percent that holds 0 and these values. It spans at least 10%, so that a trifle looks like one."""
    scale_bits(panel, np.append(values, 0.1), linear_below=math.inf, ticks=ticks)
    panel.locator_params(axis="x", steps=[1, 2, 5, 10])
    panel.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
