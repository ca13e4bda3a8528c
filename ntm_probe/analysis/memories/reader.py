"""What can be read off the trace of any memory. A subclass adds what is true of one kind of memory alone."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import xarray as xr

MOST = 0.5  # A head is "on" a location that has this share of its weight, and that weight "comes from" such a source.
IDLE = 0.05  # A head whose weights sum to less does next to nothing.


class Row(NamedTuple):
    """How a page labels a head's hook point, and which parameter it puts beside the label."""

    label: str
    parameter: str = ""
    symbol: str = ""


class Reader:
    """In `rows`, and in the values of one `head`, hook points are named without their `read_` or `write_`."""

    needs: tuple[str, ...] = ()  # The hook points that `modes` and `origin` read. They also identify the memory.
    added: str | None = None  # The hook point of the vectors that are added to the memory.
    gates: tuple[str, ...] = ()  # Hook points with one share for each head, which a picture follows over time.
    rows: Mapping[str, Row] = {}  # In the order of the page.
    lesson: tuple[str, ...] = ()  # Paragraphs that teach a page's reader how the memory works.

    def modes(self, trace: xr.Dataset, kind: str) -> dict[str, xr.DataArray]:
        """Further tracks [..., step, head] of those heads. A `mode` lists its choices in the attribute `modes`."""
        return {}

    def origin(self, head: Mapping[str, np.ndarray], step: int, location: int) -> str:
        """A sentence on how one head's weight came to that location. `head` has its hook points, each [step, ...]."""
        return ""

    def story(self, head: Mapping[str, np.ndarray], step: int) -> str:
        """What one head does at one step."""
        location, last = _place(head["weights"][step]), _place(head["weights"][step - 1]) if step else None
        total, peak = head["weights"][step].sum(), head["weights"][step].max()
        if total < IDLE:
            return f"Idle: its weights sum to {total:.2f}."
        if location is None:
            return f"Spread out: its largest weight is {peak:.2f}."
        verb = "On"
        if last is not None:
            verb = "Stays on" if last == location else f"Moves from {last} to"
        return f"{verb} location {location} (weight {peak:.2f}). {self.origin(head, step, location)}".strip()


def name_modes(like: xr.DataArray, chosen: np.ndarray, modes: tuple[str, ...]) -> xr.DataArray:
    """Indices into `modes` as a track of their names."""
    return like.copy(data=np.array(modes, object)[chosen]).drop_attrs(deep=False).assign_attrs(modes=" ".join(modes))


def _place(weights: np.ndarray) -> int | None:
    total = weights.sum()
    return int(weights.argmax()) if total >= IDLE and weights.max() >= MOST * total else None
