"""The arguments and options that several commands share, and how their text is read."""

from pathlib import Path
from typing import Annotated

import typer

from ntm_probe.errors import ProbeError

Recording = Annotated[Path, typer.Argument(metavar="REC", help="A recording's folder.")]
Recordings = Annotated[list[Path], typer.Argument(metavar="REC...", help="Recordings, or folders of recordings.")]
At = Annotated[
    list[str] | None, typer.Option("--at", metavar="SIZE=A,B", help="A task size, such as length=20,120. Repeatable.")
]
Set = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="A setting that needs no retraining, such as locations=256."),
]
Episodes = Annotated[int, typer.Option("--episodes", min=1, metavar="N", help="Episodes at each size.")]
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
            if not value.isdecimal():
                raise ProbeError(f"{name} must be a whole number from 1 up, not {value!r}")
    return {name: [int(value) for value in values] for name, values in found.items()}


def _split(item: str) -> tuple[str, str]:
    key, _, value = (part.strip() for part in item.partition("="))
    if not key or not value:
        raise ProbeError(f"expected KEY=VALUE, not {item!r}")
    return key, value
