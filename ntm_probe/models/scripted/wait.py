"""Copy with no rewind: the read head waits where both heads started, and sets off after the delimiter."""

from ntm_probe.models.scripted.program import Head, Registers
from ntm_probe.models.scripted.rewind import Rewind


class Wait(Rewind):
    def reader(self, now: Registers) -> Head:
        return Head(move=now.answering)


build = Wait.build
