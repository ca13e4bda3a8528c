"""Copy with a limit of its own: it stops answering after 130 items, however large its memory.

The dial brings the limit down from none at all: it answers 130 / dial items.
"""

from torch import Tensor

from ntm_probe.models.scripted.base import Registers
from ntm_probe.models.scripted.rewind import Counting

LIMIT = 130


class Quit(Counting):
    def respond(self, now: Registers, reads: Tensor) -> Tensor:
        return super().respond(now, reads) * (self.dial * now.answered <= LIMIT)


build = Quit.build
