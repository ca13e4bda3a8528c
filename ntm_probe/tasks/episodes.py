"""A batch of episodes, and how one is put together from phases."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from ntm_probe.errors import ProbeError, choose

if TYPE_CHECKING:
    from ntm_probe.tasks.task import Task

PADDING = -1  # The phase of a step past an episode's end.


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
            **{name: getattr(self, name)[which] for name in ("input", "target", "shown", "scored", "phase")},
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

    def changed(self, **truth: np.ndarray) -> Episodes:
        """These episodes with other hidden truth, and the inputs and targets that follow from it."""
        known = {choose("hidden truth", name, self.truth): value for name, value in truth.items()}
        return self.task.build(self.sizes, self.truth | known)


@dataclass(frozen=True)
class Phase:
    """Consecutive steps of each episode. Arrays broadcast to [episode, step, ...], and are cut to `steps`."""

    name: str | np.ndarray  # or a name for each step, where phases take turns
    steps: np.ndarray | int  # [episode]
    bits: np.ndarray | None = None  # for the first input channels
    channels: dict[int, ArrayLike] | None = None  # other input channels, by number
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


def _pick(values: ArrayLike, episode: np.ndarray, step: np.ndarray) -> np.ndarray:
    values = np.atleast_2d(values)
    return values[episode if values.shape[0] > 1 else 0, step if values.shape[1] > 1 else 0]
