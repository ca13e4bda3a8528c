"""Is the memory a table with a row for each context?"""

import numpy as np
import torch
import xarray as xr
from scipy.signal import max_len_seq

from ntm_probe.claims.claim import FAILS, OTHER, Claim, Finding
from ntm_probe.claims.ngrams.transplants import advance, episodes_of, overlap, rows_read, share_of, transplant
from ntm_probe.models.controller import Values
from ntm_probe.models.ntm import NTM
from ntm_probe.tasks import Task, ngrams
from ntm_probe.tasks.ngrams import CONTEXTS, ORDER

LEARNING = 96  # Steps before the transplant.
SETTLING = 2  # Contexts at the start of the tour that are not tested, since the controller has only just met them.
FOLLOWS, STAYS = 0.7, 0.3  # Shares of the way to the donor's prediction.
SPILL = 0.5  # How much all other predictions may move, where 1 is one context's worth.
SAME_PLACE = 0.5  # Overlap of weightings.
KNOWS = 0.3  # The share of the Bayes estimator's differences between episodes that a model must show.


class Table(Claim):
    name, order = "ngram-table", 1
    statement = "Each context has its own location, which is read and then written a step later."
    where = "§4.4, Figure 15"
    observed = "How much each read overlaps the next step's write, and which contexts read the same rows."
    intervened = (
        "One context's row is replaced by that context's row from an episode with other outcomes; then all 32 contexts "
        "are shown. As controls, an unused row gets the same change, or the controller's state is replaced."
    )
    mechanism = "row-per-context"
    rivals = {
        "shared-rows": "the table is in memory, but contexts share rows: a transplant moves all that read the row",
        "controller": "the controller holds the table: predictions follow the donor's controller, not its memory",
    }
    rule = (
        f"The prediction goes {FOLLOWS} of the way to the donor's, and under {STAYS} with an unused row; the others "
        f"move by under {SPILL} of one context's worth in all; reads overlap the next writes by {SAME_PLACE} or more."
    )
    sentence = (
        "With a donor's row for one context, that prediction goes {follows:.2f} of the way to the donor's "
        "({unused_row:.2f} with an unused row, {follows_controller:.2f} with its controller), and the other 31 move by "
        "{spill:.2f} of one context's worth."
    )
    episodes, least_episodes = 64, 16

    def measure(self, model: NTM, task: Task, episodes: int) -> xr.Dataset:
        # All episodes end in one tour, which shows each context once, and so reads out the whole table.
        learned, tour = task.sample(episodes, length=LEARNING).truth["bits"], _tour()
        batch = episodes_of(task, np.hstack([learned, np.tile(tour, (episodes, 1))]))
        steps, every = range(LEARNING + ORDER, batch.steps - 1), np.arange(episodes)
        paused = advance(model, batch, range(steps.start))[1]
        donor = {name: value.roll(1, 0) for name, value in paused.items()}
        intact = advance(model, batch, steps, paused, ["read_weights", "write_weights"])[0]

        def moved(changes: Values) -> np.ndarray:
            return advance(model, batch, steps, paused | changes)[0]["output"] - intact["output"]

        gap, bayes_gap = (np.roll(one, 1, 0) - one for one in (intact["output"], ngrams.bayes(batch)[:, steps]))
        tested = every, SETTLING + abs(bayes_gap[:, SETTLING:]).argmax(1)
        reads, is_tested = intact["read_weights"], np.arange(CONTEXTS) == tested[1][:, None]
        with_rows = transplant(paused["memory"], reads[tested], donor["memory"], np.roll(reads, 1, 0)[tested])
        change = moved({"memory": with_rows})

        least_read = torch.from_numpy(reads.sum((1, 2)).argmin(-1))
        with_unused = paused["memory"].clone()
        with_unused[every, least_read] += (with_rows - paused["memory"]).sum(1)
        controller = {name: value for name, value in donor.items() if name.startswith("controller")}

        sharing = ((reads * rows_read(reads[tested])[:, None, None]).sum(-1).max(-1) > STAYS) & ~is_tested
        worth = np.mean(gap**2) * episodes + 1e-9
        return xr.Dataset(
            {
                "knows": share_of(gap, bayes_gap),
                "follows": share_of(change[tested], gap[tested]),
                "spill": (change[~is_tested] ** 2).sum() / worth,
                "sharers": sharing.sum(1).mean(),
                "sharers_follow": share_of(change[sharing], gap[sharing]),
                "spill_beyond_sharers": (change[~is_tested & ~sharing] ** 2).sum() / worth,
                "unused_row": share_of(moved({"memory": with_unused})[tested], gap[tested]),
                "follows_controller": share_of(moved(controller)[tested], gap[tested]),
                "written_next": _written_next(reads, intact["write_weights"]),
                "donor_gap": (("episode", "context"), gap),
                "change": (("episode", "context"), change),
                "tested": (("episode", "context"), is_tested),
                "read_weights": (("context", "location"), reads[0].mean(1)),
            },
            {"context": ngrams.contexts(batch)[0, steps], "location": range(reads.shape[-1])},
        ).sortby("context")

    def judge(self, measured: xr.Dataset) -> Finding:
        score = float(measured.follows / (1 + measured.spill))
        if measured.knows < KNOWS:
            return Finding(FAILS, 0.0)
        if measured.follows >= FOLLOWS and abs(measured.unused_row) < STAYS:
            if measured.spill < SPILL and measured.written_next >= SAME_PLACE:
                return Finding(self.mechanism, score)
            if measured.spill >= SPILL > measured.spill_beyond_sharers and measured.sharers_follow >= FOLLOWS:
                return Finding("shared-rows", score)
        in_controller = measured.follows < STAYS and measured.follows_controller >= FOLLOWS
        return Finding("controller" if in_controller else OTHER, score)


def _written_next(reads: np.ndarray, writes: np.ndarray) -> float:
    """How well the best pair of heads writes what it read a step before. Both are [episode, step, head, location].

    Only the rows that the read head ever uses count, since weight that a write spills on the others changes nothing.
    """
    ever_read = rows_read(reads[..., None, :]).max(1)
    in_table = writes[:, 1:, None] * ever_read[:, None, :, None]
    next_writes = in_table / (in_table.sum(-1, keepdims=True) + 1e-9)
    return float(overlap(reads[:, :-1, :, None], next_writes).mean((0, 1)).max())


def _tour() -> np.ndarray:
    """Five bits, and then 32 that each complete another context: a de Bruijn cycle.

    >>> bits = "".join(map(str, _tour()))
    >>> len(bits), len({bits[start : start + 5] for start in range(1, 33)})
    (37, 32)
    """
    # A shift register visits every context but 00000. This one starts with 00001, and so it needs one more 0.
    cycle = np.append(0, max_len_seq(ORDER, state=[0, 0, 0, 0, 1])[0])
    return np.resize(np.roll(cycle, CONTEXTS // 2), ORDER + CONTEXTS)


CLAIM = Table()
