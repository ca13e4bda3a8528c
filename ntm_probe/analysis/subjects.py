"""What an analysis runs on: the seeds of a recording, their snapshots, or models in memory."""

from __future__ import annotations

import copy
import itertools
import math
import os
import sys
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

import torch
from loky import cpu_count
from threadpoolctl import threadpool_limits

from ntm_probe.analysis import limits
from ntm_probe.engines.choice import choose_device
from ntm_probe.errors import ProbeError, choose
from ntm_probe.models.machine import Machine, by_seed
from ntm_probe.numerals import NUMBER, read_whole
from ntm_probe.tasks import Task, get_task
from ntm_probe.training.scoring import final_scores

if TYPE_CHECKING:
    from ntm_probe.recording.store import Recording

Source: TypeAlias = "Cohort | Recording | str | os.PathLike[str] | Machine | Iterable[Machine] | Mapping[int, Machine]"
Item = TypeVar("Item")
Result = TypeVar("Result")


@dataclass(frozen=True, eq=False)
class Subject:
    """One seed's model, or its snapshot after `sequences` of training. A snapshot is `solved` by its validation."""

    seed: int
    model: Machine
    solved: bool | None  # None for a script in memory, which is not scored, since nothing turns on it.
    sequences: int | None = None
    solved_at: int | None = None

    @property
    def is_evidence(self) -> bool:
        """Whether it counts in a result over seeds. Scripts and snapshots do, whatever they score."""
        return bool(self.solved) or self.sequences is not None or is_scripted(self.model)

    @property
    def labels(self) -> dict[str, int]:
        """The columns that name it in a table."""
        return {"seed": self.seed} | ({} if self.sequences is None else {"sequences": self.sequences})


@dataclass(frozen=True, eq=False)
class Cohort:
    """The subjects of one analysis, in order of seed and then of sequences."""

    task: Task
    name: str
    subjects: list[Subject]
    recording: Recording | None = None

    @property
    def evidence(self) -> list[Subject]:
        """The subjects that count in a result over seeds."""
        return [subject for subject in self.subjects if subject.is_evidence]

    @property
    def locations(self) -> int:
        """The size of the models' memory; 0 if they have none."""
        return len(self.subjects[0].model.initial_memory)

    @property
    def crowd(self) -> limits.Crowd:
        """Its size, for the estimates of what an analysis will need."""
        return limits.Crowd(
            self.task, len(self.subjects), limits.Bulk.of(self.subjects[0].model.footprint), is_loaded=True
        )

    @cached_property
    def stages(self) -> dict[int | None, list[Subject]]:
        """The subjects to pool over seeds: by sequences, each seed's latest snapshot. Without any, all under None."""
        stages: dict[int | None, list[Subject]] = {}
        latest: dict[int, Subject] = {}
        seeds = sorted({subject.seed for subject in self.subjects})
        in_time = sorted(self.subjects, key=lambda subject: subject.sequences or 0)
        for sequences, subjects in itertools.groupby(in_time, lambda subject: subject.sequences):
            latest |= {subject.seed: subject for subject in subjects}
            if len(latest) == len(seeds):
                stages[sequences] = [latest[seed] for seed in seeds]
        return stages


def gather(
    source: Source,
    task: Task | str | None = None,
    *,
    seeds: Collection[int] | None = None,
    set: Mapping[str, Any] | None = None,
    checkpoint: int | str | None = None,
    solved_below: float | None = None,
    device: str = "auto",
) -> Cohort:
    """The subjects of a recording or its path; or of a model, a list of models or {seed: model}, with their `task`.

    `seeds` keeps only those. `set` changes what needs no retraining, after each seed is judged as it was trained.
    `checkpoint` is "all", or a number of sequences; seeds take snapshots at different times, so each gives its latest
    by then. The caller's models are never changed. A `Cohort` passes through.
    """
    if isinstance(source, Cohort):
        return source
    if solved_below is not None and not solved_below > 0:
        raise ProbeError(f"the bar for a solved seed must be above 0 bits, not {solved_below}")
    task = None if task is None else get_task(task)
    if not isinstance(source, Machine | Iterable) or isinstance(source, str):
        cohort = _from_recording(source, seeds, set or {}, checkpoint, solved_below, device)
        if task is not None and task.name != cohort.task.name:
            raise ProbeError(f"{cohort.name} is a recording of {cohort.task.name}, not of {task.name}")
        return cohort

    models = by_seed(source)
    if task is None:
        raise ProbeError('models in memory need their task, such as task="copy"')
    if checkpoint is not None:
        raise ProbeError("models in memory have no checkpoints; pass a recording")
    return _from_models({seed: models[seed] for seed in _chosen(seeds, models)}, task, set or {}, solved_below, device)


def is_scripted(model: Machine) -> bool:
    """Whether the model is a program: it has nothing to train."""
    return next(model.parameters(), None) is None


def map_subjects(function: Callable[[Item], Result], subjects: Sequence[Item], room: int | None = None) -> list[Result]:
    """`function` of each subject, in order, with a thread on each core, or as many as the memory has `room` for."""
    if len(subjects) < 2:
        return [function(subject) for subject in subjects]
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    pool = ThreadPoolExecutor(min(cpu_count(), room or cpu_count()), "analysis")
    try:
        with threadpool_limits(1, "blas"):
            return list(_with_progress(pool.map(function, subjects), len(subjects)))
    finally:
        pool.shutdown(wait=not isinstance(sys.exception(), KeyboardInterrupt), cancel_futures=True)
        torch.set_num_threads(threads)


def _from_recording(
    source: Any,
    seeds: Collection[int] | None,
    changes: Mapping[str, Any],
    checkpoint: int | str | None,
    solved_below: float | None,
    device: str,
) -> Cohort:
    # Imported here, so that models in memory do not pay for the storage libraries.
    from ntm_probe.analysis.summary import summary
    from ntm_probe.recording.store import load

    place, recording = choose_device(device), load(source)
    limits.check_loading(limits.crowd_of(recording, changes, checkpoint, len(seeds or [])))
    outcomes = summary(recording, solved_below=solved_below).set_index("seed")
    subjects, validation = [], recording.curves.groupby(["seed", "sequences"])["validation"].last()
    for seed, sequences in _snapshots(recording, _chosen(seeds, recording.seeds), checkpoint):
        solved = bool(outcomes.at[seed, "solved"])
        solved_at = outcomes["solved_at"].dropna().astype(object).get(seed)
        if sequences is not None:
            solved = bool(validation.get((seed, sequences), math.inf) < (solved_below or recording.task.solved_below))
        model = recording.model(seed, checkpoint=sequences, set=changes).to(place)
        subjects.append(Subject(seed, model, solved, sequences, solved_at))
    return Cohort(recording.task, recording.name, subjects, recording)


def _from_models(
    models: dict[int, Machine], task: Task, changes: Mapping[str, Any], solved_below: float | None, device: str
) -> Cohort:
    if device != "auto":
        models = {seed: copy.deepcopy(model).to(choose_device(device)) for seed, model in models.items()}
    changed = models
    for key, value in changes.items():
        choose("setting for a model in memory", key, ["locations"])
        if not str(value).strip().isdecimal():
            raise ProbeError(f"locations must be a whole number, not {value!r}")
        changed = {seed: model.resized(int(value)) for seed, model in models.items()}

    def judge(seed: int) -> Subject:
        if is_scripted(models[seed]):
            return Subject(seed, changed[seed], None)
        score = final_scores(models[seed], task)[task.score]
        return Subject(seed, changed[seed], bool(score < (solved_below or task.solved_below)))

    return Cohort(task, "models", map_subjects(judge, sorted(models)))


def _chosen(seeds: Collection[int] | None, present: Collection[int]) -> list[int]:
    for seed in seeds or []:
        if seed not in present:
            raise ProbeError(f"there is no seed {seed}; choose from: {', '.join(map(str, present))}")
    return [seed for seed in present if not seeds or seed in seeds]


def _snapshots(recording: Recording, seeds: list[int], checkpoint: int | str | None) -> list[tuple[int, int | None]]:
    """Each seed and number of sequences to load. None is the kept weights."""
    if checkpoint is None:
        return [(seed, None) for seed in seeds]
    taken = {seed: recording.checkpoints(seed) for seed in seeds}
    text = str(checkpoint).strip().lower()
    if text == "all":
        return [(seed, sequences) for seed in seeds for sequences in taken[seed]]
    choices = sorted(set(itertools.chain(*taken.values())))
    wanted = read_whole(text) if NUMBER.fullmatch(text) else None
    if wanted is None or wanted not in choices:
        raise ProbeError(f"there is no checkpoint {checkpoint}; choose from: all, {', '.join(map(str, choices))}")
    return [(seed, max(sequences for sequences in taken[seed] if sequences <= wanted)) for seed in seeds]


def _with_progress(results: Iterable[Result], total: int) -> Iterable[Result]:
    if not sys.stderr.isatty():
        return results
    from rich.console import Console
    from rich.progress import track

    return track(results, "Running", total, console=Console(stderr=True), transient=True)
