"""Edits: the form in which an intervention reaches a run, on any engine."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol

import torch
from torch import Tensor

from ntm_probe.errors import ProbeError
from ntm_probe.models.mechanisms import STAY, Removal
from ntm_probe.models.vocabulary import DISTRIBUTIONS

if TYPE_CHECKING:
    from ntm_probe.models.ntm import NTM
    from ntm_probe.tasks import Episodes

TOLERANCE = 1e-3  # How far from 1 the sum of a distribution may be.


@dataclass(frozen=True, eq=False)
class Edit:
    """A change to one hook point, at the episodes and steps where `when` [episode, step] is true.

    It is `value * scale + offset`, which the fused kernel applies without stopping; both have the axes
    [episode, step, *value], any of which may have size 1. Or it is `function(value, step)`, on all episodes at once,
    which cuts a fused run at that step. `when` stays on the CPU.
    """

    hook: str
    when: Tensor
    scale: Tensor | None = None
    offset: Tensor | None = None
    function: Callable[[Tensor, int], Tensor] | None = None

    def apply(self, value: Tensor, step: int) -> Tensor:
        if self.function is not None:
            edited = self.function(value.clone(), step)
            if not isinstance(edited, Tensor) or edited.shape != value.shape:
                got = f"shape {tuple(edited.shape)}" if isinstance(edited, Tensor) else type(edited).__name__
                raise ProbeError(f"a function at {self.hook} must return a tensor {tuple(value.shape)}, not {got}")
        else:
            assert self.scale is not None and self.offset is not None
            scale, offset = (part[:, step if part.shape[1] > 1 else 0].to(value) for part in (self.scale, self.offset))
            edited = value * scale + offset
        chosen = self.when[:, step].to(value.device).view(-1, *[1] * (value.ndim - 1))
        return torch.where(chosen, edited.to(value), value)


class Intervenes(Protocol):
    """What a model needs of an intervention."""

    def edits(self, model: NTM, episodes: Episodes, intact: Callable[[str], Tensor]) -> Sequence[Edit]:
        """The edits that carry it out. `intact(hook)` is the hook point's trace in a run with no interventions."""


def held_values(removal: Removal, shapes: dict[str, tuple[int, ...]]) -> dict[str, Tensor]:
    """The tensors at which a removal holds its hook points."""
    held = {}
    for hook, value in removal.items():
        held[hook] = torch.full(shapes[hook], 0.0 if value == STAY else float(value))
        if value == STAY:
            held[hook][:, shapes[hook][-1] // 2] = 1
    return held


def hold(hook: str, value: Tensor, when: Tensor) -> Edit:
    """The edit that sets a hook point to the same `value` in every chosen episode and step."""
    return Edit(hook, when, torch.zeros_like(value)[None, None], value[None, None])


def apply_all(edits: Iterable[Edit], value: Tensor, step: int) -> Tensor:
    """Applies one hook point's edits in order, and refuses a weighting that is no longer a distribution."""
    fired = [edit for edit in edits if edit.when[:, step].any()]
    edited = value
    for edit in fired:
        edited = edit.apply(edited, step)
    if fired and fired[0].hook in DISTRIBUTIONS:
        broken = ~is_distribution(edited) & is_distribution(value)
        if broken.any():
            row = edited[broken][0].detach()
            raise ProbeError(
                f"{fired[0].hook} is no longer a distribution at step {step}: "
                f"its sum is {row.sum():.4g} and its least value {row.min():.4g}, but they must be 1 and at least 0"
            )
    return edited


def is_distribution(value: Tensor) -> Tensor:
    """Whether each row along the last axis is one."""
    return ((value.sum(-1) - 1).abs() <= TOLERANCE) & (value >= 0).all(-1)
