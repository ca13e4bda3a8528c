"""A rival on sort: an item lands only near the row for its priority, and what is written makes up the difference.

The dial is how far off it may land: at 1, by up to half of the range of priorities.
"""

from torch import Tensor

from ntm_probe.models.scripted.linear import Line


class Scattered(Line):
    def place(self, priority: Tensor) -> Tensor:
        return super().place(self.aim(priority))

    def written_priority(self, priority: Tensor) -> Tensor:
        return priority - self.aim(priority)

    def aim(self, priority: Tensor) -> Tensor:
        aim = priority + self.dial * (2 * (1000 * priority % 1) - 1)  # Far digits, which no fit can follow.
        return 1 - (aim + 1).abs().sub(2).abs()  # Reflected at the two ends.


build = Scattered.build
