"""The base of the scripts for the NTM: heads that are told what to do in plain terms."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor
from torch.nn.functional import one_hot

from ntm_probe.models.hooks import Values
from ntm_probe.models.machine import Machine
from ntm_probe.models.memories.ntm import spread_shift
from ntm_probe.models.ntm import NTM
from ntm_probe.models.scripted.registers import CERTAIN, Number, RegisterController, Registers, signed
from ntm_probe.models.settings import ScriptSettings
from ntm_probe.tasks.streams import Stream

__all__ = ["CERTAIN", "Head", "Registers", "ScriptedController", "signed"]


@dataclass(frozen=True)
class Head:
    """What one head does in one step. By default it stays where it is, and writes nothing.

    Vectors are [episode, width] or [width]. They fill the first columns, and the rest are 0.
    """

    jump: Number = 0.0  # The gate: 1 goes to the row that matches `key`.
    key: Tensor | None = None
    strength: Number = 60.0
    move: Number = 0.0  # Then it shifts by this many rows, forwards in the program's direction.
    erase: Number = 0.0  # One number for all columns, or a vector.
    add: Tensor | None = None
    confidence: Number | None = None  # Where they are not those of the settings.
    sharpness: Number | None = None


class ScriptedController(RegisterController):
    """A program for the NTM's memory, which says what its `heads` do.

    The seed picks where the heads `start`, and which `direction` is forwards.
    """

    def __init__(self, settings: ScriptSettings, seed: int) -> None:
        heads, width = self.read_heads + self.write_heads, 3 * self.columns + 2 * self.max_shift + 4
        super().__init__(settings, seed, noise_shape=(heads, width))
        self.start = int(Stream.SCRIPT.rng(seed).integers(settings.locations))
        self.direction = -1 if seed % 2 else 1

    @abstractmethod
    def heads(self, now: Registers) -> Sequence[Head]:
        """What each head does: first the read heads, then the write heads."""

    def starts(self) -> Sequence[int]:
        """How many rows forwards of `start` each head is before step 0."""
        return [0] * (self.read_heads + self.write_heads)

    def location(self, rows: int) -> int:
        """The location that lies so many rows forwards of `start`."""
        return (self.start + self.direction * rows) % self.settings.locations

    @classmethod
    def build(cls, settings: ScriptSettings, seed: int) -> Machine:
        """This program, wired to its memory."""
        program = cls(settings, seed)
        return NTM(program, program.initial_memory())

    def initial_state(self) -> Values:
        places = torch.tensor([self.location(rows) for rows in self.starts()])
        readers, writers = one_hot(places, self.settings.locations).to(self.anchor).tensor_split([self.read_heads])
        return super().initial_state() | {"read_weights": readers, "write_weights": writers}

    def emit(self, controller: Tensor) -> Values:
        now = self._unpack(controller)
        each = [self._parameters_of(head, len(controller)) for head in self.heads(now)]
        values = {name: torch.stack([head[name] for head in each], 1) for name in each[0]}
        if self.settings.noise:
            values = _disturb(values, self._noise(now))
        emitted = {}
        for name, value in values.items():
            value = value[..., 0] if name in ("strength", "gate", "sharpness") else value
            emitted[f"read_{name}"], emitted[f"write_{name}"] = value.tensor_split([self.read_heads], 1)
        return emitted

    def _parameters_of(self, head: Head, episodes: int) -> Values:
        number, vector = partial(self._number, episodes), partial(self._vector, episodes)
        move = (self.direction * number(head.move)[:, 0]).clamp(-self.max_shift, self.max_shift)
        intended = spread_shift(move, self.max_shift)
        confidence = number(self.settings.confidence if head.confidence is None else head.confidence)
        return {
            "key": vector(head.key),
            "strength": number(0.0 if head.key is None else head.strength),
            "gate": number(head.jump).clamp(0, 1),
            "shift": torch.lerp((1 - intended) / (2 * self.max_shift), intended, confidence),
            "sharpness": number(self.settings.sharpness if head.sharpness is None else head.sharpness),
            "erase": vector(head.erase).clamp(0, 1),
            "add": vector(head.add),
        }


def _disturb(values: Values, draws: Tensor) -> Values:
    """Head parameters with noise, each still within its range. A head that writes nothing still writes nothing."""
    noise = dict(zip(values, draws.split([value.shape[-1] for value in values.values()], -1), strict=True))
    shift = values["shift"] * noise["shift"].exp()
    return {
        "key": values["key"] + noise["key"],
        "strength": values["strength"] * noise["strength"].exp(),
        "gate": (values["gate"] + noise["gate"]).clamp(0, 1),
        "shift": shift / shift.sum(-1, keepdim=True),
        "sharpness": 1 + (values["sharpness"] - 1) * noise["sharpness"].exp(),
        "erase": (values["erase"] * noise["erase"].exp()).clamp(0, 1),
        "add": values["add"] * noise["add"].exp(),
    }
