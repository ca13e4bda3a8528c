"""Run-time edits at any hook point: `value * scale + offset`, whole or along some directions.

They are data, so a new edit compiles nothing. `models/edits.py` is the definition.
"""

# mypy: ignore-errors

from typing import NamedTuple

import numpy as np

from ntm_probe.engines.fused.layout import BASIS, LENGTH, RANK, SAVED, START
from ntm_probe.engines.fused.simd.functions import clear, dot, put
from ntm_probe.engines.fused.simd.grids import BYTES, Frame, Grid, grid, holds, line
from ntm_probe.engines.fused.simd.vectors import compiled, exactly, filled, inlined, total


class Edits(NamedTuple):
    """The edits of one step of one episode, in order."""

    spans: np.ndarray  # [edit, 5]: see `layout.START` and the names beside it
    sources: np.ndarray  # [edit]: the address of its scale, which its offset follows; or 0 if it does not fire


@inlined
def _fires(now: Frame, field: Grid, edits: Edits, edit: int) -> bool:
    return edits.sources[edit] != 0 and holds(field, now.address + BYTES * edits.spans[edit, START])


@inlined
def _span(now: Frame, edits: Edits, edit: int, which: int) -> Grid:
    return line(now.address + BYTES * edits.spans[edit, which], edits.spans[edit, LENGTH])


@inlined
def _operands(edits: Edits, edit: int) -> tuple[Grid, Grid]:
    """The scale and the offset, as two rows; and the basis, which has no rows in an edit of the whole value."""
    length, rank = edits.spans[edit, LENGTH], edits.spans[edit, RANK]
    return grid(edits.sources[edit], 2, length, length, 1), grid(edits.spans[edit, BASIS], rank, length, length, 1)


@compiled
def _apply(now: Frame, edits: Edits, edit: int) -> None:
    value, saved = _span(now, edits, edit, START), _span(now, edits, edit, SAVED)
    (affine, basis), numbers = _operands(edits, edit), exactly(value.columns)
    put(saved, 0, value)
    if not basis.rows:
        for j in numbers:
            value[j] = value[j] * affine[0, j] + affine[1, j]
    for direction in range(basis.rows):
        change = filled(numbers, 0)
        for j in numbers:
            change += (saved[j] * affine[0, j] + affine[1, j] - saved[j]) * basis[direction, j]
        amount = total(change)
        for j in numbers:
            value[j] += amount * basis[direction, j]


@compiled
def _apply_back(now: Frame, d: Frame, edits: Edits, edit: int) -> None:
    """The saved value goes back to its field, and the gradient of the offset takes its place on the tape."""
    d_value, d_offset = _span(d, edits, edit, START), _span(now, edits, edit, SAVED)
    (affine, basis), numbers = _operands(edits, edit), exactly(d_value.columns)
    put(_span(now, edits, edit, START), 0, d_offset)
    if not basis.rows:
        for j in numbers:
            d_offset[j] = d_value[j]
            d_value[j] *= affine[0, j]
        return
    clear(d_offset)
    for direction in range(basis.rows):
        d_amount = dot(d_value, 0, basis, direction, numbers)
        for j in numbers:
            d_offset[j] += d_amount * basis[direction, j]
    for j in numbers:
        d_value[j] += (affine[0, j] - 1) * d_offset[j]


@compiled
def is_edited(now: Frame, field: Grid, edits: Edits) -> bool:
    fires = False
    for edit in range(len(edits.spans)):
        fires |= _fires(now, field, edits, edit)
    return fires


@compiled
def hook(now: Frame, field: Grid, edits: Edits) -> None:
    """Applies the edits that fall in this field."""
    for edit in range(len(edits.spans)):
        if _fires(now, field, edits, edit):
            _apply(now, edits, edit)


@compiled
def hook_back(now: Frame, d: Frame, field: Grid, edits: Edits) -> None:
    """Takes the field's gradient back through its edits, and restores its value for the stage that computed it."""
    for edit in range(len(edits.spans) - 1, -1, -1):
        if _fires(now, field, edits, edit):
            _apply_back(now, d, edits, edit)
