"""Recall with no digest: the head follows the query through raw rows, vector by vector, as an induction head does."""

from ntm_probe.models.scripted.base import Head, Registers
from ntm_probe.models.scripted.recall_rival import Rival, raw_writer, tagged
from ntm_probe.tasks.recall import BITS


class Induction(Rival):
    def own_heads(self, now: Registers) -> list[Head]:
        following = (now.query_flags == 1) & (now.part > 0)
        gate = following * (0.5 + 0.5 * (now.part == 1))  # Later vectors add their matches to those of the earlier.
        key = tagged(now.recent[:, :BITS], now.part)
        return [Head(jump=gate, key=key, move=following | (now.answered > 0)), raw_writer(now)]


build = Induction.build
