"""The base of the scripts for the DNC: one read head and the write head, which are told what to do in plain terms."""

from abc import abstractmethod
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor

from ntm_probe.models.hooks import Values
from ntm_probe.models.machine import Machine
from ntm_probe.models.memories.dnc import DncMemory
from ntm_probe.models.scripted.registers import Number, RegisterController, Registers
from ntm_probe.models.settings import ScriptSettings

STRENGTH = 60.0


@dataclass(frozen=True)
class Reader:
    look_up: Number  # 1 goes to the row that matches `key`, and 0 follows the link forwards.
    key: Tensor
    free: Number = 0.0  # 1 frees the row that it last read.


@dataclass(frozen=True)
class Writer:
    amount: Number  # 1 replaces a whole row by `add`.
    add: Tensor
    fresh: Number = 1.0  # 1 allocates a row, and 0 takes the one that matches `key`, or with no key a little of each.
    key: Tensor | None = None


class DncScript(RegisterController):
    """Noise falls on the keys and on what is written. The seed chooses only that: a DNC allocates its own rows."""

    background = 1.0

    def __init__(self, settings: ScriptSettings, seed: int) -> None:
        super().__init__(settings, seed, noise_shape=(3, self.columns))

    @abstractmethod
    def reader(self, now: Registers) -> Reader:
        """What the read head does."""

    @abstractmethod
    def writer(self, now: Registers) -> Writer:
        """What the write head does."""

    @classmethod
    def build(cls, settings: ScriptSettings, seed: int) -> Machine:
        program = cls(settings, seed)
        return Machine(program, DncMemory(locations=settings.locations, columns=cls.columns), program.initial_memory())

    def emit(self, controller: Tensor) -> Values:
        now = self._unpack(controller)
        reader, writer = self.reader(now), self.writer(now)
        number, vector = partial(self._number, len(controller)), partial(self._vector, len(controller))
        read_key, write_key, add, look_up = (
            vector(reader.key),
            vector(writer.key),
            vector(writer.add),
            number(reader.look_up),
        )
        if self.settings.noise:
            noise = self._noise(now)
            read_key, write_key, add = read_key + noise[:, 0], write_key + noise[:, 1], add * noise[:, 2].exp()
        return {
            "read_key": read_key[:, None],
            "write_key": write_key[:, None],
            "read_strength": number(STRENGTH),
            "write_strength": number(1.0 if writer.key is None else STRENGTH),
            "write_erase": vector(1.0)[:, None],
            "write_add": add[:, None],
            "free_gate": number(reader.free).clamp(0, 1),
            "allocation_gate": number(writer.fresh).clamp(0, 1),
            "write_amount": number(writer.amount).clamp(0, 1),
            "read_mix": torch.stack([torch.zeros_like(look_up), look_up, 1 - look_up], -1).clamp(0, 1),
        }
