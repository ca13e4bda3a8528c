"""`ablate`: what it costs a trained model to lose each mechanism.

This shows what a model relies on, not what the task needs: a model trained without the mechanism may find another way.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ntm_probe import statistics
from ntm_probe.analysis.scores import Sizes, capacity_notes, far_sizes, median_seed, score_episodes
from ntm_probe.analysis.subjects import At, Cohort, Source, Subject, gather, map_subjects, size_combinations
from ntm_probe.errors import ProbeError
from ntm_probe.interventions.heads import Without
from ntm_probe.models.mechanisms import MECHANISMS, WHOLE, check_mechanism, removal_of
from ntm_probe.models.ntm import NTM
from ntm_probe.tasks import Task


def ablate(
    source: Source,
    mechanisms: str | Iterable[str] | None = None,
    task: Task | str | None = None,
    *,
    at: At | None = None,
    episodes: int = 64,
    per_seed: bool = False,
    set: Mapping[str, Any] | None = None,
    checkpoint: int | str | None = None,
    solved_below: float | None = None,
    device: str = "auto",
) -> pd.DataFrame:
    """A row for each mechanism at each size. `shift+sharpen` removes two at once, and by default each is tried.

    `effect` is the median, over solved seeds, of each seed's mean added cost, on the episodes that the intact model
    ran. `low` and `high` are its 95% interval, and `p` is Holm-corrected over the mechanisms at that size. `per_seed`
    gives each seed's own row instead; those rows are also in `attrs["per_seed"]`.
    """
    cohort = gather(source, task, set=set, checkpoint=checkpoint, solved_below=solved_below, device=device)
    ablations = _ablations(mechanisms, cohort.subjects[0].model)
    all_sizes = size_combinations(cohort.task, at) + ([] if at else far_sizes(cohort.task))

    def costs(job: tuple[Subject, Sizes]) -> np.ndarray:
        """[run, episode], with the intact run first."""
        (subject, sizes), runs = job, [[], *([Without(name.split("+"))] for name in ablations)]
        return np.array([score_episodes(subject.model, cohort.task, episodes, sizes, run)[score] for run in runs])

    score, rows, seed_rows = cohort.task.score, [], []
    for sizes in all_sizes:
        measured = map_subjects(costs, [(subject, sizes) for subject in cohort.subjects])
        by_subject = dict(zip(cohort.subjects, measured, strict=True))
        seed_rows += _seed_rows(ablations, sizes, by_subject)
        for labels, subjects in _stages(cohort):
            rows += _effect_rows(ablations, {**sizes, **labels}, {subject: by_subject[subject] for subject in subjects})

    seeds = pd.DataFrame(seed_rows)
    table = seeds if per_seed else pd.DataFrame(rows).drop(columns="note")
    table.attrs = {
        "name": cohort.name,
        "task": cohort.task.name,
        "score": score,
        "sizes": list(all_sizes[0]),
        "episodes": episodes,
        "per_seed": seeds.to_dict("list"),
        "notes": capacity_notes([cohort], all_sizes) + ([] if per_seed else _notes(cohort, rows, len(ablations))),
    }
    return table


def _ablations(mechanisms: str | Iterable[str] | None, model: NTM) -> list[str]:
    """The checked names. One that would undo what the model was trained without is refused, or by default left out."""
    names = [mechanisms] if isinstance(mechanisms, str) else list(mechanisms or [])
    if not names:
        held = removal_of(model.without)
        names = [
            name
            for name in model.mechanisms
            if name in WHOLE and all(held.get(hook, value) == value for hook, value in MECHANISMS[name].items())
        ]
    if not names:
        raise ProbeError("this model has no mechanism left to remove")
    checked = [[check_mechanism(part, model.mechanisms) for part in name.split("+")] for name in names]
    for parts in checked:
        removal_of([*model.without, *parts])
    return list(dict.fromkeys("+".join(parts) for parts in checked))


def _stages(cohort: Cohort) -> list[tuple[dict[str, int], list[Subject]]]:
    """The subjects that are pooled: all of them, or each seed's latest snapshot at each point in training."""
    points = sorted({subject.sequences for subject in cohort.subjects if subject.sequences is not None})
    if not points:
        return [({}, cohort.subjects)]
    return [
        ({"sequences": point}, [*{one.seed: one for one in cohort.subjects if (one.sequences or 0) <= point}.values()])
        for point in points
    ]


def _seed_rows(ablations: Sequence[str], sizes: Sizes, costs: Mapping[Subject, np.ndarray]) -> list[dict[str, Any]]:
    return [
        {"ablation": name, **sizes, **subject.labels, "solved": subject.solved, "counted": subject.is_evidence}
        | {"intact": own[0].mean(), "ablated": own[run].mean(), "effect": (own[run] - own[0]).mean()}
        for run, name in enumerate(ablations, 1)
        for subject, own in costs.items()
    ]


def _effect_rows(ablations: Sequence[str], labels: Sizes, costs: Mapping[Subject, np.ndarray]) -> list[dict[str, Any]]:
    """One family of tests."""
    every, is_counted = np.array(list(costs.values())), np.array([subject.is_evidence for subject in costs])
    counted, apart = every[is_counted], every[~is_counted]
    estimates = [statistics.paired(counted[:, run] - counted[:, 0]) for run in range(1, every.shape[1])]
    corrected = statistics.holm([estimate.p for estimate in estimates])
    return [
        {"ablation": name, **labels, "effect": estimate.effect, "low": estimate.low, "high": estimate.high, "p": p}
        | {"seeds": len(counted), "intact": median_seed(counted[:, 0]), "ablated": median_seed(counted[:, run])}
        | {"unsolved": len(apart), "unsolved_effect": median_seed(apart[:, run] - apart[:, 0]), "note": estimate.note}
        for run, (name, estimate, p) in enumerate(zip(ablations, estimates, corrected, strict=True), 1)
    ]


def _notes(cohort: Cohort, rows: list[dict[str, Any]], tests: int) -> list[str]:
    counted = len({subject.seed for subject in cohort.evidence})
    apart = [str(subject.seed) for subject in cohort.subjects if not subject.is_evidence]
    if not counted:
        return ["No seed solved the task, so no effect is estimated. unsolved_effect is the median over the seeds."]
    family = f"; p is Holm-corrected over the {tests} ablations at each size" if tests > 1 else ""
    notes = [f"effect is the median seed's added cost, in bits per sequence{family}."]
    if apart:
        notes.append(
            f"{len(apart)} of {len(cohort.subjects)} seeds never solved the task ({', '.join(apart)}): "
            "they are counted in unsolved, and their median is unsolved_effect."
        )
    if len({row.get("sequences") for row in rows}) > 1:
        notes.append("Each row takes every seed's latest snapshot at that point in training, solved or not.")
    if too_few := statistics.too_few_seeds(counted, tests=tests):
        return [*notes, too_few]
    remarks: dict[str, dict[str, None]] = {}
    for row in rows:
        remarks.setdefault(row["note"], {})[row["ablation"]] = None
    return notes + [f"{', '.join(names)}: {remark}" for remark, names in remarks.items() if remark]
