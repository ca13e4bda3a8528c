"""Recall with no digest: rows hold raw vectors, and only the query's third is looked up. It errs if two items share it.

The dial is the share of the first two vectors' bits that are left out of what is looked up.
"""

import torch
from torch import Tensor

from ntm_probe.models.scripted.base import Registers
from ntm_probe.models.scripted.lookup import ITEM, Plain
from ntm_probe.tasks.recall import BITS


class ThirdVector(Plain):
    def digest(self, now: Registers) -> Tensor:
        column = torch.arange(ITEM + 1, device=now.recent.device)
        left_out = (column >= BITS) & (column < ITEM) & (column % BITS < round(self.dial * BITS))
        return super().digest(now) * ~left_out


build = ThirdVector.build
