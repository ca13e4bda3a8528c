"""Does what the model looks up sum up the whole item?"""

import numpy as np
import xarray as xr

from ntm_probe.claims.answers import BREAKS, HOLDS, agreement, answers, traces
from ntm_probe.claims.claim import FAILS, OTHER, Claim, Cost, Finding
from ntm_probe.claims.panels import Dots, Lines
from ntm_probe.claims.recall.layout import (
    CLOSING_FLAG,
    EARLY,
    LATE,
    QUERY,
    answer_to,
    asking_early_or_late,
    follows_moved_item,
)
from ntm_probe.interventions.arithmetic import Set
from ntm_probe.models.machine import Machine
from ntm_probe.registry import register
from ntm_probe.tasks import Episodes, Task
from ntm_probe.tasks.recall import BITS, PARTS
from ntm_probe.tasks.streams import Stream

DECOYS = [f"vector {part + 1}, {place}" for part in range(PARTS) for place in ("after", "before")]


@register
class Digest(Claim):
    name, task, order = "recall-digest", "recall", 2
    statement = "What it looks up sums up the whole item."
    where = "the NTM paper, §4.3, Figure 12"
    observed = "Whether any one read head goes to other rows for the item than for each of its decoys."
    intervened = (
        "A decoy that shares all but one vector with the query is planted before the item, or after it. The read gate "
        "is then shut until the closing flag, or from the query on. The item is moved in the memory alone."
    )
    mechanism = "digest"
    variants = {"digest-before-flag": "one look-up finds the whole item, but at the query's last vector"}
    rivals = {
        "partial-match": "it matches only a part of the item: a decoy that differs in one vector draws the answer",
        "induction": "it tells the item from its decoys only by following the query, vector by vector",
        "votes": "no one head finds the whole item: each matches a part, and together they settle the answer",
        "controller": "the controller finds the query: moving the item in the memory does not move the answer",
    }
    rule = (
        "The answer holds against each of six decoys, also with g = 0 until the closing flag, and breaks with g = 0 "
        "throughout. One head tells the item from every decoy, and the answer follows the item through the memory."
    )
    sentence = (
        "Against its worst decoy the output agrees with the answer by {worst_decoy:z.2f}, and by {at_flag:z.2f} if it "
        "may look up nothing before the closing flag (0 is a tie with the decoy)."
    )
    episodes, least_episodes = 64, 16
    needs = ("read_weights", "read_gate", "read-content")
    cost = Cost(copies=len(DECOYS))
    figure = (
        Dots(
            {
                "intact": "no decoy",
                "moved_item": "item moved in the memory",
                "worst_decoy": "against the worst decoy",
                "at_flag": "… g = 0 until the closing flag",
                "at_last_vector": "… g = 0 but at the last vector",
                "no_lookup": "g = 0 throughout",
                "one_head": "one head tells them apart (share)",
            }
        ),
        Lines("by_decoy", "the vector in which the decoy differs, and its place", "agreement (0 is a tie)"),
    )

    def measure(self, model: Machine, task: Task, episodes: int) -> xr.Dataset:
        plain, batch = asking_early_or_late(task, episodes), _with_decoys(task, episodes)
        after_query = np.arange(QUERY, batch.steps)

        def by_decoy(*interventions: Set) -> np.ndarray:
            agreed = agreement(answers(model, batch, *interventions), answer_to(batch), (1, 2))
            return agreed.reshape(episodes, -1).mean(0)

        def shut(steps: np.ndarray) -> Set:
            return Set("read_gate", 0, step=steps.tolist())

        decoys, at_flag = by_decoy(), by_decoy(shut(after_query[after_query < CLOSING_FLAG]))
        own, decoys_own = (
            traces(model, each, "read_weights")["read_weights"][:, CLOSING_FLAG:].argmax(-1)
            for each in (batch, batch.changed(query=EARLY + LATE - batch.truth["query"]))
        )
        parts_ways = (own != decoys_own).any(1).reshape(episodes, len(DECOYS), -1).mean(0)  # [decoy, read_head]
        return xr.Dataset(
            {
                "intact": agreement(answers(model, plain), answer_to(plain)),
                "moved_item": follows_moved_item(model, task, episodes),
                "worst_decoy": decoys.min(),
                "one_head": parts_ways.min(0).max(),
                "at_flag": at_flag.min(),
                "at_last_vector": by_decoy(shut(after_query[after_query != CLOSING_FLAG - 1])).min(),
                "no_lookup": by_decoy(shut(after_query)).mean(),
                "by_decoy": (("gate", "decoy"), [decoys, at_flag]),
            },
            {"gate": ["free", "shut until the closing flag"], "decoy": DECOYS},
        )

    def judge(self, measured: xr.Dataset) -> Finding:
        at_once = max(measured.at_flag, measured.at_last_vector)
        score = max(float(min(measured.worst_decoy, measured.moved_item, measured.one_head, at_once)), 0)
        if measured.intact < HOLDS:
            return Finding(FAILS, score)
        if measured.moved_item < BREAKS:
            return Finding("controller", score)
        if measured.worst_decoy < HOLDS:
            return Finding("partial-match", score)
        if measured.moved_item < HOLDS or measured.no_lookup >= BREAKS:
            return Finding(OTHER, score)
        if measured.one_head < HOLDS:
            return Finding("votes", score)
        if at_once < HOLDS:
            return Finding("induction", score)
        return Finding(self.mechanism if measured.at_flag >= HOLDS else "digest-before-flag", score)

    def decided_in_advance(self, model: Machine) -> str | None:
        if "read-content" not in model.mechanisms:
            return "Its read heads were built without content addressing, so they look nothing up."
        return None


def _with_decoys(task: Task, count: int) -> Episodes:
    """`count` episodes for each of DECOYS, by turns. A decoy's successor is the answer inverted, so a tie scores 0."""
    batch = asking_early_or_late(task, count * len(DECOYS))
    vectors, every = batch.truth["vectors"].copy(), np.arange(len(batch))
    flips = Stream.ANALYSIS.rng(0, 2).integers(1, 2**BITS, (len(batch), 1)) >> np.arange(BITS) & 1  # Never none.
    vectors[:, LATE], vectors[:, LATE + 1] = vectors[:, EARLY], 1 - vectors[:, EARLY + 1]
    part = every // 2 % PARTS
    vectors[every, LATE, part] = vectors[every, LATE, part] != flips
    return batch.changed(vectors=vectors)
