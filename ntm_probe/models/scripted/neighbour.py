"""A rival on sort that trained models use: selection, with each priority written a step late, in the next item's row.

The read head picks out the highest priority by content, and then shifts one row back to the item.
"""

from dataclasses import replace

from torch import Tensor

from ntm_probe.models.scripted.base import Head, Registers
from ntm_probe.models.scripted.selection import Selection
from ntm_probe.models.scripted.sorter import FREE


class Neighbour(Selection):
    registers = {**Selection.registers, "last_priority": 1, "steps": 1}

    def update(self, seen: Tensor, reads: Tensor, last: Registers) -> dict[str, Tensor]:
        return super().update(seen, reads, last) | {"last_priority": last.priority, "steps": last.steps + 1}

    def heads(self, now: Registers) -> list[Head]:
        # To the writer the delimiter is one more item, which brings the last priority. The first row gets none.
        reader, writer = super().heads(Registers(**vars(now) | {"priority": now.last_priority, "delimiter": 0}))
        in_use = (1 - now.answering) * (now.steps > 1)
        return [replace(reader, move=-now.answering), replace(writer, erase=in_use * self.unit[FREE])]


build = Neighbour.build
