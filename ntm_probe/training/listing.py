"""`settings`: every key that a recording can be given."""

import pandas as pd

from ntm_probe.tasks import get_task
from ntm_probe.training.recipes import PAPER_PARAMETERS
from ntm_probe.training.settings import DEFAULT_MODEL, resolve, settable


def settings(task: str, model: str = DEFAULT_MODEL, recipe: str = "default") -> pd.DataFrame:
    """A row for each key: its default in this recipe, and its meaning."""
    resolved = resolve(task, {"model": model, "recipe": recipe})
    keys, values = settable(resolved), resolved.flat()
    if values.get("read_heads") != values.get("write_heads"):
        del keys["heads"]  # No one value is its default, and the list must be fit to use as a config.
    rows = [(key, value, meaning) for key, (value, meaning) in keys.items()]
    table = pd.DataFrame(rows, columns=["key", "default", "meaning"])
    in_paper = PAPER_PARAMETERS[resolved.task].get(resolved.model)
    sizes = ", ".join(f"{name} {low} to {high}" for name, (low, high) in get_task(task).training_sizes.items())
    table.attrs["notes"] = [
        f"{resolved.model} has {resolved.parameters:,} parameters"
        + (f"; the paper's has {in_paper:,}." if in_paper else "."),
        f"Training sizes: {sizes}.",
    ]
    return table
