"""Recall as the paper describes it (§4.3): at each flag store a digest of the item; find it by content, and move on."""

import torch
from torch import Tensor

from ntm_probe.models.scripted.program import CERTAIN, Head, Program, Registers, signed
from ntm_probe.tasks.recall import BITS, ITEM_FLAG, PARTS, QUERY_FLAG, Recall

ITEM = PARTS * BITS


class Lookup(Program):
    task = Recall()
    background = 1.0
    registers = {"recent": ITEM, "item_flag": 1, "query_flag": 1, "query_flags": 1, "answered": 1}

    def update(self, seen: Tensor, reads: Tensor, last: Registers) -> dict[str, Tensor]:
        item_flag, query_flag = seen[:, ITEM_FLAG, None], seen[:, QUERY_FLAG, None]
        joined = torch.cat([last.recent[:, BITS:], signed(seen[:, :BITS])], -1)
        return {
            "recent": torch.lerp(joined, last.recent, item_flag + query_flag),  # The last three vectors: the digest.
            "item_flag": item_flag,
            "query_flag": query_flag,
            "query_flags": last.query_flags + query_flag,
            "answered": last.answered + (last.query_flags == 2),
        }

    def heads(self, now: Registers) -> list[Head]:
        storing, vector = now.query_flags == 0, now.recent[:, -BITS:]
        row = torch.lerp(torch.cat([vector, torch.zeros_like(now.recent[:, BITS:])], -1), now.recent, now.item_flag)
        return [Head(jump=now.query_flag, key=now.recent, move=now.answered > 0), Head(move=storing, add=storing * row)]

    def respond(self, now: Registers, reads: Tensor) -> Tensor:
        return CERTAIN * reads[:, 0, :BITS]


build = Lookup.build
