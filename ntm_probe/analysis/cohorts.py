"""Several cohorts of one task side by side, with the settings in which they differ."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any, TypeAlias, cast

from torch import nn

from ntm_probe.analysis.subjects import Cohort, Source, gather
from ntm_probe.errors import ProbeError
from ntm_probe.models.machine import Machine
from ntm_probe.tasks import Task

Sources: TypeAlias = "Source | Iterable[Source] | Mapping[str, Source]"


def gather_all(
    sources: Sources, task: Task | str | None = None, *, set: Mapping[str, Any] | None = None, **options: Any
) -> list[Cohort]:
    """As `gather`, for recordings, folders of them, or {name: models}. Each cohort has a name of its own."""
    if isinstance(sources, Mapping) and all(isinstance(name, str) for name in sources):
        cohorts = [replace(gather(one, task, set=set, **options), name=str(name)) for name, one in sources.items()]
    elif isinstance(sources, Mapping):
        cohorts = [gather(cast("Mapping[int, Machine]", sources), task, set=set, **options)]
    else:
        listed: list[Any] = [sources] if _is_single(sources) else list(sources)  # type: ignore[arg-type]
        if any(isinstance(one, nn.Module) for one in listed):
            cohorts = [gather(listed, task, set=set, **options)]
        elif all(isinstance(one, Cohort) for one in listed):
            cohorts = listed
        else:
            cohorts = _gather_recordings(listed, task, set or {}, options)
    check_one_task({cohort.name: cohort.task for cohort in cohorts})
    return cohorts


def settings_that_differ(cohorts: list[Cohort]) -> list[dict[str, Any]]:
    """Each cohort's value of every setting that is not the same in all. Models in memory have no settings."""
    recordings = [cohort.recording for cohort in cohorts if cohort.recording is not None]
    if len(cohorts) < 2 or len(recordings) < len(cohorts):
        return [{} for _ in cohorts]
    from ntm_probe.recording.store import differing_settings

    return differing_settings(recordings).drop(columns="recording").convert_dtypes().to_dict("records")


def _gather_recordings(
    sources: list[Any], task: Task | str | None, changes: Mapping[str, Any], options: Mapping[str, Any]
) -> list[Cohort]:
    from ntm_probe.recording.store import differing_settings, load_all

    recordings = load_all(sources)
    names = differing_settings(recordings)["recording"]
    check_one_task({name: recording.task for name, recording in zip(names, recordings, strict=True)})
    # What can be set without retraining is about the memory, so beside an NTM a baseline with none stays as it is.
    has_memory = [bool(recording.settings.memory.hooks) for recording in recordings]
    return [
        replace(gather(recording, task, set=changes if has or not any(has_memory) else {}, **options), name=name)
        for name, recording, has in zip(names, recordings, has_memory, strict=True)
    ]


def _is_single(source: object) -> bool:
    return isinstance(source, str | os.PathLike) or not isinstance(source, Iterable)


def check_one_task(tasks: Mapping[str, Any]) -> None:
    if not tasks:
        raise ProbeError("expected at least one recording")
    examples = {task.name: name for name, task in tasks.items()}
    if len(examples) > 1:
        found = "; ".join(f"{name} is of {task}" for task, name in examples.items())
        raise ProbeError(f"the recordings must all be of one task, but {found}")
