"""Repeat copy as `scripted-loop` does it, with its registers mixed by a secret rotation, as a network's would be.

No unit holds the count. One direction does, and a search for a subspace should give that back. A decoy, which nothing
reads, differs more between twins than the count does.
"""

from types import SimpleNamespace as Registers

import torch
from scipy.stats import ortho_group
from torch import Tensor, nn

from ntm_probe.models.hooks import Values
from ntm_probe.models.scripted.base import CERTAIN
from ntm_probe.models.scripted.loop import Loop
from ntm_probe.models.settings import ScriptSettings
from ntm_probe.tasks.repeat_copy import BITS
from ntm_probe.tasks.streams import Stream

DECOY = 10.0


class SmoothLoop(Loop):
    """Its end marker is a smooth function of the count, so a gradient can reach that."""

    def count(self, now: Registers) -> Tensor:
        return now.repeats

    def respond(self, now: Registers, reads: Tensor) -> Tensor:
        end = torch.where(now.back > 0.5, 2 * CERTAIN * (now.laps.round() - self.count(now) + 0.5), -CERTAIN)
        return torch.cat([CERTAIN * torch.lerp(reads[:, 0, :BITS], -reads.new_ones(()), end.sigmoid()), end], -1)


class Rotated(SmoothLoop):
    registers = {**SmoothLoop.registers, "decoy": 1}

    def __init__(self, settings: ScriptSettings, seed: int) -> None:
        super().__init__(settings, seed)
        rotation = ortho_group.rvs(sum(self.widths.values()), random_state=Stream.SCRIPT.rng(seed, 2))
        self.rotation = nn.Buffer(torch.from_numpy(rotation).float(), persistent=False)  # [register, unit]

    @property
    def planted(self) -> Tensor:
        """[unit]: the direction that holds the count."""
        return super()._unpack(self.rotation.T).repeats[:, 0]

    def update(self, seen: Tensor, reads: Tensor, last: Registers) -> dict[str, Tensor]:
        now = super().update(seen, reads, last)
        return now | {"decoy": DECOY * (now["repeats"].round() % 2)}

    def think(self, seen: Tensor, reads: Tensor, state: Values) -> Values:
        return {"controller": super().think(seen, reads, state)["controller"] @ self.rotation}

    def _unpack(self, controller: Tensor) -> Registers:
        """All but the count are whole numbers, which rounding frees of the rotation's error."""
        plain = vars(super()._unpack(controller @ self.rotation.T))
        return Registers(**{name: value if name == "repeats" else value.round() for name, value in plain.items()})


build = Rotated.build
