"""Which folder each cell of a `record` call goes to, and with which settings.

Recipes change, in a new release or in a user's file. A recording that the same command began under an earlier recipe is
still that command's, and takes more seeds with its own stored settings.
"""

from collections.abc import Collection
from pathlib import Path
from typing import Any, NamedTuple

from ntm_probe.errors import ProbeError
from ntm_probe.recording.format import MANIFEST, read_manifest, settings_of
from ntm_probe.recording.names import default_name, name_parts, name_with
from ntm_probe.training.settings import Settings, changed_keys, normal_key

ALWAYS_MEANT = ("model", "without")  # A command that leaves these out means their defaults, whatever the recipe.


class Home(NamedTuple):
    path: Path
    asked: Settings  # Today's recipe, with the user's values.
    inherited: dict[str, Any]  # Where an earlier recipe differs from that.

    @property
    def settings(self) -> Settings:
        return Settings.from_flat(self.asked.flat() | self.inherited | {"task": self.asked.task})

    @property
    def chosen(self) -> list[str]:
        return changed_keys(self.asked)


def find_homes(folder: Path, cells: list[Settings], given: Collection[str], is_named: bool) -> list[Home]:
    """`given` are the keys that the user set. `folder` is the one recording if it `is_named`, and else holds them all.

    A new cell of a grid inherits what an older cell of its model does, so that the two differ only in what is varied.
    """
    keys = {normal_key(key) for key in given} | {*ALWAYS_MEANT}
    keys |= {"read_heads", "write_heads"} if "heads" in keys else set()
    begun = [_begun([folder] if is_named else _candidates(folder, cell, keys), cell, keys) for cell in cells]
    inherited = {(home.asked.model, home.asked.recipe): home.inherited for home in begun if home}

    def new_home(cell: Settings) -> Home:
        path = folder if is_named else _new_path(folder, cell, keys)
        return Home(path, cell, inherited.get((cell.model, cell.recipe), {}))

    return [home or new_home(cell) for home, cell in zip(begun, cells, strict=True)]


def _candidates(folder: Path, cell: Settings, keys: Collection[str]) -> list[Path]:
    """The folders that this cell could have been given under any recipe. Today's name comes first."""
    parts = {*name_parts(cell, keys)}
    others = [path for path in sorted(folder.glob("*")) if {cell.model} <= {*path.name.split(",")} <= parts]
    return [folder / default_name(cell), *others]


def _begun(paths: list[Path], cell: Settings, keys: Collection[str]) -> Home | None:
    """The first of these recordings that differs from the cell only where a recipe decided, both then and now."""
    for path in paths:
        try:
            manifest = read_manifest(path)
            stored, asked = settings_of(manifest, path).flat(), cell.flat()
        except ProbeError:  # It is not there, or cannot be read. If the cell still goes there, `open_cell` says why.
            continue
        differing = {key: stored.get(key) for key in stored | asked if stored.get(key) != asked.get(key)}
        chosen = {*keys, *manifest.chosen} | (set() if stored["recipe"] in ("default", "general") else {"recipe"})
        if not differing.keys() & chosen:
            return Home(path, cell, differing)
    return None


def _new_path(folder: Path, cell: Settings, keys: Collection[str]) -> Path:
    """A value that has become the recipe's is spelled out, if an earlier recipe's recording has the plain name."""
    path, changed = folder / default_name(cell), changed_keys(cell)
    if not (path / MANIFEST).exists():
        return path
    stored, asked = read_manifest(path).settings, cell.flat()
    contradicted = [key for key in keys if key in asked and stored.get(key, asked[key]) != asked[key]]
    return folder / name_with(cell, [*changed, *contradicted])
