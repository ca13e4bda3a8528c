"""Opening recordings. Nothing in one is ever run, and every file is checked against its checksum as it is read."""

import logging
from collections.abc import Iterable, Mapping
from contextlib import AbstractContextManager, suppress
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any, TypeGuard

import pandas as pd
from markupsafe import Markup
lazy import xarray as xr
lazy import zarr

from ntm_probe.display import BOX, rows_html, with_notes
from ntm_probe.errors import ProbeError
from ntm_probe.recording import belonging, format
from ntm_probe.recording.format import MANIFEST, SeedManifest, TaskFacts
from ntm_probe.recording.outcomes import in_words, seed_table
from ntm_probe.registry import NotRegistered
from ntm_probe.tasks import Task
from ntm_probe.training.settings import Settings
from ntm_probe.training.state import Point
lazy from ntm_probe.models.machine import Machine
lazy from ntm_probe.recording.traces import open_traces
lazy from ntm_probe.recording.weights import restore


class Recording:
    """The seeds of one model on one task that were finished when it was opened."""

    def __init__(self, path: Path) -> None:
        self.path, self.name = path, path.resolve().name
        self.manifest = format.read_manifest(path)
        #: Every setting, by key. Without a user's code they are as stored, and only the stored results can be read.
        self.flat_settings: dict[str, Any] = dict(self.manifest.settings)
        with suppress(NotRegistered):
            self.task = self.settings.task  # Both are fixed now, in case a notebook registers the name again.
            self.flat_settings = self.settings.flat()
        self.seeds = format.finished_seeds(path)
        self._root = path.resolve()  # Reading is lazy, and the working directory may change.
        self._checked: set[int] = set()
        if not self.seeds:
            raise ProbeError(f"{path} has no finished seed yet; run its record command again to go on")

    def __repr__(self) -> str:
        model, task = self.flat_settings["model"], self.flat_settings["task"]
        return f"<Recording {self.name!r}: {model} on {task}, {len(self.seeds)} seeds>"

    def _repr_html_(self) -> str:
        """What it is, a row for each seed, and its settings."""
        task, flat = self.scoring, self.flat_settings
        heading = Markup("<p><b>{}</b>: {} on {}, {} parameters, in <code>{}</code></p>").format(
            self.name, flat["model"], flat["task"], f"{self.parameters:,}", str(self.path)
        )
        seeds = seed_table(self, task.solved_below)
        seeds_html = with_notes(seeds, [in_words(seeds, task, task.solved_below)])._repr_html_()
        settings = rows_html(pd.DataFrame(flat.items(), columns=["setting", "value"]).astype(str))
        return BOX.format(
            heading + seeds_html + Markup("<details><summary>Settings</summary>{}</details>").format(settings)
        )

    @cached_property
    def settings(self) -> Settings:
        return format.settings_of(self.manifest, self.path)

    @cached_property
    def task(self) -> Task:
        return format.task_of(self.manifest, self.path)

    @property
    def scoring(self) -> Task | TaskFacts:
        """The task's `name`, `score` and bar, which are known even without its code."""
        try:
            return self.task
        except NotRegistered:
            assert self.manifest.task is not None
            return self.manifest.task

    @property
    def parameters(self) -> int:
        """How many numbers training changed in each seed."""
        return self.settings.parameters if self.manifest.parameters is None else self.manifest.parameters

    def model(self, seed: int = 0, checkpoint: int | None = None, set: Mapping[str, Any] | None = None) -> Machine:
        """A seed's kept weights, or its snapshot after `checkpoint` sequences, with changes that need no retraining."""
        model = self._restore(seed, checkpoint, set)
        self._check_seed(seed)
        return model

    def weights(self, seed: int, checkpoint: int | None = None) -> bytes:
        """The content of a safetensors file."""
        if checkpoint is not None and checkpoint not in (choices := self.checkpoints(seed)):
            raise ProbeError(
                f"seed {seed} has no checkpoint {checkpoint!r}; choose from: {', '.join(map(str, choices))}"
            )
        name = format.weights_file(checkpoint)
        return self.read(seed, name)[name]

    def checkpoints(self, seed: int = 0) -> list[int]:
        """The numbers of sequences after which a seed has snapshots."""
        names = [name for name in self.seed_manifest(seed).sha256 if name.startswith(format.CHECKPOINTS)]
        if not names:
            raise ProbeError(f"{self.path} has no checkpoints; record under another name with --checkpoints N")
        with self._decoding(seed, format.SEED_MANIFEST):
            return sorted(int(Path(name).stem) for name in names)

    @cached_property
    def traces(self) -> xr.Dataset:
        """Every seed's traces, with a leading `seed` dimension. Values are read when they are needed."""
        return open_traces(self)

    @property
    def curves(self) -> pd.DataFrame:
        """A row for each validation: `seed`, `sequences`, `training` cost, `validation` score and `attempt`."""
        return pd.concat([curve for curve, _ in self._training.values()], ignore_index=True)

    @property
    def outcomes(self) -> pd.DataFrame:
        """A row for each seed: how its training ended, and its scores on the test episodes."""
        return pd.DataFrame([outcome for _, outcome in self._training.values()])

    @property
    def provenance(self) -> pd.DataFrame:
        """A row for each seed: its engine, its device and the versions of the libraries."""
        manifests = map(self.seed_manifest, self.seeds)
        return pd.DataFrame([{"seed": m.seed, "engine": m.engine, "device": m.device, **m.versions} for m in manifests])

    def seed_manifest(self, seed: int) -> SeedManifest:
        if seed not in self.seeds:
            seeds = self.seeds
            choices = (
                f"{seeds[0]} to {seeds[-1]}" if len(seeds) == seeds[-1] - seeds[0] + 1 else ", ".join(map(str, seeds))
            )
            raise ProbeError(f"{self.path} has no seed {seed!r}; choose from: {choices}")
        path = self.folder(seed) / format.SEED_MANIFEST
        manifest = format.read_json(SeedManifest, path)
        if manifest.seed != seed:
            raise ProbeError(f"{path} belongs to seed {manifest.seed}, so its folder was renamed or copied")
        if manifest.settings is not None:
            belonging.check_stamp(path.parent, manifest.settings, self.flat_settings)
        return manifest

    def check_seeds(self) -> None:
        """Refuses a seed that was copied in from a recording with other settings."""
        for seed in self.seeds:
            self._check_seed(seed)

    def folder(self, seed: int) -> Path:
        return format.seed_folder(self._root, int(seed))

    def read(self, seed: int, *parts: str) -> format.Files:
        manifest = self.seed_manifest(seed)
        return format.read_checked(self.folder(seed), manifest.sha256, *parts)

    def _restore(self, seed: int, checkpoint: int | None = None, changes: Mapping[str, Any] | None = None) -> Machine:
        weights = self.weights(seed, checkpoint)
        return restore(self.settings, seed, weights, changes, str(self.folder(seed) / format.weights_file(checkpoint)))

    def _check_seed(self, seed: int) -> None:
        if seed not in self._checked and self.seed_manifest(seed).settings is None:
            folder, (curve, outcome) = self.folder(seed), self._read_training(seed)
            belonging.check_schedule(folder, curve, outcome["status"], self.settings)
            if (folder / format.WEIGHTS).exists():  # Curves and traces can be shared without the weights.
                # For one seed, PyTorch has finished before the fused kernel would have loaded.
                engine = "auto" if self._checked else "torch"
                belonging.check_scores(folder, curve, self.settings, seed, lambda: self._restore(seed), engine)
        self._checked.add(seed)

    @cached_property
    def _training(self) -> dict[int, tuple[pd.DataFrame, dict[str, Any]]]:
        self.check_seeds()
        return {seed: self._read_training(seed) for seed in self.seeds}

    def _read_training(self, seed: int) -> tuple[pd.DataFrame, dict[str, Any]]:
        files = self.read(seed, format.TRAINING)
        with self._decoding(seed, format.TRAINING):
            store = format.as_zarr_store(files, format.TRAINING)
            group: Any = zarr.open_group(store, mode="r", zarr_format=format.ZARR_FORMAT)
            arrays, outcome = {name: group[name] for name in Point._fields}, dict(group.attrs)
            for chunk in (f"{format.TRAINING}/{name}/c/0" for name, array in arrays.items() if array.size):
                if chunk not in files:
                    raise ProbeError(f"{self.folder(seed) / format.SEED_MANIFEST} does not list {chunk}")
            curve = pd.DataFrame({"seed": seed, **{name: array[:] for name, array in arrays.items()}})
            if self.scoring.score not in outcome["scores"]:
                raise KeyError(self.scoring.score)
            return curve, {"seed": seed, **outcome.pop("scores"), **outcome}

    def _decoding(self, seed: int, name: str) -> AbstractContextManager[None]:
        return format.decoding(self.folder(seed) / name, format.remedy(self.folder(seed), name))


type Source = Recording | str | PathLike[str]


def is_stored(source: object) -> TypeGuard[Source]:
    """Whether it is a recording or a path, and not something in memory."""
    return isinstance(source, Recording | str | PathLike)


def as_list(sources: Any) -> list[Any]:
    """One source or several, as a list. Text, a dictionary and a table each count as one."""
    is_several = isinstance(sources, Iterable) and not isinstance(sources, str | Mapping | pd.DataFrame)
    return list(sources) if is_several else [sources]


def load(path: Source) -> Recording:
    """Opens the recording in a folder."""
    if isinstance(path, Recording):
        return path
    found = _recordings_in(path)
    if len(found) > 1:
        raise ProbeError(f"{path} holds {len(found)} recordings; choose from: {', '.join(map(str, found))}")
    return Recording(found[0])


def load_all(sources: Source | Iterable[Source]) -> list[Recording]:
    """Opens recordings, and every recording under a folder of them, each once."""
    recordings: dict[Path, Recording] = {}
    for source in as_list(sources):
        opened = [source] if isinstance(source, Recording) else map(Recording, _recordings_in(source))
        recordings |= {recording._root: recording for recording in opened}
    if not recordings:
        raise ProbeError("no recording was given")
    return list(recordings.values())


def _recordings_in(source: Any, depth: int = 4) -> list[Path]:
    def search(path: Path, depth: int) -> list[Path]:
        if (path / MANIFEST).is_file():
            return [path]
        inside = sorted(entry for entry in path.iterdir() if entry.is_dir() and entry.name[0] != ".") if depth else []
        return [found for entry in inside for found in search(entry, depth - 1)]

    if not isinstance(source, str | PathLike):
        raise ProbeError(f"expected a recording or the path of its folder, not a {type(source).__name__}")
    folder = Path(source).expanduser()
    folder = folder.parent if folder.name == MANIFEST else folder
    if (folder / format.SEED_MANIFEST).is_file():
        raise ProbeError(f"{folder} is one seed; name its recording, {folder.resolve().parent}")
    if not folder.is_dir():
        raise ProbeError(f"there is no folder {folder}; make a recording with: ntm_probe record copy")
    if not (found := search(folder, depth)):
        raise ProbeError(f"{folder} is not a recording, and holds none: there is no {MANIFEST}")
    begun = [path for path in found if format.finished_seeds(path)]
    for path in sorted(set(found) - set(begun)) if begun else []:  # A grid can be read while it is being recorded.
        logging.getLogger("ntm_probe").warning("%s has no finished seed yet, and is left out", path)
    return begun or found


def differing_settings(recordings: list[Recording]) -> pd.DataFrame:
    """A row for each recording: a distinct label in `recording`, and each setting in which they differ."""
    table = pd.DataFrame([recording.flat_settings for recording in recordings], dtype=object)
    if {"read_heads", "write_heads"} <= {*table} and table["read_heads"].equals(table["write_heads"]):
        table = table.drop(columns="write_heads").rename(columns={"read_heads": "heads"})
    table = table.loc[:, table.nunique(dropna=False) > 1].infer_objects()
    paths, parts = [recording._root for recording in recordings], 1
    while len({path.parts[-parts:] for path in paths}) < len(set(paths)):
        parts += 1
    table.insert(0, "recording", ["/".join(path.parts[-parts:]) for path in paths])
    return table


def check_one_task(tasks: Mapping[str, str]) -> None:
    """Takes the name of each recording's task."""
    if not tasks:
        raise ProbeError("expected at least one recording")
    examples = {task: name for name, task in tasks.items()}
    if len(examples) > 1:
        found = "; ".join(f"{name} is of {task}" for task, name in examples.items())
        raise ProbeError(f"the recordings must all be of one task, but {found}")
