"""Recall in which the controller finds the query, among up to 12 items that it holds. The head looks up its number."""

import torch
from torch import Tensor
from torch.nn.functional import pad

from ntm_probe.models.scripted.base import Head, Registers
from ntm_probe.models.scripted.lookup import ITEM
from ntm_probe.models.scripted.recall_rival import Rival
from ntm_probe.tasks.recall import BITS, PARTS

HELD = 12


class Index(Rival):
    registers = {**Rival.registers, "held": HELD * ITEM, "found": HELD}

    def update(self, seen: Tensor, reads: Tensor, last: Registers) -> dict[str, Tensor]:
        now, held = super().update(seen, reads, last), last.held.unflatten(-1, (HELD, ITEM))
        completed = _number(last.items) & (now["part"] == PARTS) & (now["query_flags"] == 0)
        matches = (held * now["recent"][:, None]).sum(-1) > ITEM - 1
        return now | {
            "held": held + completed[..., None] * now["recent"][:, None],
            "found": torch.lerp(last.found, matches.to(seen), now["query_flag"]),
        }

    def own_heads(self, now: Registers) -> list[Head]:
        storing, number = now.query_flags == 0, _number(now.items - 1)
        row = torch.cat([(1 - now.item_flag) * now.recent[:, :BITS], now.item_flag * number], -1)
        reader = Head(jump=now.query_flag, key=pad(now.found, (BITS, 0)), move=now.answered > 0)
        return [reader, Head(move=storing, add=storing * row)]


def _number(item: Tensor) -> Tensor:
    """[episode, HELD]: one-hot, for an item that is counted from 1."""
    return item == torch.arange(1, HELD + 1, device=item.device)


build = Index.build
