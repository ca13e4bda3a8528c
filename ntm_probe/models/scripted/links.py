"""Copy as the DNC's authors describe it: write to fresh rows, find the first by its mark, and follow the links."""

import torch
from torch import Tensor
from torch.nn.functional import one_hot, pad

from ntm_probe.models.scripted.dnc_base import DncScript, Reader, Writer
from ntm_probe.models.scripted.registers import CERTAIN, Registers
from ntm_probe.models.scripted.series import REGISTERS, keep_track
from ntm_probe.tasks import Task
from ntm_probe.tasks.copy import BITS, Copy

TAGS = 24


def tag(number: Tensor) -> Tensor:
    """[episode, column]: nothing in an item's columns, and then one of TAGS columns, which the `number` picks."""
    return pad(4.0 * one_hot(number[:, 0].round().long() % TAGS, TAGS), (BITS, 0)).to(number)


class Links(DncScript):
    task: Task = Copy()
    registers = REGISTERS
    columns = BITS + TAGS + 1

    def update(self, seen: Tensor, reads: Tensor, last: Registers) -> dict[str, Tensor]:
        return keep_track(seen, last)

    def writer(self, now: Registers) -> Writer:
        """Each problem has its own mark, since an old one may still lie in a freed row."""
        return Writer(now.storing, pad(now.item, (0, TAGS)) + (now.stored == 1) * tag(now.problem))

    def reader(self, now: Registers) -> Reader:
        return Reader(look_up=now.answered == 1, key=tag(now.problem))

    def respond(self, now: Registers, reads: Tensor) -> Tensor:
        return CERTAIN * torch.tanh(20 * reads[:, 0, :BITS])  # A faint read is still a sure answer.


build = Links.build
