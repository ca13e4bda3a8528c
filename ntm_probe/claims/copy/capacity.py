"""Is the size of the memory all that limits the length of a copy?"""

import numpy as np
import xarray as xr

from ntm_probe.claims.answers import HOLDS, agreement, can_be_resized, has_identical_rows
from ntm_probe.claims.claim import FAILS, OTHER, UNTESTED, Claim, Cost, Finding
from ntm_probe.claims.copy.layout import locations, usual_length
from ntm_probe.claims.panels import Lines
from ntm_probe.engines.choice import run_tensors
from ntm_probe.models.machine import Machine
from ntm_probe.registry import register
from ntm_probe.tasks import Task

FACTORS = np.array([1, 2, 4])
FILLS = np.array([0.3, 0.5, 0.7, 0.9, 1.1])  # The lengths to try, as shares of the number of rows.
NEARLY_FULL, OVERFULL = FILLS[-2:]
MOST_ROWS = 512  # The cost of filling a memory grows with the square of its size,
MOST_LINKED_ROWS = 256  # and with the cube if each row is linked to each.
WRITTEN = 0.1  # The new rows are in use if one of them changes by this share of the most that any row does.


@register
class Capacity(Claim):
    name, task, order = "copy-capacity", "copy", 5
    statement = "Only the number of locations limits the length of a copy."
    where = "the NTM paper, §4.1, footnote 2"
    observed = "The shortest length at which a copy loses an item."
    intervened = "The memory is enlarged to 2 and 4 times its size, with blank rows and no retraining."
    mechanism = "memory-limit"
    rivals = {
        "controller-limit": "the controller drifts first: with rows to spare, the copy still fails",
        "wastes-rows": "it fails with far fewer items than rows, though twice the rows allow a much longer copy",
    }
    rule = (
        "At each of the three sizes, the shortest length that fails is within 10% of the number of rows. "
        f"A copy fails if the agreement of any one item, over the episodes, is under {HOLDS}."
    )
    sentence = (
        "Of the lengths tried, copies hold up to {reach:.0f} items in {rows:.0f} locations, up to "
        "{doubled_reach:.0f} in twice as many, and up to {enlarged_reach:.0f} in four times as many."
    )
    episodes = 16
    cost = Cost(steps=1127)  # In four times the usual 128 rows.
    figure = (Lines("worst_item", "length ÷ locations", "worst item's agreement", "{} × the rows", "factor", HOLDS),)

    def measure(self, model: Machine, task: Task, episodes: int) -> xr.Dataset:
        sizes, short = locations(model) * FACTORS, usual_length(model)
        lengths = (sizes[:, None] * FILLS).astype(int)
        worst, used = np.full((len(sizes), 1 + len(FILLS)), np.nan), np.full(len(sizes), np.nan)
        if self.decided_in_advance(model) is None:
            for index, rows in enumerate(sizes):
                copies = [_copy(model.resized(int(rows)), task, episodes, size) for size in [short, *lengths[index]]]
                worst[index] = [item for item, _ in copies]
                change = copies[-1][1]
                used[index] = change[sizes[0] :].max(initial=0) / (change.max() + 1e-9)
        holding = np.cumprod(worst[:, 1:] >= HOLDS, 1)
        reach = np.maximum((holding * lengths).max(1), short * (worst[:, 0] >= HOLDS))
        numbers = {
            "intact": worst[0, 0],
            "resized_short": worst[1:, 0].min(),
            "rows": sizes[0],
            "reach": reach[0],
            "doubled_reach": reach[1],
            "enlarged_reach": reach[2],
            # Heads that find their rows by the initial contents have no way to find a blank one.
            "cannot_find_new_rows": float(not has_identical_rows(model) and used.max() < WRITTEN),
        }
        curves = {"worst_item": (("factor", "fill"), worst[:, 1:])}
        return xr.Dataset(numbers | curves, {"factor": FACTORS, "fill": FILLS})

    def judge(self, measured: xr.Dataset) -> Finding:
        if measured.intact.isnull():
            return Finding(UNTESTED, np.nan)
        holds = measured.worst_item >= HOLDS
        fills_memory = holds.sel(fill=slice(NEARLY_FULL)).all("fill").to_numpy()
        score = min(float(measured.enlarged_reach / (NEARLY_FULL * FACTORS[-1] * measured.rows)), 1)
        if measured.intact < HOLDS:
            return Finding(FAILS, score)
        # A copy that fails early in the memory that it was trained with needs no resizing to refute the claim.
        if fills_memory[0] and (measured.resized_short < HOLDS or measured.cannot_find_new_rows):
            return Finding(UNTESTED, score)
        if fills_memory.all():
            return Finding(OTHER if holds.sel(fill=OVERFULL).any() else self.mechanism, score)
        reach = np.array([measured.reach, measured.doubled_reach, measured.enlarged_reach])
        more_rows_help = ~fills_memory[:-1] & (reach[1:] > 1.5 * reach[:-1])
        return Finding("wastes-rows" if more_rows_help.any() else "controller-limit", score)

    def decided_in_advance(self, model: Machine) -> str | None:
        if not can_be_resized(model):
            return "Its initial memory was learned row by row, so it cannot be enlarged."
        most = MOST_LINKED_ROWS if "link" in model.hooks else MOST_ROWS
        if locations(model) > most:
            return f"A memory of over {most} locations takes too long to fill; try --set locations={most}."
        return None


def _copy(model: Machine, task: Task, episodes: int, length: int) -> tuple[float, np.ndarray]:
    """The agreement of the item that is copied worst, and how much each row of memory has changed by the end."""
    batch = task.sample(episodes, length=int(length))
    run = run_tensors(model, batch, keep=["logits"])
    given = run.traces["logits"].numpy()[:, length + 1 :] > 0
    change = (run.state["memory"] - model.initial_memory.cpu()).abs().mean((0, 2)).numpy()
    return float(agreement(given, batch.truth["vectors"], (0, 2)).min()), change
