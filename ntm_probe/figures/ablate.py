"""The figure of `ablate`: what each seed loses with each mechanism."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from ntm_probe.analysis.ablate import WRONG, Ablations
from ntm_probe.analysis.scores import spell
from ntm_probe.errors import choose
from ntm_probe.figures.effects import DOT, FOUND, HOLLOW, NOT_FOUND, draw_effects, draw_seeds, scale_bits, scale_shares
from ntm_probe.figures.facets import Mark, add_legend, draw_seed_lines, panels, title, wrap
from ntm_probe.figures.style import FAINT, GREY, LABELS, colours, styled
from ntm_probe.statistics.families import too_few_seeds

ADDED = {"cost": "added cost (bits per sequence)", "wrong_share": "added wrong bits (share of scored bits)"}
THIN: Mark = {"linewidth": 0.6, "alpha": 0.4}
THICK: Mark = {"linewidth": 2.0}


@styled()
def plot_ablations(table: pd.DataFrame | Ablations, measure: str | None = None) -> Figure:
    """What every seed loses, and the median with its interval. With several snapshots, the same over training.

    `measure` is `cost` or `wrong_share`. By default it is the share of wrong bits, which can be compared across sizes,
    and which a seed that is sure and wrong cannot distort; on a task of prediction, the cost. A user's metric takes
    the place of `cost`, and is the default.
    """
    result = Ablations.of(table)
    table, seeds, sizes = result.table, result.per_seed.copy(), result.sizes
    measures = ["wrong_share", result.metric or "cost"] if "wrong_effect" in table else [result.metric or "cost"]
    measure = choose("measure", measure or result.metric or measures[0], measures)
    label = f"change in {measure}" if measure == result.metric else ADDED[measure]
    seeds["size"] = [spell(row) for row in seeds[sizes].to_dict("records")]
    effects = table.assign(size=[spell(row) for row in table[sizes].to_dict("records")])
    effects = effects if "p" in table else effects[:0]  # A table of seeds has no effects over them.
    if measure == "wrong_share":
        seeds, effects = (
            rows.assign(**{name.removeprefix("wrong_"): rows[name] for name in WRONG if name in rows})
            for rows in (seeds, effects)
        )
    if seeds.duplicated(["ablation", "size", "seed"]).any():
        figure = _over_training(seeds, effects, measure, label)
    else:
        figure = _by_mechanism(seeds, effects, measure, label, colours([result.name])[result.name])
    shown = "what each intervention does" if result.has_interventions else "what is lost without each mechanism"
    title(figure, f"{result.name} on {result.task}: {shown}")
    return figure


def _by_mechanism(seeds: pd.DataFrame, effects: pd.DataFrame, measure: str, label: str, colour: str) -> Figure:
    names, by_size = list(seeds["ablation"].unique()), dict(list(seeds.groupby("size", sort=False)))
    figure, axes = panels(list(by_size), height=0.7 + 0.42 * len(names))
    scale = scale_shares if measure == "wrong_share" else scale_bits
    scale(axes[0], np.concatenate([seeds["effect"], effects.get("low", []), effects.get("high", [])]))
    for panel, (size, rows) in zip(axes, by_size.items(), strict=True):
        panel.axvline(0, color=GREY, linewidth=0.8, zorder=0)
        for name, own in rows.groupby("ablation"):
            draw_seeds(panel, names.index(name) - 0.12, own["effect"], own["counted"], colour)
        for place in range(1, len(names)):
            panel.axhline(place - 0.5, color=FAINT, linewidth=0.6, zorder=0)
        own = effects[effects["size"] == size]
        draw_effects(panel, [names.index(name) + 0.28 for name in own["ablation"]], own)
        panel.set_xlabel(wrap(label, 48 if len(axes) < 3 else 22))
    axes[0].set_yticks(range(len(names)), [wrap(name, 28) for name in names])
    axes[0].set_ylim(len(names) - 0.5, -0.5)
    marks = {"seed": DOT | {"color": colour}}
    if not seeds["counted"].all():
        marks["unsolved seed,\nnot counted"] = HOLLOW | {"color": colour}
    if len(effects):
        marks |= {"median, 95% interval;\np < 0.05": FOUND, "p ≥ 0.05": NOT_FOUND}
        if too_few := too_few_seeds(int(effects["seeds"].max()), tests=len(names)):
            figure.supxlabel(too_few, x=0.01, ha="left", fontsize=8)
    add_legend(figure, {}, **marks)
    return figure


def _over_training(seeds: pd.DataFrame, effects: pd.DataFrame, measure: str, label: str) -> Figure:
    palette, by_name = colours(seeds["size"]), dict(list(seeds.groupby("ablation", sort=False)))
    figure, axes = panels(list(by_name), height=2.1)
    for panel, (name, rows) in zip(axes, by_name.items(), strict=True):
        draw_seed_lines(panel, rows.assign(series=rows["size"]), "sequences", "effect", palette, THIN)
        for size, median in effects[effects["ablation"] == name].groupby("size"):
            panel.plot(median["sequences"], median["effect"], color=palette[size], **THICK)
    if measure == "cost":
        axes[0].set_yscale("symlog", linthresh=1)
    elif measure == "wrong_share":
        axes[0].yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    axes[0].xaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
    axes[0].xaxis.set_major_formatter("{x:,.0f}")
    figure.supxlabel(LABELS["sequences"], fontsize=9)
    figure.supylabel(label, fontsize=9)
    add_legend(figure, palette, median=THICK, seed=THIN)
    return figure
