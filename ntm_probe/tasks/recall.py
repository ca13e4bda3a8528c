"""Associative recall (§4.3): see a list of items, then one of them, and give the item that followed it."""

from collections.abc import Mapping

import numpy as np

from ntm_probe.errors import ProbeError
from ntm_probe.registry import register
from ntm_probe.tasks.episodes import Episodes, Phase
from ntm_probe.tasks.recipes import COMMON, baselines, dncs, few_rows, from_paper
from ntm_probe.tasks.task import Arrays, Task, invert_item, random_bits

BITS = ITEM_FLAG = 6
QUERY_FLAG = 7
PARTS = 3  # Vectors in an item.

#: The budget, the validation and the stop. `ntm-lstm` and the baselines share them, so that they can be compared.
SHARED = COMMON | {"max_sequences": 50_000, "validation_episodes": 256, "converged_below": 0.001, "patience": 5}
NTM_LSTM = {
    "read_gate_bias": 2,  # Reads start by content: with 0, learning takes twice as long.
    "write_gate_bias": -4,  # Writes start by location.
    "erase_bias": -2,
    "head_gain": 0.3,
    "learning_rate": 6e-3,
    "batch": 8,
    "clip": 1,
    "restart_after": 14_000,  # A seed still near 10 bits is guessing among the items, and stays there.
    "restart_above": 4,
}
NTM_FF = {
    "heads": 2,  # With one of each kind, most seeds confuse items in a longer list.
    "read_gate_bias": 2,
    "read_strength_bias": 2,
    "sharpness_bias": 2,  # A sharp match gives a gradient from the start.
    "write_gate_bias": -5,
    "head_gain": 0.3,
    "number_gain": 2,
    "clip": 1,
    "curriculum": 8_000,
    "small_memory": 32,  # Six items nearly fill it, as twenty do a large one.
    "whole_memory_every": 4,
    "restart_after": 14_000,
    "restart_above": 4,
}
DNC = few_rows(32) | {
    "read_content_bias": 1,
    "read_strength_bias": 10,  # With 4, half the seeds or more go on guessing among the items.
    "write_amount_bias": 3,  # Whole writes give whole links.
    "learning_rate": 6e-3,
    "batch": 8,
    "restart_after": 14_000,
    "restart_above": 4,
}
LSTM = {
    "layers": 3,
    "learning_rate": 0.015,
    "forget_bias": 3,
    "curriculum": 15000,
    "weight_decay": 0.01,
    "hold": 0.3,
}
PAPER = {"ntm-ff": (4, 1, 256, 1e-4), "ntm-lstm": (1, 1, 100, 1e-4), "lstm": (0, 3, 256, 1e-4)}


@register
class Recall(Task):
    """`query` is the index of the item that is shown again; the answer is the item after it."""

    name = "recall"
    inputs, outputs, data_bits = BITS + 2, BITS, BITS
    input_names = {ITEM_FLAG: "item", QUERY_FLAG: "query"}
    phases = ("input", "query", "output")
    training_sizes = {"items": (2, 6)}
    smallest_sizes = {"items": 2}
    test_sizes = {"items": (6, 10, 12, 15, 20)}
    truth_dims = {"vectors": ("item", "part", "bit"), "query": ()}
    corruptions = ("query", "item")
    recipes = {
        "default": {
            "ntm-lstm": SHARED | NTM_LSTM,
            "ntm-ff": SHARED | NTM_FF,
            **dncs(SHARED | DNC),
            **baselines(SHARED | LSTM, 3, 256),
        },
        "paper": from_paper(PAPER),
    }
    paper_parameters = {"ntm-ff": 146_845, "ntm-lstm": 70_330, "lstm": 1_344_518}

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

    def resize(self, episodes: Episodes, sizes: Arrays, rng: np.random.Generator) -> Arrays:
        """The query stays too, if its answer is still in the list."""
        truth, query = super().resize(episodes, sizes, rng), episodes.truth["query"]
        return truth | {"query": np.where(query + 1 < sizes["items"], query, truth["query"])}

    def rows_needed(self, sizes: Mapping[str, int]) -> int:
        return sizes["items"] * (PARTS + 1)
