"""Matrix products for small, strided matrices. A BLAS would spend longer packing them than multiplying."""

# mypy: ignore-errors

import numpy as np

from ntm_probe.engines.fused.simd.functions import dot
from ntm_probe.engines.fused.simd.grids import Grid, columns, rows, transpose_square
from ntm_probe.engines.fused.simd.target import IS_WIDE
from ntm_probe.engines.fused.simd.vectors import (
    NARROW,
    TILE,
    WIDE,
    Blocks,
    compiled,
    exactly,
    exactly_wide,
    filled,
    inlined,
    last_8,
    last_16,
    singly,
    tiled,
    total,
    wide,
)

#: A matrix of more floats than this is read PANEL rows at a time, so that a second tile finds them in the cache.
CACHED, PANEL = 2**18, 16
SET, ADD = np.int64(0), np.int64(1)  # Given Python's own numbers, Numba would compile `multiply` once for each.


@inlined
def _tiles(out: Grid, a: Grid, b: Grid, add: bool, blocks: Blocks) -> None:
    """Sums four rows of one block in registers. Each sum runs in the same order however many rows there are."""
    zero, whole = filled(blocks, 0), a.rows - a.rows % 4
    for j in blocks:
        for r in range(0, whole, 4):
            s0, s1, s2, s3 = zero, zero, zero, zero
            if add:
                s0, s1, s2, s3 = out[r, j], out[r + 1, j], out[r + 2, j], out[r + 3, j]
            for k in range(a.columns):
                part = b[k, j]
                s0 += a[r, k] * part
                s1 += a[r + 1, k] * part
                s2 += a[r + 2, k] * part
                s3 += a[r + 3, k] * part
            out[r, j], out[r + 1, j], out[r + 2, j], out[r + 3, j] = s0, s1, s2, s3
    _single_rows(out, a, b, add, blocks, whole)


@inlined
def _single_rows(out: Grid, a: Grid, b: Grid, add: bool, blocks: Blocks, first: int) -> None:
    for r in range(first, a.rows):
        for j in blocks:
            sums = out[r, j] if add else filled(blocks, 0)
            for k in range(a.columns):
                sums += a[r, k] * b[k, j]
            out[r, j] = sums


@inlined
def _multiply_panel(out: Grid, a: Grid, b: Grid, add: bool) -> None:
    if a.rows < 4 and b.columns % WIDE == 0:
        _single_rows(out, a, b, add, wide(b.columns), 0)
        return
    rest = b.columns % TILE
    whole = b.columns - rest
    _tiles(out, a, b, add, tiled(whole))
    if IS_WIDE:
        out, b = columns(out, whole, rest), columns(b, whole, rest)
        if rest > 2 * NARROW:  # Narrow blocks have too few sums in flight to keep the processor busy.
            _tiles(out, a, b, add, exactly_wide(rest))
        else:
            _tiles(out, a, b, add, exactly(rest))
    elif whole and rest > 8:
        _tiles(out, a, b, add, last_16(b.columns, rest))
    elif b.columns >= 8:
        if rest > 8:
            _tiles(out, a, b, add, last_8(b.columns - rest + 8, 8))
            rest -= 8
        _tiles(out, a, b, add, last_8(b.columns, rest))
    else:
        _tiles(out, a, b, add, singly(rest))


@compiled
def multiply(out: Grid, a: Grid, b: Grid, add: int) -> None:
    """out = a @ b, or out += a @ b. Only `a` may be transposed."""
    depth = PANEL if a.rows > 4 and b.rows * b.columns > CACHED else max(a.columns, 1)
    for start in range(0, max(a.columns, 1), depth):
        count = min(depth, a.columns - start)
        _multiply_panel(out, columns(a, start, count), rows(b, start, count), add != 0 or start > 0)


@compiled
def dots(out: Grid, a: Grid, b: Grid) -> None:
    """out = a @ b.T, for rows over locations. Four rows of `b` share each load from `a`."""
    locations, whole = tiled(a.columns), b.rows - b.rows % 4
    zero = filled(locations, 0)
    for r in range(a.rows):
        for c in range(0, whole, 4):
            s0, s1, s2, s3 = zero, zero, zero, zero
            for i in locations:
                part = a[r, i]
                s0 += part * b[c, i]
                s1 += part * b[c + 1, i]
                s2 += part * b[c + 2, i]
                s3 += part * b[c + 3, i]
            out[r, c], out[r, c + 1], out[r, c + 2], out[r, c + 3] = total(s0), total(s1), total(s2), total(s3)
        for c in range(whole, b.rows):
            out[r, c] = dot(a, r, b, c, locations)


@compiled
def transpose(out: Grid, a: Grid) -> None:
    """out = the first `out.columns` rows of `a`, transposed."""
    if min(out.rows, out.columns) < NARROW:
        for r in range(out.columns):
            for c in range(out.rows):
                out[c, r] = a[r, c]
        return
    for first_row in range(0, out.rows, NARROW):
        for first_column in range(0, out.columns, NARROW):
            c, r = min(first_row, out.rows - NARROW), min(first_column, out.columns - NARROW)  # The last ones overlap.
            transpose_square(columns(rows(out, c, NARROW), r, NARROW), columns(rows(a, r, NARROW), c, NARROW))
