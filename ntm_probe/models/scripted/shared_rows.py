"""A rival on n-grams: two contexts share each row, and count in different columns. It reaches Bayes with 16 rows."""

import torch
from torch import Tensor

from ntm_probe.models.scripted.counter import estimate
from ntm_probe.models.scripted.program import Registers
from ntm_probe.models.scripted.table import Table
from ntm_probe.tasks.ngrams import ORDER


class SharedRows(Table):
    label_bits = ORDER - 1  # The oldest bit picks the columns.
    notes = 4

    def learn(self, outcome: Tensor, now: Registers) -> tuple[float, Tensor]:
        count, oldest = torch.cat([1 - outcome, outcome], -1), now.last_context[:, :1]
        return 0.0, torch.cat([(1 - oldest) * count, oldest * count], -1)

    def predict(self, notes: Tensor, now: Registers) -> Tensor:
        return estimate(torch.lerp(notes[:, :2], notes[:, 2:], now.context[:, :1]))


build = SharedRows.build
