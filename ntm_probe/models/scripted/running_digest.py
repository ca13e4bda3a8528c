"""Recall with nothing written at the flags: each vector is stored with the two before it, and the last is looked up."""

from ntm_probe.models.scripted.lookup import Lookup
from ntm_probe.models.scripted.program import Head, Registers
from ntm_probe.tasks.recall import BITS


class RunningDigest(Lookup):
    def heads(self, now: Registers) -> list[Head]:
        storing, digest = now.query_flags == 0, now.recent.roll(BITS, -1)  # The newest vector comes first.
        reader = Head(jump=now.query_flag, key=digest, move=now.query_flags == 2)
        return [reader, Head(move=storing, add=storing * (1 - now.item_flag) * digest)]


build = RunningDigest.build
