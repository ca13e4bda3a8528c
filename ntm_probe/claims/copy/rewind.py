"""How does the read head come to be at the first item when the output starts?"""

import numpy as np
import xarray as xr

from ntm_probe.claims.answers import BREAKS, HOLDS, agreement, answers, traces, without
from ntm_probe.claims.claim import FAILS, OTHER, Claim, Finding
from ntm_probe.claims.copy.layout import busiest_reader, locations, usual_length
from ntm_probe.claims.panels import Dots
from ntm_probe.interventions.arithmetic import Set
from ntm_probe.interventions.base import Intervention
from ntm_probe.interventions.heads import Roll
from ntm_probe.models.machine import Machine
from ntm_probe.registry import register
from ntm_probe.tasks import Task

NEAR = 2  # Rows. A head may wait just before the first item, or just after it.


@register
class Rewind(Claim):
    name, task, order = "copy-rewind", "copy", 2
    statement = "After the input, the read head jumps back to the start by content."
    where = "the NTM paper, §4.1"
    observed = "Whether the read head's peak is near the start, at the last input step."
    intervened = "The read heads are displaced early or late in the input, or kept away, with and without content."
    mechanism = "rewind"
    rivals = {
        "waits": "the read head waits at the start by location: once there it needs no content, and never recovers",
        "held-by-content": "content holds it at the start during the input: it recovers only while the input lasts",
    }
    rule = (
        "It recovers from a displacement at the last input step, but not with g = 0 from the delimiter on; "
        "and until then it is elsewhere, or can be kept elsewhere without harm."
    )
    sentence = (
        "With the read head displaced at the last input step, the output agrees with the items by {late:z.2f}, "
        "or {late_no_content:z.2f} with g = 0 from the delimiter on; undisturbed, it is already at the start in "
        "{at_start:.0%} of episodes, and with g = 0 after the first quarter of the input it agrees by "
        "{no_later_content:z.2f}."
    )
    needs = ("read_weights", "write_weights", "read-content")
    figure = (
        Dots(
            {
                "intact": "intact",
                "no_content": "g = 0 throughout",
                "no_later_content": "g = 0 after the first quarter of the input",
                "late": "displaced at the last input step",
                "late_no_content": "… and g = 0 from the delimiter on",
                "early": "displaced early in the input",
                "early_no_content": "… and g = 0 throughout",
                "kept_away": "kept away during the input",
                "at_start": "at the start as the input ends (share)",
            }
        ),
    )

    def measure(self, model: Machine, task: Task, episodes: int) -> xr.Dataset:
        length = usual_length(model)
        batch = task.sample(episodes, length=length)
        trace = traces(model, batch, "read_weights", "write_weights", "read_vector")
        weights, last = trace["read_weights"], length - 1
        start = weights[:, length + 1]
        reader = busiest_reader(weights, trace["write_weights"], length)[0]
        # The peak is what counts: a waiting head may fade almost flat, and be sharpened again at the delimiter.
        distance = weights[:, last, reader].argmax(-1) - start[:, reader].argmax(-1)
        at_start = (distance + NEAR) % locations(model) <= 2 * NEAR

        def displaced(step: int) -> list[Intervention]:
            """The step's read is kept, so that the head's place is all that changes."""
            by = np.resize([length // 2, -(length // 2)], episodes)
            return [Roll("read_weights", by, step=step), Set("read_vector", trace["read_vector"][:, step], step=step)]

        conditions: dict[str, list[Intervention]] = {
            "intact": [],
            "no_content": without(model, "read-content"),
            "no_later_content": without(model, "read-content", step=slice(length // 4, None)),
            "late": displaced(last),
            "late_no_content": displaced(last) + without(model, "read-content", phase=["delimiter", "output"]),
            "early": displaced(length // 4),
            "early_no_content": displaced(length // 4) + without(model, "read-content"),
            "kept_away": [Set("read_weights", np.roll(start, locations(model) // 2, -1), phase="input")],
        }
        items = batch.truth["vectors"]
        measured = {name: agreement(answers(model, batch, *edits), items) for name, edits in conditions.items()}
        return xr.Dataset(measured | {"at_start": at_start.mean()})

    def judge(self, measured: xr.Dataset) -> Finding:
        score = float(measured.late - measured.late_no_content)
        holds = {name: bool(value >= HOLDS) for name, value in measured.items()}
        at_start = bool(measured.at_start >= 0.5)
        if not holds["intact"]:
            return Finding(FAILS, score)
        if holds["late"] and measured.late_no_content < BREAKS and (holds["kept_away"] or not at_start):
            return Finding(self.mechanism, score)
        if at_start and holds["early"] and not holds["early_no_content"]:
            return Finding("held-by-content", score)
        return Finding("waits" if at_start and holds["no_later_content"] and not holds["late"] else OTHER, score)

    def decided_in_advance(self, model: Machine) -> str | None:
        return None if "read-content" in model.mechanisms else "Its read heads were built with no content addressing."
