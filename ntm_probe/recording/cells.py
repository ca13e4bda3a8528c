"""The recordings that one `record` call makes: one, or one for each cell of a grid."""

import itertools
import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ntm_probe.errors import ProbeError, choose
from ntm_probe.recording.format import (
    MANIFEST,
    NO_TRACES,
    Manifest,
    TaskFacts,
    TraceOptions,
    read_manifest,
    settings_of,
)
from ntm_probe.tasks import Task
from ntm_probe.training.settings import Settings, resolve

MAX_CELLS = 200  # Each holds a lock file open, and macOS allows 256 open files.
MAX_CHECKPOINTS = 1000


@dataclass(frozen=True)
class Cell:
    path: Path
    settings: Settings
    manifest: Manifest

    @property
    def traces(self) -> TraceOptions:
        return self.manifest.traces

    @property
    def checkpoints(self) -> int:
        return self.manifest.checkpoints


def grid(task: Task, changes: Mapping[str, Any], vary: Mapping[str, Sequence[Any]]) -> list[Settings]:
    """The settings of every distinct combination, each checked."""
    for key, values in vary.items():
        if isinstance(values, str) or not isinstance(values, Collection) or not len(values):
            raise ProbeError(f"the values of {key} to vary must be a list of one or more, not {values!r}")
    if (count := math.prod(map(len, vary.values()))) > MAX_CELLS:
        raise ProbeError(f"this grid has {count:,} cells; the limit is {MAX_CELLS:,}")
    combinations = (dict(zip(vary, values, strict=True)) for values in itertools.product(*vary.values()))
    return list(dict.fromkeys(resolve(task, {**changes, **combination}) for combination in combinations))


def open_cell(
    path: Path,
    settings: Settings,
    episodes: int | None,
    extras: str | Sequence[str] | None,
    checkpoints: int | None,
    chosen: Sequence[str] = (),
) -> Cell:
    """Options that are None keep the recording's values. Other settings under an existing name are refused.

    `chosen` are the keys of the settings that came from the user and not from the recipe.
    """
    if checkpoints and not 2 <= checkpoints <= MAX_CHECKPOINTS:
        raise ProbeError(
            f"checkpoints must be 0, or from 2 (untrained and last) to {MAX_CHECKPOINTS:,}, not {checkpoints}"
        )
    if checkpoints and settings.training is None:
        raise ProbeError(f"{settings.model} is not trained, so it has no checkpoints")
    if (path / MANIFEST).exists():
        manifest = read_manifest(path)
        old = settings_of(manifest, path).flat() | {"checkpoints": manifest.checkpoints}
        new = settings.flat() | {"checkpoints": manifest.checkpoints if checkpoints is None else checkpoints}
        differences = [
            f"{key} is {old.get(key)} there, not {new.get(key)}"
            for key in old | new
            if old.get(key) != new.get(key) and (old["model"] == new["model"] or key in old.keys() & new.keys())
        ]
        if differences:
            raise ProbeError(f"{path} holds other settings: {'; '.join(differences)}. Choose another name")
    elif path.is_file() or (path.is_dir() and any(not entry.name.startswith(".") for entry in path.iterdir())):
        raise ProbeError(f"{path} exists and is not a recording. Choose another name")
    else:
        manifest = Manifest(
            settings=settings.flat(),
            chosen=tuple(chosen),
            task=TaskFacts.of(settings.task),
            parameters=settings.parameters,
            traces=TraceOptions(),
            checkpoints=checkpoints or 0,
        )
    return Cell(
        path, settings, manifest.model_copy(update={"traces": _traces(manifest.traces, settings, episodes, extras)})
    )


def _traces(
    old: TraceOptions, settings: Settings, episodes: int | None, extras: str | Sequence[str] | None
) -> TraceOptions:
    if episodes is not None and episodes < 0:
        raise ProbeError(f"episodes must be 0 or more, not {episodes}")
    if extras and not settings.memory.hooks and extras not in ("none", ["none"]):
        raise ProbeError(f"{settings.model} has no memory to trace")
    on_request = [name for name, point in settings.memory.hooks.items() if point.on_request]
    listed = old.extras if extras is None else [extras] if isinstance(extras, str) else extras
    wanted = sorted({choose("extra trace", name, [*on_request, "none"]) for name in listed} - {"none"})
    episodes = old.episodes if episodes is None else episodes
    if not episodes and wanted and extras:
        raise ProbeError(f"{wanted[0]} cannot be traced with 0 episodes")
    return TraceOptions(episodes=episodes, extras=tuple(wanted)) if episodes else NO_TRACES
