"""Does the algorithm that a seed learns predict whether it generalises?"""

import numpy as np
import pandas as pd
import seaborn as sns
from cells import GENERAL, NTM_FF, NTM_LSTM, PAPER, Cell, wrong_beyond
from matplotlib.figure import Figure
from shelf import draw, p_value, percent, publish, share_of

from ntm_probe import statistics
from ntm_probe.analysis.scores import FEW_WRONG


def solved_seeds(cell: Cell, claim: str) -> pd.DataFrame:
    scores = cell.scores()
    return (
        cell.findings().query("claim == @claim and solved").merge(scores[["seed"]].assign(wrong=wrong_beyond(scores)))
    )


def by_mechanism(cell: Cell, claim: str) -> pd.DataFrame:
    """The commonest finding of that claim, against all others."""
    seeds = solved_seeds(cell, claim)
    commonest = seeds["mechanism"].mode()[0]
    return seeds.assign(group=np.where(seeds["mechanism"] == commonest, commonest, f"not {commonest}"))


def by_leaving(cell: Cell) -> pd.DataFrame:
    """Whether the read head is away from the start as the input ends, by the bar of `copy-rewind`."""
    seeds = solved_seeds(cell, "copy-rewind")
    return seeds.assign(group=np.where(seeds["at_start"] < 0.5, "leaves the start", "stays near it"))


SPLITS = {
    "copy, paper's recipe, by mechanism": by_mechanism(PAPER["copy"], "copy-rewind"),
    "the same, by where the read head is": by_leaving(PAPER["copy"]),
    "copy, general recipe": by_mechanism(GENERAL["copy"], "copy-rewind"),
    "copy, ntm-ff": by_leaving(NTM_FF["copy"]),
    "repeat-copy": by_mechanism(NTM_LSTM["repeat-copy"], "repeat-goto"),
    "recall": by_mechanism(NTM_LSTM["recall"], "recall-digest"),
}

groups = {name: dict(list(seeds.groupby("group")["wrong"])) for name, seeds in SPLITS.items()}
groups = {name: split for name, split in groups.items() if len(split) == 2}  # Seeds that all agree can predict nothing.
tests = [statistics.unpaired(*(wrong.to_numpy() for wrong in split.values())) for split in groups.values()]
rows = [
    {
        "Seeds": name if index == 0 else "",
        "Group": group,
        "Under 1% of bits wrong": share_of(wrong < FEW_WRONG),
        "Median wrong": percent(wrong.median()),
        "The groups differ": p_value(p) if index == 0 else "",
    }
    for (name, split), p in zip(groups.items(), statistics.holm([test.p for test in tests]), strict=True)
    for index, (group, wrong) in enumerate(split.items())
]
publish("analyses/README.md", "algorithms", rows)

figure = Figure((6.5, 3.6), layout="constrained")
axes = sns.scatterplot(
    by_leaving(PAPER["copy"]), x="at_start", y="wrong", hue="mechanism", alpha=0.7, ax=figure.subplots()
)
axes.set(
    title="copy, with the paper's recipe: each seed",
    xlabel="share of episodes with the read head at the start as the input ends",
    ylabel="share of bits wrong at length 120",
)
draw("algorithms", figure)
