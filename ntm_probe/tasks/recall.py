"""Associative recall (§4.3): see a list of items, then one of them, and give the item that followed it."""

from collections.abc import Mapping

import numpy as np

from ntm_probe.errors import ProbeError
from ntm_probe.tasks.episodes import Episodes, Phase
from ntm_probe.tasks.task import Arrays, Task, invert_item, random_bits

BITS = ITEM_FLAG = 6
QUERY_FLAG = 7
PARTS = 3  # Vectors in an item.


class Recall(Task):
    """`query` is the index of the item that is shown again; the answer is the item after it."""

    name = "recall"
    inputs, outputs, data_bits = BITS + 2, BITS, BITS
    phases = ("input", "query", "output")
    training_sizes = {"items": (2, 6)}
    smallest_sizes = {"items": 2}
    test_sizes = {"items": (6, 10, 12, 15, 20)}
    truth_dims = {"vectors": ("item", "part", "bit"), "query": ()}
    corruptions = ("query", "item")

    def draw(self, rng: np.random.Generator, items: np.ndarray) -> Arrays:
        return {"vectors": random_bits(rng, items, PARTS, BITS), "query": rng.integers(0, items - 1)}

    def lay_out(self, items: np.ndarray, vectors: np.ndarray, query: np.ndarray) -> list[Phase]:
        every = np.arange(len(items))
        after_flags = np.insert(vectors, 0, 0, axis=2).reshape(len(items), -1, BITS)
        is_flag = np.arange(after_flags.shape[1]) % (PARTS + 1) == 0
        return [
            Phase("input", items * (PARTS + 1), bits=after_flags, shown=~is_flag, channels={ITEM_FLAG: is_flag}),
            Phase("query", 1, channels={QUERY_FLAG: 1}),
            Phase("query", PARTS, bits=vectors[every, query]),
            Phase("query", 1, channels={QUERY_FLAG: 1}),
            Phase("output", PARTS, target=vectors[every, query + 1]),
        ]

    def corrupt(self, episodes: Episodes, kind: str, rng: np.random.Generator) -> Episodes:
        """`query` asks about another item; `item` inverts the answer."""
        items, query = episodes.sizes["items"], episodes.truth["query"]
        if kind == "item":
            return episodes.changed(vectors=invert_item(episodes.truth["vectors"], query + 1))
        if items.min() < 3:
            raise ProbeError("another query needs at least 3 items; an episode of 2 has only one possible query")
        return episodes.changed(query=(query + rng.integers(1, items - 1)) % (items - 1))

    def rows_needed(self, sizes: Mapping[str, int]) -> int:
        return sizes["items"] * (PARTS + 1)
