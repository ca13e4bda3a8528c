"""A rival on n-grams: each context's row is an average of its outcomes that favours the recent ones. Nothing counts."""

from torch import Tensor

from ntm_probe.models.scripted.base import Registers, signed
from ntm_probe.models.scripted.table import Table


class Leaky(Table):
    trust = 0.9  # How far towards certainty a unanimous row takes the prediction.

    def rate(self, now: Registers) -> Tensor | float:
        """The newest outcome's share of the average."""
        return 0.3

    def learn(self, outcome: Tensor, now: Registers) -> tuple[Tensor | float, Tensor]:
        return self.rate(now), self.rate(now) * signed(outcome)

    def predict(self, notes: Tensor, now: Registers) -> Tensor:
        return (1 + self.trust * notes) / 2


build = Leaky.build
