"""Copy by content alone. The memory starts as a linked list: each row has a name, and the name of the next row.

The dial is the share of episodes in which the heads follow the list. In the others they shift from its first row on.
"""

from dataclasses import replace

import torch
from torch import Tensor
from torch.nn.functional import normalize, pad

from ntm_probe.models.scripted.base import Head, Registers
from ntm_probe.models.scripted.rewind import Rewind
from ntm_probe.models.settings import ScriptSettings
from ntm_probe.tasks.copy import BITS
from ntm_probe.tasks.streams import Stream

NAME = 32  # A row is an item, a name and the next name.
NAME_SIZE = 6.0  # Large beside an item, so that writing to a row hardly changes how well it matches.


class Chain(Rewind):
    registers = {**Rewind.registers, "name": NAME, "from_start": 1, "lot": 1}
    columns = BITS + 2 * NAME

    def __init__(self, settings: ScriptSettings, seed: int) -> None:
        super().__init__(settings, seed)
        rng = Stream.SCRIPT.rng(seed, 2)
        self.names = NAME_SIZE * normalize(torch.from_numpy(rng.normal(size=(settings.locations, NAME))).float())
        self.scatter = torch.from_numpy(rng.permutation(settings.locations))

    def initial_memory(self) -> Tensor:
        return pad(torch.cat([self.names, self.names.roll(-1, 0)], -1), (BITS, 0))[self.scatter]

    def update(self, seen: Tensor, reads: Tensor, last: Registers) -> dict[str, Tensor]:
        from_start = (last.steps == 0) | (last.delimiter > 0.5)
        name = torch.where(from_start, self.names[0].to(seen), reads[:, 0, -NAME:])
        return super().update(seen, reads, last) | {"name": name, "from_start": from_start}

    def heads(self, now: Registers) -> list[Head]:
        key, storing = pad(now.name, (BITS, 0)), (1 - now.delimiter) * (1 - now.answering)
        jump = torch.maximum(now.from_start, self.rival_episodes(now))
        reader = Head(jump=jump, key=key, move=1 - jump)
        return [reader, replace(reader, erase=storing.expand(-1, BITS), add=now.item)]


build = Chain.build
