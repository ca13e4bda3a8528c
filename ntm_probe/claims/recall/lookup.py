"""Does the model find the query by content, and then shift to the answer?"""

import numpy as np
import xarray as xr

from ntm_probe.claims.answers import BREAKS, HOLDS, agreement, answers, followed, state_after, traces, without
from ntm_probe.claims.claim import FAILS, OTHER, Claim, Finding
from ntm_probe.claims.panels import Dots, Lines
from ntm_probe.claims.recall.layout import (
    CLOSING_FLAG,
    ITEMS,
    LOOKING_UP,
    QUERY,
    SPAN,
    answer_to,
    follows_moved_item,
    looked_up,
)
from ntm_probe.interventions.arithmetic import Set
from ntm_probe.models.machine import Machine
from ntm_probe.registry import register
from ntm_probe.tasks import Task
from ntm_probe.tasks.recall import PARTS
from ntm_probe.tasks.task import invert_item

REACH = 2 * SPAN - 1  # In rows, from a match anywhere in an item to the end of its successor.
UNSHIFTED = 0.5  # Of `no_shift`. A head that cannot move may already rest on one of the answer's vectors, but not two.


@register
class Lookup(Claim):
    name, task, order = "recall-lookup", "recall", 1
    statement = "It finds the query by content, then shifts to the answer."
    where = "the NTM paper, §4.3, Figure 12"
    observed = "Which rows the query's key matches."
    intervened = (
        "The read keys are those of another query. The item is moved in the memory alone. The read shift is removed "
        "from the closing flag on. The answer is inverted in the matched rows, or in the rows next to them."
    )
    mechanism = "lookup-and-shift"
    rivals = {
        "pairs": "an item and its successor are stored together: the matched row has the answer, with no shift",
        "controller": "the controller finds the query: moving the item in the memory does not move the answer",
    }
    rule = (
        "Another query's keys give that item's successor, and so does moving the item there in the memory. The answer "
        "breaks with no read shift, and it follows the rows next to the matched ones, not the matched ones."
    )
    sentence = (
        "With another query's keys the output agrees with that item's successor by {other_key:z.2f}, with the item "
        "moved in the memory it agrees with the new successor by {moved_item:z.2f}, and with no read shift with its "
        "own by {no_shift:z.2f}; {follows_next:.0%} of its bits follow the rows next to the match, and "
        "{follows_matched:.0%} the matched rows."
    )
    needs = (*LOOKING_UP, "read_key", "read-shift", "read-content")
    figure = (
        Dots(
            {
                "intact": "intact",
                "other_key": "another query's keys",
                "moved_item": "item moved in the memory",
                "no_shift": "no read shift",
            }
        ),
        Lines("follows", "vector of the answer", "bits that follow (share)", "Which rows carry the answer"),
    )

    def measure(self, model: Machine, task: Task, episodes: int) -> xr.Dataset:
        # The answer is never the last item, which a controller may still hold.
        every = np.arange(episodes)
        query, other_query = every % (ITEMS - 2), (every + 2) % (ITEMS - 2)
        batch = task.sample(episodes, items=ITEMS).changed(query=query)
        answer, asked_otherwise = answer_to(batch), batch.changed(query=other_query)

        # A match is content weight that reaches the final weighting, and that another query would not have given.
        pull = (looked_up(model, batch) - looked_up(model, asked_otherwise)).max((1, 2))
        matched = pull > pull.max(1, keepdims=True) / 2
        beside = np.any([np.roll(matched, by, 1) for by in range(-REACH, REACH + 1)], 0) & ~matched
        twin = batch.changed(vectors=invert_item(batch.truth["vectors"], query + 1))
        memory, donor = (state_after(model, each, QUERY)["memory"] for each in (batch, twin))
        transplants = (
            Set("memory", np.where(rows[..., None], donor, memory), step=QUERY) for rows in (matched, beside)
        )
        follows = np.array([followed(answers(model, batch, edit), 1 - answer, (0, 2)) for edit in transplants])

        other_keys = Set("read_key", traces(model, asked_otherwise, "read_key")["read_key"], phase=["query", "output"])
        no_shift = without(model, "read-shift", step=range(CLOSING_FLAG, batch.steps))
        return xr.Dataset(
            {
                "intact": agreement(answers(model, batch), answer),
                "other_key": agreement(answers(model, batch, other_keys), answer_to(asked_otherwise)),
                "moved_item": follows_moved_item(model, task, episodes),
                "no_shift": agreement(answers(model, batch, *no_shift), answer),
                "follows_matched": follows[0].mean(),
                "follows_next": follows[1].mean(),
                "follows": (("rows", "part"), follows),
            },
            {"rows": ["matched", "next"], "part": np.arange(1, PARTS + 1)},
        )

    def judge(self, measured: xr.Dataset) -> Finding:
        by_content = min(measured.other_key, measured.moved_item)
        score = float(by_content * (measured.follows_next - measured.follows_matched).clip(0))
        if measured.intact < HOLDS:
            return Finding(FAILS, score)
        if by_content < HOLDS:
            return Finding("controller" if measured.moved_item < BREAKS else OTHER, score)
        if measured.no_shift < UNSHIFTED and measured.follows_next >= HOLDS and measured.follows_matched < BREAKS:
            return Finding(self.mechanism, score)
        return Finding("pairs" if measured.no_shift >= HOLDS and measured.follows_matched >= HOLDS else OTHER, score)

    def decided_in_advance(self, model: Machine) -> str | None:
        if model.shapes["read_shift"][-1] == 1 or not {"read-shift", "read-content"} <= set(model.mechanisms):
            return "Its read heads were built without the shift or the content addressing that the claim is about."
        return None
