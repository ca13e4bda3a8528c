"""Repeat copy with no "goto" row: the controller counts the items, and so knows when to go back.

It marks the end by the highest count that it was trained on. The dial brings forward the repeat after which it falls
silent, from the twentieth to the tenth.
"""

from torch import Tensor

from ntm_probe.models.scripted.base import Head, Registers
from ntm_probe.models.scripted.loop import HIGHEST_COUNT, Repeater
from ntm_probe.models.scripted.rewind import MARK


class Timer(Repeater):
    def update(self, seen: Tensor, reads: Tensor, last: Registers) -> dict[str, Tensor]:
        now = super().update(seen, reads, last)
        is_due = now["answered"] == now["length"] * now["repeats"].clamp(max=HIGHEST_COUNT) + 1
        is_silent = now["answered"] > now["length"] * HIGHEST_COUNT * (2 - self.dial)
        return now | {"end": is_due | is_silent}

    def heads(self, now: Registers) -> list[Head]:
        back = (now.answered - 1) % now.length.clamp(min=1) == 0
        return [Head(jump=back, key=MARK, move=~back), Head(move=now.storing, add=self.marked_item(now))]


build = Timer.build
