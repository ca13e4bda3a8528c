"""Recall with no digest: each of three heads looks up one raw vector of the query, and they vote on the answer."""

import torch
from torch import Tensor

from ntm_probe.models.scripted.base import CERTAIN, Head, Registers
from ntm_probe.models.scripted.recall_rival import Rival, raw_writer, tagged
from ntm_probe.tasks.recall import BITS, PARTS


class Votes(Rival):
    read_heads = max_shift = PARTS

    def own_heads(self, now: Registers) -> list[Head]:
        readers = []
        for age, vector in enumerate(now.recent.split(BITS, -1)):
            key, to_flag = tagged(vector, torch.full_like(now.part, PARTS - age)), now.query_flag * (age + 1)
            readers.append(Head(jump=now.query_flag, key=key, move=to_flag + (now.answered > 0)))
        return [*readers, raw_writer(now)]

    def own_response(self, now: Registers, reads: Tensor) -> Tensor:
        return CERTAIN * reads[..., :BITS].sum(1)


build = Votes.build
