"""Dynamic n-grams (§4.4): predict bits from a 6-gram table that is new in each episode."""

from collections.abc import Mapping

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ntm_probe.registry import register
from ntm_probe.tasks.episodes import Episodes, Phase
from ntm_probe.tasks.recipes import COMMON, baselines, dncs, few_rows, from_paper
from ntm_probe.tasks.task import Arrays, Quantity, Task, invert_item, surprise
from ntm_probe.tasks.twins import keep_first

ORDER = 5  # Bits in a context.
CONTEXTS = 2**ORDER
RECENCY_RATE = 0.3  # Near the best for an average with no counts.

#: The budget, the validation and the stop. `ntm-lstm` and the baselines share them, so that they can be compared.
SHARED = COMMON | {"max_sequences": 25_000, "validation_episodes": 64}  # The excess cost has little noise.
NTM_LSTM = {
    "initial_memory": "learned",  # A context can only be looked up if rows differ from the start.
    "read_gate_bias": 2,  # Both heads start by content, and sharply.
    "write_gate_bias": 2,
    "read_strength_bias": 5,
    "write_strength_bias": 5,
    "square_decay": 0.999,  # The cost never nears 0 here, so gradients keep their size.
}
NTM_FF = {
    "read_heads": 3,  # It has to carry the context itself through memory, as well as the counts.
    "write_heads": 2,  # With one, two contexts often come to share a row, and no gradient parts them again.
    "units": 64,
    "initial_memory": "learned",
    "memory_deviation": 1,
    "read_gate_bias": 4,
    "write_gate_bias": 4,
    "read_strength_bias": 5,
    "write_strength_bias": 5,
    "erase_bias": -3,  # A row that is erased can no longer be found.
    "weight_gain": 0.4,  # Larger weights make the loop through memory chaotic over 200 steps.
    "head_gain": 0.5,
    "clip": 1,
    "converged_below": 0.4,
    "patience": 2,
}
DNC = few_rows(32) | {  # One row for each context.
    "read_content_bias": 3,  # A context is looked up, and not reached by links.
    "allocation_gate_bias": 0,  # A write may as well go to the context's row as to a fresh one.
    "write_strength_bias": 5,
    "forget_bias": 0,
    "max_sequences": 10_000,
}
LSTM = {"learning_rate": 0.005, "forget_bias": 2}
PAPER = {"ntm-ff": (1, 1, 100, 3e-5), "ntm-lstm": (1, 1, 100, 3e-5), "lstm": (0, 3, 128, 1e-4)}


@register
class NGrams(Task):
    """Step t shows bit t. From step 4, when the context is full, the target is bit t + 1."""

    name = "ngrams"
    inputs = outputs = data_bits = 1
    phases = ("context", "output", "end")
    training_sizes = {"length": (200, 200)}
    smallest_sizes = {"length": ORDER + 1}
    test_sizes = {"length": (100, 200, 400)}
    truth_dims = {"table": ("context",), "bits": ("position",)}
    corruptions = ("outcome",)
    on_pages = ("context", "zeros", "ones", "ratio")
    score, score_baseline = "excess_cost", "Bayes"
    solved_below = 1.8  # The paper's best.
    recipes = {
        "default": {
            "ntm-lstm": SHARED | NTM_LSTM,
            "ntm-ff": SHARED | NTM_FF,
            **dncs(SHARED | DNC),
            **baselines(SHARED | LSTM, 3, 128),
        },
        "paper": from_paper(PAPER),
    }
    paper_parameters = {"ntm-ff": 14_656, "ntm-lstm": 61_749, "lstm": 331_905}

    def draw(self, rng: np.random.Generator, length: np.ndarray) -> Arrays:
        table = rng.beta(0.5, 0.5, (len(length), CONTEXTS))
        return self._draw_bits(table, rng.random((length.max(), len(length))), length)

    def resize(self, episodes: Episodes, sizes: Arrays, rng: np.random.Generator) -> Arrays:
        """The same sequence, cut short or carried on from the same table."""
        length, shared = sizes["length"], np.minimum(sizes["length"], episodes.sizes["length"])
        forced = np.where(episodes.truth["bits"], -1.0, 1.0)  # These chances give the old bits from any table.
        chance = keep_first(forced, rng.random((len(length), length.max())), shared)
        return self._draw_bits(episodes.truth["table"], chance.T, length)

    def _draw_bits(self, table: np.ndarray, chance: np.ndarray, length: np.ndarray) -> Arrays:
        """A bit is 1 if its `chance` [position, episode] is below the table's entry for its context."""
        count, every = len(length), np.arange(len(length))
        bits, context = np.zeros(chance.shape, np.int8), np.zeros(count, np.intp)
        for position in range(length.max()):
            bits[position] = chance[position] < (table[every, context] if position >= ORDER else 0.5)
            context = (2 * context + bits[position]) % CONTEXTS
        return {"table": table, "bits": bits.T * (np.arange(length.max()) < length[:, None])}

    def lay_out(self, length: np.ndarray, table: np.ndarray, bits: np.ndarray) -> list[Phase]:
        column = bits[..., None]
        return [
            Phase("context", ORDER - 1, bits=column),
            Phase("output", length - ORDER, bits=column[:, ORDER - 1 :], target=column[:, ORDER:]),
            Phase("end", 1, bits=column[np.arange(len(bits)), length - 1, None]),
        ]

    def corrupt(self, episodes: Episodes, kind: str, rng: np.random.Generator) -> Episodes:
        """Flips the bit a quarter of the way in."""
        return episodes.changed(
            bits=invert_item(episodes.truth["bits"], ORDER + (episodes.sizes["length"] - ORDER) // 4)
        )

    def rows_needed(self, sizes: Mapping[str, int]) -> int:
        return CONTEXTS

    def score_logits(self, episodes: Episodes, logits: np.ndarray) -> Arrays:
        """Adds `excess_cost`, which has the mean of the cost above Bayes with far less noise."""
        return super().score_logits(episodes, logits) | {"excess_cost": excess_cost(episodes, logits).sum(1)}

    def compare_logits(self, episodes: Episodes, logits: np.ndarray) -> Arrays:
        """`late_excess`: how much more a model pays above Bayes in the second half of an episode than in the first."""
        half = np.sign(episodes.scored.cumsum(1) - (episodes.scored.sum(1, keepdims=True) + 1) / 2)
        return {"late_excess": (excess_cost(episodes, logits) * half).sum(1)}

    def probe_targets(self) -> Mapping[str, Quantity]:
        return {
            "zeros": _where_scored(lambda episodes: counts(episodes)[..., 0]),
            "ones": _where_scored(lambda episodes: counts(episodes)[..., 1]),
            "count": _where_scored(lambda episodes: counts(episodes).sum(-1)),
            "log_count": _where_scored(lambda episodes: np.log1p(counts(episodes).sum(-1))),
            "ratio": _where_scored(bayes),
            "context": context_names,
        }

    def probe_baselines(self) -> Mapping[str, Quantity]:
        return {"last_outcome": lambda episodes: recency_average(episodes, 1.0), "recency_average": recency_average}


def contexts(episodes: Episodes) -> np.ndarray:
    """[episode, step]: the last five bits as a number, the newest lowest. It is −1 at steps that are not scored."""
    bits = np.pad(episodes.truth["bits"], [(0, 0), (ORDER - 1, 0)])
    numbers = sliding_window_view(bits, ORDER, axis=1) @ 2 ** np.arange(ORDER)[::-1]
    return np.where(episodes.scored, numbers, -1)


def counts(episodes: Episodes) -> np.ndarray:
    """[episode, step, 2]: how many zeros and ones have followed this step's context so far."""
    context, outcome, every = contexts(episodes), episodes.target[..., 0].astype(np.intp), np.arange(len(episodes))
    table, seen = np.zeros((len(episodes), CONTEXTS + 1, 2), np.int32), np.zeros((*context.shape, 2), np.int32)
    for step in range(episodes.steps):  # Unscored steps use the spare last row, and add nothing to it.
        seen[:, step] = table[every, context[:, step]]
        table[every, context[:, step], outcome[:, step]] += episodes.scored[:, step]
    return seen


def bayes(episodes: Episodes) -> np.ndarray:
    """[episode, step]: the best possible probability that the next bit is 1 (Eq. 10)."""
    seen = counts(episodes)
    return (seen[..., 1] + 0.5) / (seen.sum(-1) + 1)


def excess_cost(episodes: Episodes, logits: np.ndarray) -> np.ndarray:
    """[episode, step]: the KL divergence, in bits, from the Bayes prediction to the model's."""
    one, logit = bayes(episodes), logits[..., 0].astype(np.float64)
    divergence = one * (surprise(logit) + np.log2(one)) + (1 - one) * (surprise(-logit) + np.log2(1 - one))
    return np.where(episodes.scored, divergence, 0)


def context_names(episodes: Episodes) -> np.ndarray:
    """[episode, step]: the context as text, such as "01101"."""
    return np.array([*(f"{context:0{ORDER}b}" for context in range(CONTEXTS)), ""])[contexts(episodes)]


def recency_average(episodes: Episodes, rate: float = RECENCY_RATE) -> np.ndarray:
    """The average outcome of this step's context so far, from ½, with `rate` as the newest outcome's share."""
    context, every = contexts(episodes), np.arange(len(episodes))
    table, average = np.full((len(episodes), CONTEXTS + 1), 0.5), np.zeros(context.shape)
    for step in range(episodes.steps):  # Unscored steps use the spare last entry.
        average[:, step] = table[every, context[:, step]]
        table[every, context[:, step]] += rate * (episodes.target[:, step, 0] - average[:, step])
    return average


def _where_scored(quantity: Quantity) -> Quantity:
    return lambda episodes: np.where(episodes.scored, quantity(episodes), np.nan)
