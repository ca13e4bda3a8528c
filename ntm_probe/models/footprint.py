"""How much memory a model takes, worked out from its shapes. Every estimate starts here, and none needs PyTorch."""

import math
from collections.abc import Iterable
from typing import NamedTuple

from ntm_probe.models.hooks import HookPoints

FLOAT = 4  # Bytes.


class Footprint(NamedTuple):
    parameters: int
    hooks: HookPoints

    def numbers(self, names: Iterable[str]) -> int:
        """In these hook points, at one step of one episode."""
        return sum(math.prod(self.hooks.shapes[name]) for name in names if name in self.hooks)

    @property
    def bytes(self) -> int:
        """Of the loaded model."""
        return FLOAT * (self.parameters + self.numbers(["memory"]))

    def trace_bytes(self, episodes: int, steps: int, keep: Iterable[str]) -> int:
        """Of these traces, beside the input and the logits."""
        return FLOAT * episodes * steps * self.numbers([*keep, "input", "input", "logits"])

    def run_bytes(self, episodes: int, steps: int, keep: Iterable[str]) -> int:
        """What a run holds: its traces, and the state before and after a step."""
        return self.trace_bytes(episodes, steps, keep) + 2 * FLOAT * episodes * self.numbers(self.hooks.state)

    def tape_bytes(self, episodes: int, steps: int) -> int:
        """What training holds for its backward pass: every hook point, and about as many values between them."""
        return 2 * self.run_bytes(episodes, steps, self.hooks)
