"""Interventions that compute the new value from the old: set, scale, add, noise, or any function."""

import zlib
from collections.abc import Callable
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ntm_probe.errors import ProbeError
from ntm_probe.interventions.base import AtHook, Directed, Intact
from ntm_probe.interventions.site import Site
from ntm_probe.models.edits import Edit
from ntm_probe.models.hooks import HookPoint
from ntm_probe.tasks.streams import Stream


@dataclass(frozen=True, eq=False, repr=False)
class Set(Directed):
    """Replaces the value.

    >>> Set("read_gate", 0, phase="output", step=2)
    Set(hook='read_gate', value=0, step=2, phase='output')
    """

    value: Any

    def edits_at(self, site: Site, intact: Intact) -> list[Edit]:
        return site.replace(site.read(self.value))


@dataclass(frozen=True, eq=False, repr=False)
class Scale(Directed):
    """Multiplies the value."""

    by: Any

    def edits_at(self, site: Site, intact: Intact) -> list[Edit]:
        return site.affine(scale=site.read(self.by, "factor"))


@dataclass(frozen=True, eq=False, repr=False)
class Add(Directed):
    """Adds to the value, as in steering along a direction."""

    value: Any

    def edits_at(self, site: Site, intact: Intact) -> list[Edit]:
        return site.affine(offset=site.read(self.value))


@dataclass(frozen=True, eq=False, repr=False)
class Noise(AtHook):
    """Adds Gaussian noise, which depends only on the seed, the hook point's name, the step and the episode's place.

    A gate or an output is then clipped to its range, and a weighting or a shift is clipped at 0 and normalised.
    """

    deviation: Any
    seed: int = 0

    def edits_at(self, site: Site, intact: Intact) -> list[Edit]:
        deviation = site.read(self.deviation, "deviation")
        if not ((deviation >= 0) & deviation.isfinite()).all():
            raise ProbeError(f"the deviation of noise at {site.hook} must be finite, and 0 or more")
        deviation = deviation.expand(-1, site.episodes.steps, *deviation.shape[2:])

        def noise(step: int) -> Tensor:
            rng = noise_generator(self.seed, zlib.crc32(site.hook.encode()), step)
            drawn = rng.standard_normal((len(site.episodes), *site.shape), np.float32)
            return deviation[:, step] * torch.from_numpy(drawn).to(deviation)

        if site.point.range == "share":
            return site.function(lambda value, step: (value + noise(step).to(value)).clamp(0, 1))
        if (
            site.point.is_normalised or "location" in site.dims
        ):  # Drawn step by step, since all of it at once would be large.
            noisy = site.function(lambda value, step: value + noise(step).to(value))
            normalise = Edit(site.hook, site.when, function=lambda value, step: normalised(value, site.point))
            return [*noisy, normalise] if site.point.is_normalised else noisy
        offset = deviation.new_zeros(*site.sizes.values())
        for step in site.when.any(0).nonzero()[:, 0].tolist():
            offset[:, step] = noise(step)
        return site.affine(offset=offset)


@dataclass(frozen=True, eq=False, repr=False)
class Normalise(AtHook):
    """Makes a weighting or a shift a distribution again, after other interventions: clips at 0, and divides by the sum.

    So `[Set("read_weights", 0, location=3), Normalise("read_weights")]` bars a head from one location.
    """

    def edits_at(self, site: Site, intact: Intact) -> list[Edit]:
        if not site.point.is_normalised:
            choices = ", ".join(name for name, point in site.points.items() if point.is_normalised)
            raise ProbeError(f"{site.hook} is not a distribution; choose from: {choices or 'none in this model'}")
        return site.function(lambda value, step: normalised(value, site.point))


@dataclass(frozen=True, eq=False, repr=False)
class Apply(AtHook):
    """Replaces the value [episode, ...] by `function(value, step)`, which is given a copy.

    The function sees every episode, and only the selected part of its result is used. It must be pure, since an engine
    may call it more than once for a step.
    """

    function: Callable[[Tensor, int], Tensor]

    def edits_at(self, site: Site, intact: Intact) -> list[Edit]:
        if not callable(self.function):
            raise ProbeError(f"Apply takes a function of the value and the step, not {type(self.function).__name__}")
        return site.function(self.function)


def noise_generator(seed: int, *part: int) -> np.random.Generator:
    """The random numbers of an intervention with that seed."""
    if not isinstance(seed, Integral):
        raise ProbeError(f"a seed must be a whole number, not {seed!r}")
    return Stream.NOISE.rng(seed, *part)


def normalised(value: Tensor, point: HookPoint) -> Tensor:
    """Clips at 0, and divides by the sum along the last axis. A distribution with no weight left becomes uniform.

    A subdistribution is divided only if its sum is over 1.
    """
    value = value.clamp(min=0)
    if point.range == "subdistribution":
        return value / value.sum(-1, keepdim=True).clamp(min=1)
    value = torch.where(value.sum(-1, keepdim=True) > 0, value, 1)
    return value / value.sum(-1, keepdim=True)
