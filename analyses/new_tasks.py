"""Five tasks that were written after the first search of `decompile`, to see how it does on a user's own."""

import numpy as np

import ntm_probe
from ntm_probe import Phase
from ntm_probe.tasks.task import Arrays, random_bits

BITS = DELIMITER = 6
OTHER_FLAG = 7


def picked(vectors: np.ndarray, items: np.ndarray) -> np.ndarray:
    """[episode, step, bit]: the vectors at `items` [episode, step]. Steps past an episode's end may name any item."""
    return np.take_along_axis(vectors, items.clip(0, vectors.shape[1] - 1)[..., None], 1)


class OneList(ntm_probe.Task):
    inputs, outputs, data_bits = BITS + 1, BITS, BITS
    input_names = {DELIMITER: "delimiter"}
    phases = ("input", "delimiter", "output")
    training_sizes = {"length": (1, 8)}
    test_sizes = {"length": (8, 16, 24)}

    def draw(self, rng: np.random.Generator, length: np.ndarray) -> Arrays:
        return {"vectors": random_bits(rng, length, BITS)}

    def question_and_answer(
        self, length: np.ndarray, vectors: np.ndarray, steps: np.ndarray, answer: np.ndarray
    ) -> list[Phase]:
        delimiter = Phase("delimiter", 1, channels={DELIMITER: 1})
        return [Phase("input", length, bits=vectors), delimiter, Phase("output", steps, target=answer)]


@ntm_probe.register
class Stutter(OneList):
    """Give each vector back twice: a, b becomes a, a, b, b."""

    name = "stutter"

    def lay_out(self, length: np.ndarray, vectors: np.ndarray) -> list[Phase]:
        return self.question_and_answer(length, vectors, 2 * length, vectors.repeat(2, axis=1))


@ntm_probe.register
class Mirror(OneList):
    """Give the list back forwards and then backwards: a, b becomes a, b, b, a."""

    name = "mirror"

    def lay_out(self, length: np.ndarray, vectors: np.ndarray) -> list[Phase]:
        step = np.arange(2 * length.max())
        items = np.minimum(step, 2 * length[:, None] - 1 - step)
        return self.question_and_answer(length, vectors, 2 * length, picked(vectors, items))


@ntm_probe.register
class Filter(OneList):
    """Give back only the vectors that came with the flag `keep`. The last always does."""

    name = "filter"
    inputs = BITS + 2
    input_names = {DELIMITER: "delimiter", OTHER_FLAG: "keep"}
    training_sizes = {"length": (1, 12)}

    def draw(self, rng: np.random.Generator, length: np.ndarray) -> Arrays:
        item, last = np.arange(length.max()), length[:, None] - 1
        keep = (rng.random((len(length), len(item))) < 0.6) & (item < last) | (item == last)
        return {"vectors": random_bits(rng, length, BITS), "keep": keep}

    def lay_out(self, length: np.ndarray, vectors: np.ndarray, keep: np.ndarray) -> list[Phase]:
        kept = picked(vectors, np.argsort(~keep, axis=1, kind="stable"))
        question = Phase("input", length, bits=vectors, channels={OTHER_FLAG: keep})
        return [question, *self.question_and_answer(length, vectors, keep.sum(1), kept)[1:]]


class TwoLists(OneList):
    inputs = BITS + 2
    input_names = {DELIMITER: "delimiter", OTHER_FLAG: "separator"}
    phases = ("first", "separator", "second", "delimiter", "output")

    def draw(self, rng: np.random.Generator, length: np.ndarray) -> Arrays:
        return {"first": random_bits(rng, length, BITS), "second": random_bits(rng, length, BITS)}

    def lay_out(self, length: np.ndarray, first: np.ndarray, second: np.ndarray) -> list[Phase]:
        return [
            Phase("first", length, bits=first),
            Phase("separator", 1, channels={OTHER_FLAG: 1}),
            Phase("second", length, bits=second),
            Phase("delimiter", 1, channels={DELIMITER: 1}),
            *self.answer(length, first, second),
        ]


@ntm_probe.register
class SwapLists(TwoLists):
    """See two lists, and give back the second and then the first."""

    name = "swap-lists"

    def answer(self, length: np.ndarray, first: np.ndarray, second: np.ndarray) -> list[Phase]:
        return [Phase("output", length, target=second), Phase("output", length, target=first)]


@ntm_probe.register
class XorLists(TwoLists):
    """See two lists, and give the exclusive or of each pair of vectors."""

    name = "xor-lists"

    def answer(self, length: np.ndarray, first: np.ndarray, second: np.ndarray) -> list[Phase]:
        return [Phase("output", length, target=first ^ second)]
