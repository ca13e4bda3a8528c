"""`evaluate`: how each seed does at sizes of your choice."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ntm_probe.analysis import limits
from ntm_probe.analysis.model_sets import SeedModel, Sources, gather_all
from ntm_probe.analysis.parallel import parallel_map
from ntm_probe.analysis.results import Result
from ntm_probe.analysis.scores import METRIC, Sizes, capacity_notes, measure_bits, one_batch, score_episodes, score_plan
from ntm_probe.analysis.sizes import At, size_combinations
from ntm_probe.interventions.plans import Interventions, Plan
from ntm_probe.models.metrics import Metric, metric_name
from ntm_probe.tasks import Episodes, Task
from ntm_probe.tasks.task import Arrays

FIRST_ERROR_NOTE = (
    "first_error is the median episode's first wrong output step, from 0; it is blank where most episodes have none."
)


@dataclass(frozen=True, eq=False)
class Evaluation(Result):
    made_by = "evaluate"

    name: str  # Of the first recording.
    task: str
    score: str
    score_baseline: str
    training_sizes: dict[str, tuple[int, int]]
    settings: list[str]  # The columns that hold the settings in which the recordings differ.
    episodes: int
    interventions: str  # Their name, if there were any.
    metric: str  # The column of the user's metric, if there is one.


def evaluate(
    sources: Sources,
    task: Task | str | None = None,
    *,
    at: At | None = None,
    episodes: int = 64,
    interventions: Interventions | None = None,
    metric: Metric | None = None,
    set: Mapping[str, Any] | None = None,
    checkpoint: int | str | None = None,
    solved_below: float | None = None,
    device: str = "auto",
) -> pd.DataFrame:
    """A row for each seed, solved or not, at each combination of the sizes in `at` (by default the task's test sizes).

    `sources` is one or more recordings, a folder of them, or models in memory with their `task`. With several
    recordings, `recording` and each setting that differs become columns. Measures are means over the episodes.

    `interventions` is a list of them, a function `(model, episodes)` that makes one, or {seed: either}.
    `metric(episodes, logits)` gives a number for each episode, and adds a column of its own name.

    >>> from ntm_probe.models.scripted import build_script
    >>> from ntm_probe.models.settings import ScriptSettings
    >>> model = build_script("scripted-wait", ScriptSettings(), seed=0)
    >>> evaluate(model, "copy", at={"length": [5, 40]}, episodes=4)[["seed", "length", "wrong_bits", "exact"]]
       seed  length  wrong_bits  exact
    0     0       5         0.0    1.0
    1     0      40         0.0    1.0
    """
    plan = Plan(interventions)
    model_sets = gather_all(sources, task, set=set, checkpoint=checkpoint, solved_below=solved_below, device=device)
    chosen_task = model_sets[0].task
    all_sizes = size_combinations(chosen_task, at or chosen_task.test_sizes)
    room = limits.check_scores(model_sets, 1, episodes)  # Only the means are kept.
    if is_own := bool(plan) or metric is not None:
        room = min(limits.check_plans(model_set, all_sizes, episodes, metric) for model_set in model_sets)

    def row(job: tuple[dict[str, Any], SeedModel, Sizes]) -> dict[str, Any]:
        labels, member, sizes = job
        if is_own:
            scores = score_plan(member, one_batch(chosen_task, episodes, sizes), plan, metric, _measure_all)
        else:
            scores = score_episodes(member.model, chosen_task, episodes, sizes, measure=_measure_all)
        means = {name: float(values.mean()) for name, values in scores.items()}
        means["first_error"] = median_first_error(scores["first_error"])
        return {**labels, **member.labels, "solved": member.solved, **sizes, **means}

    jobs = [
        ({"recording": model_set.name, **model_set.varied} if len(model_sets) > 1 else {}, member, sizes)
        for model_set in model_sets
        for member in model_set.members
        for sizes in all_sizes
    ]
    table = pd.DataFrame(parallel_map(row, jobs, room))
    notes, column = capacity_notes(model_sets, all_sizes), ""
    if metric is not None:
        column = METRIC if metric_name(metric) in table else metric_name(metric)
        table = table.rename(columns={METRIC: column})
    if plan:
        notes.append(f"The scores are under {plan.name}; solved is of the intact model.")
    if table["first_error"].isna().any():
        notes.append(FIRST_ERROR_NOTE)
    return Evaluation(
        table,
        notes,
        name=model_sets[0].name,
        task=chosen_task.name,
        score=chosen_task.score,
        score_baseline=chosen_task.score_baseline,
        training_sizes=dict(chosen_task.training_sizes),
        settings=list(model_sets[0].varied),
        episodes=episodes,
        interventions=plan.name,
        metric=column,
    ).to_frame()


def median_first_error(first_errors: np.ndarray) -> float:
    """The median, where an episode with no error (NaN) ranks last. A mean of the others would make a rare slip typical.

    >>> median_first_error(np.array([3, 7, np.nan])), median_first_error(np.array([3, np.nan, np.nan]))
    (7.0, nan)
    """
    return float(np.sort(first_errors)[(len(first_errors) - 1) // 2])


def _measure_all(episodes: Episodes, logits: np.ndarray) -> Arrays:
    return measure_bits(episodes, logits) | episodes.task.diagnose_logits(episodes, logits)
