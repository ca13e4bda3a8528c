"""Repeat copy with the signal to go back on the last item's own row, as many trained networks have it.

The row after that holds only a copy of the first item, which gives the controller a step in which to react.
"""

import torch
from torch import Tensor

from ntm_probe.models.scripted.base import Head, Registers
from ntm_probe.models.scripted.loop import GOTO, HIGHEST_COUNT, Repeater
from ntm_probe.models.scripted.rewind import MARK
from ntm_probe.tasks.repeat_copy import BITS


class LastMark(Repeater):
    registers = {**Repeater.registers, "first": BITS, "closing": 1, "back": 1, "laps": 1}

    def update(self, seen: Tensor, reads: Tensor, last: Registers) -> dict[str, Tensor]:
        now = super().update(seen, reads, last)
        closing = (reads[:, 0, GOTO, None] > 0.5) & (last.answered > 0)
        laps = last.laps + closing
        end = closing & (laps >= last.repeats.clamp(max=HIGHEST_COUNT))
        first = last.first + now["item"] * (last.length == 0)
        return now | {"first": first, "closing": closing, "back": last.closing, "laps": laps, "end": end}

    def heads(self, now: Registers) -> list[Head]:
        starting = now.answered == 1
        vector = self.marked_item(now)
        vector[:, :BITS] += starting * now.first
        is_last = now.delimiter + starting * (now.length == 1)  # A lone item's copy is the last item too.
        return [
            Head(jump=starting + now.back, key=MARK, move=now.answered > 1),
            Head(move=now.storing + starting, add=torch.cat([vector, is_last], -1)),
        ]


build = LastMark.build
