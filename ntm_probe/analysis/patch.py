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
from ntm_probe.analysis.patch_pairs import DIRECTIONS, DISPLACEMENT, Corruption, Pairs, choose_corruption, make_pairs
from ntm_probe.analysis.patch_runs import PairRuns
from ntm_probe.analysis.patch_sweep import Sweep, last_word, split_axis
from ntm_probe.analysis.results import Result
from ntm_probe.analysis.sizes import At, size_combinations
from ntm_probe.analysis.subspaces import searchable, subspace_notes, subspace_rows
from ntm_probe.errors import ProbeError, as_names, choose, plain
from ntm_probe.interventions.base import hooks_named
from ntm_probe.interventions.plans import Interventions, Plan
from ntm_probe.interventions.selection import Index, indices
from ntm_probe.models.hooks import HookPoints
from ntm_probe.resources import check_memory
from ntm_probe.tasks import Episodes, Task
from ntm_probe.wording import plural

ROW_BYTES = 2000  # While its table is printed.
PART = "the part"  # The column of `by`, until it is known whether that name is free.
MEASURES = (
    "These summaries go by answer_restored. restored is the share of the logit difference, by which a patch that only "
    "destroys the output scores about 0.5."
)


@dataclass(frozen=True, eq=False)
class Patches(Result):
    made_by = "patch"

    name: str
    sizes: list[str]  # The columns that hold the task's sizes.
    by: str | None  # The column that says which part of a hook point was patched.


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
    rank: int | None = None,
    interventions: Interventions | None = None,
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

    `corrupt` names one of the task's corruptions, one of its sizes, or `head-position`. It may also be a function from
    episodes to their twins, or interventions that make the corrupted run. `interventions` apply to both runs.
    `step` limits the sweep, `from_step` takes every patch from that one step, and `by` names a dimension, such as
    `head` or `location`, along which one part is patched at a time. A value that two paths carry at once can show
    little in each: read both directions.

    With `rank`, only a learned subspace of that many `directions` is patched. docs/subspaces.md explains its columns.
    """
    names = as_names(hooks, "hook points")
    if not isinstance(episodes, Integral) or episodes < 2:
        raise ProbeError(f"patch needs at least 2 episodes, since the sham comes from another pair; not {episodes!r}")
    if from_step is not None and not isinstance(from_step, Integral):
        raise ProbeError(f"from_step must be one whole number, not {from_step!r}")
    if rank is not None and (by or from_step is not None):
        raise ProbeError("rank learns its own directions at each step, so it cannot go with by or from_step")
    plan = Plan(interventions)
    model_set = gather(source, task, set=set, checkpoint=checkpoint, solved_below=solved_below, device=device)
    for member in model_set.members:
        chosen = hooks_named(names, member.model.hooks)
        if rank is not None:
            named = [hook for hook in chosen if plain(hook) in map(plain, names)]
            chosen = searchable(member.model, chosen, named, rank)
        corruption = choose_corruption(corrupt, model_set.task, member.model, chosen)
    by = None if by is None else _choose_dimension(by, chosen, member.model.hooks)

    all_sizes, jobs = size_combinations(model_set.task, at), []
    longest = limits.most_steps(model_set.task, all_sizes)
    # A sweep holds both twins of each pair, and beside their state a patch and its sham. A search holds four.
    room = limits.check_runs(model_set.model, episodes, longest, copies=(16 if rank else 4) * limits.COPIES)
    for sizes in all_sizes:
        clean = model_set.task.sample(episodes, 0, **sizes)
        steps = np.unique(indices("step", slice(None) if step is None else step, clean.steps)).tolist()
        origin = None if from_step is None else indices("from_step", from_step, clean.steps).item()
        others = make_pairs(model_set.task.sample(episodes, 1, **sizes), corruption, chosen, 1) if rank else []
        for index, (pairs, own_hooks) in enumerate(make_pairs(clean, corruption, chosen)):
            jobs.append(
                _Job(sizes, pairs, own_hooks, steps, origin, by, plan, rank, others[index][0] if rank else None)
            )
    _check_rows(model_set, jobs)

    found = parallel_map(lambda member: [_table(member, job) for job in jobs], model_set.members, room)
    table = pd.concat([part for parts in found for part in parts], ignore_index=True)
    notes = [
        _notes(pd.concat(parts, ignore_index=True), model_set, job) for job, *parts in zip(jobs, *found, strict=True)
    ]
    column = f"by_{by}" if by in table else by  # A user's memory may call a dimension `direction`.
    table, size_names = table.rename(columns={PART: column}), list(model_set.task.training_sizes)
    return Patches(table, [*chain(*notes), MEASURES], model_set.name, size_names, column).to_frame()


class _Job(NamedTuple):
    """One sweep, which every model gets."""

    sizes: dict[str, int]
    pairs: Pairs
    hooks: list[str]
    steps: list[int]
    from_step: int | None
    by: str | None
    plan: Plan
    rank: int | None
    fitted: Pairs | None  # Other pairs, on which a subspace is learned.


def _choose_dimension(by: str, hooks: Sequence[str], points: HookPoints) -> str:
    """A dimension that one of the `hooks` has, or the last word of one: `head` is `read_head` or `write_head`."""
    dims = [dim for point in points.values() for dim in point.dims]
    by = choose("dimension", by, sorted({*dims, *map(last_word, dims)}))
    splittable = [hook for hook, point in points.items() if split_axis(point, by)]
    if not any(hook in splittable for hook in hooks):
        raise ProbeError(f"{' and '.join(hooks)} cannot be split by {by}; these can: {', '.join(splittable)}")
    return by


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


def _table(member: SeedModel, job: _Job) -> pd.DataFrame:
    """One model's rows."""
    if job.rank and job.fitted:
        cells = pd.DataFrame(subspace_rows(member, job.fitted, job.pairs, job.hooks, job.steps, job.rank, job.plan))
    else:
        cells = pd.concat(_sweep_tables(member, job), ignore_index=True)
    cells.insert(2, "phase", _phase_names(job.pairs.clean)[cells.step])
    labels = {**member.labels, "solved": member.solved, **job.sizes, "corrupt": job.pairs.corruption}
    return pd.DataFrame(labels, cells.index).join(cells)


def _sweep_tables(member: SeedModel, job: _Job) -> Iterator[pd.DataFrame]:
    """The cells of each hook point in turn."""
    sweep, by = Sweep(PairRuns(member.model, member.seed, job.pairs, job.plan)), job.by
    for hook, shares in sweep.restored(job.hooks, job.steps, by, job.from_step).items():
        real, sham = np.moveaxis(shares[:, :, :, ::-1], 2, 0)  # Each [step, part, direction, 2].
        index, part, direction = np.indices(real.shape[:3]).reshape(3, -1)
        yield pd.DataFrame(
            {
                "hook": hook,
                "step": np.array(job.steps)[index],
                **({} if job.from_step is None else {"from_step": job.from_step}),
                **({PART: _labels(member.model.hooks, hook, by, part)} if by else {}),
                "direction": np.array(DIRECTIONS)[direction],
                "answer_restored": real[..., 0].ravel(),
                "answer_sham": sham[..., 0].ravel(),
                "restored": real[..., 1].ravel(),
                "sham": sham[..., 1].ravel(),
                "difference": sweep.difference[::-1][direction] / len(job.pairs),
            }
        )


def _labels(points: HookPoints, hook: str, by: str, parts: np.ndarray) -> pd.api.extensions.ExtensionArray:
    """These parts as a trace labels them. They are null if the hook point has no such dimension."""
    axis = split_axis(points[hook], by)
    if axis is None:
        return pd.array([None] * len(parts), "Int64")
    return pd.array(np.asarray(points.axes[points[hook].dims[axis - 1]])[parts].tolist())


def _phase_names(episodes: Episodes) -> np.ndarray:
    """[step]: the phase that the episodes are in, or "mixed" where they are not all in the same one."""
    codes = np.ma.masked_array(episodes.phase, ~episodes.valid)
    return np.where(codes.min(0) == codes.max(0), np.array(episodes.task.phases)[codes.min(0)], "mixed")


def _notes(table: pd.DataFrame, model_set: ModelSet, job: _Job) -> list[str]:
    """What the rows of one job say, in sentences."""
    sizes, pairs, by = ", ".join(f"{name} {size}" for name, size in job.sizes.items()), job.pairs, job.by
    moves = []
    for head, step in pairs.displaced.items():
        steps = np.unique(step).tolist()  # Episodes may differ in their layout.
        moves.append(f"{head} heads are moved by {DISPLACEMENT[head]:+} at {_runs('step', steps)}")
    corruption = f"At {sizes}, the corruption is {pairs.corruption!r}"
    notes = [f"{corruption}: {', and '.join(moves)}." if moves else f"{corruption}."]
    if job.plan:
        notes.append(f"Both runs of each pair are under {job.plan.name}.")
    if unmoved := sorted({*table.seed.tolist()} - {*table.seed[table.restored.notna()].tolist()}):
        notes.append(f"It does not change the output of {_runs('seed', unmoved)}, so there is nothing to restore.")
    evidence = {member.seed for member in model_set.evidence}
    if unsolved := sorted({member.seed for member in model_set.members} - evidence):
        notes.append(f"Not solved, and so in the table but in no summary: {_runs('seed', unsolved)}.")

    table = table[table.seed.isin(evidence)].dropna(subset="restored")
    if "sequences" in table:
        table = table[table.sequences == table.groupby("seed").sequences.transform("max")]
        notes.append("The summary is of each seed's last checkpoint in the table.")
    if job.rank:
        return notes + subspace_notes(table)
    if set(table.direction) == {DIRECTIONS[1]}:
        notes.append(f"The twins already give the clean answers, so the summary is of {DIRECTIONS[1]}.")
    else:
        table = table[table.direction == DIRECTIONS[0]]
    if by:  # Which head or location does the work differs from seed to seed.
        table = table.sort_values("answer_restored", kind="stable").drop_duplicates(
            ["seed", "hook", "step"], keep="last"
        )
    for hook, rows in table.sort_index().groupby("hook", sort=False):
        median, seeds = rows.groupby("step")[["answer_restored", "answer_sham"]].median(), rows.seed.nunique()
        peak, most = median.loc[median.answer_restored.idxmax()], median.index[median.answer_restored >= 0.5].tolist()
        name = f"{hook} (its best {by})" if by and rows[PART].notna().any() else hook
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
