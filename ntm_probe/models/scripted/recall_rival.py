"""What most rivals on recall share: their dial is the share of episodes done the rival's way, and not the paper's.

An episode's first vector, read as a number, decides which way it is done.
"""

from abc import abstractmethod

import torch
from torch import Tensor
from torch.nn.functional import one_hot, pad

from ntm_probe.models.scripted.base import Head, Registers
from ntm_probe.models.scripted.lookup import Plain
from ntm_probe.tasks.recall import BITS, PARTS


class Rival(Plain):
    """A subclass says what its `own_heads` do, and may give its `own_response`."""

    registers = {**Plain.registers, "items": 1, "is_rival": 1}

    @abstractmethod
    def own_heads(self, now: Registers) -> list[Head]:
        """As `heads`, in the episodes that are done the rival's way."""

    def own_response(self, now: Registers, reads: Tensor) -> Tensor:
        return super().respond(now, reads)

    def update(self, seen: Tensor, reads: Tensor, last: Registers) -> dict[str, Tensor]:
        now = super().update(seen, reads, last)
        fraction = (seen[:, :BITS] / 2 ** torch.arange(1, BITS + 1, device=seen.device)).sum(-1, keepdim=True)
        is_first_vector = (last.items == 1) & (now["part"] == 1)
        is_rival = torch.where(is_first_vector, (fraction < self.dial).to(seen), last.is_rival)
        return now | {"items": last.items + now["item_flag"], "is_rival": is_rival}

    def heads(self, now: Registers) -> list[Head]:
        reader, writer = super().heads(now)
        pairs = zip([*[reader] * self.read_heads, writer], self.own_heads(now), strict=True)
        return [self._either(now.is_rival, papers, own) for papers, own in pairs]

    def respond(self, now: Registers, reads: Tensor) -> Tensor:
        return torch.lerp(super().respond(now, reads), self.own_response(now, reads), now.is_rival)

    def _either(self, is_rival: Tensor, papers: Head, own: Head) -> Head:
        def number(name: str) -> Tensor:
            return (1 - is_rival) * getattr(papers, name) + is_rival * getattr(own, name)

        def vector(name: str) -> Tensor | None:
            if getattr(own, name) is None:
                return None
            both = (getattr(head, name) for head in (papers, own))
            first, second = (pad(one, (0, self.columns - one.shape[-1])) for one in both)
            return torch.lerp(first, second, is_rival)

        return Head(number("jump"), vector("key"), number("strength"), number("move"), add=vector("add"))


def tagged(vector: Tensor, part: Tensor) -> Tensor:
    """A raw vector, and then which part of its item it is."""
    return torch.cat([vector, one_hot(part[:, 0].long().clamp(0, PARTS), PARTS + 1).to(vector)], -1)


def raw_writer(now: Registers) -> Head:
    """Stores each vector `tagged`, and leaves a row blank at each flag."""
    storing = now.query_flags == 0
    return Head(move=storing, add=storing * (1 - now.item_flag) * tagged(now.recent[:, :BITS], now.part))
