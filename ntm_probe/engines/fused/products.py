"""Matrix products for small, strided matrices. A BLAS would spend longer packing them than multiplying."""

# mypy: ignore-errors

from ntm_probe.engines.fused.functions import dot
from ntm_probe.engines.fused.grids import Grid, columns
from ntm_probe.engines.fused.vectors import WIDE, Blocks, compiled, exactly, filled, inlined, wide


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
        for r in range(whole, a.rows):
            s0 = out[r, j] if add else zero
            for k in range(a.columns):
                s0 += a[r, k] * b[k, j]
            out[r, j] = s0


@compiled
def multiply(out: Grid, a: Grid, b: Grid, add: int) -> None:
    """out = a @ b, or out += a @ b. Only `a` may be transposed."""
    rest = b.columns % WIDE
    whole = b.columns - rest
    _tiles(out, a, b, add != 0, wide(whole))
    _tiles(columns(out, whole, rest), a, columns(b, whole, rest), add != 0, exactly(rest))


@compiled
def dots(out: Grid, a: Grid, b: Grid) -> None:
    """out = a @ b.T, for rows over locations."""
    for r in range(a.rows):
        for c in range(b.rows):
            out[r, c] = dot(a, r, b, c, wide(a.columns))


@compiled
def transpose(out: Grid, a: Grid) -> None:
    """out = the first `out.columns` rows of `a`, transposed."""
    for start in range(0, out.rows, 16):  # One cache line of each of a's rows at a time.
        for r in range(out.columns):
            for c in range(start, min(start + 16, out.rows)):
                out[c, r] = a[r, c]
