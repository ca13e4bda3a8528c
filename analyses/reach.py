"""What does each recipe reach? It writes the tables in docs/recipes.md and docs/dnc.md."""

import math

from cells import DNC, GENERAL, NTM_FF, NTM_LSTM, PAPER, PAPER_TASKS, STREAMS, Cell, far_sizes
from shelf import NOTHING, figures, kept, percent, publish, share_of

import ntm_probe
from ntm_probe.analysis.scores import FEW_WRONG


def describe(cell: Cell) -> dict[str, str]:
    """Medians over all the seeds. One that never solves counts as the slowest."""
    seeds = cell.scores()
    sequences = seeds["sequences"].where(seeds["solved"], math.inf).median()
    beyond = [
        f"{percent(wrong.median())} at {name} {size}, and {(wrong < FEW_WRONG).sum()} under 1%"
        for name, size in far_sizes(cell.task).items()
        if (wrong := seeds.get(f"wrong_share at {name}={size}")) is not None
    ]
    return {
        "Solved": share_of(seeds["solved"]),
        "Sequences to solve": f"{sequences:,.0f}" if math.isfinite(sequences) else NOTHING,
        "Cost": figures(seeds["score"].median()),
        "Wrong bits beyond training": "; ".join(beyond) or NOTHING,
    }


def restarts(cell: Cell) -> dict[str, str]:
    return {"Seeds restarted": str((cell.scores()["attempts"] > 1).sum())}


def counting() -> list[dict[str, str]]:
    """How many repeat-copy seeds get most episodes exactly right, with more repeats than they have seen."""
    at = {"length": 5, "repeats": [10, 11, 12, 15]}
    seeds = kept(
        "counts", lambda: ntm_probe.evaluate(NTM_LSTM["repeat-copy"].first_ten.recording(), at=at, episodes=128)
    )
    right = (seeds["exact"] > 0.5).groupby(seeds["repeats"])
    return [{"Repeats": "Seeds that get most episodes right"} | {str(count): share_of(one) for count, one in right}]


if __name__ == "__main__":
    tuned = [cells[task] for task in PAPER_TASKS for cells in (NTM_LSTM, NTM_FF)] + [NTM_LSTM["queue"]]
    rows = [{"Task": cell.task, "Model": f"`{cell.model}`"} | describe(cell) | restarts(cell) for cell in tuned]
    publish("docs/recipes.md", "default recipes", rows)
    publish("docs/recipes.md", "counting", counting())

    general = [*GENERAL.values(), *(NTM_LSTM[task] for task in STREAMS if task not in GENERAL)]
    publish("docs/recipes.md", "general recipe", [{"Task": cell.task} | describe(cell) for cell in general])
    publish("docs/recipes.md", "paper's recipe", [{"Task": cell.task} | describe(cell) for cell in PAPER.values()])

    dncs = [*DNC.values(), Cell("copy", "dnc-ff")]
    publish(
        "docs/dnc.md", "recipes", [{"Task": cell.task, "Model": f"`{cell.model}`"} | describe(cell) for cell in dncs]
    )
