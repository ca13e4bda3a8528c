"""Bit strings in which one context has a chosen series of outcomes, at chosen times.

A string is a row of equal slots. A slot may end in the context, which is a visit, and the next bit is then its outcome.
The context occurs nowhere else, and the other bits are random. So each string is an episode like any other.
"""

from functools import cache

import numpy as np

from ntm_probe.tasks.ngrams import CONTEXTS, ORDER
from ntm_probe.tasks.streams import Stream

SLOT = ORDER + 3

#: The outcome of each slot's visit; a dot is no visit. `a` and `b` are opposite bits, which swap between episodes.
HISTORIES = {
    "all zeros": ".00000000",
    "all ones": ".11111111",
    "zeros last": ".11110000",
    "ones last": ".00001111",
    "zeros inside": ".11000011",
    "ones inside": ".00111100",
    "early (1, 1) + 0": "ab0......",
    "early (1, 1) + 1": "ab1......",
    "(1, 1) + 0": "......ab0",
    "(1, 1) + 1": "......ab1",
    "(4, 4) + 0": "abbaabab0",
    "(4, 4) + 1": "abbaabab1",
    "host": "...ab....",
}
#: The Bayes estimator's prediction after each. Of `a` and `b`, one is a 1.
BAYES = {
    name: (outcomes.count("1") + outcomes.count("a") + 0.5) / (len(outcomes.replace(".", "")) + 1)
    for name, outcomes in HISTORIES.items()
}
#: A row that holds its last dozen outcomes is a counter in all of the above.
LONG_HISTORIES = {
    "all zeros": "0" * 20,
    "all ones": "1" * 20,
    "zeros last": "1" * 10 + "0" * 10,
    "ones last": "0" * 10 + "1" * 10,
    "host": "." * 9 + "ab" + "." * 9,
}

NEXT = (2 * np.arange(CONTEXTS)[:, None] + [0, 1]) % CONTEXTS  # [context, bit]: the context that follows.


@cache
def histories(series: tuple[str, ...], count: int) -> np.ndarray:
    """Bits [history, episode, step]. An episode's histories share a context and, where they can, their other bits.

    After the slots of `series` come an empty slot, and a last visit, whose prediction is read.
    """
    rng = Stream.ANALYSIS.rng(0, 1)
    contexts = np.resize(rng.permutation(np.arange(1, CONTEXTS - 1)), count)  # 00000 and 11111 follow themselves.
    wishes = rng.integers(2, size=(count, SLOT * (len(series[0]) + 2)))
    letters = [str.maketrans("ab", "01"), str.maketrans("ab", "10")]
    return np.array(
        [
            [_spell(contexts[n], outcomes.translate(letters[n % 2]), wishes[n]) for n in range(count)]
            for outcomes in series
        ]
    )


def _spell(context: int, outcomes: str, wishes: np.ndarray) -> list[int]:
    """The bits with just these visits and outcomes, taking each bit from `wishes` wherever that is possible."""
    is_context = np.arange(CONTEXTS) == context
    allowed = np.tile(~is_context, (len(wishes), 1))  # [step, the last five bits]
    allowed[-1] = is_context
    for slot, outcome in enumerate(outcomes, 1):
        if outcome != ".":
            allowed[slot * SLOT - 1] = is_context
            allowed[slot * SLOT] &= np.arange(CONTEXTS) % 2 == int(outcome)
    for step in reversed(range(len(wishes) - 1)):  # Keep only what has a way on to the end.
        allowed[step] &= allowed[step + 1, NEXT].any(-1)
    bits, last = [], 0
    for step, wish in enumerate(wishes):
        bits.append(wish if allowed[step, NEXT[last, wish]] else 1 - wish)
        last = NEXT[last, bits[-1]]
    return bits
