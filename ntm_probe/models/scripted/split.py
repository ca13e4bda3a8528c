"""Copy in a way that no claim names: some of each item's bits go through memory, and some stay in the controller.

The dial is the share of the bits that stay in the controller.
"""

import torch
from torch import Tensor

from ntm_probe.models.scripted.base import CERTAIN, Head, Registers
from ntm_probe.models.scripted.buffer import Buffer
from ntm_probe.tasks.copy import BITS


class Split(Buffer):
    def heads(self, now: Registers) -> list[Head]:
        return [self.reader(now), self.writer(now)]

    def respond(self, now: Registers, reads: Tensor) -> Tensor:
        return CERTAIN * torch.where(self.rival_bits(), now.front, reads[:, 0, :BITS])


build = Split.build
