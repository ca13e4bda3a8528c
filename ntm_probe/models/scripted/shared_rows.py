"""A rival on n-grams: two contexts share a row, and count in different columns. It still reaches Bayes.

The dial is the share of the 16 pairs of contexts that do so. Those of a pair differ in their oldest bit.
"""

import torch
from torch import Tensor

from ntm_probe.models.scripted.base import Registers
from ntm_probe.models.scripted.counter import estimate
from ntm_probe.models.scripted.table import Table, number
from ntm_probe.tasks.ngrams import CONTEXTS


class SharedRows(Table):
    notes = 4  # The oldest bit picks the columns.

    def key(self, context: Tensor) -> Tensor:
        shares = number(context[:, 1:])[:, None] < round(self.dial * CONTEXTS / 2)
        return super().key(torch.cat([context[:, :1] * ~shares, context[:, 1:]], -1))

    def initial_memory(self) -> Tensor:
        memory = super().initial_memory()
        for pair in range(round(self.dial * CONTEXTS / 2)):  # Its second row is not needed.
            memory[self.location(CONTEXTS // 2 + pair)] = 0
        return memory

    def learn(self, outcome: Tensor, now: Registers) -> tuple[float, Tensor]:
        count, oldest = torch.cat([1 - outcome, outcome], -1), now.last_context[:, :1]
        return 0.0, torch.cat([(1 - oldest) * count, oldest * count], -1)

    def predict(self, notes: Tensor, now: Registers) -> Tensor:
        return estimate(torch.lerp(notes[:, :2], notes[:, 2:], now.context[:, :1]))


build = SharedRows.build
