"""Runs of some rows of the pairs, each from a step of its own, under the interventions that those rows have."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np
import torch
from torch import Tensor

from ntm_probe.analysis.patch_pairs import Pairs
from ntm_probe.engines.choice import run_tensors
from ntm_probe.interventions.plans import Plan
from ntm_probe.models.edits import Edit, Intervenes
from ntm_probe.models.hooks import Values
from ntm_probe.models.machine import Machine
from ntm_probe.models.rollout import Rollout
from ntm_probe.tasks import Episodes


@dataclass(frozen=True, eq=False)
class Window:
    """Some steps of some rows, moved to start at step 0. As an intervention, it gives the edits that fall in it."""

    episodes: Episodes
    own_edits: list[Edit]

    def edits(self, model: Machine, episodes: Episodes, intact: object) -> list[Edit]:
        return self.own_edits

    def run(self, model: Machine, state: Values | None, keep: Collection[str], *patches: Intervenes) -> Rollout:
        return run_tensors(model, self.episodes, [self, *patches], keep, state=state)


class PairRuns:
    """One model on the pairs. `plan` applies to both runs of each."""

    def __init__(self, model: Machine, seed: int, pairs: Pairs, plan: Plan) -> None:
        self.model, self.pairs = model, pairs
        self._edits: list[tuple[int, Edit]] = []  # Each with the first row of the half of the rows that it is for.
        for first, plans in (0, [plan]), (len(pairs), [pairs.plan, plan]):
            half = pairs.episodes[first : first + len(pairs)]
            intact = cache(partial(_trace, model, half))
            for intervention in (one for each in plans for one in each(seed, model, half)):
                self._edits += [(first, edit) for edit in intervention.edits(model, half, intact)]

    def window(self, rows: np.ndarray, start: np.ndarray, stop: np.ndarray | None = None) -> Window:
        """`rows` may repeat. `start` and `stop` have an entry for each."""
        episodes = self.pairs.episodes[rows].window(start, stop)
        step = np.where(episodes.valid, start[:, None] + np.arange(episodes.steps), 0)
        edits = []
        for first, edit in self._edits:
            is_in_half = (first <= rows) & (rows < first + len(self.pairs))
            episode = np.where(is_in_half, rows - first, 0)
            when = edit.when.numpy()[episode[:, None], step] & episodes.valid & is_in_half[:, None]
            if when.any():
                edits.append(_moved(edit, episode, step, when))
        return Window(episodes, edits)


def _trace(model: Machine, episodes: Episodes, hook: str) -> Tensor:
    return run_tensors(model, episodes, keep=[hook]).traces[hook]


def _moved(edit: Edit, episode: np.ndarray, step: np.ndarray, when: np.ndarray) -> Edit:
    """The edit for a run whose rows are these episodes [row], at these steps [row, step]."""
    if edit.function is not None:
        return replace(edit, when=torch.from_numpy(when), function=partial(_call, edit, episode, step, when))
    scale, offset = (
        part[episode[:, None] if len(part) > 1 else np.zeros((1, 1), int), step if part.shape[1] > 1 else 0]
        for part in (edit.scale, edit.offset)
        if part is not None
    )
    return replace(edit, when=torch.from_numpy(when), scale=scale, offset=offset)


def _call(edit: Edit, episode: np.ndarray, step: np.ndarray, when: np.ndarray, value: Tensor, index: int) -> Tensor:
    """Shows the function each row in its episode's own place, at its own step. Rows that would clash take turns."""
    waiting = np.flatnonzero(when[:, index])
    while len(waiting):
        at = int(step[waiting[0], index])
        now = waiting[step[waiting, index] == at]
        places, first = np.unique(episode[now], return_index=True)
        source = np.full(len(edit.when), now[0])  # An episode that has no row here is filled in with another's.
        source[places] = now[first]
        value[now[first]] = edit.apply(value[source], at)[places]
        waiting = np.setdiff1d(waiting, now[first])
    return value
