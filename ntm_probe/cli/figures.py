"""A command's `-o FILE`. The drawing libraries are imported only if it is given."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from ntm_probe.cli.tables import note
lazy from ntm_probe.figures.style import check_figure_path, save


def check_figure(path: Path | None) -> None:
    """Call this before the work, so that a mistyped path costs nothing."""
    if path is not None:
        check_figure_path(path)


def save_figure(draw: Callable[[], Any], path: Path | None) -> None:
    if path is not None:
        note(f"Saved {save(draw(), path)}")
