"""Does the model keep the items in an array: successive rows, read in the order in which they were written?"""

import numpy as np
import xarray as xr

from ntm_probe.claims.answers import BREAKS, HOLDS, agreement, answers, traces
from ntm_probe.claims.claim import FAILS, OTHER, Claim, Finding
from ntm_probe.claims.copy.layout import LAGS, busiest_reader, usual_length
from ntm_probe.claims.panels import Dots, Lines
from ntm_probe.interventions.arithmetic import Set
from ntm_probe.interventions.heads import Roll
from ntm_probe.models.machine import Machine
from ntm_probe.registry import register
from ntm_probe.tasks import Task

MOVES = np.array([-3, -1, 1, 3])
SKIPS = np.arange(-4, 5)
MOVED_AT, SETTLED_AT = 4, 6  # Output steps. A controller may answer a step or two after it reads.


@register
class Array(Claim):
    name, task, order = "copy-array", "copy", 1
    statement = "It writes the items to successive locations, and reads back what it wrote, in the same order."
    where = "the NTM paper, §4.1, Figure 6"
    observed = "How closely the read head retraces the write head, and how closely the reads match the adds."
    intervened = (
        "In mid-output the read heads are moved by k rows, or put where they would be 3 steps later; "
        "or all reads are replaced by those of another episode."
    )
    mechanism = "array"
    rivals = {
        "controller": "the controller holds the data: the output is right when the reads are another episode's",
        "linked-rows": "each item has a row, but the rows are not successive: only a move to a later row skips items",
    }
    rule = (
        "After a move by k rows, the output agrees with the items k further on; given another episode's reads, it "
        f"agrees with that episode's items; and the reads correlate with the adds: each by {HOLDS} or more."
    )
    sentence = (
        "After the read head is moved by k rows, the output agrees with the items k further on by {skips:z.2f} "
        "(1 is exact, 0 is chance); with another episode's reads it agrees with that episode's items by "
        "{follows_reads:z.2f}; the reads correlate with the adds by {reads_match_adds:z.2f}."
    )
    needs = ("read_weights", "write_weights", "write_add")
    figure = (
        Lines("agreement", "items skipped", title="Output after the read head is moved forwards"),
        Dots(
            {
                "intact": "intact",
                "skips": "moved by k rows: skips k",
                "skips_to_later_row": "put on a later row: skips to it",
                "foreign_reads": "another episode's reads: own items",
                "follows_reads": "… that episode's items",
                "retraced": "reads retrace writes (r)",
                "reads_match_adds": "reads match adds (r)",
            },
            "agreement, or correlation r",
        ),
    )

    def measure(self, model: Machine, task: Task, episodes: int) -> xr.Dataset:
        length = max(usual_length(model), SETTLED_AT + 2 + int(SKIPS.max()))
        batch = task.sample(episodes, length=length)
        items, output = batch.truth["vectors"], slice(length + 1, None)
        trace = traces(model, batch, "read_weights", "write_weights", "read_vector", "write_add")
        judged = np.arange(SETTLED_AT, length - SKIPS.max())

        move = np.resize(MOVES, len(batch))
        moved = answers(model, batch, Roll("read_weights", move, phase="output", step=MOVED_AT))[:, judged]
        by_skip = np.array(
            [[agreement(moved[move == k], items[move == k][:, judged + s]) for s in SKIPS] for k in MOVES]
        )
        as_moved = np.arange(len(MOVES)), MOVES - SKIPS[0]
        by_skip = max(by_skip, by_skip[::-1], key=lambda table: table[as_moved].mean())  # The items may run downwards.

        later = trace["read_weights"][:, output][:, MOVED_AT + 3]
        advanced = answers(model, batch, Set("read_weights", later, phase="output", step=MOVED_AT))[:, judged]
        foreign = answers(model, batch, Set("read_vector", np.roll(trace["read_vector"], 1, 0)))

        return xr.Dataset(
            {
                "intact": agreement(answers(model, batch), items),
                "skips": by_skip[as_moved].mean(),
                "skips_to_later_row": agreement(advanced, items[:, judged + 3]),
                "foreign_reads": agreement(foreign, items),
                "follows_reads": agreement(foreign, np.roll(items, 1, 0)),
                "retraced": busiest_reader(trace["read_weights"], trace["write_weights"], length)[1],
                "reads_match_adds": _best_match(trace["read_vector"][:, output], trace["write_add"], judged),
                "agreement": (("move", "skip"), by_skip),
            },
            {"move": MOVES, "skip": SKIPS},
        )

    def judge(self, measured: xr.Dataset) -> Finding:
        score = float(min(measured.skips, measured.follows_reads, measured.reads_match_adds))
        if measured.intact < HOLDS:
            return Finding(FAILS, score)
        if score >= HOLDS:
            return Finding(self.mechanism, score)
        if measured.foreign_reads >= HOLDS:
            return Finding("controller", score)
        is_linked = measured.skips_to_later_row >= HOLDS and measured.skips < BREAKS
        return Finding("linked-rows" if is_linked else OTHER, score)


def _best_match(reads: np.ndarray, adds: np.ndarray, items: np.ndarray) -> float:
    """How well any head's reads of those items match the adds of any head, or of all heads together, at any lag."""
    written = [*adds[:, items].transpose(2, 0, 1, 3), adds[:, items].sum(2)]
    read = [reads[:, items + lag, head] for lag in LAGS for head in range(reads.shape[2])]
    return max(_correlation(one, other) for one in read for other in written)


def _correlation(first: np.ndarray, second: np.ndarray) -> float:
    """Of the parts that vary between episodes, and 0 if there are none."""
    first, second = first - first.mean(0), second - second.mean(0)
    return float((first * second).sum() / (np.linalg.norm(first) * np.linalg.norm(second) + 1e-9))
