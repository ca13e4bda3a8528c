"""The paper's Figure 17, with the fit that it rests on."""

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure, SubFigure

from ntm_probe import labels
from ntm_probe.errors import ProbeError, check_made_by
from ntm_probe.figures.style import BLUE, GREY, INK, RED, new_figure, styled


@styled()
def plot_priorities(fitted: xr.Dataset, seed: int | None = None) -> Figure:
    """From `fit_priorities`: one seed, by default the first solved one, and every seed's held-out fits."""
    check_made_by("fit_priorities", fitted, xr.Dataset, "best_head")
    figure = new_figure(10, 6)
    top, bottom = figure.subfigures(2, squeeze=False).flat
    _draw_figure_17(top, _choose_seed(fitted, seed))
    scatter, scores = bottom.subplots(1, 2)
    _draw_locations(scatter, _choose_seed(fitted, seed))
    _draw_fits(scores, fitted)
    return figure


def _choose_seed(fitted: xr.Dataset, seed: int | None = None) -> xr.Dataset:
    """That seed's last snapshot, with the fits of its best write head."""
    seeds = fitted["seed"].values
    if seed is not None and seed not in seeds:
        raise ProbeError(f"there is no seed {seed}; choose from: {', '.join(map(str, np.unique(seeds)))}")
    seed = seeds[fitted["solved"].values.argmax()] if seed is None else seed
    one = fitted.isel({fitted["seed"].dims[0]: np.flatnonzero(seeds == seed)[-1]})
    one = labels.sort(one, ["episode", "item", "rank", "location"], "the fit").transpose("episode", ..., "location")
    return one.dropna("location").sel(write_head=one["best_head"].item())


def _draw_figure_17(figure: SubFigure, one: xr.Dataset) -> None:
    """One held-out episode: the locations that the line predicts, the writes, and the reads."""
    predicted, written, read = figure.subplots(1, 3, sharey=True)
    predicted.plot(_on_line(one, one["priority"].values[0]), "s", color=INK, markersize=3)
    predicted.set(title=f"Seed {one['seed'].item()}: locations on the line", xlabel="input step", ylabel="location")
    for axes, kind, phase, colour in ((written, "write", "input", RED), (read, "read", "output", BLUE)):
        # Marks, not pixels: one row among hundreds would vanish from a heat map.
        weights = one[f"{kind}_weights"].values
        step, location = np.nonzero(weights > 0.01)
        axes.scatter(
            step, location, 12, colour, marker="s", alpha=weights[step, location] ** 0.5 / 1.01 if step.size else 1
        )
        axes.set(title=f"{kind.capitalize()} weightings", xlabel=f"{phase} step")
    for axes in (predicted, written, read):
        axes.locator_params(integer=True)


def _draw_locations(axes: Axes, one: xr.Dataset) -> None:
    priority = np.linspace(-1, 1, 400)
    line = _on_line(one, priority)
    line[np.flatnonzero(abs(np.diff(line)) > one.sizes["location"] / 2)] = np.nan  # Where it wraps round.
    axes.plot(one["priority"].values.ravel(), one["write_location"].values.ravel(), ".", color=RED, alpha=0.5)
    axes.plot(priority, line, color=INK, linewidth=0.8)
    axes.set(title="Held-out writes, and the line", xlabel="priority", ylabel="location")


def _draw_fits(axes: Axes, fitted: xr.Dataset) -> None:
    best = fitted["r2"].sel(write_head=fitted["best_head"]).transpose(..., "fit")
    for scores, solved in zip(best.values, fitted["solved"].values, strict=True):
        axes.plot(best["fit"].values, scores, "o-", color=BLUE if solved else GREY, alpha=0.6, linewidth=0.6)
    axes.set(title="Each seed's fits", ylabel="held-out R²", xmargin=0.15)


def _on_line(one: xr.Dataset, priority: np.ndarray) -> np.ndarray:
    return (one["intercept"].item() + one["slope"].item() * priority) % one.sizes["location"]
