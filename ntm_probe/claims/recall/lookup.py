"""Does the model find the query by content, and then shift to the answer?"""

import numpy as np
import torch
import xarray as xr

from ntm_probe.analysis import tracking
from ntm_probe.claims.answers import BREAKS, HOLDS, agreement, answers, followed, state_after, traces, without
from ntm_probe.claims.claim import FAILS, OTHER, Claim, Finding
from ntm_probe.interventions.arithmetic import Set
from ntm_probe.models.ntm import NTM
from ntm_probe.tasks import Task
from ntm_probe.tasks.recall import PARTS
from ntm_probe.tasks.task import invert_item

ITEMS = 6
SPAN = PARTS + 1  # The steps of one item, with its flag.
QUERY = ITEMS * SPAN  # The step of the first query flag.
REACH = 2 * SPAN - 1  # In rows, from a match anywhere in an item to the end of its successor.
READING = [f"read_{name}" for name in tracking.PARTS]
NO_FLAG = "lookup-without-flag"
ASKING = ["query", "output"]


class Lookup(Claim):
    name, order = "recall-lookup", 1
    statement = "At each flag it stores a digest of the item; it finds that by content, then shifts to the answer."
    where = "§4.3, Figure 12"
    observed = "Which rows the query's key matches, and at which step of the item they were written."
    intervened = (
        "The read keys are those of another query. The read shift is removed from the query on. "
        "The answer is inverted in the matched rows, or in the rows next to them."
    )
    mechanism = "lookup-and-shift"
    variants = {NO_FLAG: "it looks up and shifts, but the row that it finds was not written at the flag"}
    rivals = {"pairs": "an item and its successor are stored together: the matched row has the answer, with no shift"}
    rule = (
        "Another query's keys give that item's successor, the answer fails with no read shift, "
        "and it follows the rows next to the matched ones, not the matched ones."
    )
    sentence = (
        "With another query's keys the output agrees with that item's successor by {other_key:z.2f}, and with no read "
        "shift it agrees with its own by {no_shift:z.2f}; {follows_next:.0%} of its bits follow the rows next to the "
        "match, and {follows_matched:.0%} the matched rows; the best match had a write weight of "
        "{written_at_flag:z.2f} at the flag after the item."
    )

    def measure(self, model: NTM, task: Task, episodes: int) -> xr.Dataset:
        # The answer is never the last item, which a controller may still hold.
        every = np.arange(episodes)
        query, other_query = every % (ITEMS - 2), (every + 2) % (ITEMS - 2)
        batch = task.sample(episodes, items=ITEMS).changed(query=query)
        items, asked_otherwise = batch.truth["vectors"], batch.changed(query=other_query)
        answer = items[every, query + 1]
        own, other = (traces(model, each, *READING, "read_key", "write_weights") for each in (batch, asked_otherwise))

        # A match is content weight that reaches the final weighting, and that another query would not have given.
        pull = (_looked_up(own) - _looked_up(other)).max((1, 2))
        matched = pull > pull.max(1, keepdims=True) / 2
        beside = np.any([np.roll(matched, by, 1) for by in range(-REACH, REACH + 1)], 0) & ~matched
        twin = batch.changed(vectors=invert_item(items, query + 1))
        memory, donor = (state_after(model, each, QUERY)["memory"] for each in (batch, twin))
        transplants = (
            Set("memory", np.where(rows[..., None], donor, memory), step=QUERY) for rows in (matched, beside)
        )
        follows = np.array([followed(answers(model, batch, edit), 1 - answer, (0, 2)) for edit in transplants])

        since_flag = np.arange(2 * SPAN)
        writes = own["write_weights"][every[:, None], query[:, None] * SPAN + since_flag]
        written = writes[every, :, :, pull.argmax(1)].max(-1).mean(0)
        other_key = answers(model, batch, Set("read_key", other["read_key"], phase=ASKING))
        return xr.Dataset(
            {
                "intact": agreement(answers(model, batch), answer),
                "other_key": agreement(other_key, items[every, other_query + 1]),
                "no_shift": agreement(answers(model, batch, *without(model, "read-shift", phase=ASKING)), answer),
                "follows_matched": follows[0].mean(),
                "follows_next": follows[1].mean(),
                "written_at_flag": written[SPAN],
                "follows": (("rows", "part"), follows),
                "written": ("since_flag", written),
            },
            {"rows": ["matched", "next"], "part": np.arange(1, PARTS + 1), "since_flag": since_flag},
        )

    def judge(self, measured: xr.Dataset) -> Finding:
        score = float(measured.other_key * (measured.follows_next - measured.follows_matched).clip(0))
        if measured.intact < HOLDS:
            return Finding(FAILS, score)
        if measured.other_key < HOLDS:
            return Finding(OTHER, score)
        if measured.no_shift < HOLDS and measured.follows_next >= HOLDS and measured.follows_matched < BREAKS:
            return Finding(self.mechanism if measured.written.argmax("since_flag") == SPAN else NO_FLAG, score)
        return Finding("pairs" if measured.no_shift >= HOLDS and measured.follows_matched >= HOLDS else OTHER, score)

    def decided_in_advance(self, model: NTM) -> str | None:
        if model.shapes["read_shift"][-1] == 1 or not {"read-shift", "read-content"} <= set(model.mechanisms):
            return "Its read heads were built without the shift or the content addressing that the claim is about."
        return None


def _looked_up(trace: dict[str, np.ndarray]) -> np.ndarray:
    """[episode, step, read_head, location], from the query on."""
    return tracking.content_sources(*(torch.from_numpy(trace[name][:, QUERY:]) for name in READING)).numpy()


CLAIM = Lookup()
