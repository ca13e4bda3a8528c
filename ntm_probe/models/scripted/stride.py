"""Copy that wastes its memory: it leaves rows empty between items, so it runs out of rows early at any size.

The dial is the share of the items before which a row is left empty.
"""

from dataclasses import replace

from torch import Tensor

from ntm_probe.models.scripted.base import Head, Registers
from ntm_probe.models.scripted.rewind import Counting


class Stride(Counting):
    max_shift = 2

    def stride(self, item: Tensor) -> Tensor:
        """How many rows on from the one before it an item lies, counting items from 1."""
        return 1 + (item * self.dial).floor() - ((item - 1) * self.dial).floor()

    def writer(self, now: Registers) -> Head:
        head = super().writer(now)
        return replace(head, move=head.move * self.stride(now.steps))

    def reader(self, now: Registers) -> Head:
        return Head(move=now.answering * self.stride(now.answered))


build = Stride.build
