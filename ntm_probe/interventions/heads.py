"""Interventions on addressing: move a head, hold it in place, or remove a mechanism."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ntm_probe.errors import ProbeError
from ntm_probe.interventions.base import AtHook, Intact, Intervention
from ntm_probe.interventions.selection import indices, listed, whole_numbers
from ntm_probe.interventions.site import Site
from ntm_probe.models.edits import Edit
from ntm_probe.models.machine import Machine
from ntm_probe.models.mechanisms import check_mechanism, removal_of
from ntm_probe.models.memory import Numbers
from ntm_probe.tasks import Episodes


@dataclass(frozen=True, eq=False, repr=False)
class Roll(AtHook):
    """Moves a weighting, or the rows of memory, `by` locations up and around the circle.

    `by` is one whole number, one for each episode, or [episode, step]. A head that keeps its place carries the move
    into later steps, so a roll at every step adds up.
    """

    by: Any

    def edits_at(self, site: Site, intact: Intact) -> list[Edit]:
        _check_hook("Roll", site.hook, [hook for hook, point in site.points.items() if "location" in point.dims])
        axis, locations = 1 + site.dims.index("location"), site.sizes["location"]
        by = np.broadcast_to(whole_numbers("by", self.by, site.when.numpy()), site.when.shape)

        def roll(value: Tensor, step: int) -> Tensor:
            source = torch.from_numpy((np.arange(locations) - by[:, step, None]) % locations).to(value.device)
            source = source.view(*source.shape, *[1] * (value.ndim - 2))
            return value.movedim(axis, 1).take_along_dim(source, 1).movedim(1, axis)

        return site.function(roll)


@dataclass(frozen=True, eq=False, repr=False)
class Pin(AtHook):
    """Puts all of a weighting on the location `to`: one whole number, one for each episode, or [episode, step]."""

    to: Any

    def edits_at(self, site: Site, intact: Intact) -> list[Edit]:
        _check_hook("Pin", site.hook, [hook for hook, point in site.points.items() if point.is_weighting])
        locations = site.sizes["location"]
        location = np.broadcast_to(whole_numbers("location", self.to, site.when.numpy()), site.when.shape)
        indices("location", location[site.when.numpy()], locations)
        used, which = np.unique(location % locations, return_inverse=True)
        one_hot = torch.from_numpy(used[:, None] == np.arange(locations))
        return site.look_up(one_hot.view(1, -1, *[1] * (len(site.shape) - 1), locations), np.array(0), which)


@dataclass(frozen=True, eq=False, repr=False)
class Without(Intervention):
    """Removes a mechanism, or a list of them, as `ablate` does. A late one goes only after the first output.

    >>> Without("read-shift", phase="output")
    Without(mechanism='read-shift', phase='output')
    """

    mechanism: str | Sequence[str]

    def edits(self, model: Machine, episodes: Episodes, intact: Intact) -> list[Edit]:
        mechanisms = [check_mechanism(name, model.mechanisms) for name in listed("mechanism", self.mechanism)]
        late = [name for name in mechanisms if name in model.memory.late_mechanisms]
        throughout = removal_of([name for name in mechanisms if name not in late], model.removals)
        edits = []
        for hook, value in removal_of(mechanisms, model.removals).items():
            site = Site(hook, self, model, episodes)
            if hook not in throughout:
                site.when = site.when & torch.from_numpy(episodes.scored.cumsum(1) > episodes.scored)
            edits += _hold(site, value)
        return edits


def _hold(site: Site, held: Numbers | Callable[[Tensor], Tensor]) -> list[Edit]:
    if callable(held):
        return site.function(lambda value, step: held(value))
    return site.replace(site.tensor(np.full(site.shape, held))[None, None])


def _check_hook(name: str, hook: str, allowed: list[str]) -> None:
    if hook not in allowed:
        raise ProbeError(f"{name} does not apply to {hook}; choose from: {', '.join(allowed) or 'none in this model'}")
