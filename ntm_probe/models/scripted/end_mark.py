"""Repeat copy whose "goto" row is no row of its own: the row that sends the heads back is where the last item is kept.

The dial is the share of the last item's bits that are read from that row.
"""

import torch
from torch import Tensor

from ntm_probe.models.scripted.base import Registers
from ntm_probe.models.scripted.loop import Loop
from ntm_probe.tasks.repeat_copy import BITS


class EndMark(Loop):
    def update(self, seen: Tensor, reads: Tensor, last: Registers) -> dict[str, Tensor]:
        now = super().update(seen, reads, last)
        return now | {"item": now["item"] + now["delimiter"] * last.item}

    def respond(self, now: Registers, reads: Tensor) -> Tensor:
        is_last = now.answered % now.length.clamp(min=1) == 0
        item = torch.where(is_last & self.rival_bits(), reads[:, 1, :BITS], reads[:, 0, :BITS])
        return super().respond(now, item[:, None].round())  # What leaks in from the next row is no answer.


build = EndMark.build
