"""Sort as the paper describes it (§4.5): the write location is linear in priority, and reads go in order of location.

No priority is stored, so two items that aim for one row can come out swapped. Hence the large memory.
The dial is the share of an item's height that is written with it after all. At 1 its place is still on the line, but no
longer decides its rank.
"""

import torch
from torch import Tensor

from ntm_probe.models.scripted.sorter import Sorter

SPAN = 0.9  # The share of the circle in use, which keeps the two ends apart.


class Line(Sorter):
    certainty = 5.0

    def own_priority(self, row: Tensor) -> Tensor:
        return (2 * row / self.settings.locations - 1) / SPAN

    def place(self, priority: Tensor) -> Tensor:
        row = (SPAN * priority + 1) / 2 * self.settings.locations
        return (2 * row).floor() / 2 + 0.25  # Never midway between two rows, which would split the write.

    def written_priority(self, priority: Tensor) -> Tensor:
        return torch.zeros_like(priority)


class Linear(Line):
    def own_priority(self, row: Tensor) -> Tensor:
        return (1 - self.dial) * super().own_priority(row)

    def written_priority(self, priority: Tensor) -> Tensor:
        return self.dial * priority


build = Linear.build
