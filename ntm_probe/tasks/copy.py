"""Copy (§4.1): see some vectors, then give them back in order."""

from collections.abc import Mapping

import numpy as np

from ntm_probe.tasks.episodes import Episodes, Phase
from ntm_probe.tasks.task import Arrays, Task, invert_item, random_bits

BITS = DELIMITER = 8
SLIP_PENALTY = 6  # In wrong bits. A misplaced vector has 4 on average, so one bad vector is never read as two slips.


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

    def diagnose_logits(self, episodes: Episodes, logits: np.ndarray) -> Arrays:
        length, vectors = episodes.sizes["length"], episodes.truth["vectors"]
        answer = np.zeros(vectors.shape, bool)
        answer[np.arange(vectors.shape[1]) < length[:, None]] = logits[episodes.scored] > 0
        return {"slips": count_slips(answer, vectors, length)}


def count_slips(answer: np.ndarray, vectors: np.ndarray, length: np.ndarray, reach: int = 16) -> np.ndarray:
    """How many vectors were repeated or skipped, on the cheapest alignment of the answer with the vectors.

    The alignment is a path of lags, from −reach to reach. It pays for each wrong bit, and for each change of lag.
    """
    answer, vectors = (np.packbits(bits.astype(bool), -1)[..., 0] for bits in (answer, vectors))
    counted = np.zeros(len(answer))
    flawed = ((answer != vectors) & (np.arange(answer.shape[1]) < length[:, None])).any(1)
    if flawed.any():
        counted[flawed] = _align(answer[flawed].T, vectors[flawed].T, length[flawed], reach)
    return counted


def _align(answer: np.ndarray, vectors: np.ndarray, length: np.ndarray, reach: int) -> np.ndarray:
    """Viterbi's algorithm over arrays [lag, episode], for bytes [position, episode]."""
    place, episode = np.arange(2 * reach + 1)[:, None], np.arange(len(length))
    lags, base = place - reach, len(place)
    slips = np.abs(lags) + 0 * episode
    price, counted = SLIP_PENALTY * slips, np.zeros(len(length))
    slope = SLIP_PENALTY * base * place
    for position in range(length.max()):
        # The penalty is linear, so the best earlier lag on each side is a running minimum. Its last digit says which.
        offers = price * base + place
        from_below = np.minimum.accumulate(offers - slope) + slope
        from_above = np.minimum.accumulate((offers + slope)[::-1])[::-1] - slope
        price, before = np.divmod(np.minimum(from_below, from_above), base)
        slips = slips[before, episode] + np.abs(place - before)
        source = position - lags
        wrong = np.bitwise_count(answer[position] ^ vectors.take(source[:, 0], 0, mode="clip"))
        price += np.where((source >= 0) & (source < length), wrong, BITS // 2)
        if (done := length == position + 1).any():
            counted[done] = slips[price.argmin(0), episode][done]
    return counted
