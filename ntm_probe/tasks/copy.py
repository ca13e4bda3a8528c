"""Copy (§4.1): see some vectors, then give them back in order."""

from collections.abc import Mapping

import numpy as np

from ntm_probe.tasks.episodes import Episodes, Phase
from ntm_probe.tasks.task import Arrays, Task, invert_item, random_bits

BITS = DELIMITER = 8
SLIP_PENALTY = 6.0  # In wrong bits. A misplaced vector has 4 on average, so one bad vector is never read as two slips.


class Copy(Task):
    name = "copy"
    inputs, outputs, data_bits = BITS + 1, BITS, BITS
    phases = ("input", "delimiter", "output")
    training_sizes = {"length": (1, 20)}
    test_sizes = {"length": (10, 20, 30, 50, 80, 120)}
    truth_dims = {"vectors": ("item", "bit")}
    corruptions = ("item",)

    def draw(self, rng: np.random.Generator, length: np.ndarray) -> Arrays:
        return {"vectors": random_bits(rng, length, BITS)}

    def lay_out(self, length: np.ndarray, vectors: np.ndarray) -> list[Phase]:
        return [
            Phase("input", length, bits=vectors),
            Phase("delimiter", 1, channels={DELIMITER: 1}),
            Phase("output", length, target=vectors),
        ]

    def corrupt(self, episodes: Episodes, kind: str, rng: np.random.Generator) -> Episodes:
        """Inverts the middle item, so that a sweep shows one write and one read."""
        return episodes.changed(vectors=invert_item(episodes.truth["vectors"], episodes.sizes["length"] // 2))

    def rows_needed(self, sizes: Mapping[str, int]) -> int:
        return sizes["length"]

    def diagnose(self, episodes: Episodes, logits: np.ndarray) -> Arrays:
        length, vectors = episodes.sizes["length"], episodes.truth["vectors"]
        answer = np.zeros(vectors.shape, bool)
        answer[np.arange(vectors.shape[1]) < length[:, None]] = logits[episodes.scored] > 0
        return {"slips": count_slips(answer, vectors, length)}


def count_slips(answer: np.ndarray, vectors: np.ndarray, length: np.ndarray, reach: int = 16) -> np.ndarray:
    """How many vectors were repeated or skipped, on the cheapest alignment of the answer with the vectors.

    The alignment is a path of lags, from −reach to reach. It pays for each wrong bit, and for each change of lag.
    """
    lags = np.arange(-reach, reach + 1)
    changes = np.abs(lags[:, None] - lags)
    answer, vectors = (np.packbits(bits.astype(bool), -1)[..., 0] for bits in (answer, vectors))
    slips = np.tile(np.abs(lags), (len(answer), 1))
    price = SLIP_PENALTY * slips
    counted = np.zeros(len(answer))
    for position in range(length.max()):
        options = price[:, None, :] + SLIP_PENALTY * changes
        before = options.argmin(-1)
        slips = np.take_along_axis(slips, before, 1) + np.abs(lags - lags[before])
        source = position - lags
        wrong = np.bitwise_count(answer[:, position, None] ^ vectors[:, source.clip(0, vectors.shape[1] - 1)])
        price = options.min(-1) + np.where((source >= 0) & (source < length[:, None]), wrong, BITS / 2)
        done = length == position + 1
        counted[done] = slips[done, price[done].argmin(1)]
    return counted
