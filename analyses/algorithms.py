"""Which algorithm does each seed learn, and does that predict which seeds generalise?"""

import pandas as pd
import seaborn as sns
from matplotlib.figure import Figure
from study import keep, recorded

import ntm_probe

QUESTIONS = [  # The task, its seeds, the claim that names an algorithm, and a size beyond training.
    ("copy", 100, "copy-rewind", {"length": 120}),
    ("repeat-copy", 30, "repeat-goto", {"length": 20}),
    ("recall", 30, "recall-lookup", {"items": 20}),
]

tables, figure = [], Figure((10, 3.2), layout="constrained")
for (task, seeds, claim, at), axes in zip(QUESTIONS, figure.subplots(1, len(QUESTIONS)), strict=True):
    recording = recorded(task, seeds)
    found = ntm_probe.examine(recording, claim).seeds[["seed", "solved", "mechanism"]]
    table = found.merge(ntm_probe.evaluate(recording, at=at)[["seed", "wrong_share"]]).assign(task=task)
    tables.append(table)
    sns.stripplot(table[table["solved"]], x="wrong_share", y="mechanism", alpha=0.6, jitter=0.25, ax=axes)
    size = ", ".join(f"{name} {value}" for name, value in at.items())
    axes.set(title=f"{task}: each solved seed", xlabel=f"share of bits wrong at {size}", ylabel="")

keep("algorithms", pd.concat(tables))
keep("algorithms", figure)
