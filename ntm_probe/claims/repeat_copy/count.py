"""Past the repeats that it was trained on, does the model go on copying, and does it know when to stop?"""

import numpy as np
import xarray as xr

from ntm_probe.analysis.probes import fit_probe
from ntm_probe.claims.answers import HOLDS, agreement, can_be_resized, traces
from ntm_probe.claims.claim import FAILS, UNTESTED, Claim, Cost, Finding
from ntm_probe.claims.panels import Dots, Lines
from ntm_probe.models.machine import Machine
from ntm_probe.registry import register
from ntm_probe.tasks import Episodes, Task
from ntm_probe.tasks.repeat_copy import BITS, END_MARKER

LENGTH = 10
TRAINED, CLEARLY_MORE, MOST = 10, 13, 20  # Repeats. A count that holds for one or two more has not generalised.
COUNTS = np.arange(1, MOST + 1)
ROOMY = 512  # Rows for each place that a head can shift in a step: over twice the steps of the longest episode.
MOST_ROWS = 4096


@register
class Count(Claim):
    name, task, order = "repeat-count", "repeat-copy", 3
    statement = "Asked for more than 10 repeats, it goes on copying but loses count."
    where = "the NTM paper, §4.2, Figure 8"
    observed = "The content of each repeat and the end marker, apart; and a probe of the controller for repeats left."
    intervened = "The number of repeats asked for goes up to 20, in a memory so large that no head can wrap round it."
    mechanism = "loses-count"
    rivals = {
        "content-fails": "the content fails too, past the tenth repeat",
        "keeps-count": "it counts fine: the first end marker still comes at the end",
    }
    rule = (
        f"Repeats past the tenth agree with the items by {HOLDS} or more, "
        f"and from {CLEARLY_MORE} repeats up the first end marker is on time in under half of the episodes."
    )
    sentence = (
        "In {rows:.0f} locations, repeats past the tenth agree with the items by {content_beyond:z.2f}; the "
        "first end marker is on time in {end_trained:.0%} of episodes of up to 10 repeats, and in {end_beyond:.0%} of "
        "those of 13 to 20."
    )
    episodes = 60
    cost = Cost(steps=LENGTH * (MOST + 1) + 2)
    figure = (
        Lines("content", "repeat", title="Content, when asked for over 10"),
        Lines("end_on_time", "repeats asked for", "on time (share of episodes)", "End marker"),
        Dots({"probe_trained": "1 to 10", "probe_beyond": "11 to 20"}, "R², beyond the step's", "Repeats left, probed"),
    )

    def measure(self, model: Machine, task: Task, episodes: int) -> xr.Dataset:
        asked = np.tile(COUNTS, -(-episodes // MOST))
        drawn = task.sample(len(asked), length=LENGTH, repeats=MOST)
        batch = task.build(drawn.sizes | {"repeats": asked}, drawn.truth)
        roomy = model.resized(_rows_needed(model)) if can_be_resized(model) else model
        scores = _score(roomy, batch)
        as_given = scores if roomy is model else _score(model, batch)
        return scores.assign(
            rows=len(roomy.initial_memory),
            is_roomy=float(len(roomy.initial_memory) >= _rows_needed(model)),
            performs_unresized=float(_performs(as_given)),
            content_beyond_unresized=as_given.content_beyond,
            probe_trained=_probe_gain(model, task.sample(episodes, length=3, repeats=(1, TRAINED))),
            probe_beyond=_probe_gain(model, task.sample(episodes, length=3, repeats=(TRAINED + 1, MOST))),
        )

    def judge(self, measured: xr.Dataset) -> Finding:
        score = float(measured.content_beyond * (1 - measured.end_beyond))
        if not _performs(measured):
            return Finding(UNTESTED if measured.performs_unresized else FAILS, score)
        if not measured.is_roomy:
            return Finding(UNTESTED, score)
        if measured.content_beyond < HOLDS:
            return Finding("content-fails", score)
        return Finding(self.mechanism if measured.end_beyond < 0.5 else "keeps-count", score)

    def decided_in_advance(self, model: Machine) -> str | None:
        if not can_be_resized(model) and len(model.initial_memory) < _rows_needed(model):
            return "Its initial memory was learned row by row, so it cannot be enlarged until no head can wrap round."
        return None


def _rows_needed(model: Machine) -> int:
    """A write head that wraps round overwrites the items, which says nothing about the count."""
    max_shift = max(model.hooks.axes.get("offset", [1]))  # A memory with no shift takes up to one new row in a step.
    return max(len(model.initial_memory), min(ROOMY * max_shift, MOST_ROWS))


def _score(model: Machine, batch: Episodes) -> xr.Dataset:
    """The content and the end marker, apart."""
    asked = batch.sizes["repeats"]
    output = traces(model, batch, "logits")["logits"][:, LENGTH + 1 :] > 0
    given = output[:, :-1, :BITS].reshape(len(asked), MOST, LENGTH, BITS)
    each = agreement(given, batch.truth["vectors"][:, None], (2, 3))
    due, is_trained = asked[:, None] >= COUNTS, asked[:, None] <= TRAINED
    content = each.mean(0, where=due & ~is_trained)
    marked = output[..., END_MARKER]
    on_time = (marked.any(1) & (marked.argmax(1) == asked * LENGTH)).reshape(-1, MOST).mean(0)
    return xr.Dataset(
        {
            "content_trained": each.mean(where=due & is_trained),
            "content_beyond": content[TRAINED:].mean(),
            "content_worst": content[TRAINED:].min(),
            "end_trained": on_time[:TRAINED].mean(),
            "end_beyond": on_time[CLEARLY_MORE - 1 :].mean(),
            "content": ("repeats", content),
            "end_on_time": ("repeats", on_time),
        },
        {"repeats": COUNTS},
    )


def _performs(scores: xr.Dataset) -> bool:
    """Whether it copies and counts as far as it was trained to."""
    return bool(scores.content_trained >= HOLDS and scores.end_trained >= 0.5)


def _probe_gain(model: Machine, episodes: Episodes) -> float:
    """The share of the variance in the repeats left that the controller explains, of what the step number does not."""
    variable = "controller_cell" if "controller_cell" in model.shapes else "controller"
    found = fit_probe(model, episodes, variable, "repeats_left")
    return found.gain / (1 - found.baselines)
