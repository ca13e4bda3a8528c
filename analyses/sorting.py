"""How does it sort? Do more heads, distinct initial rows or a wide shift range bring out the paper's algorithm?"""

import pandas as pd
import seaborn as sns
from matplotlib.figure import Figure
from study import keep, published, recorded

import ntm_probe

HEADS, ROWS = {"heads": 5}, {"initial_memory": "learned"}
SHIFT = {"locations": 63, "max_shift": 31}  # A head can reach every row in one step.
VARIANTS = {
    "five heads": HEADS,
    "distinct rows": ROWS,
    "distinct rows, content writes": ROWS | {"write_gate_bias": 3},  # The recipe starts its writes by location.
    "wide shift": SHIFT,
    "wide scalar shift": SHIFT | {"shift_form": "scalar"},  # Here a line in priority is the easiest thing to learn.
    "heads, rows and shift": HEADS | ROWS | SHIFT,
}
BUDGET, FEWER_SEEDS = {"max_sequences": 300_000}, {"distinct rows, content writes": 3, "wide shift": 3}

recordings = {"published": published("sort")} | {
    name: recorded("sort", FEWER_SEEDS.get(name, 10), name=name, set=changes | BUDGET)
    for name, changes in VARIANTS.items()
}
tables = []
for name, recording in recordings.items():
    found = ntm_probe.examine(recording, "sort-linear").seeds.drop(columns=["claim", "solved"])
    tables.append(
        ntm_probe.summary(recording)[["seed", "solved", "cost", "attempts"]].merge(found).assign(variant=name)
    )
table = pd.concat(tables).set_index("variant").reset_index()

figure = Figure((11, 4), layout="constrained")
labels = {
    "cost": "cost (bits per sequence)",
    "arrival": "R² on order of arrival",
    "binned": "R² on bins of priority",
    "line": "R² on a line in priority",
}
for (column, label), axes in zip(labels.items(), figure.subplots(1, len(labels), sharey=True), strict=True):
    sns.stripplot(table, x=column, y="variant", hue="mechanism", alpha=0.7, legend=column == "cost", ax=axes)
    axes.set(xlabel=label, ylabel="")
figure.suptitle("sort: each seed's cost, and what predicts where it writes")

keep("sorting", table)
keep("sorting", figure)
