"""Interventions that take the new value from elsewhere: the mean, another episode, or another run."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from ntm_probe.errors import ProbeError, choose
from ntm_probe.interventions.arithmetic import noise_generator
from ntm_probe.interventions.base import AtHook, Intact
from ntm_probe.interventions.selection import as_array, whole_numbers
from ntm_probe.interventions.site import Site
from ntm_probe.models.edits import Edit
from ntm_probe.tasks import Episodes


@dataclass(frozen=True, eq=False, repr=False)
class Mean(AtHook):
    """Replaces the value by its mean in a run with no interventions.

    `over="episode"` averages all episodes at the same step of the same phase. `"step"` averages each episode's selected
    steps, and `"both"` all the selected steps of all the selected episodes.
    """

    over: str = "episode"

    def edits_at(self, site: Site, intact: Intact) -> list[Edit]:
        episodes, over = site.episodes, choose("kind of mean", self.over, ["episode", "step", "both"])
        if over == "episode":
            counted, label = (
                episodes.valid,
                episodes.phase.astype(np.int64) * episodes.steps + _place_in_phase(episodes),
            )
        else:
            counted, label = site.when.numpy(), np.indices(site.when.shape)[0] * (over == "step")
        group = np.zeros(counted.shape, np.int64)
        _, group[counted], counts = np.unique(label[counted], return_inverse=True, return_counts=True)
        values = intact(site.hook)[torch.from_numpy(counted)].to(site.like).double()
        sums = values.new_zeros(len(counts), *site.shape).index_add(0, values.new_tensor(group[counted]).long(), values)
        means = sums / values.new_tensor(counts).view(-1, *[1] * len(site.shape))
        return site.look_up(means[None], np.array(0), group)


@dataclass(frozen=True, eq=False, repr=False)
class Resample(AtHook):
    """Replaces the value by another episode's, at the same step of the same phase, in a run with no interventions.

    Each episode has one donor, drawn from those of its own sizes, or else the nearest in size. A donor whose phase is
    shorter gives its last value.
    """

    seed: int = 0

    def edits_at(self, site: Site, intact: Intact) -> list[Edit]:
        episodes = site.episodes
        donor, place = choose_donors(episodes, noise_generator(self.seed))[:, None], _place_in_phase(episodes)
        steps = np.zeros((len(episodes), len(episodes.task.phases), episodes.steps), np.int64)
        episode, step = np.nonzero(episodes.valid)
        steps[episode, episodes.phase[episode, step], place[episode, step]] = step
        return site.look_up(intact(site.hook), donor, np.maximum.accumulate(steps, -1)[donor, episodes.phase, place])


@dataclass(frozen=True, eq=False, repr=False)
class Patch(AtHook):
    """Replaces the value by that of the same episode in another run, at the same step or at `from_step`.

    `source` is what `ntm_probe.run` or the model returned, or one of its variables. `from_step` counts from the start
    of the source: one step, one for each episode, or [episode, step].
    """

    source: Any
    from_step: Any = None

    def edits_at(self, site: Site, intact: Intact) -> list[Edit]:
        source, valid, episodes = self.source, None, site.episodes
        if isinstance(source, Mapping):
            if site.hook not in source:
                raise ProbeError(f"the source has no {site.hook}; run it with keep=[{site.hook!r}]")
            source, valid = source[site.hook], source.get("valid")
        trace = site.tensor(source, "source")
        if trace.ndim < 2 or trace.shape[2:] != site.shape or len(trace) not in (1, len(episodes)):
            wanted = ", ".join(dim if dim == "step" else f"{dim}={size}" for dim, size in site.sizes.items())
            raise ProbeError(f"the source for {site.hook} has shape {tuple(trace.shape)}, but it must be [{wanted}]")

        episode, step = np.indices(site.when.shape)
        episode %= len(trace)
        if self.from_step is not None:
            step[:] = whole_numbers("from_step", self.from_step, episodes)
        elif "step" not in getattr(source, "dims", ["step"]):  # One step, picked out of a labelled trace.
            step[:] = 0
        lengths = np.full(len(trace), trace.shape[1])
        if valid is not None:
            lengths[:] = as_array("valid", valid, ("episode", "step")).sum(1)
        missing = site.when.numpy() & ((step < 0) | (step >= lengths[episode]))
        if missing.any():
            first = episode[missing][0]
            raise ProbeError(
                f"episode {first} of the source has no step {step[missing][0]}; choose from 0 to {lengths[first] - 1}"
            )
        return site.look_up(trace, episode, step)


def choose_donors(episodes: Episodes, rng: np.random.Generator) -> np.ndarray:
    """[episode]: another episode for each, of the same sizes wherever there is one."""
    if len(episodes) < 2:
        raise ProbeError("another episode's value needs at least 2 episodes")
    _, group = np.unique(np.array(list(episodes.sizes.values())).T, axis=0, return_inverse=True)
    order = np.lexsort([rng.random(len(episodes)), group])
    donors = np.empty_like(order)
    donors[order] = np.append(order[1:], order[-2])
    for members in np.split(order, np.flatnonzero(np.diff(group[order])) + 1):
        if len(members) > 1:
            donors[members] = np.roll(members, -1)
    return donors


def _place_in_phase(episodes: Episodes) -> np.ndarray:
    """[episode, step]: how many steps of the same phase came before."""
    during = np.array([episodes.during(phase) for phase in episodes.task.phases])
    return ((during.cumsum(-1) - 1) * during).sum(0)
