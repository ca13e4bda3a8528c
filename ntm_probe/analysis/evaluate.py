"""`evaluate`: how each seed does at sizes of your choice."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from ntm_probe.analysis import limits
from ntm_probe.analysis.cohorts import Sources, gather_all, settings_that_differ
from ntm_probe.analysis.results import Result
from ntm_probe.analysis.scores import Sizes, capacity_notes, measure_bits, score_episodes
from ntm_probe.analysis.sizes import At, size_combinations
from ntm_probe.analysis.subjects import Subject, map_subjects
from ntm_probe.tasks import Episodes, Task
from ntm_probe.tasks.task import Arrays

FIRST_ERROR_NOTE = (
    "first_error is the median episode's first wrong output step, from 0; it is blank where most episodes have none."
)


def evaluate(
    sources: Sources,
    task: Task | str | None = None,
    *,
    at: At | None = None,
    episodes: int = 64,
    set: Mapping[str, Any] | None = None,
    checkpoint: int | str | None = None,
    solved_below: float | None = None,
    device: str = "auto",
) -> pd.DataFrame:
    """A row for each seed, solved or not, at each combination of the sizes in `at` (by default the task's test sizes).

    `sources` is one or more recordings, a folder of them, or models in memory with their `task`. With several
    recordings, `recording` and each setting that differs become columns. Measures are means over the episodes.

    >>> from ntm_probe.models.scripted import build_script
    >>> from ntm_probe.models.settings import ScriptSettings
    >>> model = build_script("scripted-wait", ScriptSettings(), seed=0)
    >>> evaluate(model, "copy", at={"length": [5, 40]}, episodes=4)[["seed", "length", "wrong_bits", "exact"]]
       seed  length  wrong_bits  exact
    0     0       5         0.0    1.0
    1     0      40         0.0    1.0
    """
    cohorts = gather_all(sources, task, set=set, checkpoint=checkpoint, solved_below=solved_below, device=device)
    chosen_task, settings = cohorts[0].task, settings_that_differ(cohorts)
    all_sizes = size_combinations(chosen_task, at or chosen_task.test_sizes)
    room = limits.check_evaluate([cohort.crowd for cohort in cohorts], at, episodes)

    def row(job: tuple[dict[str, Any], Subject, Sizes]) -> dict[str, Any]:
        labels, subject, sizes = job
        scores = score_episodes(subject.model, chosen_task, episodes, sizes, measure=_measure_all)
        means = {name: float(values.mean()) for name, values in scores.items()}
        means["first_error"] = median_first_error(scores["first_error"])
        return {**labels, **subject.labels, "solved": subject.solved, **sizes, **means}

    jobs = [
        ({"recording": cohort.name, **own} if len(cohorts) > 1 else {}, subject, sizes)
        for cohort, own in zip(cohorts, settings, strict=True)
        for subject in cohort.subjects
        for sizes in all_sizes
    ]
    table = pd.DataFrame(map_subjects(row, jobs, room))
    table.attrs = {
        "name": cohorts[0].name,
        "task": chosen_task.name,
        "score": chosen_task.score,
        "training_sizes": dict(chosen_task.training_sizes),
        "settings": list(settings[0]),
        "episodes": episodes,
        "notes": [*capacity_notes(cohorts, all_sizes), *[FIRST_ERROR_NOTE] * bool(table["first_error"].isna().any())],
    }
    return Result.of(table)


def median_first_error(first_errors: np.ndarray) -> float:
    """The median, where an episode with no error (NaN) ranks last. A mean of the others would make a rare slip typical.

    >>> median_first_error(np.array([3, 7, np.nan])), median_first_error(np.array([3, np.nan, np.nan]))
    (7.0, nan)
    """
    return float(np.sort(first_errors)[(len(first_errors) - 1) // 2])


def _measure_all(episodes: Episodes, logits: np.ndarray) -> Arrays:
    return measure_bits(episodes, logits) | episodes.task.diagnose_logits(episodes, logits)
