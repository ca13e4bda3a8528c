"""The files of a recording: their names, their manifests, and reading them only if they are whole."""

import hashlib
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Final, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError
lazy from zarr.core.buffer.cpu import Buffer
lazy from zarr.storage import MemoryStore

from ntm_probe.checks.faults import checking
from ntm_probe.errors import ProbeError
from ntm_probe.registry import HOW_TO_IMPORT, NotRegistered
from ntm_probe.tasks import Task, get_task
from ntm_probe.training.settings import Settings

FORMAT_VERSION = 1
MANIFEST, SEED_MANIFEST = "recording.json", "seed.json"
WEIGHTS, TRAINING, TRACES, CHECKPOINTS = "weights.safetensors", "training.zarr", "traces.zarr", "checkpoints"
ZARR_FORMAT: Final = 3  # Also when reading: format 2 may name a codec that unpickles.

Files = dict[str, bytes]  # By path within a seed's folder, with forward slashes.
FlatSettings = dict[str, str | bool | int | float | None]


class JsonFile(BaseModel):
    model_config = ConfigDict(frozen=True)

    def to_bytes(self) -> bytes:
        return self.model_dump_json(indent=2).encode() + b"\n"


class _Versioned(JsonFile):
    format_version: int = Field(default=FORMAT_VERSION, ge=1)


class TraceOptions(JsonFile):
    episodes: int = Field(default=64, ge=0)
    extras: tuple[str, ...] = ()  # What `--with` added.


NO_TRACES = TraceOptions(episodes=0)


class TaskFacts(JsonFile):
    """What a summary needs to know of a task, so that it can be made without the task's code."""

    name: str
    score: str
    score_baseline: str
    solved_below: float
    fingerprint: str

    @classmethod
    def of(cls, task: Task) -> Self:
        facts = {name: getattr(task, name) for name in cls.model_fields}
        return cls.model_validate(facts | {"fingerprint": task.fingerprint()})


class Manifest(_Versioned):
    """recording.json"""

    settings: FlatSettings
    task: TaskFacts | None = None  # Recordings from before version 0.3 lack these three, and are of built-in things.
    parameters: int | None = None
    chosen: tuple[str, ...] = ()  # The settings in which the user departed from the recipe of that day.
    traces: TraceOptions
    checkpoints: int = Field(ge=0)


class SeedManifest(JsonFile):
    """seed.json"""

    seed: int
    engine: str
    device: str
    versions: dict[str, str]
    settings: FlatSettings | None = None  # Seeds from before version 0.3 have none.
    traces: TraceOptions
    sha256: dict[str, str]  # Of every other file.


def read_json[Json: JsonFile](kind: type[Json], path: Path) -> Json:
    try:
        return kind.model_validate_json(path.read_text(encoding="utf-8-sig", errors="replace"))
    except FileNotFoundError, IsADirectoryError, NotADirectoryError:
        raise ProbeError(f"{path} is missing") from None
    except ValidationError as error:
        fault = error.errors()[0]
        raise ProbeError(f"{path} is damaged: {' '.join([*map(str, fault['loc']), fault['msg']])}") from None


def read_manifest(folder: Path) -> Manifest:
    version = read_json(_Versioned, folder / MANIFEST).format_version
    if version > FORMAT_VERSION:
        raise ProbeError(
            f"{folder} has format version {version}, but this ntm_probe reads up to {FORMAT_VERSION}; upgrade it"
        )
    return read_json(Manifest, folder / MANIFEST)


def task_of(manifest: Manifest, folder: Path) -> Task:
    """Raises `NotRegistered` if its code has not been imported, and refuses a task that has changed."""
    with _reading_settings(manifest, folder, "task"):
        task = get_task(str(manifest.settings["task"]))
    if manifest.task is not None:
        with checking(f"the task {task.name!r}"):
            is_same = task.fingerprint() == manifest.task.fingerprint
        if not is_same:
            raise ProbeError(
                f"the task {task.name!r} has changed since {folder} was recorded: it gives other episodes or scores. "
                "Restore its code, and give the new version another name"
            )
    return task


def settings_of(manifest: Manifest, folder: Path) -> Settings:
    task = task_of(manifest, folder)
    with _reading_settings(manifest, folder, "model"):
        return Settings.from_flat({**manifest.settings, "task": task})


@contextmanager
def _reading_settings(manifest: Manifest, folder: Path, part: str) -> Iterator[None]:
    try:
        yield
    except (KeyError, ProbeError) as error:
        if isinstance(error, NotRegistered) and manifest.task is not None:
            raise NotRegistered(f"{folder} needs the {part} {manifest.settings[part]!r}; {HOW_TO_IMPORT}") from None
        raise ProbeError(f"{folder / MANIFEST} has a missing or bad setting: {error}") from None


def seed_folder(recording: Path, seed: int) -> Path:
    return recording / f"seed-{seed:03d}"


def finished_seeds(recording: Path) -> list[int]:
    """A seed's folder under any other name is refused, since the seed would be left out, or trained a second time."""
    seeds = []
    for path in sorted(recording.glob("[!.]*")):
        if name := re.fullmatch(r"seed-([0-9]{3}|[1-9][0-9]{3,})", path.name):
            seeds.append(int(name[1]))
        elif os.path.isfile(path / SEED_MANIFEST):  # noqa: PTH113  # Path's raises in a folder that may not be read.
            seed = read_json(SeedManifest, path / SEED_MANIFEST).seed
            proper = seed_folder(recording, seed)
            advice = f"{proper.name} is there too, so move one out" if proper.exists() else f"rename it {proper.name}"
            raise ProbeError(f"{path} holds seed {seed} under another name; {advice}")
    return sorted(seeds)


def checkpoint_file(sequences: int) -> str:
    return f"{CHECKPOINTS}/{sequences:09d}.safetensors"


def weights_file(checkpoint: int | None) -> str:
    return WEIGHTS if checkpoint is None else checkpoint_file(int(checkpoint))


def checksums(files: Files) -> dict[str, str]:
    return {name: hashlib.sha256(content).hexdigest() for name, content in sorted(files.items())}


def read_checked(folder: Path, sha256: Mapping[str, str], *parts: str) -> Files:
    """The seed's files that are, or lie under, one of `parts`. zarr would read a missing chunk as NaN, in silence."""
    names = [name for name in sha256 if name in parts or name.startswith(tuple(f"{part}/" for part in parts))]
    if not names:
        raise ProbeError(f"{folder / SEED_MANIFEST} does not list {parts[0]}")
    files = {}
    for name in names:
        if ".." in Path(name).parts or not (folder / name).is_file():
            raise ProbeError(f"{folder / name} is missing; {remedy(folder, name)}")
        files[name] = (folder / name).read_bytes()
        if name.endswith(".json"):  # Git on Windows changes their line ends.
            files[name] = files[name].replace(b"\r\n", b"\n")
    for name, found in checksums(files).items():
        if found != sha256[name]:
            fault = f"its checksum is not the one in {SEED_MANIFEST}"
            raise ProbeError(f"{folder / name} is damaged: {fault}; {remedy(folder, name)}")
    return files


def remedy(folder: Path, name: str) -> str:
    """What to do about a seed's file that cannot be read."""
    spoilt = TRACES if name.startswith(TRACES) else folder.name
    return f"restore it, or delete {spoilt} and run the record command again"


@contextmanager
def decoding(path: Path, advice: str) -> Iterator[None]:
    """Names the file that fails to decode. A checksum shows only that it is what its maker wrote, whoever that was."""
    try:
        yield
    except ProbeError, MemoryError:
        raise
    except Exception as error:  # zarr and its codecs raise errors of many kinds.
        raise ProbeError(f"{path} is damaged ({type(error).__name__}: {error}); {advice}") from None


def as_zarr_store(files: Files, name: str) -> Any:
    """Checked files as a store in memory, so that zarr decodes exactly the bytes that were checked."""
    return MemoryStore(
        {path.removeprefix(f"{name}/"): Buffer.from_bytes(data) for path, data in files.items()}, read_only=True
    )
