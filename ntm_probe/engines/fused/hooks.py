"""Run-time edits, `value * scale + offset`, at any hook point. They are data, so a new edit compiles nothing."""

# mypy: ignore-errors

from typing import NamedTuple

import numpy as np

from ntm_probe.engines.fused.simd.grids import BYTES, Frame, Grid, flat, grid, line
from ntm_probe.engines.fused.simd.vectors import compiled, exactly, inlined


class Edits(NamedTuple):
    """The edits of one step of one episode, in order."""

    spans: np.ndarray  # [edit, 3]: its offset in a frame, its length, and the offset at which the old value is saved
    sources: np.ndarray  # [edit]: the address of its scale, which its offset follows; or 0 if it does not fire


@inlined
def _fires(now: Frame, field: Grid, edits: Edits, edit: int) -> bool:
    position = now.address + BYTES * edits.spans[edit, 0] - field.address
    return edits.sources[edit] != 0 and 0 <= position < BYTES * flat(field).columns


@inlined
def _span(now: Frame, edits: Edits, edit: int, which: int) -> Grid:
    return line(now.address + BYTES * edits.spans[edit, which], edits.spans[edit, 1])


@compiled
def hook(now: Frame, field: Grid, edits: Edits) -> None:
    """Applies the edits that fall in this field."""
    for edit in range(len(edits.spans)):
        if _fires(now, field, edits, edit):
            value, saved = _span(now, edits, edit, 0), _span(now, edits, edit, 2)
            affine = grid(edits.sources[edit], 2, value.columns, value.columns, 1)
            for j in exactly(value.columns):
                saved[j] = value[j]
                value[j] = value[j] * affine[0, j] + affine[1, j]


@compiled
def hook_back(now: Frame, d: Frame, field: Grid, edits: Edits) -> None:
    """Scales the field's gradient, and restores its unedited value for the stage that computed it."""
    for edit in range(len(edits.spans) - 1, -1, -1):
        if _fires(now, field, edits, edit):
            value, saved, d_value = _span(now, edits, edit, 0), _span(now, edits, edit, 2), _span(d, edits, edit, 0)
            scale = line(edits.sources[edit], value.columns)
            for j in exactly(value.columns):
                value[j] = saved[j]
                d_value[j] *= scale[j]
