"""A rival on sort: eight buckets of priority, each a block of rows. What is written orders the items within a bucket.

The blocks lie in order of priority, which looks much like a line. With every third seed they are shuffled.
"""

import torch
from torch import Tensor

from ntm_probe.models.scripted.sorter import Sorter

BUCKETS = 8
SHUFFLED = (3, 6, 2, 0, 7, 5, 1, 4)  # Its own inverse: from bucket to block, and from block to bucket.


class Buckets(Sorter):
    def own_priority(self, row: Tensor) -> Tensor:
        return _middle(self.arranged(row * BUCKETS // self.settings.locations))

    def place(self, priority: Tensor) -> Tensor:
        middle_row = (self.arranged(_bucket(priority)) + 0.5) * self.settings.locations // BUCKETS
        return middle_row - 0.25  # Off centre, so that no two free rows are equally near.

    def written_priority(self, priority: Tensor) -> Tensor:
        return priority - _middle(_bucket(priority))

    def arranged(self, index: Tensor) -> Tensor:
        return torch.tensor(SHUFFLED).to(index)[index.long()] if self.seed % 3 == 2 else index


def _bucket(priority: Tensor) -> Tensor:
    return ((priority + 1) / 2 * BUCKETS).floor().clamp(0, BUCKETS - 1)


def _middle(bucket: Tensor) -> Tensor:
    return 2 * (bucket + 0.5) / BUCKETS - 1


build = Buckets.build
