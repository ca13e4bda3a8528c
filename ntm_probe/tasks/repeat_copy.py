"""Repeat copy (§4.2): give the vectors back a stated number of times, then mark the end."""

from collections.abc import Mapping

import numpy as np

from ntm_probe.registry import register
from ntm_probe.tasks.episodes import Episodes, Phase
from ntm_probe.tasks.recipes import COMMON, baselines, dncs, few_rows, from_paper
from ntm_probe.tasks.task import Arrays, Quantity, Task, invert_item, random_bits

BITS = DELIMITER = END_MARKER = 8
REPEATS = 9
REPEATS_MEAN, REPEATS_DEVIATION = 5.5, 8.25**0.5  # Of the whole numbers from 1 to 10.

#: The baselines' budget, and every model's validation and stop.
SHARED = COMMON | {
    "max_sequences": 100_000,
    "validation_episodes": 256,
    "converged_below": 0.005,
    "confirmations": 8,  # One lost episode in thousands is enough to fail the test.
}
NTM_LSTM = {
    "small_memory": 16,  # A write head that runs on during the answer comes round to the items, and so learns not to.
    "whole_memory_every": 4,  # Or some seeds count by the memory's size.
    "read_gate_bias": -1,  # The read head must also jump. With -2, some seeds never find the loop.
    "write_gate_bias": -3,
    "read_strength_bias": 4,
    "sharpness_bias": 1,
    "erase_bias": 2,
    "head_gain": 0.3,
    "forget_bias": -1,
    "clip": 1,
    "curriculum": 10_000,  # Copying is learned on few repeats, before the loop is needed.
    "curriculum_size": "repeats",
    "learning_rate": 4e-3,
    "hold": 0.3,  # The count only becomes exact once the rate has fallen.
    "max_sequences": 60_000,
}
NTM_FF = {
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
}
DNC = few_rows(32) | {
    "forget_bias": 0,  # It has to keep the count.
    "learning_rate": 3e-3,
    "curriculum": 10_000,
    "curriculum_size": "repeats",
    "max_sequences": 40_000,
}
LSTM = {"layers": 3, "learning_rate": 0.006, "forget_bias": 3, "hold": 0.6}
PAPER = {"ntm-ff": (1, 1, 100, 1e-4), "ntm-lstm": (1, 1, 100, 1e-4), "lstm": (0, 3, 512, 3e-5)}


@register
class RepeatCopy(Task):
    name = "repeat-copy"
    inputs, outputs, data_bits = BITS + 2, BITS + 1, BITS
    input_names = {DELIMITER: "delimiter", REPEATS: "repeats"}
    output_names = {END_MARKER: "end"}
    phases = ("input", "delimiter", "output", "end")
    training_sizes = {"length": (1, 10), "repeats": (1, 10)}
    test_sizes = {"length": (10, 20), "repeats": (10, 20)}
    truth_dims = {"vectors": ("item", "bit")}
    corruptions = ("item",)
    on_pages = ("repeats_left",)
    recipes = {
        "default": {
            "ntm-lstm": SHARED | NTM_LSTM,
            "ntm-ff": SHARED | NTM_FF,
            **dncs(SHARED | DNC),
            **baselines(SHARED | LSTM, 3, 512),
        },
        "paper": from_paper(PAPER),
    }
    paper_parameters = {"ntm-ff": 16_712, "ntm-lstm": 66_111, "lstm": 5_312_007}

    def draw(self, rng: np.random.Generator, length: np.ndarray, repeats: np.ndarray) -> Arrays:
        return {"vectors": random_bits(rng, length, BITS)}

    def lay_out(self, length: np.ndarray, repeats: np.ndarray, vectors: np.ndarray) -> list[Phase]:
        item = np.arange((length * repeats).max()) % length[:, None]
        scaled_repeats = (repeats[:, None] - REPEATS_MEAN) / REPEATS_DEVIATION
        return [
            Phase("input", length, bits=vectors),
            Phase("delimiter", 1, channels={DELIMITER: 1, REPEATS: scaled_repeats}),
            Phase("output", length * repeats, target=vectors[np.arange(len(vectors))[:, None], item]),
            Phase("end", 1, target=np.eye(self.outputs)[None, None, END_MARKER]),
        ]

    def corrupt(self, episodes: Episodes, kind: str, rng: np.random.Generator) -> Episodes:
        """Inverts the middle item."""
        return episodes.changed(vectors=invert_item(episodes.truth["vectors"], episodes.sizes["length"] // 2))

    def rows_needed(self, sizes: Mapping[str, int]) -> int:
        return sizes["length"] + 1

    def probe_targets(self) -> Mapping[str, Quantity]:
        return {"repeats_left": repeats_left}


def repeats_left(episodes: Episodes) -> np.ndarray:
    """[episode, step]: the repeats that are still to come after the one that is being given."""
    output, length, repeats = episodes.during("output"), episodes.sizes["length"], episodes.sizes["repeats"]
    return np.where(output, repeats[:, None] - 1 - (output.cumsum(1) - 1) // length[:, None], np.nan)
