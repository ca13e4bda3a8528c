"""N-grams as the paper describes it (§4.4): each context's row counts its zeros and ones. This is Bayes (Eq. 10)."""

import torch
from torch import Tensor

from ntm_probe.models.scripted.program import Registers
from ntm_probe.models.scripted.table import Table


class Counter(Table):
    notes = 2  # Zeros, then ones.

    def learn(self, outcome: Tensor, now: Registers) -> tuple[float, Tensor]:
        return 0.0, torch.cat([1 - outcome, outcome], -1)

    def predict(self, notes: Tensor, now: Registers) -> Tensor:
        return estimate(notes)


def estimate(counts: Tensor) -> Tensor:
    """Eq. 10, from counts [episode, 2]. An intervention may have pushed one below 0."""
    counts = counts.clamp(min=0)
    return (counts[:, 1:] + 0.5) / (counts.sum(-1, keepdim=True) + 1)


build = Counter.build
