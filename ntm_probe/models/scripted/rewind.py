"""Copy as the paper describes it (§4.1): write row after row, jump back to the first by content, and read in order."""

import torch
from torch import Tensor

from ntm_probe.models.scripted.base import CERTAIN, Head, Registers, ScriptedController, signed
from ntm_probe.tasks.copy import BITS, DELIMITER, Copy

MARK = torch.tensor([0.0] * BITS + [1.0] * 4)  # The first row carries this, in columns that are never erased.


class Rewind(ScriptedController):
    task = Copy()
    background = 1.0
    registers = {"item": BITS, "steps": 1, "delimiter": 1, "answering": 1}

    def update(self, seen: Tensor, reads: Tensor, last: Registers) -> dict[str, Tensor]:
        delimiter, answering = seen[:, DELIMITER, None], torch.maximum(last.answering, last.delimiter)
        item = signed(seen[:, :BITS]) * (1 - delimiter) * (1 - answering)
        return {"item": item, "steps": last.steps + 1, "delimiter": delimiter, "answering": answering}

    def heads(self, now: Registers) -> list[Head]:
        return [self.reader(now), self.writer(now)]

    def writer(self, now: Registers) -> Head:
        storing = (1 - now.delimiter) * (1 - now.answering)
        mark = (now.steps == 1) * MARK[BITS:].to(now.item)
        return Head(move=storing, erase=storing.expand(-1, BITS), add=torch.cat([now.item, mark], -1))

    def reader(self, now: Registers) -> Head:
        """It keeps pace with the write head. At the delimiter it jumps to the mark, and takes one step back."""
        return Head(jump=now.delimiter, key=MARK, move=1 - 2 * now.delimiter)

    def respond(self, now: Registers, reads: Tensor) -> Tensor:
        return CERTAIN * reads[:, 0, :BITS]


class Counting(Rewind):
    """It also knows how many items it has `answered`, this step's included, and from the delimiter on the `length`."""

    registers = {**Rewind.registers, "answered": 1, "length": 1}

    def update(self, seen: Tensor, reads: Tensor, last: Registers) -> dict[str, Tensor]:
        now = super().update(seen, reads, last)
        length = last.length + now["delimiter"] * last.steps
        return now | {"answered": last.answered + now["answering"], "length": length}


build = Rewind.build
