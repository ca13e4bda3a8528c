"""What the tasks' recipes are made from. A recipe is plain data: the settings that differ from their defaults."""

from typing import Any

Recipe = dict[str, Any]

#: What every tuned recipe starts from.
COMMON: Recipe = {
    "signed_bits": True,  # Centred inputs, which also tell a blank step from a vector of zeros.
    "square_decay": 0.99,  # With 0.999, early gradients keep the late steps tiny, and the cost stalls near 0.1.
}

#: The general recipe, for any task. Each memory adds its own `general_recipe`, and a model takes the keys that it has.
GENERAL: Recipe = COMMON | {
    "forget_bias": -2,  # An LSTM that forgets must use its memory.
    "head_gain": 0.3,  # The biases, not the random weights, decide how heads start.
    "learning_rate": 4e-3,
    "clip": 1,
    "max_sequences": 60_000,
    "validation_episodes": 256,
    "converged_below": 0.005,
    "confirmations": 2,
}


def baselines(tuned: Recipe, layers: int, units: int) -> dict[str, Recipe]:
    """The recipes of both LSTMs. `lstm` is too costly to tune, so it takes `lstm-matched`'s at the paper's size."""
    matched = {"clip": 1} | tuned
    return {"lstm-matched": matched, "lstm": matched | {"layers": layers, "units": units}}


def dncs(both: Recipe, lstm: Recipe | None = None) -> dict[str, Recipe]:
    """The recipes of the two DNCs: the general one with changes for `both`, and perhaps more for `dnc-lstm`."""
    shared = {"recipe": "general"} | both
    return {"dnc-lstm": shared | (lstm or {}), "dnc-ff": shared}


def few_rows(locations: int) -> Recipe:
    """Trains in a small memory throughout. A DNC's links take time in the square of the locations."""
    return {"small_memory": locations, "whole_memory_every": 0}


def from_paper(rows: dict[str, tuple[int, int, int, float]]) -> dict[str, Recipe]:
    """The paper's recipes, from each model's heads, layers, units and learning rate in its Tables 1 to 3.

    The paper states no batch size and no initial values.
    """
    training = {"optimiser": "rmsprop", "batch": 1, "clip": 10, "hold": 1, "max_sequences": 1_000_000}
    recipes = {
        model: training
        | {"layers": layers, "units": units, "learning_rate": rate}
        | ({"heads": heads} if heads else {})
        for model, (heads, layers, units, rate) in rows.items()
    }
    return recipes | {"lstm-matched": recipes["lstm"]}
