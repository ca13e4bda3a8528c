"""Copy in a DNC by content alone. Each item is written with a name, and with the name of the next.

The dial is the share of episodes in which it looks each name up. In the others it follows the links from the first.
"""

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize, pad

from ntm_probe.models.scripted.dnc_base import Reader, Writer
from ntm_probe.models.scripted.links import Links
from ntm_probe.models.scripted.registers import Registers
from ntm_probe.models.settings import ScriptSettings
from ntm_probe.tasks.copy import BITS
from ntm_probe.tasks.streams import Stream

NAME, NAMES, NAME_SIZE = 32, 1024, 6.0


class Keys(Links):
    registers = {**Links.registers, "next": NAME}
    columns = BITS + 2 * NAME + 1

    def __init__(self, settings: ScriptSettings, seed: int) -> None:
        super().__init__(settings, seed)
        drawn = torch.from_numpy(Stream.SCRIPT.rng(seed, 2).normal(size=(NAMES, NAME))).float()
        self.names = nn.Buffer(NAME_SIZE * normalize(drawn), persistent=False)

    def update(self, seen: Tensor, reads: Tensor, last: Registers) -> dict[str, Tensor]:
        wanted = torch.where(last.answering > 0.5, reads[:, 0, BITS + NAME : BITS + 2 * NAME], self.names[1])
        return super().update(seen, reads, last) | {"next": wanted}

    def writer(self, now: Registers) -> Writer:
        place = now.stored[:, 0].round().long()
        return Writer(
            now.storing, torch.cat([now.item, self.names[place % NAMES], self.names[(place + 1) % NAMES]], -1)
        )

    def reader(self, now: Registers) -> Reader:
        return Reader(look_up=torch.where(now.answered == 1, 1, self.rival_episodes(now)), key=pad(now.next, (BITS, 0)))


build = Keys.build
