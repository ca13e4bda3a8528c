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

DIGITS = 6  # The "goto" row holds the count in binary, which noise on a write cannot change.
COUNT = slice(GOTO + 1, GOTO + 1 + DIGITS)
GAIN = 4.0


class Dormant(SmoothLoop):
    registers = {**SmoothLoop.registers, "stored": 1, "dormant": 1}

    def update(self, seen: Tensor, reads: Tensor, last: Registers) -> dict[str, Tensor]:
        now, digits = super().update(seen, reads, last), reads[:, 1, COUNT].round()
        return now | {"stored": now["back"] * (digits * _place_values(digits)).sum(-1, keepdim=True)}

    def count(self, now: Registers) -> Tensor:
        return now.stored + GAIN * self.dial * now.dormant

    def heads(self, now: Registers) -> list[Head]:
        *readers, writer = super().heads(now)
        assert writer.add is not None
        digits = now.repeats.detach().round() // _place_values(now.repeats) % 2
        return [*readers, replace(writer, add=torch.cat([writer.add, now.delimiter * digits], -1))]


def _place_values(like: Tensor) -> Tensor:
    return 2 ** torch.arange(DIGITS).to(like)


build = Dormant.build
