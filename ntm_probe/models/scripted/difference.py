"""A rival on n-grams: only ones less zeros matters, so one more outcome moves it as far after (4, 4) as after (1, 1).

The dial is the share of the prediction that comes from that difference, and not from the two counts.
"""

import torch
from torch import Tensor

from ntm_probe.models.scripted.base import Registers
from ntm_probe.models.scripted.counter import Counts

STEP = 0.5  # In logits. After (1, 1), one more outcome then moves it about as far as it moves Bayes.


class Difference(Counts):
    def predict(self, notes: Tensor, now: Registers) -> Tensor:
        return torch.lerp(super().predict(notes, now), (STEP * notes.diff()).sigmoid(), self.dial)


build = Difference.build
