"""The base of every scripted controller: named registers, and heads that are told what to do in plain terms."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from types import SimpleNamespace as Registers

import torch
from torch import Tensor, nn
from torch.nn.functional import one_hot, pad

from ntm_probe.models.controller import Controller
from ntm_probe.models.hooks import Values
from ntm_probe.models.machine import Machine
from ntm_probe.models.memories.ntm import spread_shift
from ntm_probe.models.ntm import NTM
from ntm_probe.models.settings import ScriptSettings
from ntm_probe.tasks import Task
from ntm_probe.tasks.streams import Stream

__all__ = ["CERTAIN", "Head", "Registers", "ScriptedController", "signed"]

CERTAIN = 12.0  # The logit of an output bit that a program is sure of.
NOISE_ROWS = 4093  # A prime, so that steps of any size visit every row of the table of noise.

Number = Tensor | float  # One for all episodes, or a tensor [episode] or [episode, 1].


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


class ScriptedController(Controller):
    """A controller that is a program. Its only state is its `registers`, which are the `controller` vector.

    A subclass says how to `update` the registers, what the `heads` do, and how to `respond`. Each register is a tensor
    [episode, width] that starts at 0. The seed picks where the heads `start`, and which `direction` is forwards. A
    register named `lot` is filled in for it: a number between 0 and 1 that the episode's first vector spells out.
    """

    task: Task
    registers: Mapping[str, int]  # Each one's width.
    columns = 20
    background = 0.0  # The last column of a blank row. Cosines ignore size, so at 0 a faint trace matches in full.

    def __init__(self, settings: ScriptSettings, seed: int) -> None:
        super().__init__()
        self.settings, self.inputs, self.outputs = settings, self.task.inputs, self.task.outputs
        self.start = int(Stream.SCRIPT.rng(seed).integers(settings.locations))
        self.dial = settings.dial or 0.0  # From 0, the paper's mechanism, to 1, its rival.
        self.direction = -1 if seed % 2 else 1
        self.widths = {**self.registers, "noise_row": 1}
        heads, width = self.read_heads + self.write_heads, 3 * self.columns + 2 * self.max_shift + 4
        draws = Stream.SCRIPT.rng(seed, 1).normal(0, settings.noise, (NOISE_ROWS * (settings.noise > 0), heads, width))
        self.noise = nn.Buffer(torch.from_numpy(draws).float(), persistent=False)
        self.anchor = nn.Buffer(torch.zeros(()), persistent=False)  # It follows the model's device and precision.

    @abstractmethod
    def update(self, seen: Tensor, reads: Tensor, last: Registers) -> Mapping[str, Tensor]:
        """The registers that change, from the input, the last reads [episode, head, column] and the `last` ones."""

    @abstractmethod
    def heads(self, now: Registers) -> Sequence[Head]:
        """What each head does: first the read heads, then the write heads."""

    @abstractmethod
    def respond(self, now: Registers, reads: Tensor) -> Tensor:
        """The output logits, given this step's reads."""

    def initial_memory(self) -> Tensor:
        return pad(torch.zeros(self.settings.locations, self.columns - 1), (0, 1), value=self.background)

    def starts(self) -> Sequence[int]:
        """How many rows forwards of `start` each head is before step 0."""
        return [0] * (self.read_heads + self.write_heads)

    def location(self, rows: int) -> int:
        """The location that lies so many rows forwards of `start`."""
        return (self.start + self.direction * rows) % self.settings.locations

    def rival_episodes(self, now: Registers) -> Tensor:
        """[episode, 1]: 1 in a share `dial` of the episodes, chosen by their `lot`, and 0 in the others."""
        return (now.lot < self.dial).to(now.lot)

    def rival_bits(self) -> Tensor:
        """[bit]: true for a share `dial` of the data bits."""
        return torch.arange(self.task.data_bits, device=self.anchor.device) < round(self.dial * self.task.data_bits)

    @classmethod
    def build(cls, settings: ScriptSettings, seed: int) -> Machine:
        """This program, wired to its memory."""
        program = cls(settings, seed)
        return NTM(program, program.initial_memory())

    def initial_state(self) -> Values:
        places = torch.tensor([self.location(rows) for rows in self.starts()])
        readers, writers = one_hot(places, self.settings.locations).to(self.anchor).tensor_split([self.read_heads])
        registers = self.anchor.new_zeros(sum(self.widths.values()))
        return {"controller": registers, "read_weights": readers, "write_weights": writers}

    def think(self, seen: Tensor, reads: Tensor, state: Values) -> Values:
        last = self._unpack(state["controller"])
        now = vars(last) | dict(self.update(seen, reads, last))
        if "lot" in self.registers:
            digits = pad(seen[:, : self.task.data_bits], (0, 1), value=1.0)  # The last digit keeps it above 0.
            lot = digits @ 0.5 ** torch.arange(1, digits.shape[1] + 1).to(seen)
            now["lot"] = torch.where(last.lot > 0, last.lot, lot[:, None])
        if self.settings.noise:  # Noise is looked up by the inputs so far, so a run is pure, and episodes differ.
            now["noise_row"] = (last.noise_row + 1 + 101 * (seen > 0).sum(-1, keepdim=True) ** 2) % NOISE_ROWS
        return {"controller": torch.cat([now[name].to(seen).reshape(len(seen), -1) for name in self.widths], -1)}

    def emit(self, controller: Tensor) -> Values:
        now = self._unpack(controller)
        each = [self._parameters_of(head, len(controller)) for head in self.heads(now)]
        values = {name: torch.stack([head[name] for head in each], 1) for name in each[0]}
        if self.settings.noise:
            values = _disturb(values, self.noise[now.noise_row[:, 0].round().long() % NOISE_ROWS])
        emitted = {}
        for name, value in values.items():
            value = value[..., 0] if name in ("strength", "gate", "sharpness") else value
            emitted[f"read_{name}"], emitted[f"write_{name}"] = value.tensor_split([self.read_heads], 1)
        return emitted

    def answer(self, controller: Tensor, reads: Tensor) -> Tensor:
        return self.respond(self._unpack(controller), reads)

    def _unpack(self, controller: Tensor) -> Registers:
        return Registers(**dict(zip(self.widths, controller.split(list(self.widths.values()), -1), strict=True)))

    def _parameters_of(self, head: Head, episodes: int) -> Values:
        def number(value: Number) -> Tensor:
            if isinstance(value, Tensor):
                return value.to(self.anchor).reshape(-1, 1).expand(episodes, 1)
            return self.anchor.new_full((episodes, 1), value)

        def vector(value: Number | None) -> Tensor:
            if not isinstance(value, Tensor) or value.shape[-1] == 1:
                return number(0.0 if value is None else value).expand(episodes, self.columns)
            return pad(value.to(self.anchor), (0, self.columns - value.shape[-1])).expand(episodes, self.columns)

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


def signed(bits: Tensor) -> Tensor:
    """Bits of 0 and 1 as −1 and 1."""
    return 2 * bits - 1
