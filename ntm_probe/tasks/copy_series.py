"""Copy series: several copy problems in a row, in a memory so small that its rows must be used again."""

from collections.abc import Mapping

import numpy as np

from ntm_probe.registry import register
from ntm_probe.tasks.episodes import Episodes, Phase
from ntm_probe.tasks.recipes import dncs
from ntm_probe.tasks.task import Arrays, Quantity, Task, random_bits
from ntm_probe.tasks.twins import keep_first

BITS = DELIMITER = 8

DNC = {"allocation_gate_bias": 2, "free_gate_bias": -2}  # Freeing has to be learned, so its gate starts less shut.


@register
class CopySeries(Task):
    """Each problem has from 1 to `longest` vectors. `lengths` is 0 for the problems past an episode's last."""

    name = "copy-series"
    inputs, outputs, data_bits = BITS + 1, BITS, BITS
    input_names = {DELIMITER: "delimiter"}
    phases = ("input", "delimiter", "output")
    training_sizes = {"problems": (1, 4), "longest": (5, 5)}
    test_sizes = {"problems": (4, 8, 12, 20)}
    truth_dims = {"vectors": ("problem", "item", "bit"), "lengths": ("problem",)}
    corruptions = ("item",)
    locations = 10
    on_pages = ("problem",)
    recipes = {"default": dncs(DNC)}

    def draw(self, rng: np.random.Generator, problems: np.ndarray, longest: np.ndarray) -> Arrays:
        shape = len(problems), problems.max()
        lengths = rng.integers(1, longest[:, None] + 1, shape) * (np.arange(shape[1]) < problems[:, None])
        return {"vectors": random_bits(rng, lengths.ravel(), BITS).reshape(*shape, -1, BITS), "lengths": lengths}

    def lay_out(
        self, problems: np.ndarray, longest: np.ndarray, vectors: np.ndarray, lengths: np.ndarray
    ) -> list[Phase]:
        phases = []
        for problem, length in enumerate(lengths.T):
            phases += [
                Phase("input", length, bits=vectors[:, problem]),
                Phase("delimiter", np.minimum(length, 1), channels={DELIMITER: 1}),
                Phase("output", length, target=vectors[:, problem]),
            ]
        return phases

    def corrupt(self, episodes: Episodes, kind: str, rng: np.random.Generator) -> Episodes:
        """Inverts the first item of the first problem, the one item that every episode has at the same step."""
        vectors = episodes.truth["vectors"].copy()
        vectors[:, 0, 0] ^= 1
        return episodes.changed(vectors=vectors)

    def resize(self, episodes: Episodes, sizes: Arrays, rng: np.random.Generator) -> Arrays:
        """The problems that both have stay, cut to the new `longest`."""
        old, shared = episodes.truth, np.minimum(sizes["problems"], episodes.sizes["problems"])
        lengths = keep_first(old["lengths"], self.draw(rng, **sizes)["lengths"], shared)
        lengths = np.minimum(lengths, sizes["longest"][:, None])
        vectors = np.zeros((*lengths.shape, lengths.max(), BITS), np.int8)
        for problem, length in enumerate(lengths.T):
            items = random_bits(rng, length, BITS)
            if problem < old["lengths"].shape[1]:
                items = keep_first(old["vectors"][:, problem], items, np.minimum(length, old["lengths"][:, problem]))
            vectors[:, problem, : items.shape[1]] = items
        return {"vectors": vectors, "lengths": lengths}

    def rows_needed(self, sizes: Mapping[str, int]) -> int:
        return sizes["longest"]

    def probe_targets(self) -> Mapping[str, Quantity]:
        return {"problem": problem_numbers}


def problem_numbers(episodes: Episodes) -> np.ndarray:
    """[episode, step]: the problem, counted from 0, that each step belongs to."""
    is_input = episodes.during("input")
    begins = is_input & ~np.pad(is_input, [(0, 0), (1, 0)])[:, :-1]
    return np.where(episodes.valid, begins.cumsum(1) - 1, np.nan)
