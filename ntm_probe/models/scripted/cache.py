"""Repeat copy that reads its rows only twice: after that, the controller replays what it kept of the second repeat.

The dial is the share of the bits that are replayed. The others are read again.
"""

import torch
from torch import Tensor
from torch.nn.functional import one_hot

from ntm_probe.models.scripted.base import Registers
from ntm_probe.models.scripted.loop import Loop
from ntm_probe.tasks.repeat_copy import BITS

ROOM = 20  # In items.


class Cache(Loop):
    registers = {**Loop.registers, "cache": ROOM * BITS}

    def update(self, seen: Tensor, reads: Tensor, last: Registers) -> dict[str, Tensor]:
        was_second_repeat = (last.answered > last.length) & (last.answered <= 2 * last.length)
        kept = (_slot(last) * reads[:, :1, :BITS]).flatten(1)
        return super().update(seen, reads, last) | {"cache": last.cache + was_second_repeat * kept}

    def respond(self, now: Registers, reads: Tensor) -> Tensor:
        replayed = (_slot(now) * now.cache.unflatten(1, (ROOM, BITS))).sum(1)
        is_replayed = (now.answered > 2 * now.length) & self.rival_bits()
        return super().respond(now, torch.where(is_replayed, replayed, reads[:, 0, :BITS])[:, None])


def _slot(now: Registers) -> Tensor:
    """[episode, slot, 1]: where the cache holds the item that is being answered."""
    item = (now.answered - 1) % now.length.clamp(min=1)
    return one_hot(item[:, 0].long() % ROOM, ROOM)[..., None]


build = Cache.build
