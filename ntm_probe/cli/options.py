"""The arguments and options that several commands share, and how their text is read."""

import re
from fractions import Fraction
from pathlib import Path
from typing import Annotated

import typer

from ntm_probe.errors import ProbeError

WHOLE = re.compile(r"\d{1,30}(_\d{3})*|\d{1,9}(\.\d{1,9})?[eE]\+?\d{1,2}")


def whole(text: str | int) -> int:
    """Reads an option that is a whole number.

    >>> whole("1e3"), whole("2.5e2"), whole("10_000"), whole("-1")
    (1000, 250, 10000, -1)
    """
    text = str(text).strip()
    if not WHOLE.fullmatch(text.removeprefix("-")) or (number := Fraction(text)).denominator != 1:
        raise typer.BadParameter(f"expected a whole number, not {text!r}")
    return int(number)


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
    float | None, typer.Option("--solved-below", metavar="BITS", help="Count a seed as solved below this score.")
]
Checkpoint = Annotated[
    str | None, typer.Option("--checkpoint", metavar="SEQUENCES|all", help="Use snapshots taken during training.")
]
Device = Annotated[str, typer.Option("--device", metavar="auto|cpu|cuda", help="Where to compute.")]
Engine = Annotated[str, typer.Option("--engine", metavar="auto|fused|torch", help="The compiled kernel, or PyTorch.")]


def assignments(items: list[str] | None) -> dict[str, str]:
    """Reads KEY=VALUE options.

    >>> assignments(["units = 50", "batch=8"])
    {'units': '50', 'batch': '8'}
    """
    found: dict[str, str] = {}
    for key, value in map(_split, items or []):
        if found.setdefault(key, value) != value:
            raise ProbeError(f"{key} is given twice, as {found[key]} and as {value}")
    return found


def lists(items: list[str] | None) -> dict[str, list[str]]:
    """Reads KEY=A,B options. A key that is given twice gets the values of both.

    >>> lists(["heads=1, 2", "heads=4"])
    {'heads': ['1', '2', '4']}
    """
    found: dict[str, list[str]] = {}
    for key, values in map(_split, items or []):
        found.setdefault(key, []).extend(value.strip() for value in values.strip(",").split(","))
    return {key: list(dict.fromkeys(values)) for key, values in found.items()}


def sizes(items: list[str] | None) -> dict[str, list[int]]:
    """Reads --at options."""
    found = lists(items)
    for name, values in found.items():
        for value in values:
            if not WHOLE.fullmatch(value):
                raise ProbeError(f"{name} must be a whole number from 1 up, not {value!r}")
    return {name: list(map(whole, values)) for name, values in found.items()}


def names(items: list[str] | None) -> list[str]:
    """Reads names that may also be joined by commas.

    >>> names(["shift,sharpen", "erase"])
    ['shift', 'sharpen', 'erase']
    """
    return [name.strip() for item in items or [] for name in item.strip(",").split(",")]


def _split(item: str) -> tuple[str, str]:
    key, _, value = (part.strip() for part in item.partition("="))
    if not key or not value:
        raise ProbeError(f"expected KEY=VALUE, not {item!r}")
    return key.lower().replace("-", "_"), value
