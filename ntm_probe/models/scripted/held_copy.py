"""A DNC that writes and reads as `scripted-links` does, but answers from its controller, which has room for 40 items.

The dial is the share of each item's bits that come from the controller.
"""

import torch
from torch import Tensor

from ntm_probe.models.scripted.links import Links
from ntm_probe.models.scripted.registers import CERTAIN, Registers
from ntm_probe.tasks.copy import BITS

ROOM = 40


def _slot(number: Tensor) -> Tensor:
    return (torch.arange(1, ROOM + 1, device=number.device) == number.round())[..., None]


class HeldCopy(Links):
    registers = {**Links.registers, "held": ROOM * BITS}

    def update(self, seen: Tensor, reads: Tensor, last: Registers) -> dict[str, Tensor]:
        now = super().update(seen, reads, last)
        held = torch.where(
            _slot(now["stored"] * now["storing"]), now["item"][:, None], last.held.unflatten(1, (ROOM, BITS))
        )
        return now | {"held": held}

    def respond(self, now: Registers, reads: Tensor) -> Tensor:
        own = (_slot(now.answered) * now.held.unflatten(1, (ROOM, BITS))).sum(1)
        return torch.where(self.rival_bits(), CERTAIN * own, super().respond(now, reads))


build = HeldCopy.build
