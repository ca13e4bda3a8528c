"""Copy with no use of memory: the controller holds the items itself, as many as it has room for.

The dial is the share of its room, of 40 items, that it uses. Below 1, later items go through memory, with a rewind.
"""

import torch
from torch import Tensor

from ntm_probe.models.scripted.base import CERTAIN, Head, Registers
from ntm_probe.models.scripted.rewind import Counting
from ntm_probe.tasks.copy import BITS

ROOM = 40  # In items.


class Buffer(Counting):
    registers = {**Counting.registers, "queue": ROOM * BITS, "front": BITS}

    def update(self, seen: Tensor, reads: Tensor, last: Registers) -> dict[str, Tensor]:
        now = super().update(seen, reads, last)
        slot = torch.arange(ROOM, device=seen.device) == last.steps
        joined = last.queue + (slot[..., None] * now["item"][:, None]).flatten(1)
        advanced = torch.cat([last.queue[:, BITS:], torch.zeros_like(last.front)], -1)
        return now | {"queue": torch.lerp(joined, advanced, now["answering"]), "front": last.queue[:, :BITS]}

    def heads(self, now: Registers) -> list[Head]:
        return [Head(), Head()] if self.dial == 1 else super().heads(now)

    def respond(self, now: Registers, reads: Tensor) -> Tensor:
        return CERTAIN * torch.where(now.answered <= round(self.dial * ROOM), now.front, reads[:, 0, :BITS])


build = Buffer.build
