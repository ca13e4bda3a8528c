"""Does the model read the same rows again for each repeat, and what sends it back?"""

import numpy as np
import xarray as xr

from ntm_probe.claims.answers import BREAKS, HOLDS, agreement, answers, followed, state_after, traces
from ntm_probe.claims.claim import FAILS, OTHER, Claim, Finding
from ntm_probe.interventions.arithmetic import Set
from ntm_probe.interventions.rows import WipeRows
from ntm_probe.models.ntm import NTM
from ntm_probe.tasks import Episodes, Task
from ntm_probe.tasks.task import invert_item

LENGTH, LONGER, REPEATS = 6, 9, 4
CHANGED = 3  # The item that is inverted: too far from either end to be passing through the controller at a return.
UNDER_WAY = 2  # An output step. A goto row may be written after the delimiter, but no head has reached it yet.
INNER = slice(1, -1)  # The goto row may also hold the last item, or a copy of the first.
MARKED = "marked-last-item"
STORED = 0.1  # A row holds an item if it changes with it by this share of the most that any row does.


class Loop(Claim):
    name, order = "repeat-loop", 1
    statement = 'It reads the same locations for each repeat, and returns to the start through a "goto" location.'
    where = "§4.2, Figure 9"
    observed = (
        "Which rows hold an item when the input ends, and which row is read just before a head goes back: the goto row."
    )
    intervened = (
        "After the first repeat, an item is inverted in the rows that first held it, or in all others. "
        "During the first repeat, the goto row is wiped, or the memory is replaced by that of a longer sequence, "
        "or one item's rows by those of a sequence that ended with it."
    )
    mechanism = "goto-loop"
    variants = {MARKED: "a mark on the last item's own row is enough to send it back, so the row after is not needed"}
    rivals = {
        "copies": "it writes further copies: later repeats follow the new rows, and not the first ones",
        "timed-loop": "it reads the same rows, but the controller times the return, whatever the memory holds",
    }
    rule = "Every later repeat follows the changed rows, and the head needs the goto row, or returns at a moved mark."
    sentence = (
        "When an item's first rows are inverted after one repeat, {follows_first_rows:.0%} of its bits follow in the "
        "later repeat that follows least, against {follows_other_rows:.0%} for all other rows; with the goto row "
        "wiped, later repeats agree with the items by {goto_wiped:z.2f}; given a row in which an earlier item is "
        "marked as the last, it goes back there by {returns_at_mark:z.2f}."
    )

    def measure(self, model: NTM, task: Task, episodes: int) -> xr.Dataset:
        longer = task.sample(episodes, length=LONGER, repeats=REPEATS)
        items = longer.truth["vectors"][:, :LENGTH]
        batch = task.build(longer.sizes | {"length": np.full(episodes, LENGTH)}, {"vectors": items})

        def repeats(*interventions: Set | WipeRows) -> np.ndarray:
            return answers(model, batch, *interventions).reshape(episodes, REPEATS, LENGTH, -1)

        follows = xr.DataArray(
            [
                followed(repeats(edit)[:, :, CHANGED], 1 - items[:, None, CHANGED], (0, 2))
                for edit in _changes(model, batch)
            ],
            {"changed": ["first rows", "other rows"], "repeat": np.arange(1, REPEATS + 1)},
        )
        wiped = repeats(WipeRows(_goto_rows(model, batch), phase="output", step=UNDER_WAY))
        longer_memory = state_after(model, longer, LONGER + 1 + UNDER_WAY)["memory"]
        swapped = repeats(Set("memory", longer_memory, phase="output", step=UNDER_WAY))
        going_on = swapped[:, 1, : LONGER - LENGTH]
        at_mark, at_blank = _early_returns(model, batch)
        first_rows, other_rows = follows.to_numpy()[:, 1:].min(1)
        return xr.Dataset(
            {
                "intact": agreement(repeats(), items[:, None]),
                "follows_first_rows": first_rows,
                "follows_other_rows": other_rows,
                "goto_wiped_first": agreement(wiped[:, 0, INNER], items[:, INNER]),
                "goto_wiped": agreement(wiped[:, 1:, INNER], items[:, None, INNER]),
                "returns_on_time": agreement(going_on, items[:, : LONGER - LENGTH]),
                "returns_at_mark": at_mark,
                "returns_at_blank": at_blank,
                "reads_on": agreement(going_on, longer.truth["vectors"][:, LENGTH:]),
                "follows": follows,
            }
        )

    def judge(self, measured: xr.Dataset) -> Finding:
        rereads = measured.follows_first_rows >= HOLDS
        signalled = np.maximum(measured.intact - measured.goto_wiped, measured.returns_at_mark)
        score = float(measured.follows_first_rows * signalled.clip(0, 1))
        if measured.intact < HOLDS:
            return Finding(FAILS, score)
        if rereads and measured.goto_wiped < BREAKS and measured.goto_wiped_first >= HOLDS:
            return Finding(self.mechanism, score)
        if rereads and measured.returns_at_mark >= HOLDS and measured.returns_at_blank < BREAKS:
            return Finding(MARKED, score)
        if rereads and measured.returns_on_time >= HOLDS:
            return Finding("timed-loop", score)
        return Finding("copies" if measured.follows_other_rows >= HOLDS and not rereads else OTHER, score)


def _inverted(batch: Episodes, item: int) -> Episodes:
    return batch.changed(vectors=invert_item(batch.truth["vectors"], np.full(len(batch), item)))


def _rows_holding(model: NTM, batch: Episodes, item: int) -> np.ndarray:
    """[episode, location, 1]: the rows that hold an item when the input ends."""
    stored, twin_stored = (state_after(model, each, LENGTH)["memory"] for each in (batch, _inverted(batch, item)))
    change = np.square(stored - twin_stored).sum(-1, keepdims=True)
    return change > STORED * change.max(1, keepdims=True)


def _changes(model: NTM, batch: Episodes) -> list[Set]:
    """Two ways to invert one item after the first repeat: in the rows that first held it, and in all the others."""
    first_rows = _rows_holding(model, batch, CHANGED)
    own, donor = (state_after(model, each, 2 * LENGTH)["memory"] for each in (batch, _inverted(batch, CHANGED)))
    return [Set("memory", np.where(rows, donor, own), step=2 * LENGTH) for rows in (first_rows, ~first_rows)]


def _early_returns(model: NTM, batch: Episodes) -> list[np.ndarray]:
    """Whether it goes back after an inner item whose next row is blank: with that item marked as the last, and not."""
    length = CHANGED + 1
    shorter = batch.task.build(batch.sizes | {"length": np.full(len(batch), length)}, batch.truth)
    ended = state_after(model, shorter, length + 1 + UNDER_WAY)["memory"]
    own = state_after(model, batch, LENGTH + 1 + UNDER_WAY)["memory"]
    blanked = np.where(_rows_holding(model, batch, length), model.initial_memory.numpy(force=True), own)
    memories = np.where(_rows_holding(model, batch, CHANGED), ended, blanked), blanked
    given = (answers(model, batch, Set("memory", memory, phase="output", step=UNDER_WAY)) for memory in memories)
    return [agreement(bits[:, length + 1 : length + 3], batch.truth["vectors"][:, 1:3]) for bits in given]


def _goto_rows(model: NTM, batch: Episodes) -> np.ndarray:
    """[episode, read_head]: the row from which each head goes back after the first repeat."""
    weights = traces(model, batch, "read_weights")["read_weights"]
    path, half = weights[:, LENGTH + 2 + UNDER_WAY : 2 * LENGTH + 4].argmax(-1), weights.shape[-1] // 2
    jump = np.abs((np.diff(path, axis=1) + half) % weights.shape[-1] - half)
    rows, furthest = np.take_along_axis(path, jump.argmax(1, keepdims=True), 1)[:, 0], jump.max(1)
    # A head that never goes back has no such row, and is given that of the head that goes furthest.
    return np.where(furthest > LENGTH // 2, rows, np.take_along_axis(rows, furthest.argmax(1, keepdims=True), 1))


CLAIM = Loop()
