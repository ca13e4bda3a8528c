"""Repeat copy with no "goto" row: the controller counts the items, and so knows when to go back.

It stops for good at the highest count that it was trained on.
"""

from torch import Tensor

from ntm_probe.models.scripted.loop import HIGHEST_COUNT, Repeater
from ntm_probe.models.scripted.program import Head, Registers
from ntm_probe.models.scripted.rewind import MARK


class Timer(Repeater):
    def update(self, seen: Tensor, reads: Tensor, last: Registers) -> dict[str, Tensor]:
        now = super().update(seen, reads, last)
        return now | {"end": now["answered"] > now["length"] * now["repeats"].clamp(max=HIGHEST_COUNT)}

    def heads(self, now: Registers) -> list[Head]:
        back = (now.answered - 1) % now.length.clamp(min=1) == 0
        return [Head(jump=back, key=MARK, move=~back), Head(move=now.storing, add=self.marked_item(now))]


build = Timer.build
