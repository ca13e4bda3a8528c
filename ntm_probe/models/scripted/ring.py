"""A series of copies in an NTM that uses its rows as a ring: both heads go round and round, one row for each item.

The dial is the share of episodes in which it does not erase, and so spoils its items from the second lap on.
"""

from torch import Tensor

from ntm_probe.models.scripted.base import CERTAIN, Head, Registers, ScriptedController
from ntm_probe.models.scripted.series import REGISTERS, keep_track
from ntm_probe.tasks.copy_series import BITS, CopySeries


class Ring(ScriptedController):
    task = CopySeries()
    registers = REGISTERS

    def update(self, seen: Tensor, reads: Tensor, last: Registers) -> dict[str, Tensor]:
        return keep_track(seen, last)

    def heads(self, now: Registers) -> list[Head]:
        erase = now.storing * (1 - self.rival_episodes(now))
        return [Head(move=now.answering), Head(move=now.storing, erase=erase, add=now.item)]

    def respond(self, now: Registers, reads: Tensor) -> Tensor:
        return CERTAIN * reads[:, 0, :BITS]


build = Ring.build
