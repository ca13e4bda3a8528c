"""What sends the read head back to the start of the items?"""

import numpy as np
import xarray as xr

from ntm_probe.claims.answers import BREAKS, HOLDS, agreement, answers, state_after, traces
from ntm_probe.claims.claim import FAILS, OTHER, Claim, Finding
from ntm_probe.claims.panels import Dots
from ntm_probe.claims.repeat_copy.rows import INNER, LENGTH, follow_rows, repeats, rows_holding
from ntm_probe.interventions.arithmetic import Set
from ntm_probe.interventions.rows import WipeRows
from ntm_probe.models.machine import Machine
from ntm_probe.registry import register
from ntm_probe.tasks import Episodes, Task

LONGER, SHORTER, REPEATS = 9, 4, 4
UNDER_WAY = 2  # An output step. A goto row may be written after the delimiter, but no head has reached it yet.
MARKED = "marked-last-item"


@register
class Goto(Claim):
    name, task, order = "repeat-goto", "repeat-copy", 2
    statement = 'It returns to the start through a "goto" location.'
    where = "the NTM paper, §4.2, Figure 9"
    observed = "Which row a head reads just before it goes back: the goto row."
    intervened = (
        "During the first repeat, the goto row is wiped, or the memory is replaced by that of a longer sequence, "
        "or one item's rows by those of a sequence that ended with it."
    )
    mechanism = "goto-loop"
    rivals = {
        MARKED: "a mark on the last item's own row sends it back, so it needs no goto row",
        "timed-loop": "the controller times the return, whatever the memory holds",
        "copies": "it never returns, since it reads further copies of the items",
    }
    rule = (
        f"With the goto row wiped, every item of the first repeat agrees by {HOLDS} or more, "
        f"and later repeats by under {BREAKS}."
    )
    sentence = (
        "With the goto row wiped, the worst item of the first repeat agrees by {goto_wiped_first:z.2f}, and later "
        "repeats by {goto_wiped:z.2f}; given a row in which an earlier item is marked as the last, it goes back there "
        "by {returns_at_mark:z.2f}."
    )
    needs = ("read_weights",)
    figure = (
        Dots(
            {
                "intact": "intact",
                "goto_wiped_first": "goto row wiped: worst item of the first repeat",
                "goto_wiped": "goto row wiped: later repeats",
                "returns_at_mark": "an earlier item marked last: returns there",
                "returns_at_blank": "the same, unmarked: returns there",
                "returns_on_time": "longer memory: returns on time",
                "reads_on": "longer memory: reads on",
            }
        ),
    )

    def measure(self, model: Machine, task: Task, episodes: int) -> xr.Dataset:
        longer = task.sample(episodes, length=LONGER, repeats=REPEATS)
        items = longer.truth["vectors"][:, :LENGTH]
        batch = task.build(longer.sizes | {"length": np.full(episodes, LENGTH)}, {"vectors": items})
        first_rows, other_rows = follow_rows(model, batch, after=1)[:, 1]

        # Of several read heads, the one whose row does most for the return and least for the first repeat.
        wipes = [_wipe(model, batch, rows) for rows in _goto_rows(model, batch).T]
        wiped = min(wipes, key=lambda wipe: 2 * wipe["goto_wiped"] - wipe["goto_wiped_first"])

        longer_memory = state_after(model, longer, LONGER + 1 + UNDER_WAY)["memory"]
        swapped = repeats(model, batch, Set("memory", longer_memory, phase="output", step=UNDER_WAY))
        going_on = swapped[:, 1, : LONGER - LENGTH]
        at_mark, at_blank = _early_returns(model, batch)
        return xr.Dataset(
            {
                "intact": agreement(repeats(model, batch), items[:, None]),
                "follows_first_rows": first_rows,
                "follows_other_rows": other_rows,
                **wiped,
                "returns_on_time": agreement(going_on, items[:, : LONGER - LENGTH]),
                "returns_at_mark": at_mark,
                "returns_at_blank": at_blank,
                "reads_on": agreement(going_on, longer.truth["vectors"][:, LENGTH:]),
            }
        )

    def judge(self, measured: xr.Dataset) -> Finding:
        score = float(np.clip(measured.goto_wiped_first - measured.goto_wiped, 0, 1))
        if measured.intact < HOLDS:
            return Finding(FAILS, score)
        if measured.follows_first_rows < HOLDS:
            return Finding("copies" if measured.follows_other_rows >= HOLDS else OTHER, score)
        needs_row = measured.goto_wiped < BREAKS
        if needs_row and measured.goto_wiped_first >= HOLDS:
            return Finding(self.mechanism, score)
        row_is_last_item = measured.goto_wiped_inner >= HOLDS and measured.goto_wiped_last < BREAKS
        follows_mark = measured.returns_at_mark >= HOLDS and measured.returns_at_blank < BREAKS
        if (needs_row and row_is_last_item) or follows_mark:
            return Finding(MARKED, score)
        return Finding("timed-loop" if measured.returns_on_time >= HOLDS else OTHER, score)


def _wipe(model: Machine, batch: Episodes, rows: np.ndarray) -> dict[str, float]:
    """How the first repeat and the later ones agree with the items, when one row of each episode is wiped."""
    items = batch.truth["vectors"]
    given = repeats(model, batch, WipeRows(rows[:, None], phase="output", step=UNDER_WAY))
    first = agreement(given[:, 0], items, (0, 2))
    return {
        "goto_wiped_first": first.min(),
        "goto_wiped_inner": first[INNER].min(),
        "goto_wiped_last": first[-1],
        "goto_wiped": float(agreement(given[:, 1:, INNER], items[:, None, INNER])),
    }


def _early_returns(model: Machine, batch: Episodes) -> list[np.ndarray]:
    """Whether it goes back after an inner item whose next row is blank: with that item marked as the last, and not."""
    shorter = batch.task.build(batch.sizes | {"length": np.full(len(batch), SHORTER)}, batch.truth)
    ended = state_after(model, shorter, SHORTER + 1 + UNDER_WAY)["memory"]
    own = state_after(model, batch, LENGTH + 1 + UNDER_WAY)["memory"]
    blanked = np.where(rows_holding(model, batch, [SHORTER]), model.initial_memory.numpy(force=True), own)
    memories = np.where(rows_holding(model, batch, [SHORTER - 1]), ended, blanked), blanked
    given = (answers(model, batch, Set("memory", memory, phase="output", step=UNDER_WAY)) for memory in memories)
    return [agreement(bits[:, SHORTER + 1 : SHORTER + 3], batch.truth["vectors"][:, 1:3]) for bits in given]


def _goto_rows(model: Machine, batch: Episodes) -> np.ndarray:
    """[episode, read_head]: the row from which each head goes back after the first repeat."""
    weights = traces(model, batch, "read_weights")["read_weights"]
    path, half = weights[:, LENGTH + 2 + UNDER_WAY : 2 * LENGTH + 4].argmax(-1), weights.shape[-1] // 2
    jump = np.abs((np.diff(path, axis=1) + half) % weights.shape[-1] - half)
    rows, furthest = np.take_along_axis(path, jump.argmax(1, keepdims=True), 1)[:, 0], jump.max(1)
    # A head that never goes back has no such row, and is given that of the head that goes furthest.
    return np.where(furthest > LENGTH // 2, rows, np.take_along_axis(rows, furthest.argmax(1, keepdims=True), 1))
