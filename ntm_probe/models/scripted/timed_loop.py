"""Repeat copy that writes a "goto" row and passes over it, but times its return in the controller.

The dial is the share of episodes in which the return is timed. In the others the goto row sends the heads back.
"""

import torch
from torch import Tensor

from ntm_probe.models.scripted.base import Registers
from ntm_probe.models.scripted.loop import Loop


class TimedLoop(Loop):
    registers = {**Loop.registers, "lot": 1}

    def has_finished_lap(self, reads: Tensor, last: Registers) -> Tensor:
        is_time = last.answered % last.length.clamp(min=1) == 0
        return torch.where(self.rival_episodes(last) > 0, is_time, super().has_finished_lap(reads, last))


build = TimedLoop.build
