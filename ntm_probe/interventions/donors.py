"""Interventions that take the new value from a run with no interventions: the mean, or another episode's."""

from dataclasses import dataclass

import numpy as np
import torch

from ntm_probe.errors import ProbeError, choose
from ntm_probe.interventions.arithmetic import noise_generator
from ntm_probe.interventions.base import Directed, Intact
from ntm_probe.interventions.site import Site
from ntm_probe.models.edits import Edit
from ntm_probe.tasks import Episodes
from ntm_probe.tasks.phases import NO_MATCH, match_steps, place_in_phase


@dataclass(frozen=True, eq=False, repr=False)
class Mean(Directed):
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
                episodes.phase.astype(np.int64) * episodes.steps + place_in_phase(episodes.phase),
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
class Resample(Directed):
    """Replaces the value by another episode's, at the same step of the same phase, in a run with no interventions.

    Each episode has one donor, drawn from those of its own sizes, or else the nearest in size. A donor whose phase is
    shorter gives its last value.
    """

    seed: int = 0

    def edits_at(self, site: Site, intact: Intact) -> list[Edit]:
        episodes = site.episodes
        donor = choose_donors(episodes, noise_generator(self.seed))
        step = match_steps(episodes.phase, episodes.phase[donor], hold_last=True)
        for episode, at in np.argwhere(site.when.numpy() & (step == NO_MATCH))[:1]:
            phase = episodes.task.phases[episodes.phase[episode, at]]
            raise ProbeError(f"episode {donor[episode]}, the donor of episode {episode}, has no phase {phase!r}")
        return site.look_up(intact(site.hook), donor[:, None], step)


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
