"""What the n-gram scripts share: each context has a row, which is read for the prediction and written a step later."""

from abc import abstractmethod

import torch
from torch import Tensor
from torch.nn.functional import pad

from ntm_probe.errors import ProbeError
from ntm_probe.models.scripted.base import Head, Registers, ScriptedController, signed
from ntm_probe.tasks.ngrams import ORDER, NGrams

LABEL = 1000.0  # A row's label is so large that what is written beside it does not change which key it matches.


class Table(ScriptedController):
    """A row is `notes` columns, then its label. A subclass says how to `learn` and how to `predict`."""

    task = NGrams()
    registers = {"context": ORDER, "last_context": ORDER, "steps": 1}  # The newest bit is last.
    notes = 1

    @abstractmethod
    def learn(self, outcome: Tensor, now: Registers) -> tuple[Tensor | float, Tensor]:
        """The erase, and the add [episode, notes], for the context that `outcome` has just followed."""

    @abstractmethod
    def predict(self, notes: Tensor, now: Registers) -> Tensor:
        """The probability that the next bit is 1."""

    @property
    def columns(self) -> int:  # type: ignore[override]
        return self.notes + ORDER

    def initial_memory(self) -> Tensor:
        labels = torch.cartesian_prod(*[torch.tensor([0.0, 1.0])] * ORDER)
        if len(labels) > self.settings.locations:
            raise ProbeError(f"this script needs {len(labels)} locations or more, not {self.settings.locations}")
        memory = super().initial_memory()
        memory[[self.location(row) for row in range(len(labels))]] = LABEL * self.key(labels)
        return memory

    def key(self, context: Tensor) -> Tensor:
        return pad(signed(context), (self.notes, 0))

    def update(self, seen: Tensor, reads: Tensor, last: Registers) -> dict[str, Tensor]:
        context = torch.cat([last.context[:, 1:], seen], -1)
        return {"context": context, "last_context": last.context, "steps": last.steps + 1}

    def heads(self, now: Registers) -> list[Head]:
        erase, add = self.lesson(now)
        writer = Head(jump=1, key=self.key(now.last_context), erase=pad(erase, (0, ORDER)), add=pad(add, (0, 1)))
        return [Head(jump=1, key=self.key(now.context)), writer]

    def lesson(self, now: Registers) -> tuple[Tensor, Tensor]:
        """This step's erase and add, which are 0 until a full context has had an outcome."""
        erase, add = self.learn(now.context[:, -1:], now)
        has_outcome = (now.steps > ORDER).to(add)
        return (has_outcome * erase).expand_as(add), has_outcome * add

    def respond(self, now: Registers, reads: Tensor) -> Tensor:
        return self.predict(self.up_to_date(reads[:, 0, : self.notes], now), now).logit(1e-6)

    def up_to_date(self, notes: Tensor, now: Registers) -> Tensor:
        """Reads come before writes, so where both heads are on one row, the read lacks this step's lesson."""
        erase, add = self.lesson(now)
        same_row = (self.key(now.context) == self.key(now.last_context)).all(-1, keepdim=True)
        return torch.where(same_row, notes * (1 - erase) + add, notes)


def number(bits: Tensor) -> Tensor:
    """Bits [episode, bit] as a number [episode], with the last bit lowest."""
    return ((bits > 0.5) * 2 ** torch.arange(bits.shape[-1] - 1, -1, -1, device=bits.device)).sum(-1)
