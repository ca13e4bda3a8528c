"""Repeat copy with no loop: each item that is read is written again at the end, so the read head never goes back."""

from torch import Tensor

from ntm_probe.models.scripted.base import Head, Registers
from ntm_probe.models.scripted.loop import Repeater
from ntm_probe.tasks.repeat_copy import BITS


class Copies(Repeater):
    def update(self, seen: Tensor, reads: Tensor, last: Registers) -> dict[str, Tensor]:
        now = super().update(seen, reads, last)
        item = now["item"] + (last.answered > 0) * reads[:, 0, :BITS].sign()
        return now | {"item": item, "end": now["answered"] > now["length"] * now["repeats"]}

    def heads(self, now: Registers) -> list[Head]:
        # A copy can be read two steps after its original, which is too late if there is only one item.
        reading = (now.answered == 1) | ((now.answered > 1) & (now.length > 1))
        writing = now.storing + (now.answered > 1)
        return [Head(move=reading), Head(move=writing, erase=writing.expand(-1, BITS), add=now.item)]


build = Copies.build
