"""Copy with no rewind: the read head waits where both heads started, and sets off after the delimiter.

The dial is the share of episodes in which it waits. In the others it rewinds.
"""

import torch
from torch import Tensor

from ntm_probe.models.scripted.base import Head, Registers
from ntm_probe.models.scripted.rewind import MARK, Rewind


class Wait(Rewind):
    registers = {**Rewind.registers, "lot": 1}

    def reader(self, now: Registers) -> Head:
        rewinding, waits = super().reader(now), self.rival_episodes(now)
        look_up = self.looks_up(now)
        jump = waits * look_up + (1 - waits) * rewinding.jump
        move = waits * (now.answering - look_up) + (1 - waits) * rewinding.move
        return Head(jump=jump, key=MARK, strength=jump * rewinding.strength, move=move)

    def looks_up(self, now: Registers) -> Tensor:
        """1 at the steps at which the waiting head finds the mark by content, and goes to the row before it."""
        return torch.zeros_like(now.steps)


build = Wait.build
