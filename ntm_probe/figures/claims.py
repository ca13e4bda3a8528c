"""The verdicts, and the evidence for each claim, in the panels that the claim declares."""

import math
import textwrap
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import cycle

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.colors import PowerNorm
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from ntm_probe.claims.claim import NO_EVIDENCE, OTHER, Claim
from ntm_probe.claims.panels import Dots, Heatmap, Lines, Panel, Scatter
from ntm_probe.claims.verdicts import Examination
from ntm_probe.errors import check_made_by, choose
from ntm_probe.figures.facets import title
from ntm_probe.figures.style import (
    BLUE,
    GREEN,
    GREY,
    INK,
    MOST_WIDTH,
    ORANGE,
    PALETTE,
    RED,
    VERDICT_COLOURS,
    new_figure,
    styled,
)
from ntm_probe.registry import faults_of

RIVAL_COLOURS = (ORANGE, RED, *PALETTE[4:7])
KINDS = {
    "the claimed mechanism": GREEN,
    "a variant that supports it": BLUE,
    "rivals (warm colours)": ORANGE,
    "other": INK,
    "could not be tested": GREY,
}


@styled()
def plot_verdicts(examination: Examination) -> Figure:
    """Each claim's verdict, with each seed's score, and how many seeds have each mechanism."""
    check_made_by("examine", examination, Examination)
    rows = examination.table.drop_duplicates("claim", keep="last").to_dict("records")
    figure = new_figure(MOST_WIDTH, 1.2 + 0.75 * len(rows))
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
    figure.legend(
        handles=legend_entries(KINDS, KINDS),
        loc="outside lower center",
        ncols=len(KINDS),
        handletextpad=0,
        columnspacing=1,
    )
    title(figure, f"{examination.model_set.name}: the claims about {examination.model_set.task.name}")
    return figure


@styled()
def plot_claim(examination: Examination, claim: str) -> Figure:
    """The measurements behind one claim's verdict. Of several checkpoints, it shows each seed's last."""
    check_made_by("examine", examination, Examination)
    name = choose("claim", claim, examination.claims)
    measured, row = examination.measured[name], examination.table[examination.table["claim"] == name].iloc[-1]
    if "snapshot" in measured.dims:
        measured = measured.swap_dims(snapshot="seed").drop_duplicates("seed", keep="last")
    if not measured.data_vars:
        figure = new_figure(7, 1.2)
        figure.text(0.5, 0.35, textwrap.fill(row["reason"], 100), ha="center", va="center")
    else:
        with faults_of(f"cannot draw the claim {name!r}"):
            figure = _plot_panels(examination.claims[name].figure or _all_measurements(measured), measured)
    title(figure, f"{examination.model_set.name}, {name}: {row['verdict']} ({row['mechanisms'] or 'no solved seed'})")
    return figure


def mechanism_colours(claim: Claim) -> dict[str, str]:
    """The colour of each finding, as in `KINDS`."""
    named = dict.fromkeys(claim.variants, BLUE) | dict(zip(claim.rivals, cycle(RIVAL_COLOURS)))
    unnamed = {OTHER: INK} | dict.fromkeys(NO_EVIDENCE, GREY)
    return {claim.mechanism: GREEN, **named, **unnamed}


def legend_entries(palette: Mapping[str, str], names: Iterable[str]) -> list[Line2D]:
    return [Line2D([], [], color=palette[name], marker="o", linestyle="", label=name) for name in names]


def _all_measurements(measured: xr.Dataset) -> list[Panel]:
    """The figure of a claim that declares none."""
    dims = {str(name): value.dims[1:] for name, value in measured.items() if value.dtype.kind in "biuf"}
    numbers = {name: name for name in dims if not dims[name]}
    curves = [Lines(name, str(dims[name][0]), name) for name in dims if len(dims[name]) == 1]
    return [Dots({"score": "score"} | numbers, "value"), *curves]


def _plot_panels(panels: Sequence[Panel], measured: xr.Dataset) -> Figure:
    parts = list(_split(panels, measured))
    has_long_labels = any(isinstance(panel, Dots) for panel, _ in parts)
    columns = min(len(parts), 2 if len(parts) == 4 or has_long_labels else 3)
    rows = math.ceil(len(parts) / columns)
    figure = new_figure(min(4.5 + 2.5 * columns, MOST_WIDTH), 0.4 + 2.9 * rows)
    first_solved = measured.isel(seed=measured["solved"].values.argmax())
    whose = f"Seed {first_solved['seed'].item()}: "
    by_variable: dict[str, Axes] = {}  # The parts of a split panel share their scale.
    for place, (panel, part) in enumerate(parts, 1):
        axes = figure.add_subplot(rows, columns, place)
        axes.set_title(panel.title)
        match panel:
            case Dots():
                _draw_dots(axes, panel, part)
            case Lines():
                if by_variable.setdefault(panel.variable, axes) is not axes:
                    axes.sharey(by_variable[panel.variable])
                _draw_lines(axes, panel, part[panel.variable])
            case Heatmap():
                shares = first_solved[panel.variable]
                figure.colorbar(axes.pcolormesh(shares, norm=PowerNorm(0.5, 0, 1), cmap="Blues", rasterized=True))
                axes.set(xlabel=panel.x, ylabel=panel.y, title=whose + panel.title)
            case Scatter(variables=(x, y)):
                axes.plot(first_solved[x].values.ravel(), first_solved[y].values.ravel(), ".", color=RED, alpha=0.5)
                axes.set(xlabel=x, ylabel=y.replace("_", " "), title=whose + panel.title)
    return figure


def _split(panels: Sequence[Panel], measured: xr.Dataset) -> Iterator[tuple[Panel, xr.Dataset]]:
    for panel in panels:
        if isinstance(panel, Lines) and panel.split:
            for label in measured[panel.split].values:
                yield replace(panel, title=panel.title.replace("{}", str(label))), measured.sel({panel.split: label})
        else:
            yield panel, measured


def _by_label(values: xr.DataArray, dims: int) -> dict[str, xr.DataArray]:
    """Parts with that many dimensions, along the one that follows `seed`, if there is one too many."""
    if values.ndim == dims:
        return {"": values}
    return {str(label): values.sel({values.dims[1]: label}) for label in values[values.dims[1]].values}


def _draw_dots(axes: Axes, panel: Dots, measured: xr.Dataset) -> None:
    """Unsolved seeds are hollow."""
    rows = [
        (text.replace("{}", label), values)
        for name, text in panel.variables.items()
        for label, values in _by_label(measured[name], 1).items()
    ]
    offsets = np.linspace(-0.3, 0.3, measured.sizes["seed"] + 2)[1:-1]
    faces = np.where(measured["solved"], BLUE, "none").tolist()
    for place, (text, values) in enumerate(rows):
        axes.scatter(values, place + offsets, c=faces, edgecolors=BLUE, s=14, linewidths=0.7)
        if text in panel.expected:
            axes.plot(panel.expected[text], place, "|", color=INK, markersize=12)
    axes.update_datalim([(0, 0), (1, 0)])
    axes.autoscale_view()
    axes.set_yticks(range(len(rows)), [text for text, _ in rows])
    axes.set(ylim=(len(rows) - 0.5, -0.5), xlabel=panel.unit)
    axes.grid(axis="x")


def _draw_lines(axes: Axes, panel: Lines, values: xr.DataArray) -> None:
    """A thin line for each seed, dotted if it is unsolved, and a thick one for the solved seeds' median."""
    x, solved = values[values.dims[-1]].values, values["solved"].values
    if x.dtype.kind in "OU":
        x = np.array([label.replace(", ", "\n") for label in x])
    elif len(x) <= 10:
        axes.set_xticks(x)
    else:
        axes.locator_params("x", integer=True)
    for (label, curves), colour in zip(_by_label(values, 2).items(), cycle(PALETTE)):
        for curve, is_solved in zip(curves.values, solved, strict=True):
            axes.plot(x, curve, "-" if is_solved else ":", color=colour, linewidth=0.6, alpha=0.5)
        axes.plot(x, np.median(curves[solved] if solved.any() else curves, 0), color=colour, linewidth=2, label=label)
    if values.ndim > 2:
        axes.legend(title=values.dims[1], frameon=True, framealpha=0.9, edgecolor="none")
    if panel.bar is not None:
        axes.axhline(panel.bar, color=GREY, linestyle="--", linewidth=0.8)
    axes.update_datalim([(0, 0), (0, 1)], updatex=False)
    axes.set(xlabel=textwrap.fill(panel.x, 40), ylabel=panel.y)
