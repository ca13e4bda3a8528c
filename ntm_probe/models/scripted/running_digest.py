"""Recall with nothing written at the flags: each vector is stored with the two before it, and the last is looked up."""

from ntm_probe.models.scripted.base import Head, Registers
from ntm_probe.models.scripted.recall_rival import Rival


class RunningDigest(Rival):
    def own_heads(self, now: Registers) -> list[Head]:
        storing = now.query_flags == 0
        reader = Head(jump=now.query_flag, key=now.recent, move=now.query_flags == 2)
        return [reader, Head(move=storing, add=storing * (1 - now.item_flag) * now.recent)]


build = RunningDigest.build
