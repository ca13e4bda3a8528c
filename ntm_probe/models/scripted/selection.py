"""A rival on sort: store each item with its priority in order of arrival, then pick out the highest by content."""

import torch
from torch import Tensor

from ntm_probe.models.scripted.sorter import Sorter


class Selection(Sorter):
    def own_priority(self, row: Tensor) -> Tensor:
        return torch.zeros_like(row)

    def place(self, priority: Tensor) -> None:
        return None

    def written_priority(self, priority: Tensor) -> Tensor:
        return priority


build = Selection.build
