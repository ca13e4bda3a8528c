"""What every analysis runs on: the seeds of a recording, their snapshots, or models in memory, with their task."""

import copy
import itertools
import math
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd
from torch import nn

from ntm_probe.analysis.parallel import parallel_map
from ntm_probe.engines.choice import choose_device
from ntm_probe.errors import ProbeError, choose
from ntm_probe.models.machine import Machine, Models, by_seed
from ntm_probe.numerals import NUMBER, read_whole
from ntm_probe.recording.outcomes import choose_bar, seed_table
from ntm_probe.recording.store import Recording, as_list, check_one_task, differing_settings, is_stored, load, load_all
from ntm_probe.resources import check_memory
from ntm_probe.tasks import Task, get_task
from ntm_probe.training.scoring import final_scores


@dataclass(frozen=True, eq=False)
class SeedModel:
    """One seed's model, or its snapshot after `sequences` of training. A snapshot is `solved` by its validation."""

    seed: int
    model: Machine
    solved: bool | None  # None for a script in memory, which is not scored, since nothing turns on it.
    sequences: int | None = None
    solved_at: int | None = None
    trained_for: int | None = None  # In sequences. None for a script, and for a model that was trained elsewhere.

    @property
    def is_evidence(self) -> bool:
        """Whether it counts in a result over seeds. Scripts and snapshots do, whatever they score."""
        return bool(self.solved) or self.sequences is not None or is_scripted(self.model)

    @property
    def labels(self) -> dict[str, int]:
        """The columns that name it in a table."""
        return {"seed": self.seed} | ({} if self.sequences is None else {"sequences": self.sequences})


@dataclass(frozen=True, eq=False)
class ModelSet:
    """Some models of one design on one task, in order of seed and then of sequences."""

    task: Task
    name: str
    members: list[SeedModel]
    recording: Recording | None = None
    varied: dict[str, Any] = field(default_factory=dict)  # Its settings that are not the same in all that it came with.

    @property
    def model(self) -> Machine:
        """The first model, to ask about the design that they share."""
        return self.members[0].model

    @property
    def seeds(self) -> list[int]:
        return [member.seed for member in self.members]

    @property
    def evidence(self) -> list[SeedModel]:
        """The members that count in a result over seeds."""
        return [member for member in self.members if member.is_evidence]

    @property
    def solved(self) -> np.ndarray | None:
        """For each member, whether it solves the task. None if that is unknown."""
        solved = [member.solved for member in self.members]
        return None if None in solved else np.array(solved)

    @property
    def times(self) -> np.ndarray | None:
        """For each member, when it solved the task, or else how long it trained. None if its training is unknown."""
        times = [member.trained_for if member.solved_at is None else member.solved_at for member in self.members]
        return None if None in times or is_scripted(self.model) else np.array(times, float)

    @property
    def locations(self) -> int:
        """The size of the models' memory; 0 if they have none."""
        return len(self.model.initial_memory)

    @property
    def parameters(self) -> int:
        """How many numbers training changed."""
        return self.recording.parameters if self.recording else self.model.footprint.parameters

    @property
    def settings(self) -> dict[str, Any]:
        """Every setting of the recording. Models in memory have none."""
        return self.recording.flat_settings if self.recording else {}

    @property
    def budget(self) -> int | None:
        """The most sequences that a seed could train on, if that is known."""
        return self.settings.get("max_sequences")

    def differences(self, other: ModelSet) -> dict[str, tuple[Any, Any]]:
        """Each setting that both have, and in which they differ."""
        pairs = {key: (value, other.varied[key]) for key, value in self.varied.items()}
        return {key: pair for key, pair in pairs.items() if not any(map(pd.isna, pair)) and pair[0] != pair[1]}

    @cached_property
    def stages(self) -> dict[int | None, list[SeedModel]]:
        """The members to pool over seeds: by sequences, each seed's latest snapshot. Without any, all under None."""
        stages: dict[int | None, list[SeedModel]] = {}
        latest: dict[int, SeedModel] = {}
        seeds, in_time = sorted({*self.seeds}), sorted(self.members, key=lambda member: member.sequences or 0)
        for sequences, members in itertools.groupby(in_time, lambda member: member.sequences):
            latest |= {member.seed: member for member in members}
            if len(latest) == len(seeds):
                stages[sequences] = [latest[seed] for seed in seeds]
        return stages


type Source = ModelSet | Recording | str | PathLike[str] | Models
type Sources = Source | Iterable[Source] | Mapping[str, Source]


def is_scripted(model: Machine) -> bool:
    """Whether the model is a program: it has nothing to train."""
    return next(model.parameters(), None) is None


def gather(
    source: Source,
    task: Task | str | None = None,
    *,
    seeds: Collection[int] | None = None,
    set: Mapping[str, Any] | None = None,
    checkpoint: int | str | None = None,
    solved_below: float | None = None,
    device: str = "auto",
) -> ModelSet:
    """The models of a recording or its path; or a model, a list of models or {seed: model}, with their `task`.

    `seeds` keeps only those. `set` changes what needs no retraining, after each seed is judged as it was trained.
    `checkpoint` is "all", or a number of sequences; seeds take snapshots at different times, so each gives its latest
    by then. The caller's models are never changed. A `ModelSet` passes through.
    """
    if isinstance(source, ModelSet):
        return source
    if not isinstance(set or {}, Mapping):
        raise ProbeError(f'set must be a dictionary, such as {{"locations": 256}}, not {set!r}')
    task = _task_of(task)
    if is_stored(source):
        recording = load(source)
        if task is not None and task.name != recording.task.name:
            raise ProbeError(f"{recording.name} is a recording of {recording.task.name}, not of {task.name}")
        return _from_recording(recording, seeds, set or {}, checkpoint, solved_below, device)

    listed = as_list(source)
    for one in listed:
        if is_stored(one):
            raise ProbeError("this analysis takes one recording and not a list; call it for each")
        if not isinstance(one, nn.Module | dict):
            kind = f"the class {one.__name__}" if isinstance(one, type) else f"a {type(one).__name__}"
            raise ProbeError(f"expected a recording, its path, or models with their task=, not {kind}")
    models = by_seed(source if isinstance(source, dict) else listed)
    if task is None:
        raise ProbeError('models in memory need their task, such as task="copy"')
    if checkpoint is not None:
        raise ProbeError("models in memory have no checkpoints; pass a recording")
    return _from_models({seed: models[seed] for seed in _chosen(seeds, models)}, task, set or {}, solved_below, device)


def gather_all(sources: Any, task: Task | str | None = None, **options: Any) -> list[ModelSet]:
    """As `gather`, for several recordings, folders of them, or {name: models}. Each set has a name of its own."""
    listed, task = as_list(sources), _task_of(task)
    sources = listed[0] if len(listed) == 1 else listed
    if isinstance(sources, dict) and all(isinstance(name, str) for name in sources):
        found = [replace(gather(one, task, **options), name=name) for name, one in sources.items()]
    elif all(isinstance(one, ModelSet) for one in listed):
        found = list(listed)
    elif all(map(is_stored, listed)):
        found = _gather_recordings(load_all(listed), task, options)
    elif any(map(is_stored, listed)):
        raise ProbeError('to mix recordings and models, name each: {"recorded": recording, "mine": models}')
    else:
        found = [gather(sources, task, **options)]
    check_one_task({one.name: one.task.name for one in found})
    recordings = [one.recording for one in found if one.recording]
    if not 1 < len(recordings) == len(found):
        return found
    varied = differing_settings(recordings).drop(columns="recording").convert_dtypes().to_dict("index")
    return [replace(one, varied=varied[index]) for index, one in enumerate(found)]


def _task_of(task: Any) -> Task | None:
    if isinstance(task, Recording | nn.Module):
        raise ProbeError("the recording or the models come first and the task after them; put several in a list")
    return None if task is None else get_task(task)


def _gather_recordings(recordings: list[Recording], task: Task | str | None, options: dict[str, Any]) -> list[ModelSet]:
    named = dict(zip(differing_settings(recordings)["recording"], recordings, strict=True))
    check_one_task({name: recording.task.name for name, recording in named.items()})
    # What can be set without retraining is about the memory, so beside a model that has one, a baseline stays as it is.
    with_memory = [recording for recording in recordings if recording.settings.memory.hooks] or recordings
    return [
        replace(gather(recording, task, **(options if recording in with_memory else options | {"set": {}})), name=name)
        for name, recording in named.items()
    ]


def _from_recording(
    recording: Recording,
    seeds: Collection[int] | None,
    changes: Mapping[str, Any],
    checkpoint: int | str | None,
    solved_below: float | None,
    device: str,
) -> ModelSet:
    task, place, bar = recording.task, choose_device(device), choose_bar(solved_below, recording.task)
    wanted = _snapshots(recording, _chosen(seeds, recording.seeds), checkpoint)
    outcomes = seed_table(recording, bar).set_index("seed").to_dict("index")
    members, validation = list[SeedModel](), recording.curves.groupby(["seed", "sequences"])["validation"].last()
    for seed, sequences in wanted:
        model, outcome = recording.model(seed, checkpoint=sequences, set=changes).to(place), outcomes[seed]
        if not members:
            needed = len(wanted) * model.footprint.bytes
            check_memory(needed, f"loading {len(wanted):,} such models", "ask for fewer locations or checkpoints")
        solved = outcome["solved"] if sequences is None else validation.get((seed, sequences), math.inf) < bar
        members.append(SeedModel(seed, model, bool(solved), sequences, outcome["solved_at"], outcome["sequences"]))
    return ModelSet(task, recording.name, members, recording)


def _from_models(
    models: dict[int, Machine], task: Task, changes: Mapping[str, Any], solved_below: float | None, device: str
) -> ModelSet:
    if device != "auto":
        models = {seed: copy.deepcopy(model).to(choose_device(device)) for seed, model in models.items()}
    changed, bar = models, choose_bar(solved_below, task)
    for key, value in changes.items():
        choose("setting for a model in memory", key, ["locations"])
        if not str(value).strip().isdecimal():
            raise ProbeError(f"locations must be a whole number, not {value!r}")
        changed = {seed: model.resized(int(value)) for seed, model in models.items()}

    def judge(seed: int) -> SeedModel:
        if is_scripted(models[seed]):
            return SeedModel(seed, changed[seed], None)
        return SeedModel(seed, changed[seed], bool(final_scores(models[seed], task)[task.score] < bar))

    return ModelSet(task, "models", parallel_map(judge, sorted(models)))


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
