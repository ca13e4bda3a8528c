"""Repeat copy (§4.2): give the vectors back a stated number of times, then mark the end."""

from collections.abc import Mapping

import numpy as np

from ntm_probe.tasks.episodes import Episodes, Phase
from ntm_probe.tasks.task import Arrays, Task, invert_item, random_bits

BITS = DELIMITER = END_MARKER = 8
REPEATS = 9
REPEATS_MEAN, REPEATS_DEVIATION = 5.5, 8.25**0.5  # Of the whole numbers from 1 to 10.


class RepeatCopy(Task):
    name = "repeat-copy"
    inputs, outputs, data_bits = BITS + 2, BITS + 1, BITS
    phases = ("input", "delimiter", "output", "end")
    training_sizes = {"length": (1, 10), "repeats": (1, 10)}
    test_sizes = {"length": (10, 20), "repeats": (10, 20)}
    truth_dims = {"vectors": ("item", "bit")}
    corruptions = ("item",)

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
