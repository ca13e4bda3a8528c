"""Recall as the paper describes it (§4.3): at each flag store a digest of the item; find it by content, and move on.

The dial is how strongly each row within an item also holds the two vectors before its own. At 1 every row is a digest.
"""

import torch
from torch import Tensor
from torch.nn.functional import pad

from ntm_probe.models.scripted.base import CERTAIN, Head, Registers, ScriptedController, signed
from ntm_probe.tasks.recall import BITS, ITEM_FLAG, PARTS, QUERY_FLAG, Recall

ITEM = PARTS * BITS


class Lookup(ScriptedController):
    task = Recall()
    background = 1.0
    registers = {"recent": ITEM, "part": 1, "item_flag": 1, "query_flag": 1, "query_flags": 1, "answered": 1}

    def update(self, seen: Tensor, reads: Tensor, last: Registers) -> dict[str, Tensor]:
        item_flag, query_flag = seen[:, ITEM_FLAG, None], seen[:, QUERY_FLAG, None]
        joined = torch.cat([signed(seen[:, :BITS]), last.recent[:, :-BITS]], -1)
        return {
            "recent": torch.lerp(joined, last.recent, item_flag + query_flag),  # The last three vectors, newest first.
            "part": (last.part + 1) * (1 - item_flag - query_flag),  # Steps since a flag.
            "item_flag": item_flag,
            "query_flag": query_flag,
            "query_flags": last.query_flags + query_flag,
            "answered": last.answered + (last.query_flags == 2),
        }

    def digest(self, now: Registers) -> Tensor:
        """What is written at a flag, and looked up. Its last column tells it from the rows within an item."""
        return torch.cat([now.recent, torch.ones_like(now.part)], -1)

    def within_item(self, now: Registers) -> Tensor:
        """What is written at a vector."""
        return torch.cat([now.recent[:, :BITS], self.dial * now.recent[:, BITS:], torch.zeros_like(now.part)], -1)

    def heads(self, now: Registers) -> list[Head]:
        storing, row = now.query_flags == 0, torch.lerp(self.within_item(now), self.digest(now), now.item_flag)
        reader = Head(jump=now.query_flag, key=self.digest(now), strength=120, move=now.answered > 0)
        return [reader, Head(move=storing, add=storing * row)]

    def respond(self, now: Registers, reads: Tensor) -> Tensor:
        return CERTAIN * reads[:, 0, :BITS]


class Plain(Lookup):
    """The same with only its own vector in each row within an item, for the scripts whose dial turns something else."""

    def within_item(self, now: Registers) -> Tensor:
        return pad(now.recent[:, :BITS], (0, ITEM - BITS + 1))


def due(now: Registers, item: Tensor) -> Tensor:
    """The vector that this output step asks for, of an item [episode, ITEM] that has its newest vector first."""
    is_due = now.answered == torch.arange(PARTS, 0, -1, device=item.device)
    return (is_due[..., None] * item.unflatten(-1, (PARTS, BITS))).sum(1)


build = Lookup.build
