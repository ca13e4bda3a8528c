"""Recall with no shift after the look-up: each row holds an item and its successor."""

import torch
from torch import Tensor

from ntm_probe.models.scripted.lookup import ITEM, Lookup
from ntm_probe.models.scripted.program import CERTAIN, Head, Registers
from ntm_probe.tasks.recall import BITS, PARTS


class Pairs(Lookup):
    registers = {**Lookup.registers, "before": ITEM}
    columns = 2 * ITEM + 1

    def update(self, seen: Tensor, reads: Tensor, last: Registers) -> dict[str, Tensor]:
        return super().update(seen, reads, last) | {"before": torch.lerp(last.before, last.recent, last.item_flag)}

    def heads(self, now: Registers) -> list[Head]:
        storing = now.item_flag + now.query_flag * (now.query_flags == 1)
        pair = torch.cat([now.before, now.recent], -1)
        return [Head(jump=now.query_flag, key=now.recent, strength=120), Head(move=storing, add=storing * pair)]

    def respond(self, now: Registers, reads: Tensor) -> Tensor:
        due = now.answered == torch.arange(1, PARTS + 1, device=reads.device)
        return CERTAIN * (due[..., None] * reads[:, 0, ITEM : 2 * ITEM].unflatten(-1, (PARTS, BITS))).sum(1)


build = Pairs.build
