"""`patch`: causal tracing over hook points and steps."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ntm_probe.analysis import limits
from ntm_probe.analysis.patch_pairs import DISPLACEMENT, Corruption, Pairs, choose_corruption, make_pairs
from ntm_probe.analysis.patch_sweep import Sweep, split_axis
from ntm_probe.analysis.results import Result
from ntm_probe.analysis.sizes import At, size_combinations
from ntm_probe.analysis.subjects import Cohort, Source, Subject, gather, map_subjects
from ntm_probe.errors import ProbeError, choose
from ntm_probe.interventions.base import hooks_named
from ntm_probe.interventions.selection import Index, indices
from ntm_probe.interventions.site import AXIS_SELECTORS
from ntm_probe.tasks import Task

DIRECTIONS = ("clean-into-corrupted", "corrupted-into-clean")
LEAST_DIFFERENCE = 1e-6  # For each episode. A share of less would be a share of rounding error.
MEASURES = (
    "These summaries go by answer_restored. restored is the share of the logit difference, by which a patch that only "
    "destroys the output scores about 0.5."
)


def patch(
    source: Source,
    hooks: str | Sequence[str] = "state",
    task: Task | str | None = None,
    *,
    corrupt: Corruption | None = None,
    at: At | None = None,
    episodes: int = 64,
    step: Index = None,
    from_step: int | None = None,
    by: str | None = None,
    set: Mapping[str, Any] | None = None,
    checkpoint: int | str | None = None,
    solved_below: float | None = None,
    device: str = "auto",
) -> pd.DataFrame:
    """Moves one hook point's value at one step between a clean and a corrupted run, for every such cell.

    A row is a seed, hook point, step and direction. `answer_restored` is the share of the gap between the two runs'
    answers that the patch closes, and `answer_sham` the share for a like change that is unrelated to the pair.
    `restored` and `sham` are the same for the logit difference, which sees smaller effects, but by which a patch that
    only destroys the output scores a half.

    `corrupt` names one of the task's corruptions or `head-position`, or is a function from episodes to their twins.
    `step` limits the sweep, `from_step` takes every patch from that one step, and `by` patches one head, location,
    column, unit or channel at a time. A value that two paths carry at once can show little in each: read both
    directions.
    """
    by = None if by is None else choose("way to split a cell", by, AXIS_SELECTORS)
    if not isinstance(episodes, Integral) or episodes < 2:
        raise ProbeError(f"patch needs at least 2 episodes, since the sham comes from another pair; not {episodes!r}")
    if from_step is not None and not isinstance(from_step, Integral):
        raise ProbeError(f"from_step must be one whole number, not {from_step!r}")
    cohort = gather(source, task, set=set, checkpoint=checkpoint, solved_below=solved_below, device=device)
    for subject in cohort.subjects:
        chosen = hooks_named(hooks, subject.model.hooks)
        corruption = choose_corruption(corrupt, cohort.task, subject.model, chosen)
    splittable = [hook for hook, point in subject.model.hooks.items() if split_axis(point, by)]
    if by and not any(hook in splittable for hook in chosen):
        fitting = ", ".join(splittable) or "none in this model"
        raise ProbeError(f"{' and '.join(chosen)} cannot be split by {by}; these hook points can: {fitting}")

    room = limits.check_patch(cohort.crowd, chosen, at, episodes, step, by)
    jobs = []
    for sizes in size_combinations(cohort.task, at):
        clean = cohort.task.sample(episodes, 0, **sizes)
        steps = np.unique(indices("step", slice(None) if step is None else step, clean.steps)).tolist()
        origin = None if from_step is None else indices("from_step", from_step, clean.steps).item()
        jobs += [_Job(sizes, *pairs, steps, origin, by) for pairs in make_pairs(clean, corruption, chosen)]

    found = map_subjects(lambda subject: [pd.concat(_tables(subject, job)) for job in jobs], cohort.subjects, room)
    table = pd.concat([part for parts in found for part in parts], ignore_index=True)
    notes = [_notes(pd.concat(parts, ignore_index=True), cohort, job) for job, *parts in zip(jobs, *found, strict=True)]
    table.attrs = {"name": cohort.name, "sizes": list(cohort.task.training_sizes), "notes": [*chain(*notes), MEASURES]}
    return Result.of(table)


class _Job(NamedTuple):
    """One sweep, which every subject gets."""

    sizes: dict[str, int]
    pairs: Pairs
    hooks: list[str]
    steps: list[int]
    from_step: int | None
    by: str | None


def _tables(subject: Subject, job: _Job) -> Iterator[pd.DataFrame]:
    """One subject's rows, for each hook point in turn."""
    sizes, pairs, hooks, steps, from_step, by = job
    sweep = Sweep(subject.model, pairs)
    is_moved = sweep.difference >= LEAST_DIFFERENCE * len(pairs)
    whole = np.array([sweep.gap.sum() / 2, sweep.difference]) if is_moved else np.nan
    phases = np.array(pairs.episodes.task.phases)[pairs.episodes.phase[pairs.episodes.valid.sum(1).argmax()]]
    for hook, recovered in sweep.recovered(hooks, steps, by, from_step).items():
        shares = recovered[:, :, ::-1] / whole + 0.0  # Adding 0 turns −0 into 0.
        index, part, direction = np.indices(shares.shape[:3]).reshape(3, -1)
        step = np.array(steps)[index]
        split = (
            {by: pd.array(part if split_axis(subject.model.hooks[hook], by) else [None] * len(part), "Int64")}
            if by
            else {}
        )
        yield pd.DataFrame(
            {
                **subject.labels,
                "solved": subject.solved,
                **sizes,
                "corrupt": pairs.corruption,
                "hook": hook,
                "step": step,
                "phase": phases[step],
                **({} if from_step is None else {"from_step": from_step}),
                **split,
                "direction": np.array(DIRECTIONS)[direction],
                "answer_restored": shares[..., 0, 0].ravel(),
                "answer_sham": shares[..., 1, 0].ravel(),
                "restored": shares[..., 0, 1].ravel(),
                "sham": shares[..., 1, 1].ravel(),
                "difference": sweep.difference / len(pairs),
            }
        )


def _notes(table: pd.DataFrame, cohort: Cohort, job: _Job) -> list[str]:
    """What the rows of one job say, in sentences."""
    sizes, pairs, by = ", ".join(f"{name} {size}" for name, size in job.sizes.items()), job.pairs, job.by
    moves = [
        f"{head} heads are moved by {DISPLACEMENT[head]:+} at step {where[len(pairs)].argmax()}"
        for head, where in pairs.displaced.items()
    ]
    notes = [f"At {sizes}, the corruption is {pairs.corruption!r}{': ' * bool(moves)}{', and '.join(moves)}."]
    if unmoved := table.seed[table.restored.isna()].unique().tolist():
        notes.append(f"It does not change the output of {_runs('seed', unmoved)}, so there is nothing to restore.")
    evidence = {subject.seed for subject in cohort.evidence}
    if unsolved := sorted({subject.seed for subject in cohort.subjects} - evidence):
        notes.append(f"Not solved, and so in the table but in no summary: {_runs('seed', unsolved)}.")

    table = table[table.seed.isin(evidence) & (table.direction == DIRECTIONS[0])].dropna(subset="restored")
    if "sequences" in table:
        table = table[table.sequences == table.groupby("seed").sequences.transform("max")]
        notes.append("The summary is of each seed's last checkpoint in the table.")
    if by:  # Which head or location does the work differs from seed to seed.
        table = table.sort_values("answer_restored", kind="stable").drop_duplicates(
            ["seed", "hook", "step"], keep="last"
        )
    for hook, rows in table.sort_index().groupby("hook", sort=False):
        median, seeds = rows.groupby("step")[["answer_restored", "answer_sham"]].median(), rows.seed.nunique()
        peak, most = median.loc[median.answer_restored.idxmax()], median.index[median.answer_restored >= 0.5].tolist()
        notes.append(
            f"{hook}{f' (its best {by})' if by and rows[by].notna().any() else ''} restores half or more at "
            f"{_runs('step', most)}; its peak is {peak.answer_restored:z.2f}, "
            f"against {peak.answer_sham:z.2f} for the sham{f' (medians of {seeds} seeds)' if seeds > 1 else ''}."
        )
    return notes


def _runs(noun: str, numbers: list[int]) -> str:
    """
    >>> _runs("step", [1, 2, 3, 7])
    'steps 1 to 3, 7'
    """
    if not numbers:
        return f"no {noun}"
    runs = np.split(numbers, np.flatnonzero(np.diff(numbers) > 1) + 1)
    listed = ", ".join(f"{run[0]} to {run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)
    return f"{noun}{'s' * (len(numbers) > 1)} {listed}"
