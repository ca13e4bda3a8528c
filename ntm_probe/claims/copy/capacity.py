"""Is the size of the memory all that limits the length of a copy?"""

import numpy as np
import xarray as xr

from ntm_probe.claims.answers import HOLDS, agreement, answers
from ntm_probe.claims.claim import FAILS, OTHER, UNTESTED, Claim, Finding
from ntm_probe.claims.copy.layout import locations, usual_length
from ntm_probe.models.ntm import NTM
from ntm_probe.tasks import Task

FACTORS = (1, 2, 4)
MOST_ROWS = 512  # The cost of filling a memory grows with the square of its size, so a larger one is cut to this.


class Capacity(Claim):
    name, order = "copy-capacity", 5
    statement = "Only the number of locations limits the length of a copy."
    where = "§4.1, footnote 2"
    observed = "Which items are lost from a copy that is a quarter longer than the memory."
    intervened = "The memory is enlarged to 2 and 4 times its size, with no retraining."
    mechanism = "memory-limit"
    rivals = {"controller-limit": "the controller drifts first: with room to spare, the copy still fails early"}
    rule = (
        f"The first items are lost (their agreement is under {HOLDS}) at the trained size, "
        "and in a larger memory no item is lost until past that size."
    )
    sentence = (
        "With {length:.0f} items in {rows:.0f} locations, the output agrees with the first items by {first_items:z.2f} "
        "and with the rest by {later_items:z.2f}; in a memory 2 or 4 times as large, {enlarged_reach:.0f} items come "
        "out right before the first one is lost."
    )
    episodes = 16

    def measure(self, model: NTM, task: Task, episodes: int) -> xr.Dataset:
        can_grow = self.decided_in_advance(model) is None
        rows = min(locations(model), MOST_ROWS)
        batch, usual = (task.sample(episodes, length=length) for length in (rows + rows // 4 + 1, usual_length(model)))
        items = batch.truth["vectors"]
        by_item = np.full((len(FACTORS), items.shape[1]), np.nan)
        for index, factor in enumerate(FACTORS if can_grow else ()):
            by_item[index] = agreement(answers(model.resized(rows * factor), batch), items, (0, 2))
        reach = np.cumprod(by_item >= HOLDS, 1).sum(1)
        numbers = {
            "intact": agreement(answers(model, usual), usual.truth["vectors"]),
            "rows": rows,
            "length": items.shape[1],
            "reach": reach[0],
            "enlarged_reach": reach[1:].max(),
            "first_items": by_item[0, : rows // 4 + 1].mean(),
            "later_items": by_item[0, rows // 4 + 1 :].mean(),
        }
        coords = {"locations": rows * np.array(FACTORS), "item": np.arange(items.shape[1])}
        return xr.Dataset(numbers | {"agreement": (("locations", "item"), by_item)}, coords)

    def judge(self, measured: xr.Dataset) -> Finding:
        score = float(measured.enlarged_reach / measured.length)
        if measured.first_items.isnull():
            return Finding(UNTESTED, np.nan)
        if measured.intact < HOLDS:
            return Finding(FAILS, score)
        if measured.enlarged_reach <= measured.rows:
            return Finding("controller-limit", score)
        return Finding(self.mechanism if measured.first_items < HOLDS else OTHER, score)

    def decided_in_advance(self, model: NTM) -> str | None:
        if "initial_memory" in dict(model.named_parameters()):
            return "Its initial memory was learned row by row, so it cannot be enlarged."
        return None


CLAIM = Capacity()
