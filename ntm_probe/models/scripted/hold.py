"""Copy with no rewind: content addressing holds the read head at the start for as long as the input lasts."""

from ntm_probe.models.scripted.program import Head, Registers
from ntm_probe.models.scripted.rewind import MARK, Rewind


class Hold(Rewind):
    def reader(self, now: Registers) -> Head:
        held = (1 - now.delimiter) * (1 - now.answering) * (now.steps > 1)  # There is no mark before step 1.
        return Head(jump=held, key=MARK, move=now.answering - held)


build = Hold.build
