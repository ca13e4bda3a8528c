"""Copy (§4.1): see some vectors, then give them back in order."""

from collections.abc import Mapping

import numpy as np

from ntm_probe.registry import register
from ntm_probe.tasks.episodes import Episodes, Phase
from ntm_probe.tasks.recipes import COMMON, baselines, dncs, few_rows, from_paper
from ntm_probe.tasks.task import Arrays, Task, invert_item, random_bits

BITS = DELIMITER = 8
SLIP_PENALTY = 6  # In wrong bits. A misplaced vector has 4 on average, so one bad vector is never read as two slips.

#: The budget, the validation and the stop. `ntm-lstm` and the baselines share them, so that they can be compared.
SHARED = COMMON | {
    "max_sequences": 30_000,
    "validate_every": 500,  # The algorithm forms within a few thousand sequences.
    "validation_episodes": 256,  # Enough to notice a model that fails one episode in a hundred.
    "converged_below": 0.005,
    "patience": 4,
}
NTM_LSTM = {
    "read_gate_bias": -2,  # Heads start by keeping their place, so shifts get a gradient.
    "write_gate_bias": -3,
    "read_strength_bias": 4,  # With this and the erase bias, fewer seeds fail at length 120.
    "erase_bias": 2,
    "sharpness_bias": 1,  # Or the weightings blur before they have learned to move.
    "head_gain": 0.3,  # The biases, not the random weights, decide how heads start.
    "forget_bias": -4,  # An LSTM that counts steps is lost at lengths that it has not seen.
    "clip": 1,  # With a limit of 10, convergence takes a third longer.
    "hold": 0.6,
    "restart_after": 9_000,  # Nearly every seed has learned by then; the rest stay near 60 bits.
    "restart_above": 10,
}
NTM_FF = {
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
}
DNC_LSTM = few_rows(32) | {"write_amount_bias": -2}  # Or some seeds write while they answer, and use up their rows.
LSTM = {"layers": 5, "learning_rate": 0.02, "forget_bias": 3, "curriculum": 9000, "hold": 0.3}
PAPER = {"ntm-ff": (1, 1, 100, 1e-4), "ntm-lstm": (1, 1, 100, 1e-4), "lstm": (0, 3, 256, 3e-5)}


@register
class Copy(Task):
    name = "copy"
    inputs, outputs, data_bits = BITS + 1, BITS, BITS
    input_names = {DELIMITER: "delimiter"}
    phases = ("input", "delimiter", "output")
    training_sizes = {"length": (1, 20)}
    test_sizes = {"length": (10, 20, 30, 50, 80, 120)}
    truth_dims = {"vectors": ("item", "bit")}
    corruptions = ("item",)
    recipes = {
        "default": {
            "ntm-lstm": SHARED | NTM_LSTM,
            "ntm-ff": SHARED | NTM_FF,
            **dncs(SHARED, lstm=DNC_LSTM),
            **baselines(SHARED | LSTM, 3, 256),
        },
        "paper": from_paper(PAPER),
    }
    paper_parameters = {"ntm-ff": 17_162, "ntm-lstm": 67_561, "lstm": 1_352_969}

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
