"""Stack: vectors are pushed and popped in a random order, and each pop gives the newest vector that is left."""

from collections.abc import Mapping

import numpy as np

from ntm_probe.registry import register
from ntm_probe.tasks.episodes import Episodes, Phase
from ntm_probe.tasks.recipes import dncs, few_rows
from ntm_probe.tasks.task import Arrays, Quantity, Task, invert_item, random_bits

BITS = PUSH = 8
POP = 9

DNC = few_rows(16) | {
    "read_content_bias": 1,  # No mode keeps a head's place through the pushes, so it has to find its own row again.
    "read_strength_bias": 10,
    "write_amount_bias": 2,
    "learning_rate": 8e-3,
    "batch": 8,
    "max_sequences": 100_000,
}


@register
class Stack(Task):
    """`moves` has +1 at each push, −1 at each pop, and 0 past the episode's end."""

    name = "stack"
    inputs, outputs, data_bits = BITS + 2, BITS, BITS
    input_names = {PUSH: "push", POP: "pop"}
    phases = ("push", "pop")
    training_sizes = {"pushes": (1, 10)}
    test_sizes = {"pushes": (10, 20, 40, 80)}
    truth_dims = {"vectors": ("item", "bit"), "moves": ("position",)}
    corruptions = ("item",)
    on_pages = ("depth",)
    recipes = {"default": dncs(DNC)}

    def draw(self, rng: np.random.Generator, pushes: np.ndarray) -> Arrays:
        return {"vectors": random_bits(rng, pushes, BITS), "moves": random_moves(rng, pushes)}

    def lay_out(self, pushes: np.ndarray, vectors: np.ndarray, moves: np.ndarray) -> list[Phase]:
        is_push, is_pop, every = moves > 0, moves < 0, np.arange(len(moves))[:, None]
        pushed = vectors[every, is_push.cumsum(1) - 1] * is_push[..., None]
        popped = vectors[every, self.popped_items(moves)] * is_pop[..., None]
        names, flags = np.where(is_push, "push", "pop"), {PUSH: is_push, POP: is_pop}
        return [Phase(names, 2 * pushes, bits=pushed, shown=is_push, channels=flags, target=popped, scored=is_pop)]

    def popped_items(self, moves: np.ndarray) -> np.ndarray:
        """[episode, step]: at each pop, the number of the push whose vector it gives."""
        # At each level of the stack, pushes and pops take turns. So in order of level, a pop follows its own push.
        level = np.where(moves == 0, moves.shape[1], moves.cumsum(1) + (moves < 0))
        order, every = level.argsort(1, kind="stable"), np.arange(len(moves))[:, None]
        items = np.zeros(moves.shape, np.intp)
        items[every, order[:, 1::2]] = ((moves > 0).cumsum(1) - 1)[every, order[:, ::2]]
        return items

    def corrupt(self, episodes: Episodes, kind: str, rng: np.random.Generator) -> Episodes:
        """Inverts the middle item."""
        return episodes.changed(vectors=invert_item(episodes.truth["vectors"], episodes.sizes["pushes"] // 2))

    def rows_needed(self, sizes: Mapping[str, int]) -> int:
        return sizes["pushes"]

    def probe_targets(self) -> Mapping[str, Quantity]:
        """`depth` is the number of vectors that are waiting after each step."""
        return {"depth": lambda episodes: np.where(episodes.valid, episodes.truth["moves"].cumsum(1), np.nan)}


def random_moves(rng: np.random.Generator, pushes: np.ndarray) -> np.ndarray:
    """[episode, step]: as many pops as pushes, with no pop from an empty store. Every such order is equally likely.

    With one pop too many, exactly one rotation of a shuffle stays at 0 or above until its last step: the one that
    starts after the shuffle's first lowest point (the cycle lemma).
    """
    place, count = np.arange(2 * pushes.max() + 1), 2 * pushes[:, None] + 1
    rank = np.where(place < count, rng.random((len(pushes), len(place))), np.inf).argsort(1).argsort(1)
    shuffled = np.where(rank < pushes[:, None], 1, -1) * (place < count)
    start = shuffled.cumsum(1).argmin(1)[:, None] + 1
    moves = np.take_along_axis(shuffled, (start + place) % count, 1) * (place < count - 1)
    return moves[:, :-1].astype(np.int8)
