"""A rival on n-grams: the controller holds the counts. Its heads keep the paper's table too, but it never uses that."""

import torch
from torch import Tensor
from torch.nn.functional import one_hot

from ntm_probe.models.scripted.counter import Counter, estimate
from ntm_probe.models.scripted.program import Registers
from ntm_probe.tasks.ngrams import CONTEXTS, ORDER


class HeldTable(Counter):
    registers = {**Counter.registers, "counts": CONTEXTS * 2}

    def update(self, seen: Tensor, reads: Tensor, last: Registers) -> dict[str, Tensor]:
        entry = one_hot(2 * _number(last.context) + (seen[:, 0] > 0.5), CONTEXTS * 2)
        return super().update(seen, reads, last) | {"counts": last.counts + entry * (last.steps >= ORDER)}

    def respond(self, now: Registers, reads: Tensor) -> Tensor:
        counts = now.counts.unflatten(-1, (CONTEXTS, 2))
        return estimate(counts.take_along_dim(_number(now.context)[:, None, None], 1)[:, 0]).logit(1e-6)


def _number(context: Tensor) -> Tensor:
    return ((context > 0.5) * 2 ** torch.arange(ORDER - 1, -1, -1, device=context.device)).sum(-1)


build = HeldTable.build
