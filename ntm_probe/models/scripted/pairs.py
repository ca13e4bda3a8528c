"""Recall with no shift after the look-up: each row holds an item and its successor."""

import torch
from torch import Tensor

from ntm_probe.models.scripted.base import CERTAIN, Head, Registers
from ntm_probe.models.scripted.lookup import ITEM, due
from ntm_probe.models.scripted.recall_rival import Rival


class Pairs(Rival):
    registers = {**Rival.registers, "before": ITEM}
    columns = 2 * ITEM + 1

    def update(self, seen: Tensor, reads: Tensor, last: Registers) -> dict[str, Tensor]:
        return super().update(seen, reads, last) | {"before": torch.lerp(last.before, last.recent, last.item_flag)}

    def own_heads(self, now: Registers) -> list[Head]:
        storing = now.item_flag + now.query_flag * (now.query_flags == 1)
        pair = torch.cat([now.before, now.recent], -1)
        return [Head(jump=now.query_flag, key=now.recent, strength=120), Head(move=storing, add=storing * pair)]

    def own_response(self, now: Registers, reads: Tensor) -> Tensor:
        return CERTAIN * due(now, reads[:, 0, ITEM : 2 * ITEM])


build = Pairs.build
