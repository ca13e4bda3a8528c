"""Edits: the form in which an intervention reaches a run, on any engine."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Protocol

import torch
from torch import Tensor

from ntm_probe.errors import ProbeError
from ntm_probe.models.hooks import HookPoint
lazy from ntm_probe.models.machine import Machine
lazy from ntm_probe.tasks import Episodes

TOLERANCE = 1e-3  # How far from 1 the sum of a distribution may be.


@dataclass(frozen=True, eq=False)
class Edit:
    """A change to one hook point, at the episodes and steps where `when` [episode, step] is true.

    It is `value * scale + offset`, which the fused kernel applies without stopping; both have the axes
    [episode, step, *value], any of which may have size 1. With an orthonormal `basis` [direction, *value], only the
    part of that change that lies along those directions is made. Or it is `function(value, step)`, on all episodes at
    once, which cuts a fused run at that step. `when` stays on the CPU.
    """

    hook: str
    when: Tensor
    scale: Tensor | None = None
    offset: Tensor | None = None
    function: Callable[[Tensor, int], Tensor] | None = None
    basis: Tensor | None = None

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
            if self.basis is not None:
                edited = value + project(edited - value, self.basis.to(value))
        chosen = self.when[:, step].to(value.device).view(-1, *[1] * (value.ndim - 1))
        return torch.where(chosen, edited.to(value), value)


class Intervenes(Protocol):
    """What a model needs of an intervention."""

    def edits(self, model: Machine, episodes: Episodes, intact: Callable[[str], Tensor]) -> Sequence[Edit]:
        """The edits that carry it out. `intact(hook)` is the hook point's trace in a run with no interventions."""


@dataclass(frozen=True, eq=False)
class AtStart:
    """`value * scale + offset` [episode, *value] at step 0, without the checks and copies that a user's value needs."""

    hook: str
    scale: float
    offset: Tensor

    def edits(self, model: Machine, episodes: Episodes, intact: object = None) -> list[Edit]:
        when = torch.from_numpy(episodes.valid) & (torch.arange(episodes.steps) == 0)
        scale = self.offset.new_full([1] * (self.offset.ndim + 1), self.scale)
        return [Edit(self.hook, when, scale, self.offset[:, None])]


def project(value: Tensor, basis: Tensor) -> Tensor:
    """The part of each value [episode, *shape] that lies along an orthonormal basis [direction, *shape]."""
    directions = basis.reshape(len(basis), -1)
    return (value.reshape(len(value), directions.shape[1]) @ directions.T @ directions).reshape(value.shape)


def hold(hook: str, value: Tensor, when: Tensor) -> Edit:
    """The edit that sets a hook point to the same `value` in every chosen episode and step."""
    return Edit(hook, when, torch.zeros_like(value)[None, None], value[None, None])


def apply_all(edits: Iterable[Edit], point: HookPoint, value: Tensor, step: int) -> Tensor:
    """Applies one hook point's edits in order, and refuses a weighting that has left its range."""
    fired = [edit for edit in edits if edit.when[:, step].any()]
    edited = value
    for edit in fired:
        edited = edit.apply(edited, step)
    if fired and point.is_normalised:
        is_whole = point.range == "distribution"
        broken = ~is_distribution(edited, is_whole) & is_distribution(value, is_whole)
        if broken.any():
            row, total = edited[broken][0].detach(), "1" if is_whole else "at most 1"
            raise ProbeError(
                f"{fired[0].hook} is no longer a {point.range} at step {step}: its sum is {row.sum():.4g} "
                f"and its least value {row.min():.4g}, but they must be {total} and at least 0"
            )
    return edited


def is_distribution(value: Tensor, is_whole: bool = True) -> Tensor:
    """Whether each row along the last axis is one. Unless it `is_whole`, it may sum to less than 1."""
    excess = value.sum(-1) - 1
    return ((excess.abs() if is_whole else excess) <= TOLERANCE) & (value >= 0).all(-1)
