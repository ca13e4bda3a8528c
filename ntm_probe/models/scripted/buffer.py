"""Copy with no use of memory: the controller holds the items itself, as many as it has room for."""

import torch
from torch import Tensor

from ntm_probe.models.scripted.program import CERTAIN, Head, Registers
from ntm_probe.models.scripted.rewind import Rewind
from ntm_probe.tasks.copy import BITS

ROOM = 40  # In items.


class Buffer(Rewind):
    registers = {**Rewind.registers, "queue": ROOM * BITS, "front": BITS}

    def update(self, seen: Tensor, reads: Tensor, last: Registers) -> dict[str, Tensor]:
        now = super().update(seen, reads, last)
        slot = torch.arange(ROOM, device=seen.device) == last.steps
        joined = last.queue + (slot[..., None] * now["item"][:, None]).flatten(1)
        advanced = torch.cat([last.queue[:, BITS:], torch.zeros_like(last.front)], -1)
        return now | {"queue": torch.lerp(joined, advanced, now["answering"]), "front": last.queue[:, :BITS]}

    def heads(self, now: Registers) -> list[Head]:
        return [Head(), Head()]

    def respond(self, now: Registers, reads: Tensor) -> Tensor:
        return CERTAIN * now.front


build = Buffer.build
