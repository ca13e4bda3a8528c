"""Does a DNC free the rows that it has read, and allocate them again?"""

import numpy as np
import xarray as xr

from ntm_probe.claims.answers import BREAKS, HOLDS, agreement, without
from ntm_probe.claims.claim import FAILS, OTHER, UNTESTED, Claim, Cost, Finding
from ntm_probe.claims.panels import Dots
from ntm_probe.engines.choice import run_tensors
from ntm_probe.interventions.arithmetic import Set
from ntm_probe.interventions.base import Intervention
from ntm_probe.models.machine import Machine
from ntm_probe.registry import register
from ntm_probe.tasks import Task
from ntm_probe.tasks.copy_series import problem_numbers

MOST_ROWS = 256  # The cost of filling a linked memory grows with the cube of its size.


@register
class Reuse(Claim):
    name, task, memory, order = "dnc-reuse", "copy-series", "dnc", 1
    statement = "It frees the rows that it has read, and allocates them again."
    where = "the DNC paper, Extended Data Figure 1"
    observed = "How much has been written by the end of each problem, and so whether the memory can be full."
    intervened = (
        "The free gate is shut, in a series with more items than rows. Then writing by content is barred too, "
        "or the reads are replaced by those of another episode."
    )
    mechanism = "frees"
    rivals = {
        "overwrites": "it overwrites rows that it finds by content: it needs no freeing, but does need those writes",
        "never-reuses": "it uses each row once: even intact, it fails when the memory is full",
        "controller": "it never needs rows: the output is right when the reads are another episode's",
    }
    rule = (
        f"With the free gate shut, the problems before the memory can be full agree by {HOLDS} or more, and those "
        f"after it must be full by under {BREAKS}. Intact, both agree by {HOLDS} or more. "
        "The first problem is not counted."
    )
    sentence = (
        "With the free gate shut, the output agrees by {unfreed_before:z.2f} before the memory fills (1 is exact, 0 is "
        "chance), and by {unfreed_after:z.2f} after; intact, by {intact_after:z.2f} after."
    )
    needs = ("freeing", "write-content", "write_amount")
    episodes, least_episodes = 64, 32
    cost = Cost(steps=1000)  # In the largest memory.
    figure = (
        Dots({"intact_before": "intact", "unfreed_before": "no freeing"}, title="Before the memory fills"),
        Dots(
            {
                "intact_after": "intact",
                "unfreed_after": "no freeing",
                "fresh_after": "nor writes by content",
                "foreign_after": "another episode's reads",
            },
            title="After it has filled",
        ),
    )

    def measure(self, model: Machine, task: Task, episodes: int) -> xr.Dataset:
        rows = len(model.initial_memory)
        if rows > MOST_ROWS:
            return xr.Dataset({name: np.nan for panel in self.figure for name in panel.variables})
        batch = task.sample(episodes, problems=rows // 3 + 3)  # A problem has 3 items on average.

        def run(*interventions: Intervention) -> dict[str, np.ndarray]:
            found = run_tensors(model, batch, interventions, ["logits", "write_amount", "read_vector"]).traces
            return {name: trace.numpy() for name, trace in found.items()}

        def agrees(trace: dict[str, np.ndarray], steps: np.ndarray) -> float:
            return float(agreement(trace["logits"][steps] > 0, batch.target[steps])) if steps.any() else np.nan

        intact, unfreed = run(), run(*without(model, "freeing"))
        fresh = run(*without(model, "freeing"), *without(model, "write-content"))
        foreign = run(Set("read_vector", np.roll(intact["read_vector"], 1, 0)))

        # A model may write more than its items, so between these two it is not known whether the memory is full.
        problem, lengths = np.nan_to_num(problem_numbers(batch)).astype(int), batch.truth["lengths"]
        before = batch.scored & (problem > 0) & (unfreed["write_amount"][..., 0].cumsum(1) <= rows - 1)
        after = batch.scored & (np.take_along_axis(lengths.cumsum(1) - lengths, problem, 1) >= rows)
        return xr.Dataset(
            {
                "intact_before": agrees(intact, before),
                "unfreed_before": agrees(unfreed, before),
                "intact_after": agrees(intact, after),
                "unfreed_after": agrees(unfreed, after),
                "fresh_after": agrees(fresh, after),
                "foreign_after": agrees(foreign, after),
            }
        )

    def judge(self, measured: xr.Dataset) -> Finding:
        score = float(min(measured.unfreed_before, measured.intact_after) - measured.unfreed_after)
        if measured.intact_before.isnull() or measured.intact_after.isnull():
            return Finding(UNTESTED, np.nan)
        if measured.intact_before < HOLDS:
            return Finding(FAILS, score)
        if measured.intact_after < HOLDS:
            return Finding("never-reuses" if measured.intact_after < BREAKS else OTHER, score)
        if measured.unfreed_before >= HOLDS and measured.unfreed_after < BREAKS:
            return Finding(self.mechanism, score)
        if measured.foreign_after >= HOLDS:
            return Finding("controller", score)
        return Finding(
            "overwrites" if measured.unfreed_after >= HOLDS and measured.fresh_after < BREAKS else OTHER, score
        )

    def decided_in_advance(self, model: Machine) -> str | None:
        if len(model.initial_memory) > MOST_ROWS:
            return f"A memory of over {MOST_ROWS} locations takes too long to fill; try --set locations=10."
        if not {"freeing", "allocation"} <= set(model.mechanisms):
            return "It was built with no freeing, or no allocation."
        return None
