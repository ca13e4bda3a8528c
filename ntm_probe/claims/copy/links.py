"""Does a DNC read the items back by following its links?"""

import numpy as np
import torch
import xarray as xr
from torch import Tensor

from ntm_probe.claims.answers import HOLDS, agreement, answers, traces, without
from ntm_probe.claims.claim import FAILS, OTHER, Claim, Finding
from ntm_probe.claims.copy.layout import usual_length
from ntm_probe.claims.panels import Dots
from ntm_probe.interventions.arithmetic import Apply, Set
from ntm_probe.models.machine import Machine
from ntm_probe.registry import register
from ntm_probe.tasks import Episodes, Task
from ntm_probe.tasks.streams import Stream

WRITE_LAGS = (0, 1)  # A controller may write an item a step after it sees it.


@register
class Links(Claim):
    name, task, memory, order = "dnc-links", "copy", "dnc", 6
    statement = "It reads the items back by following the links."
    where = "the DNC paper, Methods, on temporal memory linkage"
    observed = "The rows to which the items are written."
    intervened = (
        "At the delimiter, two items' rows exchange their places in the links alone; the memory is left as it is. "
        "Or the reads go by content alone, or are replaced by those of another episode."
    )
    mechanism = "links"
    rivals = {
        "content-chain": "it looks each item up by content: the order ignores the links, and holds without them",
        "controller": "the controller holds the data: the output is right when the reads are another episode's",
    }
    rule = f"The two items change places in the output, and the others keep theirs: each by an agreement of {HOLDS}."
    sentence = (
        "When two rows change places in the links, the outputs there agree with the exchanged items by "
        "{exchanged:z.2f} (1 is exact, 0 is chance), and the other outputs with their own by {others:z.2f}. "
        "By content alone, the copy agrees by {without_links:z.2f}."
    )
    needs = ("link", "write_weights", "links")
    figure = (
        Dots(
            {
                "exchanged": "the two items change places",
                "unmoved": "they keep theirs",
                "others": "the rest keep theirs",
            },
            title="Two rows exchanged in the links",
        ),
        Dots(
            {"intact": "intact", "without_links": "by content alone", "foreign_reads": "another episode's reads"},
            title="The whole copy",
        ),
    )

    def measure(self, model: Machine, task: Task, episodes: int) -> xr.Dataset:
        length = usual_length(model)
        batch = task.sample(episodes, length=length)
        items, trace = batch.truth["vectors"], traces(model, batch, "write_weights", "read_vector")
        rows, every = trace["write_weights"][:, :, 0].argmax(-1), np.arange(episodes)[:, None]
        pairs = 1 + Stream.ANALYSIS.rng(1).random((episodes, length - 1)).argsort(1)[:, :2]  # Never the first item.
        is_other = (np.arange(length) != pairs[..., None]).all(1)

        by_lag = [_with_exchanged_links(model, batch, rows[every, pairs + lag]) for lag in WRITE_LAGS]
        given = max(by_lag, key=lambda one: float(agreement(one[every, pairs], items[every, pairs[:, ::-1]])))
        foreign = answers(model, batch, Set("read_vector", np.roll(trace["read_vector"], 1, 0)))
        return xr.Dataset(
            {
                "intact": agreement(answers(model, batch), items),
                "exchanged": agreement(given[every, pairs], items[every, pairs[:, ::-1]]),
                "unmoved": agreement(given[every, pairs], items[every, pairs]),
                "others": agreement(given[is_other], items[is_other]),
                "without_links": agreement(answers(model, batch, *without(model, "links")), items),
                "foreign_reads": agreement(foreign, items),
            }
        )

    def judge(self, measured: xr.Dataset) -> Finding:
        score = float(min(measured.exchanged, measured.others))
        if measured.intact < HOLDS:
            return Finding(FAILS, score)
        if score >= HOLDS:
            return Finding(self.mechanism, score)
        if measured.foreign_reads >= HOLDS:
            return Finding("controller", score)
        return Finding("content-chain" if min(measured.unmoved, measured.without_links) >= HOLDS else OTHER, score)

    def decided_in_advance(self, model: Machine) -> str | None:
        return None if "links" in model.mechanisms else "It was built with no links to follow."


def _with_exchanged_links(model: Machine, batch: Episodes, pairs: np.ndarray) -> np.ndarray:
    """The answers when each episode's two rows [episode, 2] have each other's links."""
    order = np.tile(np.arange(len(model.initial_memory)), (len(batch), 1))
    np.put_along_axis(order, pairs, pairs[:, ::-1], 1)

    def exchange(link: Tensor, step: int) -> Tensor:
        rows = torch.from_numpy(order).to(link.device)
        return link.take_along_dim(rows[:, :, None], 1).take_along_dim(rows[:, None], 2)

    return answers(model, batch, Apply("link", exchange, phase="delimiter"))
