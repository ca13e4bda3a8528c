"""What the sort scripts share. Each row has a height, and each output step reads the highest row and frees it.

They differ in where an item goes, and so in how much of its height is the location's own and how much is written.
"""

from abc import abstractmethod

import torch
from torch import Tensor, nn
from torch.nn.functional import one_hot

from ntm_probe.models.scripted.base import CERTAIN, Head, Registers, ScriptedController, signed
from ntm_probe.models.settings import ScriptSettings
from ntm_probe.tasks.sort import BITS, DELIMITER, PRIORITY, Sort

# A row is an item's bits, then these columns. The address is a point on a circle, which takes two.
HEIGHT, FREE, ADDRESS, COLUMNS = BITS, BITS + 1, BITS + 2, BITS + 4

# Items and heights are faint, so that all rows in use are about as long, and the cosine with HEIGHT ranks them.
# The mark of a free row makes it so long that it ranks below them all.
FAINT_BIT, FAINT_HEIGHT, GROUND, FREE_MARK = 0.01, 0.1, 3.0, 2.0
KEY_LENGTH, STRENGTH = 300.0, 1e7  # Enough to tell neighbouring rows apart.


class Sorter(ScriptedController):
    task = Sort()
    columns = COLUMNS
    registers = {"item": BITS, "priority": 1, "delimiter": 1, "answering": 1}
    certainty = CERTAIN

    def __init__(self, settings: ScriptSettings, seed: int) -> None:
        super().__init__(settings, seed)
        self.seed = seed
        self.unit = nn.Buffer(one_hot(torch.arange(COLUMNS)).float(), persistent=False)

    @abstractmethod
    def own_priority(self, row: Tensor) -> Tensor:
        """The priority that a row stands for before it is written. Rows count forwards from `start`."""

    @abstractmethod
    def place(self, priority: Tensor) -> Tensor | None:
        """The row to aim for; the nearest free one is taken. With None, the head just moves on to the next row."""

    @abstractmethod
    def written_priority(self, priority: Tensor) -> Tensor:
        """What a write adds to the row's own priority."""

    def blank(self, row: Tensor) -> Tensor:
        """What rows [..., 1] hold before they are written."""
        angle, height = 2 * torch.pi * row / self.settings.locations, FAINT_HEIGHT * (GROUND + self.own_priority(row))
        address = angle.cos() * self.unit[ADDRESS] + angle.sin() * self.unit[ADDRESS + 1]
        return height * self.unit[HEIGHT] + FREE_MARK * self.unit[FREE] + address

    def initial_memory(self) -> Tensor:
        locations = torch.arange(self.settings.locations)
        return self.blank((self.direction * (locations - self.start) % len(locations)).float()[:, None])

    def update(self, seen: Tensor, reads: Tensor, last: Registers) -> dict[str, Tensor]:
        return {
            "item": signed(seen[:, :BITS]),
            "priority": seen[:, PRIORITY],
            "delimiter": seen[:, DELIMITER],
            "answering": torch.maximum(last.answering, last.delimiter),
        }

    def heads(self, now: Registers) -> list[Head]:
        storing, place, highest = (1 - now.delimiter) * (1 - now.answering), self.place(now.priority), self.unit[HEIGHT]
        height = FAINT_HEIGHT * self.written_priority(now.priority)
        stored = FAINT_BIT * now.item @ self.unit[:BITS] + height * self.unit[HEIGHT]
        writer = Head(
            jump=now.answering if place is None else 1,
            key=KEY_LENGTH * (highest if place is None else torch.lerp(highest, self.blank(place), storing)),
            strength=STRENGTH,
            move=storing if place is None else 0,
            erase=storing * self.unit[FREE],
            add=storing * stored + now.answering * FREE_MARK * self.unit[FREE],
        )
        return [Head(jump=now.answering, key=KEY_LENGTH * highest, strength=STRENGTH), writer]

    def respond(self, now: Registers, reads: Tensor) -> Tensor:
        return self.certainty * reads[:, 0, :BITS] / FAINT_BIT
