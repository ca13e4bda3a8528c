"""`settings`: every key that a recording can be given."""

from typing import Any

import pandas as pd

from ntm_probe.display import with_notes
from ntm_probe.models.catalogue import DEFAULT_MODEL
from ntm_probe.tasks import Task
from ntm_probe.training.settings import resolve, settable


def settings(task: str | Task, model: Any = DEFAULT_MODEL, recipe: str = "default") -> pd.DataFrame:
    """A row for each key: its default in this recipe, and its meaning."""
    resolved = resolve(task, {"model": model, "recipe": recipe})
    keys, values = settable(resolved), resolved.flat()
    if "heads" in keys and values["read_heads"] != values["write_heads"]:
        del keys["heads"]  # No one value is its default, and the list must be fit to use as a config.
    rows = [(key, value, meaning) for key, (value, meaning) in keys.items()]
    table = pd.DataFrame(rows, columns=["key", "default", "meaning"])
    in_paper = resolved.task.paper_parameters.get(resolved.model)
    sizes = ", ".join(f"{name} {low} to {high}" for name, (low, high) in resolved.task.training_sizes.items())
    notes = [
        f"{resolved.model} has {resolved.parameters:,} parameters"
        + (f"; the paper's has {in_paper:,}." if in_paper else "."),
        f"Training sizes: {sizes}.",
    ]
    return with_notes(table, notes)
