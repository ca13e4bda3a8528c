"""A rival on n-grams: the controller holds the counts. Its heads keep the paper's table too, but it never uses that.

The dial is the share of the prediction that comes from the controller's counts, and not from the row's.
"""

import torch
from torch import Tensor
from torch.nn.functional import one_hot

from ntm_probe.models.scripted.base import Registers
from ntm_probe.models.scripted.counter import Counts, estimate
from ntm_probe.models.scripted.table import number
from ntm_probe.tasks.ngrams import CONTEXTS, ORDER


class HeldTable(Counts):
    registers = {**Counts.registers, "counts": CONTEXTS * 2}

    def update(self, seen: Tensor, reads: Tensor, last: Registers) -> dict[str, Tensor]:
        entry = one_hot(2 * number(last.context) + (seen[:, 0] > 0.5), CONTEXTS * 2)
        return super().update(seen, reads, last) | {"counts": last.counts + entry * (last.steps >= ORDER)}

    def predict(self, notes: Tensor, now: Registers) -> Tensor:
        counts = now.counts.unflatten(-1, (CONTEXTS, 2)).take_along_dim(number(now.context)[:, None, None], 1)[:, 0]
        return torch.lerp(estimate(notes), estimate(counts), self.dial)


build = HeldTable.build
