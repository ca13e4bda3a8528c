"""Writing a recording so that, wherever the process is killed, each `seed-*` folder is whole."""

import json
import shutil
from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from dataclasses import fields
from pathlib import Path

import safetensors.numpy

from ntm_probe.errors import ProbeError
from ntm_probe.files import check_replaceable, naming, replace_file, sync
from ntm_probe.recording.belonging import check_stamp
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
    read_manifest,
    seed_folder,
)
from ntm_probe.recording.store import Recording
from ntm_probe.training.settings import Settings
from ntm_probe.training.state import Point, SeedState

STATE = "state.safetensors"
SYNCS_AT_ONCE = 16  # A seed has hundreds of files and folders, and a disk serves those that wait together.


def prepare(recording: Path, manifest: Manifest) -> None:
    """Writes the manifest, and removes the hidden folders that must not be resumed."""
    if not (recording / MANIFEST).exists():  # `rm -r *` leaves them behind, and their settings are unknown.
        for workshop in recording.glob(".seed-*"):
            shutil.rmtree(workshop)
    if not (recording / MANIFEST).exists() or read_manifest(recording) != manifest:
        replace_file(recording / MANIFEST, manifest.to_bytes())
    for seed in finished_seeds(recording):
        tidy(recording, seed)


def check_finished(recording: Path) -> None:
    """A seed that is skipped as finished must belong here, and still have what only training can give it."""
    for folder in (seed_folder(recording, seed) for seed in finished_seeds(recording)):
        read_checked(folder, read_json(SeedManifest, folder / SEED_MANIFEST).sha256, WEIGHTS, TRAINING)
    if finished_seeds(recording):
        Recording(recording).check_seeds()


def check_changeable(recording: Path, manifest: Manifest, to_retrace: list[int]) -> None:
    """Other traces must not be written through a link, into another recording, nor over what is read-only."""
    files = [seed_folder(recording, seed) / SEED_MANIFEST for seed in to_retrace]
    if read_manifest(recording) != manifest:
        files.append(recording / MANIFEST)
    for file in files:
        for link in filter(Path.is_symlink, {file, file.parent} - {recording}):
            raise ProbeError(
                f"{link} is a link to {link.resolve()}, whose traces would change too; "
                "ask for the traces that it has, or put a copy in place of the link"
            )
        check_replaceable(file)


def has_traces(recording: Path, seed: int, options: TraceOptions) -> bool:
    """Whether a finished seed was traced with these options, and none of those files has gone."""
    folder = seed_folder(recording, seed)
    manifest = read_json(SeedManifest, folder / SEED_MANIFEST)
    traces = (folder / name for name in manifest.sha256 if name.startswith(TRACES))
    return manifest.traces == options and all(map(Path.is_file, traces))


def save_states(recording: Path, states: list[SeedState], settings: Settings) -> None:
    with ThreadPoolExecutor(SYNCS_AT_ONCE) as threads:
        list(threads.map(lambda state: save_state(recording, state, settings), states))


def save_state(recording: Path, state: SeedState, settings: Settings | None = None) -> None:
    """Keeps an unfinished seed in its hidden folder, stamped with its settings."""
    plain = {
        field.name: getattr(state, field.name) for field in fields(state) if field.name not in ("arrays", "snapshots")
    }
    arrays = state.arrays | {str(sequences): snapshot for sequences, snapshot in state.snapshots.items()}
    _workshop(recording, state.seed).mkdir(exist_ok=True)
    metadata = {"state": json.dumps(plain)} | ({"settings": json.dumps(settings.flat())} if settings else {})
    replace_file(_workshop(recording, state.seed) / STATE, safetensors.numpy.save(arrays, metadata))


def unfinished_on(recording: Path, seeds: Collection[int], settings: Settings) -> set[tuple[str, str]]:
    """Each device and engine on which one of these seeds has begun. A seed that does not belong here is refused."""
    places = set()
    for path in recording.glob(f".seed-*/{STATE}"):
        number = path.parent.name.removeprefix(".seed-")
        if number.isdecimal() and (seed := int(number)) in seeds:
            with _decoding_state(path, seed), safetensors.safe_open(path, "numpy") as file:
                metadata = {key: json.loads(text) for key, text in file.metadata().items()}
                check_stamp(path.parent, metadata.get("settings", settings.flat()), settings.flat())
                state = metadata["state"]
                if state["seed"] != seed:
                    raise ProbeError(f"{path} belongs to seed {state['seed']}, so its folder was renamed or copied")
                places.add(("+".join(state["devices"]), "+".join(state["engines"])))
    return places


def load_state(recording: Path, seed: int) -> SeedState:
    """The seed as it was last saved, or at its start."""
    path = _workshop(recording, seed) / STATE
    if not path.exists():
        return SeedState(seed)
    with _decoding_state(path, seed), safetensors.safe_open(path, "numpy") as file:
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


def _decoding_state(path: Path, seed: int) -> AbstractContextManager[None]:
    return decoding(path, f"delete it to train seed {seed} from its start")


def _workshop(recording: Path, seed: int) -> Path:
    return recording / f".{seed_folder(recording, seed).name}"


def _build(folder: Path, files: Files) -> Path:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        with naming(folder / name):
            (folder / name).write_bytes(content)
    with ThreadPoolExecutor(SYNCS_AT_ONCE) as threads:
        list(threads.map(sync, [*folder.rglob("*"), folder]))
    return folder
