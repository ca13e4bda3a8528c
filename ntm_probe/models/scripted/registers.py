"""The base of every scripted controller, whatever its memory: named registers, a dial, and noise."""

from abc import abstractmethod
from collections.abc import Mapping
from types import SimpleNamespace as Registers

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from ntm_probe.models.controller import Controller
from ntm_probe.models.hooks import Values
from ntm_probe.models.settings import ScriptSettings
from ntm_probe.tasks import Task
from ntm_probe.tasks.streams import Stream

__all__ = ["CERTAIN", "Number", "RegisterController", "Registers", "signed"]

CERTAIN = 12.0  # The logit of an output bit that a program is sure of.
NOISE_ROWS = 4093  # A prime, so that steps of any size visit every row of the table of noise.

Number = Tensor | float  # One for all episodes, or a tensor [episode] or [episode, 1].


class RegisterController(Controller):
    """A controller that is a program. Its only state is its `registers`, which are the `controller` vector.

    A subclass says how to `update` the registers, and how to `respond`. Each register is a tensor [episode, width] that
    starts at 0. One named `lot` is filled in for it: a number between 0 and 1 that the first vector spells out.
    """

    task: Task
    registers: Mapping[str, int]  # Each one's width.
    columns = 20
    background = 0.0  # The last column of a blank row. Cosines ignore size, so at 0 a faint trace matches in full.

    def __init__(self, settings: ScriptSettings, seed: int, noise_shape: tuple[int, ...]) -> None:
        super().__init__()
        self.settings, self.inputs, self.outputs = settings, self.task.inputs, self.task.outputs
        self.dial = settings.dial or 0.0  # From 0, the claimed mechanism, to 1, its rival.
        self.widths = {**self.registers, "noise_row": 1}
        draws = Stream.SCRIPT.rng(seed, 1).normal(0, settings.noise, (NOISE_ROWS * (settings.noise > 0), *noise_shape))
        self.noise = nn.Buffer(torch.from_numpy(draws).float(), persistent=False)
        self.anchor = nn.Buffer(torch.zeros(()), persistent=False)  # It follows the model's device and precision.

    @abstractmethod
    def update(self, seen: Tensor, reads: Tensor, last: Registers) -> Mapping[str, Tensor]:
        """The registers that change, from the input, the last reads [episode, head, column] and the `last` ones."""

    @abstractmethod
    def respond(self, now: Registers, reads: Tensor) -> Tensor:
        """The output logits, given this step's reads."""

    def initial_memory(self) -> Tensor:
        return pad(torch.zeros(self.settings.locations, self.columns - 1), (0, 1), value=self.background)

    def rival_episodes(self, now: Registers) -> Tensor:
        """[episode, 1]: 1 in a share `dial` of the episodes, chosen by their `lot`, and 0 in the others."""
        return (now.lot < self.dial).to(now.lot)

    def rival_bits(self) -> Tensor:
        """[bit]: true for a share `dial` of the data bits."""
        return torch.arange(self.task.data_bits, device=self.anchor.device) < round(self.dial * self.task.data_bits)

    def initial_state(self) -> Values:
        return {"controller": self.anchor.new_zeros(sum(self.widths.values()))}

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

    def answer(self, controller: Tensor, reads: Tensor) -> Tensor:
        return self.respond(self._unpack(controller), reads)

    def _unpack(self, controller: Tensor) -> Registers:
        return Registers(**dict(zip(self.widths, controller.split(list(self.widths.values()), -1), strict=True)))

    def _noise(self, now: Registers) -> Tensor:
        return self.noise[now.noise_row[:, 0].round().long() % NOISE_ROWS]

    def _number(self, episodes: int, value: Number) -> Tensor:
        if isinstance(value, Tensor):
            return value.to(self.anchor).reshape(-1, 1).expand(episodes, 1)
        return self.anchor.new_full((episodes, 1), value)

    def _vector(self, episodes: int, value: Number | None) -> Tensor:
        """One number goes to every column. A vector fills the first columns, and the rest are 0."""
        if not isinstance(value, Tensor) or value.shape[-1] == 1:
            return self._number(episodes, 0.0 if value is None else value).expand(episodes, self.columns)
        return pad(value.to(self.anchor), (0, self.columns - value.shape[-1])).expand(episodes, self.columns)


def signed(bits: Tensor) -> Tensor:
    """Bits of 0 and 1 as −1 and 1."""
    return 2 * bits - 1
