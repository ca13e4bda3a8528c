"""Priority sort (§4.5): see vectors with priorities, then give the highest ones back, highest first."""

from collections.abc import Mapping

import numpy as np

from ntm_probe.errors import ProbeError
from ntm_probe.registry import register
from ntm_probe.tasks.episodes import Episodes, Phase
from ntm_probe.tasks.recipes import COMMON, baselines, dncs, few_rows, from_paper
from ntm_probe.tasks.task import Arrays, Quantity, Size, Task, random_bits

BITS = PRIORITY = 8
DELIMITER = 9

#: The baselines' budget and validation. The other models change both.
SHARED = COMMON | {"max_sequences": 700_000, "validation_episodes": 256}
#: Most of the cost lies in near ties, and SOAP learns to tell them apart sooner than Adam does.
NTMS = {
    "heads": 3,  # Fewer need more sequences, and stick more often.
    "units": 64,
    "optimiser": "soap",
    "batch": 16,
    "clip": 1,
    "small_memory": 32,  # It halves the time.
    "validation_episodes": 128,
}
NTM_LSTM = NTMS | {
    "read_gate_bias": 3,  # Reads start by content.
    "read_strength_bias": 1,
    "write_gate_bias": -1,  # A write may go by content too, and so strike out the item that was read.
    "write_strength_bias": 3,
    "erase_bias": 1,
    "number_gain": 4,  # Priorities must stand out among the bits.
    "learning_rate": 6e-3,
    "soap_after": 20_000,
    "hold": 0.2,
    "shrink_size": "items",  # A model that only ever sees twenty items relies on that number.
    "whole_memory_every": 8,
    "max_sequences": 250_000,
}
NTM_FF = NTMS | {
    "read_gate_bias": 4,
    "write_gate_bias": -3,
    "sharpness_bias": 1,
    "head_gain": 0.3,
    "number_gain": 6,
    "learning_rate": 4e-3,
    "curriculum": 10_000,  # Sorting a few items gives a gradient that twenty do not.
    "whole_memory_every": 6,
    "max_sequences": 200_000,
}
DNC = few_rows(32) | {
    "read_heads": 2,
    "read_content_bias": 3,
    "write_amount_bias": 2,
    "number_gain": 6,
    "learning_rate": 8e-3,
    "batch": 16,
    "max_sequences": 70_000,
    "validation_episodes": 64,
}
LSTM = {
    "layers": 5,
    "learning_rate": 0.006,
    "batch": 8,
    "forget_bias": 1,
    "number_gain": 6,
    "curriculum": 75000,
    "hold": 0.6,
}
PAPER = {"ntm-ff": (8, 1, 512, 3e-5), "ntm-lstm": (5, 2, 100, 3e-5), "lstm": (0, 3, 128, 3e-5)}


@register
class Sort(Task):
    name = "sort"
    inputs, outputs, data_bits = BITS + 2, BITS, BITS
    input_names = {PRIORITY: "priority", DELIMITER: "delimiter"}
    phases = ("input", "delimiter", "output")
    training_sizes = {"items": (20, 20), "top": (16, 16)}
    test_sizes = {"items": (20, 25, 30, 40)}
    truth_dims = {"vectors": ("item", "bit"), "priorities": ("item",)}
    corruptions = ("priorities",)
    on_pages = ("priority",)
    solved_below = 18.1  # The paper's best.
    recipes = {
        "default": {
            "ntm-lstm": SHARED | NTM_LSTM,
            "ntm-ff": SHARED | NTM_FF,
            **dncs(SHARED | DNC),
            **baselines(SHARED | LSTM, 3, 128),
        },
        "paper": from_paper(PAPER),
    }
    paper_parameters = {"ntm-ff": 508_305, "ntm-lstm": 269_038, "lstm": 384_424}

    def size_ranges(self, sizes: Mapping[str, Size]) -> dict[str, tuple[int, int]]:
        """When `top` is left out and there are fewer than 16 items, all of them are asked for."""
        ranges = super().size_ranges(sizes)
        most, top = ranges["items"][1], ranges["top"][1]
        if top > most and "top" in (name.strip().lower() for name in sizes):
            raise ProbeError(f"top must be at most items, but top is {top} and items is {most}")
        return ranges if top <= most else ranges | {"top": (most, most)}

    def draw_sizes(self, rng: np.random.Generator, ranges: Mapping[str, tuple[int, int]], count: int) -> Arrays:
        sizes = super().draw_sizes(rng, ranges, count)
        return sizes | {"top": np.minimum(sizes["top"], sizes["items"])}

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

    def probe_targets(self) -> Mapping[str, Quantity]:
        return {"priority": priority_at_hand}


def priority_at_hand(episodes: Episodes) -> np.ndarray:
    """[episode, step]: the priority of the item that is being shown, or that is to be given back."""
    priorities, priority = episodes.truth["priorities"], np.full(episodes.valid.shape, np.nan)
    descending = np.take_along_axis(priorities, ranking(priorities, episodes.sizes["items"]), 1)
    place = np.arange(priorities.shape[1])
    priority[episodes.during("input")] = priorities[place < episodes.sizes["items"][:, None]]
    priority[episodes.during("output")] = descending[place < episodes.sizes["top"][:, None]]
    return priority


def ranking(priorities: np.ndarray, items: np.ndarray) -> np.ndarray:
    """[episode, rank]: each episode's items from the highest priority down, then its padding."""
    is_item = np.arange(priorities.shape[1]) < items[:, None]
    return np.where(is_item, -priorities, np.inf).argsort(1, kind="stable")
