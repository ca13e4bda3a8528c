"""How does it sort? Do more heads, distinct initial rows or a wide shift range bring out the paper's algorithm?"""

import pandas as pd
import seaborn as sns
from cells import NTM_LSTM, PLAIN, TWO_HEADS, Cell
from matplotlib.figure import Figure
from shelf import draw, publish, share_of, tally

HEADS, ROWS = {"heads": 5}, {"initial_memory": "learned"}
SHIFT = {"locations": 63, "max_shift": 31}  # A head can reach every row in one step.
MEASURES = {
    "cost": "cost (bits per sequence)",
    "arrival": "R² on order of arrival",
    "binned": "R² on bins of priority",
    "line": "R² on a line in priority",
}


def variant(label: str, changes: dict[str, object], seeds: int = 10) -> Cell:
    return Cell("sort", seeds=seeds, changes=TWO_HEADS | {"max_sequences": 300_000} | changes, label=label)


def seeds_of(cell: Cell) -> pd.DataFrame:
    costs = cell.scores()[["seed", "score"]].rename(columns={"score": "cost"})
    return cell.findings().merge(costs)


VARIANTS = {
    "two heads": PLAIN["sort"],
    "five heads": variant("five-heads", HEADS),
    "distinct rows": variant("distinct-rows", ROWS),
    # The recipe starts its writes by location.
    "distinct rows, content writes": variant("content-writes", ROWS | {"write_gate_bias": 3}, seeds=3),
    "wide shift": variant("wide-shift", SHIFT, seeds=3),
    # Here a line in priority is the easiest thing to learn.
    "wide scalar shift": variant("scalar-shift", SHIFT | {"shift_form": "scalar"}),
    "heads, rows and shift": variant("heads-rows-shift", HEADS | ROWS | SHIFT),
}

tables = {"its recipe": seeds_of(NTM_LSTM["sort"])} | {name: seeds_of(cell) for name, cell in VARIANTS.items()}
rows = [
    {
        "`ntm-lstm` with": name,
        "Solved": share_of(seeds["solved"]),
        "Mechanisms, over all seeds": tally(seeds["mechanism"]),
        "Median R² on a line": f"{seeds['line'].median():z.2f}".replace("-", "−"),
        "Median R² on bins": f"{seeds['binned'].median():z.2f}".replace("-", "−"),
    }
    for name, seeds in tables.items()
]
publish("analyses/README.md", "sorting", rows)

table, figure = pd.concat(tables, names=["variant"]).reset_index(), Figure((11, 4), layout="constrained")
for (column, label), axes in zip(MEASURES.items(), figure.subplots(1, len(MEASURES), sharey=True), strict=True):
    sns.swarmplot(
        table, x=column, y="variant", hue="mechanism", size=4, warn_thresh=1, legend=column == "cost", ax=axes
    )
    axes.set(xlabel=label, ylabel="")
figure.suptitle("sort: each seed's cost, and what predicts where it writes")
draw("sorting", figure)
