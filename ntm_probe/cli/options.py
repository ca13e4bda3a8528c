"""The arguments and options that several commands share, and how their text is read."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType
from typing import Annotated, Any

import typer

from ntm_probe.cli.tables import note
from ntm_probe.errors import ProbeError, choose
from ntm_probe.numerals import is_list_or_number, read_number, read_whole, split_list
lazy from ntm_probe.registry import import_code

_echoes: list[str] = []


@contextmanager
def echoing() -> Iterator[None]:
    """Says, after a command, how it read each comma that had two meanings. A refusal stays one line."""
    _echoes.clear()
    yield
    for sentence in _echoes:
        note(sentence)


def whole(text: str | int) -> int:
    """Reads an option that is a whole number. Typer adds the option's name to the message."""
    try:
        return read_whole(str(text))
    except ProbeError as error:
        raise typer.BadParameter(str(error)) from None


def number(text: str | float) -> float:
    """Reads an option that is any number."""
    try:
        return read_number(str(text))
    except ProbeError as error:
        raise typer.BadParameter(str(error)) from None


def _import_all(targets: list[str] | None) -> list[str] | None:
    for target in targets or []:
        import_code(target)
    return targets


Import = Annotated[
    list[str] | None,
    typer.Option(
        "--import", callback=_import_all, metavar="FILE|MODULE", help="Code that registers your own things. Repeatable."
    ),
]
Intervene = Annotated[
    str | None,
    typer.Option(metavar="NAME", help="Run under these interventions: a list or a function in the --import file."),
]
InterveneEach = Annotated[
    list[str] | None,
    typer.Option("--intervene", metavar="NAME", help="Interventions in the --import file, to try too. Repeatable."),
]
Metric = Annotated[str | None, typer.Option(metavar="NAME", help="Your own score: a function in the --import file.")]
Recording = Annotated[Path, typer.Argument(metavar="REC", help="A recording's folder.")]
Recordings = Annotated[list[Path], typer.Argument(metavar="REC...", help="Recordings, or folders of recordings.")]
At = Annotated[
    list[str] | None, typer.Option("--at", metavar="SIZE=A,B", help="A task size, such as length=20,120. Repeatable.")
]
Set = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="A setting that needs no retraining, such as locations=256."),
]
Episodes = Annotated[int, typer.Option("--episodes", parser=whole, min=1, metavar="N", help="Episodes at each size.")]
Format = Annotated[str, typer.Option("--format", metavar="table|json|csv", help="How to print the rows.")]
Figure = Annotated[
    Path | None, typer.Option("--output", "-o", metavar="FILE", help="Save a figure: .png, .svg or .pdf.")
]
SolvedBelow = Annotated[
    float | None,
    typer.Option("--solved-below", parser=number, metavar="BITS", help="Count a seed as solved below this score."),
]
Checkpoint = Annotated[
    str | None, typer.Option("--checkpoint", metavar="SEQUENCES|all", help="Use snapshots taken during training.")
]
Device = Annotated[str, typer.Option("--device", metavar="auto|cpu|cuda", help="Where to compute.")]
Engine = Annotated[str, typer.Option("--engine", metavar="auto|fused|torch", help="The compiled kernel, or PyTorch.")]


def defined_in(imports: list[str] | None) -> dict[str, Any]:
    """The public names of the code that --import gave."""
    found = {name: value for target in imports or [] for name, value in vars(import_code(target)).items()}
    return {name: value for name, value in found.items() if not (name.startswith("_") or isinstance(value, ModuleType))}


def imported(name: str | None, imports: list[str] | None) -> Any:
    """What a name means in that code."""
    if name is None:
        return None
    if not imports:
        raise ProbeError(f"give the file that defines {name!r} as --import FILE")
    defined = defined_in(imports)
    return defined[name if name in defined else choose("name in the imported code", name, defined)]


def each_imported(items: list[str] | None, imports: list[str] | None) -> dict[str, Any]:
    return {name: imported(name, imports) for name in names(items)}


def assignments(items: list[str] | None) -> dict[str, str]:
    """Reads KEY=VALUE options.

    >>> assignments(["units = 50", "batch=8"])
    {'units': '50', 'batch': '8'}
    """
    found: dict[str, str] = {}
    for key, value in map(_split, items or []):
        if found.setdefault(key, value) != value:
            raise ProbeError(f"{key} is given twice, as {found[key]} and as {value}")
        if is_list_or_number(value):
            _echoes.append(f"{key}={value} was read as one number, and not as a list.")
    return found


def listed(name: str, text: str) -> list[str]:
    """The values between commas. Where a comma might have been meant to group digits, it says what was read."""
    values = split_list(text)
    if is_list_or_number(text):
        _echoes.append(f"{name}={text} was read as {len(values)} values: {' and '.join(values)}.")
    return values


def lists(items: list[str] | None) -> dict[str, list[str]]:
    """Reads KEY=A,B options. A key that is given twice gets the values of both.

    >>> lists(["heads=1, 2", "heads=4"])
    {'heads': ['1', '2', '4']}
    """
    found: dict[str, list[str]] = {}
    for key, values in map(_split, items or []):
        found.setdefault(key, []).extend(listed(key, values))
    return {key: list(dict.fromkeys(values)) for key, values in found.items()}


def sizes(items: list[str] | None) -> dict[str, list[int]]:
    """Reads --at options."""
    return {name: [_size(name, value) for value in values] for name, values in lists(items).items()}


def names(items: list[str] | None) -> list[str]:
    """Reads names that may also be joined by commas.

    >>> names(["shift,sharpen", "erase"])
    ['shift', 'sharpen', 'erase']
    """
    return [name.strip() for item in items or [] for name in item.strip(",").split(",")]


def _size(name: str, text: str) -> int:
    try:
        return read_whole(text)
    except ProbeError as error:
        raise ProbeError(f"{name} must be a whole number from 1 up: {error}") from None


def _split(item: str) -> tuple[str, str]:
    key, _, value = (part.strip() for part in item.partition("="))
    if not key or not value:
        raise ProbeError(f"expected KEY=VALUE, not {item!r}")
    return key.lower().replace("-", "_"), value
