"""What every task has: sizes, sampling, corrupted twins and scores."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from numbers import Integral
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from ntm_probe.errors import ProbeError, choose
from ntm_probe.resources import check_memory
from ntm_probe.tasks.episodes import Episodes, Phase, join
from ntm_probe.tasks.logits import read_logits
from ntm_probe.tasks.recipes import Recipe
from ntm_probe.tasks.streams import Stream
from ntm_probe.tasks.twins import resized_truth

Size = int | tuple[int, int]  # One size, or an inclusive range to draw from.
Arrays = dict[str, np.ndarray]
Quantity = Callable[[Episodes], np.ndarray]  # [episode, step, ...]: NaN, or empty text, where it has no value.

MAX_STEPS = 100_000  # In one episode.
MAX_TOTAL_STEPS = 50_000_000  # In one batch.


class Task(ABC):
    """A family of episodes. A subclass says how to `draw` their hidden truth, and how to `lay_out` the steps."""

    registered_as: ClassVar[str] = "task"

    name: str
    inputs: int
    outputs: int
    data_bits: int  # The first input channels. The others carry flags and numbers.
    input_names: Mapping[int, str] = {}  # By channel, for those that are not data bits.
    output_names: Mapping[int, str] = {}
    phases: tuple[str, ...]
    training_sizes: Mapping[str, tuple[int, int]]  # Inclusive ranges.
    truth_dims: Mapping[str, tuple[str, ...]] = {}  # The names of each hidden truth's axes, after `episode`.
    smallest_sizes: Mapping[str, int] = {}  # Where that is not 1.
    test_sizes: Mapping[str, tuple[int, ...]] = {}  # The usual sizes for a study of generalisation.
    corruptions: tuple[str, ...] = ()  # The kinds that `corrupt` knows; the first is the default.
    on_pages: tuple[str, ...] = ()  # The probe targets that a page shows beside each step.
    score: str = "cost"  # The measure that decides whether a seed is solved,
    score_baseline: str = ""  # the name of the predictor above whose cost it is measured, if there is one,
    solved_below: float = 1.0  # and its bar, in bits.
    locations: int | None = None  # The size of memory that the task is meant for, in every recipe.
    recipes: Mapping[str, Mapping[str, Recipe]] = {}  # By name and then by model, where "*" is any other model.
    paper_parameters: Mapping[str, int] = {}  # How many each model has in the paper.

    @abstractmethod
    def draw(self, rng: np.random.Generator, *args: Any, **sizes: Any) -> Arrays:
        """The hidden truth of episodes of these sizes, each an array [episode]."""

    @abstractmethod
    def lay_out(self, *args: Any, **sizes_and_truth: Any) -> list[Phase]:
        """The phases of the episodes with these sizes and this hidden truth."""

    def corrupt(self, episodes: Episodes, kind: str, rng: np.random.Generator) -> Episodes:
        """Twins of `episodes` that differ in one thing, which changes the right answer."""
        raise ProbeError(f"task {self.name!r} has no corruption {kind!r}")

    def resize(self, episodes: Episodes, sizes: Arrays, rng: np.random.Generator) -> Arrays:
        """The hidden truth of twins that have other sizes, and are otherwise as like `episodes` as they can be.

        By default, if the change leaves what `draw` gives alone, all of the truth is kept. Otherwise it is drawn again,
        but a truth whose first dimension is `item` keeps the items that both have.
        """
        return resized_truth(episodes, sizes, rng)

    def __repr__(self) -> str:
        return f"<task {self.name}>"

    def sample(self, count: int, seed: int = 0, **sizes: Size) -> Episodes:
        """Episodes that no training run has seen. A size that is left out is drawn from the training range.

        >>> from ntm_probe.tasks import get_task
        >>> get_task("copy").sample(64, seed=1, length=50).input.shape
        (64, 101, 9)
        """
        return self.generate(Stream.ANALYSIS.rng(seed), count, sizes)

    def generate(self, rng: np.random.Generator, count: int, sizes: Mapping[str, Size], batch: int = 1) -> Episodes:
        """Episodes from `rng`, in which each run of `batch` episodes shares its sizes."""
        ranges = self.size_ranges(sizes)
        if not isinstance(count, Integral) or count < 1:
            raise ProbeError(f"the number of episodes must be a whole number from 1 up, not {count!r}")
        self.check_batch(count, highest(ranges))
        drawn = self.draw_sizes(rng, ranges, -(-count // batch))
        drawn = {name: values.repeat(batch)[:count] for name, values in drawn.items()}
        return self.build(drawn, self.draw(rng, **drawn))

    def draw_sizes(self, rng: np.random.Generator, ranges: Mapping[str, tuple[int, int]], count: int) -> Arrays:
        """Each size on its own, evenly over its range. A task in which one size limits another changes this."""
        return {name: rng.integers(low, high + 1, count) for name, (low, high) in ranges.items()}

    def check_batch(self, count: int, sizes: Mapping[str, int]) -> None:
        """Refuses a batch that is too large to lay out."""
        total = int(count) * self.most_steps(sizes)
        if total > MAX_TOTAL_STEPS:
            raise ProbeError(f"{count:,} such episodes have {total:,} steps in all; the limit is {MAX_TOTAL_STEPS:,}")
        each = 60 + 4 * (self.inputs + self.outputs)  # Bytes in a step, with the indices that lay it out.
        check_memory(total * each, f"drawing {count:,} such episodes", "draw fewer at a time")

    def build(self, sizes: Arrays, truth: Arrays) -> Episodes:
        """The episodes with exactly these sizes and this hidden truth."""
        return join(self, self.lay_out(**sizes, **truth), sizes, truth)

    @property
    def attrs(self) -> dict[str, Any]:
        """What a trace says of its task: its name, and each channel's."""
        inputs = [
            f"bit {channel}" if channel < self.data_bits else f"channel {channel}" for channel in range(self.inputs)
        ]
        return {
            "task": self.name,
            "input_names": [self.input_names.get(channel, name) for channel, name in enumerate(inputs)],
            "output_names": [self.output_names.get(channel, f"bit {channel}") for channel in range(self.outputs)],
        }

    @property
    def largest_sizes(self) -> dict[str, int]:
        """The top of each training range."""
        return highest(self.training_sizes)

    def size_ranges(self, sizes: Mapping[str, Size]) -> dict[str, tuple[int, int]]:
        """Every size of the task as a checked, inclusive range."""
        ranges = dict(self.training_sizes)
        for given, size in sizes.items():
            name = choose(f"{self.name} size", given, self.training_sizes)
            low, high = size if isinstance(size, tuple) else (size, size)
            least = self.smallest_sizes.get(name, 1)
            if not (isinstance(low, Integral) and isinstance(high, Integral) and least <= low <= high <= MAX_STEPS):
                raise ProbeError(f"{name} must be a whole number from {least} to {MAX_STEPS:,}, not {size!r}")
            ranges[name] = int(low), int(high)
        return ranges

    def most_steps(self, sizes: Mapping[str, int]) -> int:
        """The number of steps in an episode of these sizes."""
        arrays = {name: np.array([size]) for name, size in sizes.items()}
        if np.prod(list(sizes.values()), dtype=float) > 20 * MAX_STEPS:  # Even to lay it out would take long.
            raise ProbeError(f"an episode of sizes {dict(sizes)} is past the limit of {MAX_STEPS:,} steps")
        phases = self.lay_out(**arrays, **self.draw(np.random.default_rng(0), **arrays))
        steps = sum(int(np.max(phase.steps)) for phase in phases)
        if steps > MAX_STEPS:
            raise ProbeError(f"an episode of sizes {dict(sizes)} has {steps:,} steps; the limit is {MAX_STEPS:,}")
        return steps

    def rows_needed(self, sizes: Mapping[str, int]) -> int:
        """How many memory locations the plainest algorithm fills in an episode of these sizes."""
        return 1

    def measure(self, episodes: Episodes, logits: ArrayLike) -> Arrays:
        """Each episode's scores, from logits [episode, step, output_channel]. An xarray is read by its labels.

        `cost` is in bits. `first_error` counts scored steps from 0, and is NaN where there is no error.
        """
        return self.score_logits(episodes, read_logits(episodes, logits))

    def diagnose(self, episodes: Episodes, logits: ArrayLike) -> Arrays:
        """Further scores of each episode, too costly to take during training."""
        return self.diagnose_logits(episodes, read_logits(episodes, logits))

    def score_logits(self, episodes: Episodes, logits: np.ndarray) -> Arrays:
        """`measure` without its checks, for logits that come straight from a model. A subclass adds its scores here."""
        scored = episodes.scored
        margin = np.where(episodes.target > 0.5, logits, -logits)[scored].astype(np.float64)
        cost, wrong = np.zeros(scored.shape), np.zeros(scored.shape)
        cost[scored] = surprise(margin).sum(-1)
        wrong[scored] = (~(margin > 0)).sum(-1)  # So a NaN, or a probability of exactly ½, is wrong.
        exact = ~wrong.any(1)
        place = np.take_along_axis(scored.cumsum(1) - 1, (wrong > 0).argmax(1)[:, None], 1)[:, 0]
        return {
            "cost": cost.sum(1),
            "wrong_bits": wrong.sum(1),
            "exact": exact.astype(np.float64),
            "first_error": np.where(exact, np.nan, place),
        }

    def diagnose_logits(self, episodes: Episodes, logits: np.ndarray) -> Arrays:
        """`diagnose` without its checks."""
        return {}

    def compare_logits(self, episodes: Episodes, logits: np.ndarray) -> Arrays:
        """Further scores of each episode, for the claims that compare models."""
        return {}

    def probe_targets(self) -> Mapping[str, Quantity]:
        """What a probe can look for, beside the step, the phase, the target and the sizes. Text is a category."""
        return {}

    def probe_baselines(self) -> Mapping[str, Quantity]:
        """Cheap summaries of the input, which a probe has to beat."""
        return {}

    def fingerprint(self) -> str:
        """A digest of some episodes and their scores. A recording keeps it, and so can tell if its task has changed."""
        episodes = self.sample(64)
        score = self.score_logits(episodes, 4 * episodes.target - 3)[self.score]
        ranges, digest = np.array(list(self.training_sizes.values())), hashlib.sha256()
        for part in ranges, episodes.input, episodes.target, episodes.shown, episodes.scored, score:
            digest.update(np.rint(100.0 * part).astype("<i8").tobytes())  # Machines differ in the last digits.
        return digest.hexdigest()[:16]


def highest(ranges: Mapping[str, tuple[int, int]]) -> dict[str, int]:
    """Each size at the top of its range."""
    return {name: high for name, (_, high) in ranges.items()}


def surprise(logits: np.ndarray) -> np.ndarray:
    """−log₂ sigmoid(logits), without overflow."""
    return (np.maximum(-logits, 0) + np.log1p(np.exp(-np.abs(logits)))) / np.log(2)


def random_bits(rng: np.random.Generator, counts: np.ndarray, *shape: int) -> np.ndarray:
    """Fair bits [episode, item, *shape], which are 0 past each episode's count of items."""
    bits = rng.integers(0, 2, (len(counts), counts.max(), *shape), dtype=np.int8)
    bits[np.arange(counts.max()) >= counts[:, None]] = 0
    return bits


def invert_item(bits: np.ndarray, item: np.ndarray) -> np.ndarray:
    """A copy of bits [episode, item, ...] in which one item of each episode has every bit flipped."""
    bits = bits.copy()
    bits[np.arange(len(bits)), item] ^= 1
    return bits
