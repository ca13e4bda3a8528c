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

DEFAULT: dict[str, dict[str, Recipe]] = {
    "copy": {
        "ntm-lstm": dict(
            signed_bits=True, read_gate_bias=-3, write_gate_bias=-3, validate_every=500, max_sequences=15000, patience=6
        ),
        "ntm-ff": dict(
            signed_bits=True,
            read_gate_bias=-3,
            write_gate_bias=-3,
            sharpness_bias=1,
            head_gain=0.3,
            validate_every=500,
            max_sequences=20000,
            patience=6,
        ),
        "lstm-matched": dict(signed_bits=True),
    },
    "repeat-copy": {
        "ntm-lstm": dict(
            signed_bits=True,
            read_gate_bias=-2,
            write_gate_bias=-2,
            curriculum=15000,
            curriculum_size="repeats",
            max_sequences=100_000,
        ),
        "ntm-ff": dict(
            signed_bits=True,
            read_gate_bias=-2,
            write_gate_bias=-2,
            curriculum=15000,
            curriculum_size="repeats",
            max_sequences=100_000,
        ),
        "lstm-matched": dict(signed_bits=True),
    },
    "recall": {
        "ntm-lstm": dict(
            signed_bits=True,
            learning_rate=6e-3,
            batch=8,
            clip=1,
            write_gate_bias=-4,
            erase_bias=-2,
            head_gain=0.3,
            max_sequences=50_000,
        ),
        "ntm-ff": dict(
            signed_bits=True,
            learning_rate=6e-3,
            batch=8,
            clip=1,
            write_gate_bias=-4,
            erase_bias=-2,
            head_gain=0.3,
            max_sequences=50_000,
        ),
        "lstm-matched": dict(signed_bits=True),
    },
    "ngrams": {
        "ntm-lstm": dict(
            signed_bits=True,
            initial_memory="learned",
            read_gate_bias=2,
            write_gate_bias=2,
            read_strength_bias=5,
            write_strength_bias=5,
            max_sequences=60_000,
            validation_episodes=64,
        ),
        "ntm-ff": dict(
            signed_bits=True,
            learning_rate=1e-3,
            initial_memory="learned",
            read_gate_bias=2,
            write_gate_bias=2,
            read_strength_bias=5,
            write_strength_bias=5,
            max_sequences=60_000,
            validation_episodes=64,
        ),
        "lstm-matched": dict(signed_bits=True),
    },
    "sort": {
        "ntm-lstm": dict(
            signed_bits=True,
            learning_rate=6e-3,
            batch=16,
            clip=1,
            number_gain=3,
            read_gate_bias=2,
            write_gate_bias=-3,
            max_sequences=900_000,
        ),
        "ntm-ff": dict(
            signed_bits=True,
            learning_rate=6e-3,
            batch=16,
            clip=1,
            number_gain=3,
            read_gate_bias=2,
            write_gate_bias=-3,
            max_sequences=900_000,
        ),
        "lstm-matched": dict(signed_bits=True),
    },
}

#: The paper's Tables 1 to 3, as (heads, layers, units, learning rate). It does not state a batch size or initial values.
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
    if model == "lstm":
        return DEFAULT[task]["lstm-matched"] | DEFAULT[task].get("lstm", {}) | {"layers": layers, "units": units}
    return DEFAULT[task][model]
