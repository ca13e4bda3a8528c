"""How an algorithm forms: each claim's score and each head's habits over training, beside the learning curve."""

import math

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from ntm_probe.claims.verdicts import Examination
from ntm_probe.errors import ProbeError, check_made_by
from ntm_probe.figures.claims import legend_entries, mechanism_colours
from ntm_probe.figures.facets import title
from ntm_probe.figures.style import GREY, HEAD_COLOURS, INK, MOST_WIDTH, ORANGE, PALETTE, PURPLE, new_figure, styled

COLUMNS = 3
MODE_COLOURS = (ORANGE, PURPLE, PALETTE[-1])


@styled()
def plot_formation(examination: Examination) -> Figure:
    """For `examine(recording, checkpoint="all")`. Time counts from each seed's `solved_at`, or else from its end."""
    check_made_by("examine", examination, Examination)
    model_set = examination.model_set
    if "sequences" not in examination.seeds or model_set.recording is None:
        raise ProbeError('this figure needs snapshots: examine a recording with checkpoint="all"')
    zero = {one.seed: one.sequences if one.solved_at is None else one.solved_at for one in model_set.members}
    solved = {one.seed for one in model_set.members if one.solved_at is not None}

    def aligned(table: pd.DataFrame) -> pd.DataFrame:
        return table.assign(time=table["sequences"] - table["seed"].map(zero), ever_solved=table["seed"].isin(solved))

    heads = aligned(_over_all_phases(examination.heads)).groupby("head") if model_set.members[0].model.heads else []
    with_modes = [(name, head) for name, head in heads if _modes(head)]
    count = 1 + len(examination.claims) + len(heads) + len(with_modes)
    rows, columns = math.ceil(count / COLUMNS), min(count, COLUMNS)
    figure = new_figure(MOST_WIDTH, 0.7 + 2.1 * rows)
    learning = figure.add_subplot(rows, columns, 1)
    panels = (figure.add_subplot(rows, columns, place, sharex=learning) for place in range(2, count + 1))

    curves = aligned(model_set.recording.curves).dropna(subset="validation")
    _draw_lines(learning, curves, "validation", INK)
    learning.set(title="learning curve", ylabel="validation (bits)")
    for name, seeds in aligned(examination.seeds).groupby("claim", sort=False):
        _draw_lines(axes := next(panels), seeds, "score", GREY)
        palette = mechanism_colours(examination.claims[name])
        axes.scatter(seeds["time"], seeds["score"], s=9, c=seeds["mechanism"].map(palette).tolist(), zorder=3)
        axes.legend(handles=legend_entries(palette, seeds["mechanism"].unique()), handletextpad=0, labelspacing=0.2)
        axes.set(title=name, ylabel="score")
        axes.update_datalim([(0, 0), (0, 1)])
    for name, head in heads:
        _draw_lines(axes := next(panels), head, "focus", HEAD_COLOURS[name.split()[0]])
        axes.set(title=f"{name}: sharpness", ylabel="largest weight", ylim=(0, 1.05))
    for name, head in with_modes:
        _draw_modes(axes := next(panels), head)
        axes.set(title=f"{name}: mode", ylabel="share of steps", ylim=(0, 1))
        axes.legend(frameon=True, labelspacing=0.2)

    for axes in figure.axes:
        axes.axvline(0, color=GREY, linestyle="--", linewidth=0.8)
    learning.xaxis.set_major_formatter(EngFormatter(sep=""))
    unsolved = "; dotted seeds never did, and count from their end" if len(solved) < len(zero) else ""
    figure.supxlabel(f"sequences since the seed solved the task{unsolved}", fontsize=9)
    title(figure, f"{model_set.name}: how the mechanism for {model_set.task.name} forms")
    return figure


def _modes(heads: pd.DataFrame) -> list[str]:
    """The modes that these heads have. They are the columns that follow the measures of every head."""
    after = heads.columns[heads.columns.get_loc("focus") + 1 :].difference(["move", "time", "ever_solved"], sort=False)
    return [name for name in after if heads[name].notna().any()]


def _over_all_phases(heads: pd.DataFrame) -> pd.DataFrame:
    """Each head's means, with each phase weighted by its steps."""
    keys, measures = [heads[name] for name in ("head", "seed", "sequences")], ["focus", *_modes(heads)]
    totals = heads[measures].mul(heads["steps"], axis=0).groupby(keys).sum(min_count=1)
    return totals.div(heads["steps"].groupby(keys).sum(), axis=0).reset_index()


def _draw_lines(axes: Axes, table: pd.DataFrame, column: str, colour: str) -> None:
    for (_, is_solved), seed in table.groupby(["seed", "ever_solved"]):
        axes.plot(seed["time"], seed[column], "-" if is_solved else ":", color=colour, linewidth=0.8, alpha=0.7)


def _draw_modes(axes: Axes, head: pd.DataFrame) -> None:
    """The mean over seeds, each of which holds its first and last values outside its own run."""
    head = head[head["ever_solved"]] if head["ever_solved"].any() else head
    times, seeds = np.unique(head["time"]), [seed for _, seed in head.groupby("seed")]
    shares = [np.mean([np.interp(times, seed["time"], seed[mode]) for seed in seeds], 0) for mode in _modes(head)]
    axes.stackplot(times, shares, labels=_modes(head), colors=MODE_COLOURS)
