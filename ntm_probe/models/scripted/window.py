"""A rival on n-grams: each context's row holds only its latest outcomes. The dial turns 32 of them down to 1."""

import torch
from torch import Tensor

from ntm_probe.models.scripted.base import Registers, signed
from ntm_probe.models.scripted.counter import estimate
from ntm_probe.models.scripted.table import Table

LONGEST = 32


class Window(Table):
    notes = LONGEST  # The newest outcome is first.
    registers = {**Table.registers, "row": LONGEST}

    def update(self, seen: Tensor, reads: Tensor, last: Registers) -> dict[str, Tensor]:
        row = self.up_to_date(reads[:, 0, :LONGEST], last)
        return super().update(seen, reads, last) | {"row": row}

    def learn(self, outcome: Tensor, now: Registers) -> tuple[float, Tensor]:
        return 1.0, torch.cat([signed(outcome), now.row[:, :-1]], -1)

    def predict(self, notes: Tensor, now: Registers) -> Tensor:
        kept = notes[:, : max(round((1 - self.dial) * LONGEST), 1)]
        return estimate(torch.stack([(-kept).relu().sum(-1), kept.relu().sum(-1)], -1))


build = Window.build
