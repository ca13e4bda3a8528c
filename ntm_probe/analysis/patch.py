"""`patch`: causal tracing over hook points and steps."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ntm_probe.analysis import limits
from ntm_probe.analysis.model_sets import ModelSet, SeedModel, Source, gather
from ntm_probe.analysis.parallel import parallel_map
from ntm_probe.analysis.patch_pairs import DISPLACEMENT, Corruption, Pairs, choose_corruption, make_pairs
from ntm_probe.analysis.patch_sweep import Sweep, split_axis
from ntm_probe.analysis.results import Result
from ntm_probe.analysis.sizes import At, size_combinations
from ntm_probe.errors import ProbeError, as_names, choose
from ntm_probe.interventions.base import hooks_named
from ntm_probe.interventions.selection import Index, indices
from ntm_probe.interventions.site import AXIS_SELECTORS
from ntm_probe.resources import check_memory
from ntm_probe.tasks import Episodes, Task
from ntm_probe.wording import plural

DIRECTIONS = ("clean-into-corrupted", "corrupted-into-clean")
LEAST_DIFFERENCE = 1e-6  # For each episode. A share of less would be a share of rounding error.
ROW_BYTES = 2000  # While its table is printed.
MEASURES = (
    "These summaries go by answer_restored. restored is the share of the logit difference, by which a patch that only "
    "destroys the output scores about 0.5."
)


@dataclass(frozen=True, eq=False)
class Patches(Result):
    made_by = "patch"

    name: str
    sizes: list[str]  # The columns that hold the task's sizes.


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
    names = as_names(hooks, "hook points")
    by = None if by is None else choose("way to split a cell", by, AXIS_SELECTORS)
    if not isinstance(episodes, Integral) or episodes < 2:
        raise ProbeError(f"patch needs at least 2 episodes, since the sham comes from another pair; not {episodes!r}")
    if from_step is not None and not isinstance(from_step, Integral):
        raise ProbeError(f"from_step must be one whole number, not {from_step!r}")
    model_set = gather(source, task, set=set, checkpoint=checkpoint, solved_below=solved_below, device=device)
    for member in model_set.members:
        chosen = hooks_named(names, member.model.hooks)
        corruption = choose_corruption(corrupt, model_set.task, member.model, chosen)
    splittable = [hook for hook, point in member.model.hooks.items() if split_axis(point, by)]
    if by and not any(hook in splittable for hook in chosen):
        fitting = ", ".join(splittable) or "none in this model"
        raise ProbeError(f"{' and '.join(chosen)} cannot be split by {by}; these hook points can: {fitting}")

    all_sizes, jobs = size_combinations(model_set.task, at), []
    longest = limits.most_steps(model_set.task, all_sizes)
    # A sweep holds both twins of each pair, and beside their state a patch and its sham.
    room = limits.check_runs(model_set.model, episodes, longest, copies=4 * limits.COPIES)
    for sizes in all_sizes:
        clean = model_set.task.sample(episodes, 0, **sizes)
        steps = np.unique(indices("step", slice(None) if step is None else step, clean.steps)).tolist()
        origin = None if from_step is None else indices("from_step", from_step, clean.steps).item()
        jobs += [_Job(sizes, *pairs, steps, origin, by) for pairs in make_pairs(clean, corruption, chosen)]
    _check_rows(model_set, jobs)

    found = parallel_map(lambda member: [pd.concat(_tables(member, job)) for job in jobs], model_set.members, room)
    table = pd.concat([part for parts in found for part in parts], ignore_index=True)
    notes = [
        _notes(pd.concat(parts, ignore_index=True), model_set, job) for job, *parts in zip(jobs, *found, strict=True)
    ]
    return Patches(table, [*chain(*notes), MEASURES], model_set.name, list(model_set.task.training_sizes)).to_frame()


class _Job(NamedTuple):
    """One sweep, which every model gets."""

    sizes: dict[str, int]
    pairs: Pairs
    hooks: list[str]
    steps: list[int]
    from_step: int | None
    by: str | None


def _check_rows(model_set: ModelSet, jobs: list[_Job]) -> None:
    points, rows = model_set.model.hooks, 0
    for job in jobs:
        for hook in job.hooks:
            axis = split_axis(points[hook], job.by)
            parts = 1 if axis is None else points.shapes[hook][axis - 1]
            rows += len(model_set.members) * len(DIRECTIONS) * len(job.steps) * parts
    advice = "ask for fewer steps or hook points, or smaller sizes"
    if rows > limits.MAX_ROWS:
        raise ProbeError(f"this sweep has {rows:,} rows, and the limit is {limits.MAX_ROWS:,}; {advice}")
    check_memory(rows * ROW_BYTES, "this sweep", advice)


def _tables(member: SeedModel, job: _Job) -> Iterator[pd.DataFrame]:
    """One model's rows, for each hook point in turn."""
    sizes, pairs, hooks, steps, from_step, by = job
    sweep = Sweep(member.model, pairs)
    is_moved = sweep.difference >= LEAST_DIFFERENCE * len(pairs)
    whole = np.array([sweep.gap.sum() / 2, sweep.difference]) if is_moved else np.nan
    phases = _phase_names(pairs.episodes)
    for hook, recovered in sweep.recovered(hooks, steps, by, from_step).items():
        shares = recovered[:, :, ::-1] / whole + 0.0  # Adding 0 turns −0 into 0.
        index, part, direction = np.indices(shares.shape[:3]).reshape(3, -1)
        step = np.array(steps)[index]
        split = (
            {by: pd.array(part if split_axis(member.model.hooks[hook], by) else [None] * len(part), "Int64")}
            if by
            else {}
        )
        yield pd.DataFrame(
            {
                **member.labels,
                "solved": member.solved,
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


def _phase_names(episodes: Episodes) -> np.ndarray:
    """[step]: the phase that the episodes are in, or "mixed" where they are not all in the same one."""
    codes = np.ma.masked_array(episodes.phase, ~episodes.valid)
    return np.where(codes.min(0) == codes.max(0), np.array(episodes.task.phases)[codes.min(0)], "mixed")


def _notes(table: pd.DataFrame, model_set: ModelSet, job: _Job) -> list[str]:
    """What the rows of one job say, in sentences."""
    sizes, pairs, by = ", ".join(f"{name} {size}" for name, size in job.sizes.items()), job.pairs, job.by
    moves = []
    for head, where in pairs.displaced.items():
        steps = np.unique(where[len(pairs) :].argmax(1)).tolist()  # Episodes may differ in their layout.
        moves.append(f"{head} heads are moved by {DISPLACEMENT[head]:+} at {_runs('step', steps)}")
    corruption = f"At {sizes}, the corruption is {pairs.corruption!r}"
    notes = [f"{corruption}: {', and '.join(moves)}." if moves else f"{corruption}."]
    if unmoved := table.seed[table.restored.isna()].unique().tolist():
        notes.append(f"It does not change the output of {_runs('seed', unmoved)}, so there is nothing to restore.")
    evidence = {member.seed for member in model_set.evidence}
    if unsolved := sorted({member.seed for member in model_set.members} - evidence):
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
        name = f"{hook} (its best {by})" if by and rows[by].notna().any() else hook
        pooled = f" (medians of {seeds} seeds)" if seeds > 1 else ""
        notes.append(
            f"{name} restores half or more at {_runs('step', most)}; its peak is {peak.answer_restored:z.2f}, "
            f"against {peak.answer_sham:z.2f} for the sham{pooled}."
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
    return f"{plural(len(numbers), noun)} {listed}"
