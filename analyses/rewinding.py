"""What makes a copier wait or rewind? One setting at a time goes from ours to the paper's, and the other way."""

from typing import Any

from cells import PAPER, PLAIN, Cell, wrong_beyond
from shelf import p_value, publish, share_of

import ntm_probe
from ntm_probe import statistics
from ntm_probe.analysis.scores import FEW_WRONG

INITIAL = ["head_gain", "forget_bias", "read_gate_bias", "write_gate_bias", "sharpness_bias"]
STEPS = {
    **{key: [key] for key in ("signed_bits", *INITIAL, "batch")},
    "optimiser": ["optimiser", "learning_rate"],  # A rate has a meaning only with its optimiser.
    "all initial values": INITIAL,
}
BASES = {"gates-shut": PLAIN["copy"], "paper": PAPER["copy"]}
BUDGET = {"gates-shut": {}, "paper": {"max_sequences": 100_000}}  # So that a stuck seed does not go on to a million.


def values_in(cell: Cell, keys: list[str]) -> dict[str, Any]:
    recipe = ntm_probe.settings(cell.task, recipe=cell.recipe).set_index("key")["default"]
    return {key: cell.changes.get(key, recipe[key]) for key in keys}


def changed(recipe: str, step: str) -> Cell:
    """That recipe, with the other's value of some settings."""
    base, (other,) = BASES[recipe], (cell for name, cell in BASES.items() if name != recipe)
    changes = base.changes | values_in(other, STEPS[step]) | BUDGET[recipe]
    label = f"{recipe}-but-{step}".replace(" ", "-")
    return Cell("copy", recipe=base.recipe, changes=changes, label=label, claims=("copy-rewind",))


def waits(cell: Cell) -> tuple[int, int]:
    """How many of the solved seeds wait, and how many there are."""
    found = cell.findings().query("claim == 'copy-rewind' and counted")["mechanism"]
    return int((found == "waits").sum()), len(found)


def describe(cell: Cell) -> dict[str, str]:
    found = cell.findings().query("claim == 'copy-rewind' and counted")["mechanism"]
    return {
        "Wait": share_of(found == "waits"),
        "Rewind": str((found == "rewind").sum()),
        "Held by content": str((found == "held-by-content").sum()),
        "Under 1% wrong at 120": str((wrong_beyond(cell.scores()) < FEW_WRONG).sum()),
    }


if __name__ == "__main__":
    for recipe, base in BASES.items():
        cells = {step: changed(recipe, step) for step in STEPS}
        tests = statistics.holm([statistics.share_difference(*waits(cell), *waits(base)).p for cell in cells.values()])
        rows = [{"Changed": "nothing"} | describe(base) | {"Waiting differs": ""}]
        for (step, cell), p in zip(cells.items(), tests, strict=True):
            values = ", ".join(f"{cell.changes[key]}".lower().removesuffix(".0") for key in STEPS[step])
            name = step if STEPS[step] is INITIAL else f"`{step}` to {values.replace('-', '−')}"
            rows.append({"Changed": name} | describe(cell) | {"Waiting differs": p_value(p)})
        publish("analyses/README.md", f"rewinding from {recipe}", rows)
