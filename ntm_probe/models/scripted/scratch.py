"""Copy in which the reads are not the adds: most of each add is scratch work, which a second write head then erases.

The dial is the size of the scratch work, from none to twice that of the item.
"""

from dataclasses import replace

import torch

from ntm_probe.models.scripted.base import Head, Registers
from ntm_probe.models.scripted.rewind import MARK, Rewind
from ntm_probe.tasks.copy import BITS

SCRATCH = torch.tensor([0.0] * len(MARK) + [1.0] * BITS)  # Its columns.


class Scratch(Rewind):
    columns = len(SCRATCH) + 1
    write_heads = 2

    def starts(self) -> list[int]:
        return [0, 0, -1]

    def heads(self, now: Registers) -> list[Head]:
        writer = self.writer(now)
        assert writer.add is not None
        add = torch.cat([writer.add, 2 * self.dial * now.item], -1)
        return [self.reader(now), replace(writer, add=add), Head(move=1 - now.answering, erase=SCRATCH)]


build = Scratch.build
