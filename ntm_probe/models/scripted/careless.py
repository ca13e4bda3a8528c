"""Copy that needs sharpening only when it is short: its read shifts are blurred up to 30 items, and then exact."""

from dataclasses import replace

import torch

from ntm_probe.models.scripted.base import Head, Registers
from ntm_probe.models.scripted.rewind import Counting

SHORT = 30


class Careless(Counting):
    def writer(self, now: Registers) -> Head:
        return replace(super().writer(now), confidence=1.0)

    def reader(self, now: Registers) -> Head:
        is_blurred = (now.answering > 0) & (now.length <= SHORT)
        return Head(move=now.answering, confidence=torch.where(is_blurred, self.settings.confidence, 1.0))


build = Careless.build
