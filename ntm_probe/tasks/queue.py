"""Queue: as stack, but each pop gives the oldest vector that is left."""

import numpy as np

from ntm_probe.registry import register
from ntm_probe.tasks.recipes import few_rows
from ntm_probe.tasks.stack import Stack

#: With the general recipe the controller keeps the last few vectors itself, and the heads do only part of the work.
NTM_LSTM = few_rows(16) | {
    "recipe": "general",
    "units": 20,  # Too few, and too forgetful, to hold a queue.
    "forget_bias": -4,
    "read_gate_bias": -4,  # Both heads start by location, and sharp.
    "write_gate_bias": -4,
    "sharpness_bias": 2,
}


@register
class Queue(Stack):
    name = "queue"
    recipes = {"default": Stack.recipes["default"] | {"ntm-lstm": NTM_LSTM}}

    def popped_items(self, moves: np.ndarray) -> np.ndarray:
        return (moves < 0).cumsum(1) - 1
