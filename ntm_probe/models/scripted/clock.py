"""A rival on n-grams: writes fade as the episode goes on, however often a context was seen. It looks like counting."""

from torch import Tensor

from ntm_probe.models.scripted.base import Registers
from ntm_probe.models.scripted.leaky import Leaky

STEPS_PER_VISIT = 12  # About how often a common context comes round.


class Clock(Leaky):
    def rate(self, now: Registers) -> Tensor:
        return 1 / (1 + now.steps / STEPS_PER_VISIT)


build = Clock.build
