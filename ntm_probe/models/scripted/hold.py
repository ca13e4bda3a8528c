"""Copy with no rewind: content addressing holds the read head at the start for as long as the input lasts.

The dial is the share of episodes in which it is held. In the others it rewinds.
"""

from torch import Tensor

from ntm_probe.models.scripted.base import Registers
from ntm_probe.models.scripted.wait import Wait


class Hold(Wait):
    def looks_up(self, now: Registers) -> Tensor:
        return (1 - now.delimiter) * (1 - now.answering) * (now.steps > 1)  # There is no mark before step 1.


build = Hold.build
