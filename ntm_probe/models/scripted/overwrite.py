"""A series of copies in a DNC that frees nothing. Each place in a problem has its own row, which it finds by content.

The dial is the share of episodes in which it does so. In the others it frees its rows, as `scripted-free` does.
"""

from dataclasses import replace

import torch
from torch import Tensor
from torch.nn.functional import pad

from ntm_probe.models.scripted.dnc_base import Reader, Writer
from ntm_probe.models.scripted.free import Free
from ntm_probe.models.scripted.links import TAGS, tag
from ntm_probe.models.scripted.registers import Registers


class Overwrite(Free):
    registers = {**Free.registers, "rows_taken": 1}  # Before this step.

    def update(self, seen: Tensor, reads: Tensor, last: Registers) -> dict[str, Tensor]:
        return super().update(seen, reads, last) | {"rows_taken": torch.maximum(last.rows_taken, last.stored)}

    def writer(self, now: Registers) -> Writer:
        overwrites, place = self.rival_episodes(now) > 0.5, tag(now.stored)
        add = torch.where(overwrites, pad(now.item, (0, TAGS)) + place, super().writer(now).add)
        return Writer(now.storing, add, fresh=~overwrites | (now.stored > now.rows_taken), key=place)

    def reader(self, now: Registers) -> Reader:
        first = torch.where(self.rival_episodes(now) > 0.5, 1, now.problem)
        return replace(super().reader(now), key=tag(first))


build = Overwrite.build
