"""N-grams as the paper describes it (§4.4): each context's row counts its zeros and ones. This is Bayes (Eq. 10).

The dial is the share of its counts that a row forgets at each visit, which makes it an average that favours recent
outcomes. At 0.13 their half-life is five visits, and at 1 only the last is left.
"""

import torch
from torch import Tensor

from ntm_probe.models.scripted.base import Registers
from ntm_probe.models.scripted.table import Table


class Counts(Table):
    notes = 2  # Zeros, then ones.

    def learn(self, outcome: Tensor, now: Registers) -> tuple[float, Tensor]:
        return 0.0, torch.cat([1 - outcome, outcome], -1)

    def predict(self, notes: Tensor, now: Registers) -> Tensor:
        return estimate(notes)


class Counter(Counts):
    def learn(self, outcome: Tensor, now: Registers) -> tuple[float, Tensor]:
        return self.dial, super().learn(outcome, now)[1]


def estimate(counts: Tensor) -> Tensor:
    """Eq. 10, from counts [episode, 2]. An intervention may have pushed one below 0."""
    counts = counts.clamp(min=0)
    return (counts[:, 1:] + 0.5) / (counts.sum(-1, keepdim=True) + 1)


build = Counter.build
