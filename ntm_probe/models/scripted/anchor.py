"""Copy with no rewind: at step 0 the read head finds a marked row of the initial memory by content, and then waits."""

from torch import Tensor

from ntm_probe.models.scripted.base import Head, Registers
from ntm_probe.models.scripted.rewind import MARK, Rewind


class Anchor(Rewind):
    def initial_memory(self) -> Tensor:
        memory = super().initial_memory()
        memory[self.location(1), : len(MARK)] = MARK
        return memory

    def starts(self) -> list[int]:
        return [self.settings.locations // 2, 0]

    def reader(self, now: Registers) -> Head:
        first = (now.steps == 1).to(now.steps)
        return Head(jump=first, key=MARK, move=now.answering - first)


build = Anchor.build
