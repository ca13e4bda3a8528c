"""Does the model read the same rows again for each repeat?"""

import numpy as np
import xarray as xr

from ntm_probe.claims.answers import BREAKS, HOLDS, agreement
from ntm_probe.claims.claim import FAILS, OTHER, Claim, Finding
from ntm_probe.claims.panels import Lines
from ntm_probe.claims.repeat_copy.rows import LENGTH, follow_rows, repeats
from ntm_probe.models.machine import Machine
from ntm_probe.registry import register
from ntm_probe.tasks import Task

REPEATS = 10
AFTER = (1, REPEATS - 1)  # An early change alone would also reach a copy that is made after it.


@register
class Loop(Claim):
    name, task, order = "repeat-loop", "repeat-copy", 1
    statement = "It reads the same locations again for each repeat."
    where = "the NTM paper, §4.2, Figure 9"
    observed = "Which rows hold the items when the input ends."
    intervened = (
        "After the first repeat, or before the tenth, items are inverted in the rows that first held them, "
        "or in all the other rows."
    )
    mechanism = "loop"
    rivals = {
        "copies": "it writes further copies: later repeats follow the new rows, and not the first ones",
        "controller": "the controller replays the items: the last repeat follows no row",
    }
    rule = f"In every repeat after a change to the first rows, {HOLDS:.0%} or more of the bits follow it."
    sentence = (
        "When items are inverted in the rows that first held them, {follows_first_rows:.0%} of their bits follow in "
        "the later repeat that follows least, against {follows_other_rows:.0%} for all the other rows."
    )
    needs = ("read_weights",)
    figure = (Lines("follows", "repeat", "bits that follow (share)", "Items are inverted after repeat {}", "after"),)

    def measure(self, model: Machine, task: Task, episodes: int) -> xr.Dataset:
        batch = task.sample(episodes, length=LENGTH, repeats=REPEATS)
        follows = xr.DataArray(
            [follow_rows(model, batch, after) for after in AFTER],
            {"after": list(AFTER), "changed": ["first rows", "other rows"], "repeat": np.arange(1, REPEATS + 1)},
        )
        first_rows, other_rows = follows.where(follows["repeat"] > follows["after"]).min(["after", "repeat"]).to_numpy()
        return xr.Dataset(
            {
                "intact": agreement(repeats(model, batch), batch.truth["vectors"][:, None], (0, 2, 3)).min(),
                "follows_first_rows": first_rows,
                "follows_other_rows": other_rows,
                "follows": follows,
            }
        )

    def judge(self, measured: xr.Dataset) -> Finding:
        score = float(measured.follows_first_rows)
        if measured.intact < HOLDS:
            return Finding(FAILS, score)
        if score >= HOLDS:
            return Finding(self.mechanism, score)
        last = measured.follows.sel(after=AFTER[-1], repeat=REPEATS)
        if last.sel(changed="other rows") >= HOLDS:
            return Finding("copies", score)
        return Finding("controller" if last.max() < BREAKS else OTHER, score)
