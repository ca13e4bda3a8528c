"""The recipes: for each task and model, the settings that differ from their plain defaults, and why."""

from typing import Any

Recipe = dict[str, Any]

RECIPES = ("default", "paper")
_NO_MEMORY = {"controller": "lstm", "read_heads": 0, "write_heads": 0}
MODELS: dict[str, Recipe] = {
    "ntm-lstm": {"controller": "lstm"},
    "ntm-ff": {"controller": "feedforward"},
    "lstm": _NO_MEMORY,
    "lstm-matched": _NO_MEMORY,  # Its units follow from ntm-lstm's parameter count.
}

#: What every default recipe starts from.
COMMON: Recipe = {
    "signed_bits": True,  # Centred inputs, which also tell a blank step from a vector of zeros.
    "square_decay": 0.99,  # With 0.999, early gradients keep the late steps tiny, and the cost stalls near 0.1.
}

#: The budget, the validation and the stop. `ntm-lstm` and the baselines share them, so that they can be compared.
FOR_TASK: dict[str, Recipe] = {
    "copy": {
        "max_sequences": 30_000,
        "validate_every": 500,  # The algorithm forms within a few thousand sequences.
        "validation_episodes": 256,  # Enough to notice a model that fails one episode in a hundred.
        "converged_below": 0.005,
        "patience": 4,
    },
    "repeat-copy": {"max_sequences": 100_000, "validation_episodes": 256, "converged_below": 0.005},
    "recall": {"max_sequences": 50_000, "validation_episodes": 256, "converged_below": 0.001, "patience": 5},
    "ngrams": {"max_sequences": 25_000, "validation_episodes": 64},  # The excess cost has little noise.
    "sort": {"max_sequences": 700_000, "validation_episodes": 256},
}

NTMS: dict[str, dict[str, Recipe]] = {
    "copy": {
        "ntm-lstm": {
            "read_gate_bias": -3,  # Heads start by keeping their place, so shifts get a gradient.
            "write_gate_bias": -3,
            "sharpness_bias": 1,  # Or the weightings blur before they have learned to move.
            "head_gain": 0.3,  # The biases, not the random weights, decide how heads start.
            "forget_bias": -2,  # An LSTM that counts steps is lost at lengths that it has not seen.
            "hold": 0.6,
            "restart_after": 9_000,  # Nearly every seed has learned by then; the rest stay near 60 bits.
            "restart_above": 10,
        },
        "ntm-ff": {
            "read_strength_bias": 5,  # Reads start by content. By location, a third of seeds fail at length 120.
            "write_gate_bias": -4,
            "sharpness_bias": 1,
            "erase_bias": -2,  # A stray write does little harm.
            "head_gain": 0.3,
            "weight_gain": 1.5,  # With small weights, it tells the phase from its reads, which change with length.
            "number_gain": 0.3,
            "learning_rate": 2e-3,  # With no gates to damp it, the loop through memory makes gradients explode.
            "clip": 1,
            "square_decay": 0.999,
            "converged_below": 0.0001,  # Rare slips go on falling long after the mean cost is small.
            "patience": 6,
            "restart_after": 10_000,
            "restart_above": 0.5,
        },
    },
    "repeat-copy": {
        "ntm-lstm": {
            "read_gate_bias": -2,  # Less than on copy, since the read head must also jump.
            "write_gate_bias": -2,
            "curriculum": 15_000,  # Copying is learned on few repeats, before the loop is needed.
            "curriculum_size": "repeats",
        },
        "ntm-ff": {
            "read_heads": 2,  # With no state of its own, it needs a head to keep the count.
            "read_gate_bias": -1,  # The rest is as on copy: sharp reads, and writes by location.
            "read_strength_bias": 4,
            "write_gate_bias": -4,
            "sharpness_bias": 1,
            "erase_bias": -2,
            "head_gain": 0.3,
            "number_gain": 2,  # Neighbouring repeat counts are further apart.
            "learning_rate": 2e-3,
            "curriculum": 10_000,
            "curriculum_size": "repeats",
            "clip": 1,
            "hold": 0.1,  # It relapses often at the full rate.
            "max_sequences": 150_000,
            "validation_episodes": 512,  # Its failures are rare, and cost thousands of bits.
        },
    },
    "recall": {
        "ntm-lstm": {
            "read_gate_bias": 2,  # Reads start by content: with 0, learning takes twice as long.
            "write_gate_bias": -4,  # Writes start by location.
            "erase_bias": -2,
            "head_gain": 0.3,
            "learning_rate": 6e-3,
            "batch": 8,
            "clip": 1,
            "restart_after": 14_000,  # A seed still near 10 bits is guessing among the items, and stays there.
            "restart_above": 4,
        },
        "ntm-ff": {
            "read_strength_bias": 5,  # A sharp match gives a gradient from the start.
            "write_gate_bias": -5,
            "head_gain": 0.3,
            "number_gain": 2,
            "clip": 1,
            "curriculum": 8_000,
            "restart_after": 14_000,
            "restart_above": 4,
        },
    },
    "ngrams": {
        "ntm-lstm": {
            "initial_memory": "learned",  # A context can only be looked up if rows differ from the start.
            "read_gate_bias": 2,  # Both heads start by content, and sharply.
            "write_gate_bias": 2,
            "read_strength_bias": 5,
            "write_strength_bias": 5,
            "square_decay": 0.999,  # The cost never nears 0 here, so gradients keep their size.
        },
        "ntm-ff": {
            "read_heads": 2,  # It has to carry the context itself through memory, as well as the counts.
            "initial_memory": "learned",
            "memory_deviation": 0.5,
            "read_gate_bias": 2,
            "write_gate_bias": 2,
            "read_strength_bias": 5,
            "write_strength_bias": 5,
            "weight_gain": 0.4,  # Larger weights make the loop through memory chaotic over 200 steps.
            "head_gain": 0.5,
            "learning_rate": 2e-3,
            "clip": 1,
            "max_sequences": 100_000,  # Room for attempts.
            "converged_below": 0.5,
            "restart_after": 25_000,  # Some seeds settle for a shorter context, 3 to 10 bits above Bayes.
            "restart_above": 4,
        },
    },
    "sort": {
        "ntm-lstm": {
            "heads": 2,  # One head of each kind needs three times the sequences, and sticks more often.
            "read_gate_bias": 3,  # Reads start by content, and writes by location.
            "write_gate_bias": -3,
            "read_strength_bias": 1,
            "number_gain": 6,  # Near ties make most of the cost, so priorities must stand out.
            "learning_rate": 8e-3,
            "batch": 16,
            "clip": 1,
            "restart_after": 60_000,
            "restart_above": 60,
        },
        "ntm-ff": {
            "heads": 4,  # In short trials one head stayed above 110 bits, two reached 41, and four 21.
            "read_gate_bias": 4,
            "write_gate_bias": -3,
            "sharpness_bias": 1,
            "head_gain": 0.3,
            "number_gain": 6,
            "learning_rate": 2e-3,
            "batch": 8,
            "clip": 1,
            "curriculum": 30_000,  # Sorting a few items gives a gradient that twenty do not.
            "max_sequences": 200_000,
        },
    },
}

#: Each is the best of a search. Deep stacks, high rates and open forget gates all help an LSTM to hold its data.
#: `lstm` is too costly to tune, so it takes these at the paper's size.
BASELINE: dict[str, Recipe] = {
    "copy": {"layers": 5, "learning_rate": 0.02, "forget_bias": 3, "curriculum": 9000, "hold": 0.3},
    "repeat-copy": {"layers": 3, "learning_rate": 0.006, "forget_bias": 3, "hold": 0.6},
    "recall": {
        "layers": 3,
        "learning_rate": 0.015,
        "forget_bias": 3,
        "curriculum": 15000,
        "weight_decay": 0.01,
        "hold": 0.3,
    },
    "ngrams": {"learning_rate": 0.005, "forget_bias": 2},
    "sort": {
        "layers": 5,
        "learning_rate": 0.006,
        "batch": 8,
        "forget_bias": 1,
        "number_gain": 6,
        "curriculum": 75000,
        "hold": 0.6,
    },
}

#: The paper's Tables 1 to 3, as (heads, layers, units, learning rate). It states no batch size or initial values.
PAPER = {
    "copy": {"ntm-ff": (1, 1, 100, 1e-4), "ntm-lstm": (1, 1, 100, 1e-4), "lstm": (0, 3, 256, 3e-5)},
    "repeat-copy": {"ntm-ff": (1, 1, 100, 1e-4), "ntm-lstm": (1, 1, 100, 1e-4), "lstm": (0, 3, 512, 3e-5)},
    "recall": {"ntm-ff": (4, 1, 256, 1e-4), "ntm-lstm": (1, 1, 100, 1e-4), "lstm": (0, 3, 256, 1e-4)},
    "ngrams": {"ntm-ff": (1, 1, 100, 3e-5), "ntm-lstm": (1, 1, 100, 3e-5), "lstm": (0, 3, 128, 1e-4)},
    "sort": {"ntm-ff": (8, 1, 512, 3e-5), "ntm-lstm": (5, 2, 100, 3e-5), "lstm": (0, 3, 128, 3e-5)},
}
PAPER_PARAMETERS = {
    "copy": {"ntm-ff": 17_162, "ntm-lstm": 67_561, "lstm": 1_352_969},
    "repeat-copy": {"ntm-ff": 16_712, "ntm-lstm": 66_111, "lstm": 5_312_007},
    "recall": {"ntm-ff": 146_845, "ntm-lstm": 70_330, "lstm": 1_344_518},
    "ngrams": {"ntm-ff": 14_656, "ntm-lstm": 61_749, "lstm": 331_905},
    "sort": {"ntm-ff": 508_305, "ntm-lstm": 269_038, "lstm": 384_424},
}
PAPER_TRAINING = {"optimiser": "rmsprop", "batch": 1, "clip": 10, "hold": 1, "max_sequences": 1_000_000}


def recipe_for(task: str, model: str, recipe: str) -> Recipe:
    heads, layers, units, rate = PAPER[task][model.removesuffix("-matched")]
    if recipe == "paper":
        return PAPER_TRAINING | {"heads": heads, "layers": layers, "units": units, "learning_rate": rate}
    if model.startswith("ntm"):
        return COMMON | FOR_TASK[task] | NTMS[task][model]
    size = {"layers": layers, "units": units} if model == "lstm" else {}
    return COMMON | FOR_TASK[task] | {"clip": 1} | BASELINE[task] | size
