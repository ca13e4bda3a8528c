"""Repeat copy as the paper describes it (§4.2): read the same rows again, and go back on meeting a "goto" row.

Like the paper's network it counts no further than it was trained to: from then on it marks an end after every repeat.
The dial raises the highest count, from 10 to 20.
"""

import torch
from torch import Tensor

from ntm_probe.models.scripted.base import CERTAIN, Head, Registers, ScriptedController, signed
from ntm_probe.models.scripted.rewind import MARK
from ntm_probe.tasks.repeat_copy import BITS, DELIMITER, REPEATS, REPEATS_DEVIATION, REPEATS_MEAN, RepeatCopy

GOTO = len(MARK)  # The column that marks the row after the last item.
HIGHEST_COUNT = 10


class Repeater(ScriptedController):
    """What every script for repeat copy keeps track of, and how it answers."""

    task = RepeatCopy()
    background = 1.0
    registers = {"item": BITS} | dict.fromkeys(["storing", "delimiter", "length", "repeats", "answered", "end"], 1)

    def update(self, seen: Tensor, reads: Tensor, last: Registers) -> dict[str, Tensor]:
        delimiter, answering = seen[:, DELIMITER, None], (last.delimiter + last.answered).clamp(max=1)
        storing = (1 - delimiter) * (1 - answering)
        return {
            "item": signed(seen[:, :BITS]) * storing,
            "storing": storing,
            "delimiter": delimiter,
            "length": last.length + storing,
            "repeats": last.repeats + delimiter * (seen[:, REPEATS, None] * REPEATS_DEVIATION + REPEATS_MEAN).round(),
            "answered": last.answered + answering,  # This step included.
        }

    def marked_item(self, now: Registers) -> Tensor:
        """The item, with the mark if it is the first."""
        return torch.cat([now.item, now.storing * (now.length == 1) * MARK[BITS:].to(now.item)], -1)

    def respond(self, now: Registers, reads: Tensor) -> Tensor:
        return CERTAIN * torch.cat([reads[:, 0, :BITS] * (1 - now.end) - now.end, signed(now.end)], -1)


class Loop(Repeater):
    registers = {**Repeater.registers, "back": 1, "laps": 1}
    read_heads = 2  # The second looks one row ahead of the first.

    def update(self, seen: Tensor, reads: Tensor, last: Registers) -> dict[str, Tensor]:
        back = self.has_finished_lap(reads, last) & (last.answered > 0)
        laps = last.laps + back
        end = back & (laps >= last.repeats.clamp(max=self.highest_count()))
        return super().update(seen, reads, last) | {"back": back, "laps": laps, "end": end}

    def has_finished_lap(self, reads: Tensor, last: Registers) -> Tensor:
        return reads[:, 1, GOTO, None] > 0.5

    def highest_count(self) -> int:
        return HIGHEST_COUNT

    def heads(self, now: Registers) -> list[Head]:
        jump, onward = now.delimiter + now.back, now.answered.clamp(max=1) - now.back
        row = torch.cat([self.marked_item(now), now.delimiter], -1)
        return [
            Head(jump=jump, key=MARK, move=onward - now.delimiter),
            Head(jump=jump, key=MARK, move=onward + now.back),
            Head(move=now.storing + now.delimiter, add=row),
        ]


class LongerCount(Loop):
    def highest_count(self) -> int:
        return round(HIGHEST_COUNT * (1 + self.dial))


build = LongerCount.build
