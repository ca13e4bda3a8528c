"""What the scripts for a series of copies keep track of. One copy is a series of one problem."""

import torch
from torch import Tensor

from ntm_probe.models.scripted.registers import Registers, signed
from ntm_probe.tasks.copy import BITS, DELIMITER

#: `stored` and `answered` count this problem's items, this step's included. `problem` counts from 1.
REGISTERS = {"item": BITS, "lot": 1} | dict.fromkeys(
    ("storing", "answering", "has_read", "stored", "answered", "left", "problem"), 1
)


def keep_track(seen: Tensor, last: Registers) -> dict[str, Tensor]:
    """A blank step looks like a vector of zeros, so it counts the answers that are `left`."""
    delimiter, answering = seen[:, DELIMITER, None] > 0.5, last.left > 0.5
    storing = ~delimiter & ~answering
    begins = storing & (last.storing < 0.5)
    return {
        "item": signed(seen[:, :BITS]) * storing,
        "storing": storing,
        "answering": answering,
        "has_read": last.answering,
        "stored": last.stored * ~begins + storing,
        "answered": (last.answered + 1) * answering,
        "left": torch.where(delimiter, last.stored, last.left - answering.to(seen)),
        "problem": last.problem + begins,
    }
