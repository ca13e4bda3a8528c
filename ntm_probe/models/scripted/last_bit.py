"""A rival on n-grams: each context's row holds only its last outcome."""

from ntm_probe.models.scripted.base import Registers
from ntm_probe.models.scripted.leaky import Leaky


class LastBit(Leaky):
    trust = 0.6

    def rate(self, now: Registers) -> float:
        return 1.0


build = LastBit.build
