"""Writing a recording so that, wherever the process is killed, each `seed-*` folder is whole."""

import json
import shutil
from dataclasses import fields
from pathlib import Path

import safetensors.numpy

from ntm_probe.files import naming, replace_file, sync
from ntm_probe.recording.format import (
    MANIFEST,
    NO_TRACES,
    SEED_MANIFEST,
    TRACES,
    TRAINING,
    WEIGHTS,
    Files,
    Manifest,
    SeedManifest,
    TraceOptions,
    checksums,
    decoding,
    finished_seeds,
    read_checked,
    read_json,
    seed_folder,
)
from ntm_probe.training.state import Point, SeedState

STATE = "state.safetensors"


def prepare(recording: Path, manifest: Manifest) -> None:
    """Writes the manifest, and removes the hidden folders that must not be resumed."""
    if not (recording / MANIFEST).exists():  # `rm -r *` leaves them behind, and their settings are unknown.
        for workshop in recording.glob(".seed-*"):
            shutil.rmtree(workshop)
    replace_file(recording / MANIFEST, manifest.to_bytes())
    for seed in finished_seeds(recording):
        tidy(recording, seed)


def check_finished(recording: Path) -> None:
    """A seed that is skipped as finished must still have what only training can give it."""
    for folder in (seed_folder(recording, seed) for seed in finished_seeds(recording)):
        read_checked(folder, read_json(SeedManifest, folder / SEED_MANIFEST).sha256, WEIGHTS, TRAINING)


def has_traces(recording: Path, seed: int, options: TraceOptions) -> bool:
    """Whether a finished seed was traced with these options, and none of those files has gone."""
    folder = seed_folder(recording, seed)
    manifest = read_json(SeedManifest, folder / SEED_MANIFEST)
    traces = (folder / name for name in manifest.sha256 if name.startswith(TRACES))
    return manifest.traces == options and all(map(Path.is_file, traces))


def save_state(recording: Path, state: SeedState) -> None:
    """Keeps an unfinished seed in its hidden folder."""
    plain = {
        field.name: getattr(state, field.name) for field in fields(state) if field.name not in ("arrays", "snapshots")
    }
    arrays = state.arrays | {str(sequences): snapshot for sequences, snapshot in state.snapshots.items()}
    _workshop(recording, state.seed).mkdir(exist_ok=True)
    replace_file(_workshop(recording, state.seed) / STATE, safetensors.numpy.save(arrays, {"state": json.dumps(plain)}))


def load_state(recording: Path, seed: int) -> SeedState:
    """The seed as it was last saved, or at its start."""
    path = _workshop(recording, seed) / STATE
    if not path.exists():
        return SeedState(seed)
    with decoding(path, f"delete it to train seed {seed} from its start"), safetensors.safe_open(path, "numpy") as file:
        plain, arrays = json.loads(file.metadata()["state"]), {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        taken = sorted(int(key) for key in arrays if key.isdigit())
        snapshots = {sequences: arrays.pop(str(sequences)) for sequences in taken}
        curve = [Point(*point) for point in plain.pop("curve")]
        return SeedState(**plain, curve=curve, arrays=arrays, snapshots=snapshots)


def publish(recording: Path, seed: int, files: Files) -> None:
    """Builds the seed in its hidden folder, and renames it into place."""
    _build(_workshop(recording, seed) / "draft", files).rename(seed_folder(recording, seed))
    sync(recording)
    tidy(recording, seed)


def swap_traces(recording: Path, seed: int, options: TraceOptions, files: Files) -> None:
    """Replaces a finished seed's traces. While they move, its manifest says that it has none."""
    folder, workshop = seed_folder(recording, seed), _workshop(recording, seed)
    draft, manifest = _build(workshop / "draft", files), read_json(SeedManifest, folder / SEED_MANIFEST)
    others = {name: value for name, value in manifest.sha256.items() if not name.startswith(TRACES)}

    def declare(traces: TraceOptions, added: Files) -> None:
        changed = manifest.model_copy(update={"traces": traces, "sha256": others | checksums(added)})
        replace_file(folder / SEED_MANIFEST, changed.to_bytes())

    declare(NO_TRACES, {})
    for source, target in (folder / TRACES, draft / "old"), (draft / TRACES, folder / TRACES):
        if source.exists():
            source.rename(target)
    declare(options, files)
    tidy(recording, seed)


def tidy(recording: Path, seed: int) -> None:
    """Removes a finished seed's hidden folder."""
    shutil.rmtree(_workshop(recording, seed), ignore_errors=True)


def _workshop(recording: Path, seed: int) -> Path:
    return recording / f".{seed_folder(recording, seed).name}"


def _build(folder: Path, files: Files) -> Path:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        with naming(folder / name):
            (folder / name).write_bytes(content)
    for path in [*folder.rglob("*"), folder]:
        sync(path)
    return folder
