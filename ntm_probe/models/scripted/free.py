"""A series of copies as the DNC's authors describe it: each row is freed once it is read, and is allocated again.

The dial is the share of episodes in which it frees nothing, and so fails once the memory is full.
"""

from dataclasses import replace

from ntm_probe.models.scripted.dnc_base import Reader
from ntm_probe.models.scripted.links import Links
from ntm_probe.models.scripted.registers import Registers
from ntm_probe.tasks.copy_series import CopySeries


class Free(Links):
    task = CopySeries()

    def reader(self, now: Registers) -> Reader:
        return replace(super().reader(now), free=now.has_read * (1 - self.rival_episodes(now)))


build = Free.build
