"""Priority sort (§4.5): see vectors with priorities, then give the highest ones back, highest first."""

from collections.abc import Mapping

import numpy as np

from ntm_probe.errors import ProbeError
from ntm_probe.tasks.episodes import Episodes, Phase
from ntm_probe.tasks.task import Arrays, Size, Task, random_bits

BITS = PRIORITY = 8
DELIMITER = 9


class Sort(Task):
    name = "sort"
    inputs, outputs, data_bits = BITS + 2, BITS, BITS
    phases = ("input", "delimiter", "output")
    training_sizes = {"items": (20, 20), "top": (16, 16)}
    test_sizes = {"items": (20, 25, 30, 40)}
    truth_dims = {"vectors": ("item", "bit"), "priorities": ("item",)}
    corruptions = ("priorities",)
    solved_below = 18.1  # The paper's best.

    def size_ranges(self, sizes: Mapping[str, Size]) -> dict[str, tuple[int, int]]:
        """When `top` is left out and there are fewer than 16 items, all of them are asked for."""
        ranges = super().size_ranges(sizes)
        fewest, top = ranges["items"][0], ranges["top"][1]
        if top > fewest and "top" in (name.strip().lower() for name in sizes):
            raise ProbeError(f"top must be at most items, but top is {top} and items is {fewest}")
        return ranges if top <= fewest else ranges | {"top": (fewest, fewest)}

    def draw(self, rng: np.random.Generator, items: np.ndarray, top: np.ndarray) -> Arrays:
        priorities = rng.uniform(-1, 1, (len(items), items.max())).astype(np.float32)
        priorities[np.arange(items.max()) >= items[:, None]] = 0
        return {"vectors": random_bits(rng, items, BITS), "priorities": priorities}

    def lay_out(self, items: np.ndarray, top: np.ndarray, vectors: np.ndarray, priorities: np.ndarray) -> list[Phase]:
        return [
            Phase("input", items, bits=vectors, channels={PRIORITY: priorities}),
            Phase("delimiter", 1, channels={DELIMITER: 1}),
            Phase("output", top, target=vectors[np.arange(len(items))[:, None], ranking(priorities, items)]),
        ]

    def corrupt(self, episodes: Episodes, kind: str, rng: np.random.Generator) -> Episodes:
        """Swaps the highest priority with the one half way down."""
        priorities, items = episodes.truth["priorities"].copy(), episodes.sizes["items"]
        every, order = np.arange(len(items)), ranking(priorities, items)
        first, middle = (every, order[:, 0]), (every, order[every, items // 2])
        priorities[first], priorities[middle] = priorities[middle], priorities[first]
        return episodes.changed(priorities=priorities)

    def rows_needed(self, sizes: Mapping[str, int]) -> int:
        return sizes["items"]


def ranking(priorities: np.ndarray, items: np.ndarray) -> np.ndarray:
    """[episode, rank]: each episode's items from the highest priority down, then its padding."""
    is_item = np.arange(priorities.shape[1]) < items[:, None]
    return np.where(is_item, -priorities, np.inf).argsort(1, kind="stable")
