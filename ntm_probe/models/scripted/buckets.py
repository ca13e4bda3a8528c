"""A rival on sort: eight buckets of priority, each a block of rows. What is written orders the items within a bucket.

The blocks lie in order of priority, which looks much like a line. With every third seed they are shuffled.
The dial narrows the blocks, and so makes more of them: at 0 each is one row, which is a line.
"""

import torch
from torch import Tensor

from ntm_probe.models.scripted.sorter import Sorter

BUCKETS = 8
SHUFFLED = (3, 6, 2, 0, 7, 5, 1, 4)  # Its own inverse: from bucket to block, and from block to bucket.


class Buckets(Sorter):
    @property
    def buckets(self) -> int:
        return round(BUCKETS / max(self.dial, BUCKETS / self.settings.locations))

    def own_priority(self, row: Tensor) -> Tensor:
        return self.middle(self.arranged((row + 0.5) * self.buckets // self.settings.locations))

    def place(self, priority: Tensor) -> Tensor:
        middle_row = (self.arranged(self.bucket(priority)) + 0.5) * self.settings.locations // self.buckets
        return middle_row - 0.25  # Off centre, so that no two free rows are equally near.

    def written_priority(self, priority: Tensor) -> Tensor:
        return priority - self.middle(self.bucket(priority))

    def arranged(self, index: Tensor) -> Tensor:
        is_shuffled = self.seed % 3 == 2 and self.buckets == BUCKETS
        return torch.tensor(SHUFFLED).to(index)[index.long()] if is_shuffled else index

    def bucket(self, priority: Tensor) -> Tensor:
        return ((priority + 1) / 2 * self.buckets).floor().clamp(0, self.buckets - 1)

    def middle(self, bucket: Tensor) -> Tensor:
        return 2 * (bucket + 0.5) / self.buckets - 1


build = Buckets.build
