"""Queue: as stack, but each pop gives the oldest vector that is left."""

import numpy as np

from ntm_probe.registry import register
from ntm_probe.tasks.stack import Stack


@register
class Queue(Stack):
    name = "queue"

    def popped_items(self, moves: np.ndarray) -> np.ndarray:
        return (moves < 0).cumsum(1) - 1
