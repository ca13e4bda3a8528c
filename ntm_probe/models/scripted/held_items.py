"""Recall by the controller alone, which holds up to 12 items. Its heads do as the paper says, but it ignores them."""

from torch import Tensor

from ntm_probe.models.scripted.base import CERTAIN, Head, Registers
from ntm_probe.models.scripted.index import HELD, Index
from ntm_probe.models.scripted.lookup import ITEM, Plain, due


class HeldItems(Index):
    def own_heads(self, now: Registers) -> list[Head]:
        return Plain.heads(self, now)

    def own_response(self, now: Registers, reads: Tensor) -> Tensor:
        successor = now.found.roll(1, -1)[..., None] * now.held.unflatten(-1, (HELD, ITEM))
        return CERTAIN * due(now, successor.sum(1))


build = HeldItems.build
