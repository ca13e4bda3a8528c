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

    def run_bytes(self, episodes: int, steps: int, keep: Iterable[str]) -> int:
        """What a run holds: its traces beside its input and logits, and the state before and after a step."""
        traced = self.numbers([*keep, "input", "input", "logits"])
        return FLOAT * episodes * (steps * traced + 2 * self.numbers(self.hooks.state))

    def tape_bytes(self, episodes: int, steps: int) -> int:
        """What training holds for its backward pass: every hook point, and about as many values between them."""
        return 2 * self.run_bytes(episodes, steps, self.hooks)
