"""The files that `test -o` writes: figures, verdicts and each seed's measurements.

The user names only a folder or the main figure. So a hidden ledger lists the files written, and no other is replaced.
"""

import hashlib
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from ntm_probe.claims.claim import claims_about
from ntm_probe.claims.verdicts import Examination
from ntm_probe.errors import ProbeError
from ntm_probe.figures.claims import plot_claim, plot_verdicts
from ntm_probe.figures.formation import plot_formation
from ntm_probe.figures.style import check_figure_path, to_bytes
from ntm_probe.files import check_replaceable, replace_file
from ntm_probe.recording.format import JsonFile, read_json
from ntm_probe.recording.store import Recording
from ntm_probe.reports.export import to_csv
from ntm_probe.tasks import Task


class Ledger(JsonFile):
    """Whose results a folder holds."""

    recording: str
    settings: dict[str, Any]
    files: list[tuple[str, str]] = []  # Each one's name and SHA-256.


class Destination(NamedTuple):
    main: Path  # The main figure.
    prefix: str  # How the other files' names begin.
    ledger: Ledger  # It lists the earlier results that are still as they were written.

    def beside(self, name: str) -> Path:
        return self.main.with_name(self.prefix + name)

    @property
    def ledger_path(self) -> Path:
        return self.main.with_name(f".{self.prefix}results.json")

    def declare(self, files: list[tuple[str, str]]) -> None:
        replace_file(self.ledger_path, self.ledger.model_copy(update={"files": files}).to_bytes())


def check_destination(path: str | Path, task: Task, recording: Recording | None) -> Destination:
    """Refuses a place that holds another recording's results, or a user's file that is in the way.

    A path with no ending is a folder. Call this before the work.
    """
    path = Path(path).expanduser()
    is_folder = path.is_dir() or not path.suffix
    main, prefix = (path / "overview.png", "") if is_folder else (path, f"{path.stem}-")
    if recording is None:
        ledger = Ledger(recording=f"models of {task.name}", settings={})
    else:
        ledger = Ledger(recording=f"{task.name}/{recording.name}", settings=recording.settings.flat())
    place = Destination(check_figure_path(main), prefix, ledger)

    earlier = read_json(Ledger, place.ledger_path) if place.ledger_path.exists() else ledger
    listed = {name for name, _ in earlier.files}
    present = [file for file in main.parent.glob("*") if file.name in listed and file.is_file()]
    if present and (earlier.recording, earlier.settings) != (ledger.recording, ledger.settings):
        raise ProbeError(
            f"{path} holds the results of another recording, {earlier.recording}; delete them, or write elsewhere"
        )
    ours = {file: entry for file in present if (entry := _entry(file, file.read_bytes())) in earlier.files}
    names = [
        "verdicts.csv",
        "seeds.csv",
        *(name + end for name in claims_about(task.name) for end in (".nc", main.suffix)),
    ]
    for file in map(place.beside, [main.name, *names] if is_folder else names):
        if file.exists() and file not in ours:
            raise ProbeError(f"{file} would be lost: it is not as this command wrote it; move it, or write elsewhere")
    for file in ours:
        check_replaceable(file)
    return place._replace(ledger=ledger.model_copy(update={"files": list(ours.values())}))


def save_findings(examination: Examination, path: str | Path) -> list[Path]:
    """Writes the main figure, and beside it two tables, and each claim's figure and measurements (netCDF).

    They replace the recording's earlier results there, so the files of a claim that the tables lack are removed.
    """
    place = check_destination(path, examination.model_set.task, examination.model_set.recording)
    contents = _contents(examination, place)
    entries = [_entry(file, content) for file, content in contents.items()]
    place.main.parent.mkdir(parents=True, exist_ok=True)
    place.declare(place.ledger.files + entries)  # Wherever this is killed, each file is known, as old or as new.
    for file, content in contents.items():
        replace_file(file, content)
    stems = {file.stem for file in contents}
    for name, checksum in place.ledger.files:
        file = place.main.with_name(name)
        if file.stem not in stems:
            file.unlink()
        elif file not in contents:  # The same figure in another format.
            entries.append((name, checksum))
    place.declare(entries)
    return list(contents)


def _contents(examination: Examination, place: Destination) -> dict[Path, bytes]:
    """Each file names its recording."""
    recording, ending = examination.model_set.name, place.main.suffix
    format = ending.lower().removeprefix(".")
    over_training = examination.seeds.duplicated(["claim", "seed"]).any()
    overview = plot_formation(examination) if over_training else plot_verdicts(examination)
    contents = {place.main: to_bytes(overview, format)}
    for name, table in {"verdicts": examination.table, "seeds": examination.seeds}.items():
        contents[place.beside(f"{name}.csv")] = to_csv(pd.DataFrame(table).assign(recording=recording)).encode()
    for name, measured in examination.measured.items():
        if place.beside(name + ending) == place.main:
            raise ProbeError(f"the figure of the claim {name!r} would replace {place.main}; name a file, and no folder")
        if measured.data_vars:
            named = measured.assign_attrs(recording=recording)
            contents[place.beside(f"{name}.nc")] = bytes(named.to_netcdf(engine="scipy"))
            contents[place.beside(name + ending)] = to_bytes(plot_claim(examination, name), format)
    return contents


def _entry(file: Path, content: bytes) -> tuple[str, str]:
    return file.name, hashlib.sha256(content).hexdigest()
