"""The verdicts, and the evidence for each claim.

The claims about a task are drawn by `claims_TASK.py`, which has `PLOTS`: by claim, a function of its measurements.
"""

import textwrap
from collections.abc import Iterable, Mapping
from importlib import import_module
from itertools import cycle

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from ntm_probe.claims.claim import NO_EVIDENCE, OTHER, Claim
from ntm_probe.claims.verdicts import Examination
from ntm_probe.errors import choose
from ntm_probe.figures.facets import title
from ntm_probe.figures.style import (
    BLUE,
    GREEN,
    GREY,
    INK,
    ORANGE,
    PALETTE,
    PURPLE,
    RED,
    VERDICT_COLOURS,
    new_figure,
    styled,
)

AGREEMENT = "agreement (1 exact, 0 chance)"
RIVAL_COLOURS = (ORANGE, RED, PURPLE, PALETTE[5], PALETTE[6])
KINDS = {
    "the paper's mechanism": GREEN,
    "a variant that supports it": BLUE,
    "rivals (warm colours)": ORANGE,
    "other": INK,
    "could not be tested": GREY,
}


@styled()
def plot_verdicts(examination: Examination) -> Figure:
    """Each claim's verdict, with each seed's score, and how many seeds have each mechanism."""
    rows = examination.table.drop_duplicates("claim", keep="last").to_dict("records")
    figure = new_figure(9, 1.2 + 0.75 * len(rows))
    scores, counts = figure.subplots(1, 2, sharey=True, width_ratios=[2, 3])
    for place, row in enumerate(rows):
        seeds = examination.seeds[examination.seeds["claim"] == row["claim"]].drop_duplicates("seed", keep="last")
        palette, counted = mechanism_colours(examination.claims[row["claim"]]), seeds["counted"]
        edges = seeds["mechanism"].map(palette)
        heights = place + np.linspace(-0.25, 0.25, len(seeds) + 2)[1:-1]
        scores.scatter(seeds["score"], heights, c=edges.where(counted, "none").tolist(), edgecolors=edges.tolist())
        found = seeds["mechanism"][counted].value_counts()
        counts.barh(place - 0.12, found, 0.36, found.cumsum() - found, color=[palette[name] for name in found.index])
        counts.barh(place - 0.12, (~counted).sum(), 0.36, counted.sum(), color="none", edgecolor=GREY)
        unsolved = (~seeds["eligible"]).sum()
        words = ", ".join(filter(None, [row["mechanisms"], f"unsolved {unsolved}" if unsolved else ""]))
        counts.annotate(words, (0, place + 0.1), (4, 0), textcoords="offset points", va="top", fontsize=8)
    scores.set_yticks(range(len(rows)), [f"{row['claim']}\n{row['verdict']}" for row in rows])
    for label, row in zip(scores.get_yticklabels(), rows, strict=True):
        label.set(color=VERDICT_COLOURS[row["verdict"]], fontsize=9, fontweight="bold")
    scores.update_datalim([(0, 0), (1, 0)])
    scores.autoscale_view()
    scores.set(ylim=(len(rows) - 0.5, -0.5), xlabel="score of each seed (hollow: no evidence)")
    counts.set(xlabel="seeds with each mechanism")
    counts.locator_params("x", integer=True)
    figure.legend(handles=legend_entries(KINDS, KINDS), loc="outside lower center", ncols=len(KINDS))
    title(figure, f"{examination.model_set.name}: the paper's claims about {examination.model_set.task.name}")
    return figure


@styled()
def plot_claim(examination: Examination, claim: str) -> Figure:
    """The measurements behind one claim's verdict. Of several checkpoints, it shows each seed's last."""
    name = choose("claim", claim, examination.claims)
    measured, row = examination.measured[name], examination.table[examination.table["claim"] == name].iloc[-1]
    if "snapshot" in measured.dims:
        measured = measured.swap_dims(snapshot="seed").drop_duplicates("seed", keep="last")
    plots = import_module(f"{__name__}_{examination.model_set.task.name.replace('-', '_')}").PLOTS
    if not measured.data_vars:
        figure = new_figure(7, 1.2)
        figure.text(0.5, 0.35, textwrap.fill(row["reason"], 100), ha="center", va="center")
    else:
        figure = plots.get(name, plot_numbers)(measured)
    title(figure, f"{examination.model_set.name}, {name}: {row['verdict']} ({row['mechanisms'] or 'no solved seed'})")
    return figure


@styled()
def plot_numbers(measured: xr.Dataset) -> Figure:
    """Every deciding number of every seed, for a claim that has no figure of its own."""
    figure = new_figure(7, 3.5)
    names = [str(name) for name, value in measured.items() if value.ndim == 1]
    draw_conditions(figure.subplots(), measured, {name: name.replace("_", " ") for name in names}, "value")
    return figure


def mechanism_colours(claim: Claim) -> dict[str, str]:
    """The colour of each finding, as in `KINDS`."""
    named = dict.fromkeys(claim.variants, BLUE) | dict(zip(claim.rivals, cycle(RIVAL_COLOURS)))
    unnamed = {OTHER: INK} | dict.fromkeys(NO_EVIDENCE, GREY)
    return {claim.mechanism: GREEN, **named, **unnamed}


def draw_conditions(axes: Axes, measured: xr.Dataset, labels: Mapping[str, str], unit: str = AGREEMENT) -> None:
    """A row for each of some numbers, with a dot for each seed. Unsolved seeds are hollow."""
    offsets = np.linspace(-0.3, 0.3, measured.sizes["seed"] + 2)[1:-1]
    faces = np.where(measured["solved"], BLUE, "none").tolist()
    for place, name in enumerate(labels):
        axes.scatter(measured[name], place + offsets, c=faces, edgecolors=BLUE, s=14, linewidths=0.7)
    axes.update_datalim([(0, 0), (1, 0)])
    axes.autoscale_view()
    axes.set_yticks(range(len(labels)), labels.values())
    axes.set(ylim=(len(labels) - 0.5, -0.5), xlabel=unit)
    axes.grid(axis="x")


def draw_seeds(axes: Axes, curves: xr.DataArray, colour: str = BLUE, label: str | None = None) -> None:
    """A thin line for each seed of [seed, x], dotted if unsolved, and a thick one for the solved seeds' median."""
    x, solved = curves[curves.dims[1]], curves["solved"].to_numpy()
    for curve, is_solved in zip(curves.to_numpy(), solved, strict=True):
        axes.plot(x, curve, "-" if is_solved else ":", color=colour, linewidth=0.6, alpha=0.5)
    axes.plot(x, np.median(curves[solved] if solved.any() else curves, 0), color=colour, linewidth=2, label=label)


def legend_entries(palette: Mapping[str, str], names: Iterable[str]) -> list[Line2D]:
    return [Line2D([], [], color=palette[name], marker="o", linestyle="", label=name) for name in names]
