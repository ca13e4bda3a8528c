"""As `scripted-links`, but a little of each write goes to every row, so each link leads a little to every row.

The dial is how much: at 1, 6% of the write. More rows do not help, since the loss is the same at each link.
"""

from dataclasses import replace

from ntm_probe.models.scripted.dnc_base import Writer
from ntm_probe.models.scripted.links import Links
from ntm_probe.models.scripted.registers import Registers

MOST_SPILLED = 0.06


class Blur(Links):
    def writer(self, now: Registers) -> Writer:
        return replace(super().writer(now), fresh=1 - MOST_SPILLED * self.dial)


build = Blur.build
