"""Is the memory a table with a row for each context?"""

import xarray as xr

from ntm_probe.claims.claim import FAILS, OTHER, Claim, Cost, Finding
from ntm_probe.claims.ngrams.tours import replace_each_row
from ntm_probe.claims.ngrams.transplants import share_of
from ntm_probe.claims.panels import Dots, Heatmap
from ntm_probe.models.machine import Machine
from ntm_probe.registry import register
from ntm_probe.tasks import Task
from ntm_probe.tasks.ngrams import CONTEXTS

FOLLOWS, STAYS = 0.7, 0.3  # Shares of the way to the donor's prediction.
OWN = 0.5  # Each context must go this far with its own row, and no other context may.
SPILL = 0.5  # How much all other predictions may move, where 1 is one context's worth.
SAME_PLACE = 0.5  # Overlap of weightings.
KNOWS = 0.3  # The share of the Bayes estimator's differences between episodes that a model must show.


@register
class Table(Claim):
    name, task, order = "ngram-table", "ngrams", 1
    statement = "Each context has its own location, which is read and then written a step later."
    where = "the NTM paper, §4.4, Figure 15"
    observed = "How much each read overlaps the next step's write, and which contexts read the same rows."
    intervened = (
        "Each context's row in turn is replaced by its row from an episode with other outcomes; then all 32 contexts "
        "are shown. As controls, an unused row gets the same change, or the controller's state is replaced."
    )
    mechanism = "row-per-context"
    rivals = {
        "shared-rows": "the table is in memory, but contexts share rows: a transplant moves all that read the row",
        "controller": "the controller holds the table: predictions follow the donor's controller, not its memory",
    }
    rule = (
        f"The prediction goes {FOLLOWS} of the way to the donor's, and under {STAYS} with an unused row; the others "
        f"move by under {SPILL} of one context's worth in all; each of the 32 contexts, and no other, goes {OWN} of "
        f"the way with its own row; and reads overlap the next writes by {SAME_PLACE} or more."
    )
    sentence = (
        "With a donor's row for one context, that prediction goes {follows:.2f} of the way to the donor's "
        "({unused_row:.2f} with an unused row, {follows_controller:.2f} with its controller), and the other 31 move by "
        "{spill:.2f} of one context's worth; {own_rows:.0f} of the 32 contexts have a row of their own."
    )
    episodes, least_episodes = 32, 8
    needs = ("read_weights", "write_weights", "write_add")
    cost = Cost(steps=CONTEXTS, copies=CONTEXTS // 2)
    figure = (
        Heatmap("read_weights", "location", "context", "read weights"),
        Heatmap("follows_row", "context predicted", "context whose row is replaced", "following the donor"),
        Dots(
            {
                "follows": "follows the donor's row",
                "unused_row": "… an unused row",
                "follows_controller": "… the donor's controller",
                "spill": "others move (contexts' worth)",
                "spill_beyond_sharers": "… those on other rows",
                "written_next": "read, then written",
            },
            "share",
        ),
    )

    def measure(self, model: Machine, task: Task, episodes: int) -> xr.Dataset:
        found = replace_each_row(model, task, episodes)
        is_own = (found.replaced == found.context).broadcast_like(found.gap)
        shares = (found.reads_row > STAYS) & ~is_own

        def follows(change: xr.DataArray, where: xr.DataArray = is_own) -> float:
            return share_of(change.where(where, 0).values, found.gap.where(where, 0).values)

        def spill(where: xr.DataArray) -> xr.DataArray:
            return (found.with_row**2).where(where).sum() / ((found.gap**2).where(is_own).sum() + 1e-9)

        follows_row = (found.with_row * found.gap).sum("episode") / ((found.gap**2).sum("episode") + 1e-9)
        return xr.Dataset(
            {
                "knows": share_of(found.gap.values, found.bayes_gap.values),
                "follows": follows(found.with_row),
                "own_rows": ((follows_row >= OWN) == is_own.all("episode")).all("context").sum(),
                "spill": spill(~is_own),
                "sharers": shares.sum("context").mean(),
                "sharers_follow": follows(found.with_row, shares),
                "spill_beyond_sharers": spill(~is_own & ~shares),
                "unused_row": follows(found.with_unused_row),
                "follows_controller": follows(found.with_controller),
                "written_next": found.written_next.mean(),
                "follows_row": follows_row,
                "read_weights": found.read_weights,
            }
        )

    def judge(self, measured: xr.Dataset) -> Finding:
        score = float(measured.follows / (1 + measured.spill) * measured.own_rows / CONTEXTS)
        if measured.knows < KNOWS:
            return Finding(FAILS, 0.0)
        if measured.follows >= FOLLOWS and abs(measured.unused_row) < STAYS:
            if measured.spill < SPILL and measured.own_rows == CONTEXTS:
                return Finding(self.mechanism if measured.written_next >= SAME_PLACE else OTHER, score)
            if measured.spill_beyond_sharers < SPILL and measured.sharers_follow >= FOLLOWS:
                return Finding("shared-rows", score)
        in_controller = measured.follows < STAYS and measured.follows_controller >= FOLLOWS
        return Finding("controller" if in_controller else OTHER, score)
