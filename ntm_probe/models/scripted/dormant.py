"""Repeat copy with the count kept in memory, and an illusion in the controller (Makelov et al. 2023).

The register `repeats` varies with the count, but nothing reads it once the count is stored. The register `dormant` is
added to the count, but it is always 0. A patch along their diagonal copies the one into the other, and so seems to move
the count. The dial is the strength of the dormant path: at 0 no direction of the controller moves the count.
"""

from dataclasses import replace

import torch
from torch import Tensor

from ntm_probe.models.scripted.base import Head, Registers
from ntm_probe.models.scripted.loop import GOTO
from ntm_probe.models.scripted.rotated import SmoothLoop

COUNT = GOTO + 1  # The column of the "goto" row that holds the count.
GAIN = 4.0


class Dormant(SmoothLoop):
    registers = {**SmoothLoop.registers, "stored": 1, "dormant": 1}

    def update(self, seen: Tensor, reads: Tensor, last: Registers) -> dict[str, Tensor]:
        now, row = super().update(seen, reads, last), reads[:, 1, :, None]
        return now | {"stored": now["back"] * (row[:, COUNT] / row[:, GOTO].clamp(min=0.5)).round()}

    def count(self, now: Registers) -> Tensor:
        return now.stored + GAIN * self.dial * now.dormant

    def heads(self, now: Registers) -> list[Head]:
        *readers, writer = super().heads(now)
        assert writer.add is not None
        return [*readers, replace(writer, add=torch.cat([writer.add, now.delimiter * now.repeats], -1))]


build = Dormant.build
