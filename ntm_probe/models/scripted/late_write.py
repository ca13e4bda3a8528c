"""A rival on n-grams: a second write head counts each outcome two steps after the read, while the first keeps time.

The dial is the share of each count that the second head writes.
"""

from dataclasses import replace

from torch import Tensor

from ntm_probe.models.scripted.base import Head, Registers
from ntm_probe.models.scripted.counter import Counts
from ntm_probe.tasks.ngrams import ORDER


class LateWrite(Counts):
    write_heads = 2
    registers = {**Counts.registers, "older_context": ORDER}

    def update(self, seen: Tensor, reads: Tensor, last: Registers) -> dict[str, Tensor]:
        return super().update(seen, reads, last) | {"older_context": last.last_context}

    def heads(self, now: Registers) -> list[Head]:
        before = Registers(context=now.last_context, last_context=now.older_context, steps=now.steps - 1)
        (reader, prompt), late = super().heads(now), super().heads(before)[1]
        return [reader, _scaled(prompt, 1 - self.dial), _scaled(late, self.dial)]


def _scaled(writer: Head, share: float) -> Head:
    return replace(writer, add=None if writer.add is None else share * writer.add)


build = LateWrite.build
