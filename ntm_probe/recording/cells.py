"""The recordings that one `record` call makes: one, or one for each cell of a grid."""

import codecs
import itertools
import math
import re
import tomllib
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
from ntm_probe.training.settings import Settings, normal_key, resolve, split_heads

MAX_CELLS = 200  # Each holds a lock file open, and macOS allows 256 open files.
MAX_CHECKPOINTS = 1000
MAX_NAME_BYTES = 255
OPTIONS = ("seeds", "first_seed", "out", "name", "vary", "checkpoints", "episodes", "device", "engine", "workers")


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


def read_config(path: Path) -> dict[str, Any]:
    """Settings from a TOML file. Tables only group them."""
    content = _read_toml(path)
    values: dict[str, Any] = {}
    for name, entry in content.items():
        for key, value in entry.items() if isinstance(entry, dict) else [(name, entry)]:
            if normal_key(key) in OPTIONS:
                raise ProbeError(f"{path} sets {key}, which is an option of record and not a setting; pass it as one")
            if values.setdefault(normal_key(key), value) != value:
                raise ProbeError(f"{path} sets {key} twice, to {values[normal_key(key)]!r} and to {value!r}")
    return split_heads(values)  # Here, so that an argument can then override either kind.


def _read_toml(path: Path) -> dict[str, Any]:
    """PowerShell saves UTF-16, and older editors a local encoding, which can only matter in comments."""
    try:
        data = path.read_bytes()
    except OSError as error:
        raise ProbeError(f"cannot read {path}: {error.strerror}") from None
    is_wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    lines = data.decode("utf-16" if is_wide else "utf-8-sig", errors="replace").splitlines()
    try:
        return tomllib.loads("\n".join([*lines, ""]))
    except tomllib.TOMLDecodeError as error:
        place = re.search(r"line (\d+)", str(error))
        line = f", in {lines[int(place[1]) - 1][:80]!r}" if place else ""
        example = 'model = "ntm-ff", stop_early = false'
        raise ProbeError(f"cannot read {path} as TOML: {error}{line}; values are written as in: {example}") from None


def grid(task: Task, changes: Mapping[str, Any], vary: Mapping[str, Sequence[Any]]) -> list[Settings]:
    """The settings of every distinct combination, each checked."""
    for key, values in vary.items():
        if isinstance(values, str) or not isinstance(values, Collection) or not len(values):
            raise ProbeError(f"the values of {key} to vary must be a list of one or more, not {values!r}")
    if (count := math.prod(map(len, vary.values()))) > MAX_CELLS:
        raise ProbeError(f"this grid has {count:,} cells; the limit is {MAX_CELLS:,}")
    combinations = (dict(zip(vary, values, strict=True)) for values in itertools.product(*vary.values()))
    return list(dict.fromkeys(resolve(task, {**changes, **combination}) for combination in combinations))


def default_name(settings: Settings) -> str:
    """The model's name, and every setting that is not its recipe's.

    >>> default_name(resolve("copy", {"heads": 2, "without": "shift"}))
    'ntm-lstm,without=shift,heads=2'
    """
    plain = resolve(settings.task, {"model": settings.model, "recipe": settings.recipe}).flat()
    plain["recipe"] = resolve(settings.task, {"model": settings.model}).recipe
    values = settings.flat()
    changed = {key: value for key, value in values.items() if value != plain.get(key)}
    if values.get("read_heads") == values.get("write_heads", -1) and changed.keys() & {"read_heads", "write_heads"}:
        changed = {key: value for key, value in changed.items() if "_heads" not in key} | {
            "heads": values["read_heads"]
        }
    name = ",".join(
        [settings.model, *(f"{key}={str(value).lower().removesuffix('.0')}" for key, value in changed.items())]
    )
    if len(name) > 200:
        raise ProbeError(f"{len(changed)} changed settings are too many for a folder's name; give the recording a name")
    return name


def check_name(name: str) -> str:
    """A name is one folder, directly under the task's."""
    name = name.strip().rstrip("/\\")
    if not name or name.startswith(".") or any(mark in name for mark in "/\\:") or not name.isprintable():
        raise ProbeError(f"the name {name!r} must be one folder's name: no slash or colon, and no dot at its start")
    if len(name.encode()) > MAX_NAME_BYTES:
        raise ProbeError(f"the name takes {len(name.encode())} bytes, and a folder's may take {MAX_NAME_BYTES}")
    if name.lower() == MANIFEST:
        raise ProbeError(f"{MANIFEST} is the name of a recording's own file. Choose another name")
    return name


def open_cell(
    path: Path, settings: Settings, episodes: int | None, extras: str | Sequence[str] | None, checkpoints: int | None
) -> Cell:
    """Options that are None keep the recording's values. Other settings under an existing name are refused."""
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
