"""Does the model keep the items in an array: successive rows, read in the order in which they were written?"""

import numpy as np
import xarray as xr

from ntm_probe.claims.answers import BREAKS, HOLDS, agreement, answers, traces
from ntm_probe.claims.claim import FAILS, OTHER, Claim, Finding
from ntm_probe.claims.copy.layout import busiest_heads, usual_length
from ntm_probe.interventions.arithmetic import Set
from ntm_probe.interventions.heads import Roll
from ntm_probe.models.ntm import NTM
from ntm_probe.tasks import Task

MOVES = np.array([-3, -1, 1, 3])
SKIPS = np.arange(-4, 5)
MOVED_AT, SETTLED_AT = 4, 6  # Output steps. A controller may answer a step or two after it reads.


class Array(Claim):
    name, order = "copy-array", 1
    statement = "It writes the items to successive locations, and reads the same ones in order."
    where = "§4.1, Figure 6"
    observed = "How closely the read head retraces the write head, and how closely the reads match the adds."
    intervened = "In mid-output the read heads are moved by k rows, or put where they would be 3 steps later."
    mechanism = "array"
    rivals = {
        "controller": "the controller holds the data: the output is right when the reads are another episode's",
        "linked-rows": "each item has a row, but the rows are not successive: only a move to a later row skips items",
    }
    rule = f"After a move by k rows, the output agrees with the items k further on by {HOLDS} or more."
    sentence = (
        "After the read head is moved by k rows, the output agrees with the items k further on by {skips:z.2f} "
        "(1 is exact, 0 is chance); with another episode's reads it agrees with its own items by {foreign_reads:z.2f}."
    )

    def measure(self, model: NTM, task: Task, episodes: int) -> xr.Dataset:
        length = max(usual_length(model), SETTLED_AT + 2 + SKIPS.max())
        batch = task.sample(episodes, length=length)
        items, output = batch.truth["vectors"], slice(length + 1, None)
        trace = traces(model, batch, "read_weights", "write_weights", "read_vector", "write_add")
        judged = np.arange(SETTLED_AT, length - SKIPS.max())

        move = np.resize(MOVES, len(batch))
        moved = answers(model, batch, Roll("read_weights", move, phase="output", step=MOVED_AT))[:, judged]
        by_skip = np.array(
            [[agreement(moved[move == k], items[move == k][:, judged + s]) for s in SKIPS] for k in MOVES]
        )
        skips = max(by_skip[np.arange(len(MOVES)), way * MOVES - SKIPS[0]].mean() for way in (1, -1))

        later = trace["read_weights"][:, output][:, MOVED_AT + 3]
        advanced = answers(model, batch, Set("read_weights", later, phase="output", step=MOVED_AT))[:, judged]
        foreign = answers(model, batch, Set("read_vector", np.roll(trace["read_vector"], 1, 0)))

        reader, writer, lag, retraced = busiest_heads(trace["read_weights"], trace["write_weights"], length)
        reads = trace["read_vector"][:, length + 1 + judged + lag, reader]
        return xr.Dataset(
            {
                "intact": agreement(answers(model, batch), items),
                "skips": skips,
                "skips_to_later_row": agreement(advanced, items[:, judged + 3]),
                "foreign_reads": agreement(foreign, items),
                "retraced": retraced,
                "reads_match_adds": _correlation(reads, trace["write_add"][:, judged, writer]),
                "agreement": (("move", "skip"), by_skip),
            },
            {"move": MOVES, "skip": SKIPS},
        )

    def judge(self, measured: xr.Dataset) -> Finding:
        score = float(measured.skips)
        if measured.intact < HOLDS:
            return Finding(FAILS, score)
        if score >= HOLDS:
            return Finding(self.mechanism, score)
        if measured.foreign_reads >= HOLDS:
            return Finding("controller", score)
        return Finding("linked-rows" if measured.skips_to_later_row >= HOLDS and score < BREAKS else OTHER, score)


def _correlation(first: np.ndarray, second: np.ndarray) -> float:
    """Of the parts that vary between episodes, and 0 if there are none."""
    first, second = first - first.mean(0), second - second.mean(0)
    return float((first * second).sum() / (np.linalg.norm(first) * np.linalg.norm(second) + 1e-9))


CLAIM = Array()
