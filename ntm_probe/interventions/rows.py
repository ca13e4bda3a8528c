"""Interventions on rows of memory, after the step's write. Rows are a number, a list, a slice or [episode, k]."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from ntm_probe.errors import ProbeError, choose
from ntm_probe.interventions.base import Intact, Intervention
from ntm_probe.interventions.selection import Index, indices
from ntm_probe.interventions.site import Site
from ntm_probe.models.edits import Edit
from ntm_probe.models.machine import Machine
from ntm_probe.tasks import Episodes


class OnRows(Intervention):
    def edits(self, model: Machine, episodes: Episodes, intact: Intact) -> list[Edit]:
        return self.edits_at(Site(choose("hook point", "memory", model.shapes), self, model, episodes))

    @abstractmethod
    def edits_at(self, site: Site) -> list[Edit]:
        """The edits to the memory."""


@dataclass(frozen=True, eq=False, repr=False)
class SetRows(OnRows):
    """Overwrites rows with `value`: a number, [column], [k, column] or [episode, k, column]."""

    rows: Index
    value: Any

    def edits_at(self, site: Site) -> list[Edit]:
        site.narrow("location", self.rows)
        return site.replace(site.read(self.value))


@dataclass(frozen=True, eq=False, repr=False)
class WipeRows(OnRows):
    """Returns rows, by default all, to what they held before the first step."""

    rows: Index = None

    def edits_at(self, site: Site) -> list[Edit]:
        if self.rows is not None:
            site.narrow("location", self.rows)
        return site.replace(site.like[None, None])


@dataclass(frozen=True, eq=False, repr=False)
class SwapRows(OnRows):
    """Exchanges each of the `first` rows with its partner in `second`. Select one step, or they swap at every step."""

    first: Index
    second: Index

    def edits_at(self, site: Site) -> list[Edit]:
        count, locations = len(site.episodes), site.sizes["location"]
        first, second = (indices("location", rows, locations, count) for rows in (self.first, self.second))
        if first.shape[1] != second.shape[1]:
            raise ProbeError(
                f"rows swap in pairs, but there are {first.shape[1]} first rows and {second.shape[1]} second"
            )
        first, second = np.broadcast_arrays(first, second)
        rows, partners = np.hstack([first, second]), np.hstack([second, first])
        source = np.tile(np.arange(locations), (len(rows), 1))
        np.put_along_axis(source, rows, partners, 1)
        if (np.take_along_axis(source, rows, 1) != partners).any():
            raise ProbeError("a row cannot swap with two others; for each episode's own rows, give arrays [episode, k]")
        order = torch.from_numpy(source)[..., None]
        return site.function(lambda memory, step: memory.take_along_dim(order.to(memory.device), 1))
