"""What the claims about the loop share: which rows hold the items, and which rows the repeats are read from."""

from collections.abc import Iterable

import numpy as np

from ntm_probe.claims.answers import answers, followed, state_after
from ntm_probe.interventions.arithmetic import Set
from ntm_probe.interventions.base import Intervention
from ntm_probe.models.machine import Machine
from ntm_probe.tasks import Episodes

LENGTH = 6
INNER = range(1, LENGTH - 1)  # The first and last items may be passing through the controller when a head goes back.
STORED = 0.1  # A row holds an item if it changes with it by this share of the most that any row does.


def repeats(model: Machine, batch: Episodes, *interventions: Intervention) -> np.ndarray:
    """The bits [episode, repeat, item, bit] that the model gives."""
    return answers(model, batch, *interventions).reshape(len(batch), -1, LENGTH, batch.task.data_bits)


def rows_holding(model: Machine, batch: Episodes, items: Iterable[int]) -> np.ndarray:
    """[episode, location, 1]: the rows that hold any of those items when the input ends."""
    stored, twin_stored = (state_after(model, each, LENGTH)["memory"] for each in (batch, _inverted(batch, items)))
    change = np.square(stored - twin_stored).sum(-1, keepdims=True)
    return change > STORED * change.max(1, keepdims=True)


def follow_rows(model: Machine, batch: Episodes, after: int) -> np.ndarray:
    """[2, repeat]: the share of bits that follow when the inner items are inverted `after` so many repeats.

    They are inverted in the rows that first held them, and then, in another run, in all the other rows.
    """
    step, twin = LENGTH * (1 + after), _inverted(batch, INNER)
    first_rows = rows_holding(model, batch, INNER)
    own, donor = (state_after(model, each, step)["memory"] for each in (batch, twin))
    changes = (Set("memory", np.where(rows, donor, own), step=step) for rows in (first_rows, ~first_rows))
    inverted = twin.truth["vectors"][:, None, INNER]
    return np.array([followed(repeats(model, batch, change)[:, :, INNER], inverted, (0, 2, 3)) for change in changes])


def _inverted(batch: Episodes, items: Iterable[int]) -> Episodes:
    vectors = batch.truth["vectors"]
    is_inverted = np.isin(np.arange(vectors.shape[1]), list(items))[:, None]
    return batch.changed(vectors=np.where(is_inverted, 1 - vectors, vectors))
