"""A batch of episodes, and how one is put together from phases."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ntm_probe.errors import ProbeError, choose
from ntm_probe.tasks.streams import Stream
from ntm_probe.tasks.twins import checked_sizes
lazy from ntm_probe.tasks.task import Task

PADDING = -1  # The phase of a step past an episode's end.
BY_STEP = ("input", "target", "shown", "scored", "phase")


@dataclass(frozen=True, eq=False, repr=False)
class Episodes:
    """Episodes that start together, padded with zeros to the longest."""

    task: Task
    input: np.ndarray  # [episode, step, input_channel]
    target: np.ndarray  # [episode, step, output_channel]
    shown: np.ndarray  # [episode, step]: the data channels carry bits, and are not just blank
    scored: np.ndarray  # [episode, step]: the step counts in the cost
    phase: np.ndarray  # [episode, step]: an index into task.phases, or PADDING
    sizes: dict[str, np.ndarray]  # each [episode]
    truth: dict[str, np.ndarray]  # each [episode, ...], as task.truth_dims says

    def __post_init__(self) -> None:
        widths = {"input": (self.task.inputs,), "target": (self.task.outputs,), "shown": (), "scored": ()}
        for name, width in widths.items():
            if (shape := getattr(self, name).shape) != (wanted := self.phase.shape + width):
                raise ProbeError(f"the {name} of these {self.task.name} episodes must have shape {wanted}, not {shape}")

    def __len__(self) -> int:
        return len(self.input)

    def __repr__(self) -> str:
        sizes = ", ".join(f"{name} {size.min()} to {size.max()}" for name, size in self.sizes.items())
        return f"<{len(self)} {self.task.name} episodes: {sizes}>"

    def __getitem__(self, which: Any) -> Episodes:
        """Some of the episodes, by index, slice, list or mask. The number of steps stays."""
        which = np.atleast_1d(np.arange(len(self))[which])  # Copies: PyTorch takes no reversed view.
        return replace(
            self,
            **{name: getattr(self, name)[which] for name in BY_STEP},
            sizes={name: size[which] for name, size in self.sizes.items()},
            truth={name: value[which] for name, value in self.truth.items()},
        )

    @property
    def steps(self) -> int:
        return self.input.shape[1]

    @property
    def valid(self) -> np.ndarray:
        """[episode, step]: not padding."""
        return self.phase != PADDING

    def during(self, phase: str) -> np.ndarray:
        """[episode, step]: the step belongs to that phase."""
        return self.phase == self.task.phases.index(choose("phase", phase, self.task.phases))

    def changed(self, **changes: ArrayLike) -> Episodes:
        """These episodes with other sizes or other hidden truth, and the inputs and targets that follow from it.

        A size is one number, or one for each episode. The items that both sizes have room for stay as they are.

        >>> from ntm_probe.tasks import get_task
        >>> get_task("repeat-copy").sample(8, length=3, repeats=7).changed(repeats=4)
        <8 repeat-copy episodes: length 3 to 3, repeats 4 to 4>
        """
        known = {
            choose("size or hidden truth", name, [*self.sizes, *self.truth]): value for name, value in changes.items()
        }
        resized = {name: value for name, value in known.items() if name in self.sizes}
        sizes, truth = self.sizes, self.truth
        if resized:
            sizes = checked_sizes(self, resized)
            truth = self.task.resize(self, sizes, Stream.CORRUPTION.rng(1))
        return self.task.build(sizes, truth | {name: np.asarray(known[name]) for name in truth if name in known})

    def window(self, start: np.ndarray, stop: np.ndarray | None = None) -> Episodes:
        """Each episode's steps from its own `start` to its own `stop`, moved to step 0. Sizes and truth stay."""
        lengths = self.valid.sum(1)
        stop = lengths if stop is None else np.minimum(stop, lengths)
        step = start[:, None] + np.arange(max((stop - start).max(), 1))
        return self.gathered(np.arange(len(self))[:, None], step, step < stop[:, None])

    def gathered(self, episode: np.ndarray, step: np.ndarray, valid: np.ndarray) -> Episodes:
        """These episodes with each step taken from another `episode` and `step`. It is padding where not `valid`."""
        place = np.where(valid, episode * self.steps + step, 0)
        parts = {}
        for name in BY_STEP:
            values = getattr(self, name)
            parts[name] = values.reshape(-1, *values.shape[2:]).take(place, 0)
            parts[name][~valid] = PADDING if name == "phase" else 0
        return replace(self, **parts)


@dataclass(frozen=True)
class Phase:
    """Consecutive steps of each episode. Arrays broadcast to [episode, step, ...], and are cut to `steps`."""

    name: str | np.ndarray  # or a name for each step, where phases take turns
    steps: np.ndarray | int  # [episode]
    bits: np.ndarray | None = None  # for the first input channels
    channels: Mapping[int, ArrayLike] | None = None  # other input channels, by number
    target: np.ndarray | None = None  # for the first output channels; a phase with a target is scored
    shown: ArrayLike = True  # which steps have bits, if not all
    scored: ArrayLike = True  # which steps count in the cost, if not all


def join(task: Task, phases: list[Phase], sizes: dict[str, np.ndarray], truth: dict[str, np.ndarray]) -> Episodes:
    """Lays the phases end to end, each episode at its own pace."""
    count = len(next(iter(sizes.values())))
    durations = np.array([np.broadcast_to(phase.steps, count) for phase in phases])
    starts = durations.cumsum(0) - durations
    shape = count, int(durations.sum(0).max())
    inputs, targets = (np.zeros((*shape, width), np.float32) for width in (task.inputs, task.outputs))
    shown, scored, codes = np.zeros(shape, bool), np.zeros(shape, bool), np.full(shape, PADDING, np.int8)

    for phase, start, duration in zip(phases, starts, durations, strict=True):
        episode, within = np.nonzero(np.arange(duration.max()) < duration[:, None])
        step = start[episode] + within
        names, which = np.unique(_pick(phase.name, episode, within), return_inverse=True)
        codes[episode, step] = np.array([task.phases.index(choose("phase", str(name), task.phases)) for name in names])[
            which
        ]
        if phase.bits is not None:
            inputs[episode, step, : phase.bits.shape[-1]] = _pick(phase.bits, episode, within)
            shown[episode, step] = _pick(phase.shown, episode, within)
        for channel, values in (phase.channels or {}).items():
            inputs[episode, step, channel] = _pick(values, episode, within)
        if phase.target is not None:
            targets[episode, step, : phase.target.shape[-1]] = _pick(phase.target, episode, within)
            scored[episode, step] = _pick(phase.scored, episode, within)
    return Episodes(task, inputs, targets, shown, scored, codes, sizes, truth)


def concatenate(batches: Sequence[Episodes]) -> Episodes:
    """Batches of one task as one, padded to the longest."""

    def joined(parts: list[np.ndarray], blank: int = 0) -> np.ndarray:
        shape = np.max([part.shape for part in parts], 0)
        widths = ([(0, 0), *((0, shape[axis] - part.shape[axis]) for axis in range(1, part.ndim))] for part in parts)
        return np.concatenate([np.pad(*one, constant_values=blank) for one in zip(parts, widths, strict=True)])

    first = batches[0]
    by_step: dict[str, Any] = {
        name: joined([getattr(one, name) for one in batches], PADDING if name == "phase" else 0) for name in BY_STEP
    }
    return replace(
        first,
        **by_step,
        sizes={name: joined([one.sizes[name] for one in batches]) for name in first.sizes},
        truth={name: joined([one.truth[name] for one in batches]) for name in first.truth},
    )


def _pick(values: ArrayLike, episode: np.ndarray, step: np.ndarray) -> np.ndarray:
    values = np.atleast_2d(values)
    return values[episode if values.shape[0] > 1 else 0, step if values.shape[1] > 1 else 0]
