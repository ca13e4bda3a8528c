"""Elementary functions to float32 accuracy (the C library's do not vectorise), and small operations on rows."""

# mypy: ignore-errors

import numpy as np

from ntm_probe.engines.fused.simd.grids import Grid, columns
from ntm_probe.engines.fused.simd.vectors import (
    Blocks,
    Vector,
    absolute,
    at_least,
    at_most,
    compiled,
    exactly,
    filled,
    inlined,
    inside,
    largest,
    nearest_exponent,
    nearest_whole,
    power_of_two,
    total,
)

LN2 = 0.6931471805599453


@inlined
def _split_exp(x: Vector) -> tuple[Vector, Vector]:
    """2ⁿ and eʳ − 1, where x = n·ln 2 + r and r is small."""
    x = at_most(at_least(x, -87), 80)
    n = nearest_whole(x * (1 / LN2))
    r = x - n * LN2
    return power_of_two(n), r * (1 + r * (1 / 2 + r * (1 / 6 + r * (1 / 24 + r * (1 / 120 + r * (1 / 720))))))


@inlined
def exp(x: Vector) -> Vector:
    scale, rest = _split_exp(x)
    return scale * rest + scale


@inlined
def log(x: Vector) -> Vector:
    n = nearest_exponent(x)
    mantissa = x * power_of_two(0 - n)
    s = (mantissa - 1) / (mantissa + 1)
    square = s * s
    return n * LN2 + s * (2 + square * (2 / 3 + square * (2 / 5 + square * (2 / 7))))


@inlined
def sigmoid(x: Vector) -> Vector:
    return 1 / (1 + exp(0 - x))


@inlined
def tanh(x: Vector) -> Vector:
    """Through e²ˣ − 1, which stays accurate near 0. The cosine of a tiny key needs that."""
    scale, rest = _split_exp(x + x)
    less_one = scale * rest + (scale - 1)
    return less_one / (less_one + 2)


@compiled
def sigmoid_back(d_x: Grid, out: Grid, d_out: Grid) -> None:
    for j in exactly(d_x.columns):
        d_x[j] = d_out[j] * out[j] * (1 - out[j])


@compiled
def tanh_back(d_x: Grid, out: Grid, d_out: Grid) -> None:
    for j in exactly(d_x.columns):
        d_x[j] = d_out[j] * (1 - out[j] * out[j])


@inlined
def softplus(x: Vector) -> Vector:
    return at_least(x, 0) + log(1 + exp(0 - absolute(x)))


@inlined
def softmax(out: Grid, x: Grid, row: int, scale: float, blocks: Blocks, unseen: int) -> None:
    """out[row] = softmax(scale · x[row]), with 0 in any padding. The first term is summed `unseen` more times."""
    top, sums = filled(blocks, -1e38), filled(blocks, 0)
    for i in blocks:
        top = at_least(inside(i, scale * x[row, i], -1e38), top)
    peak = largest(top)
    for i in blocks:
        term = inside(i, exp(scale * x[row, i] - peak), 0)
        out[row, i] = term
        sums += term
    share = 1 / (total(sums) + np.float32(unseen) * out[row, 0])
    for i in blocks:
        out[row, i] *= share


@inlined
def softmax_back(d_x: Grid, d_out: Grid, out: Grid, row: int, blocks: Blocks, unseen: int) -> None:
    """The gradient of a softmax's argument."""
    mean = dot(d_out, row, out, row, blocks)
    for i in blocks:
        d_x[row, i] = out[row, i] * (d_out[row, i] - mean)
    if unseen:
        d_x[row, 0] -= np.float32(unseen) * out[row, 0] * mean


@inlined
def dot(a: Grid, a_row: int, b: Grid, b_row: int, blocks: Blocks) -> float:
    sums = filled(blocks, 0)
    for i in blocks:
        sums += a[a_row, i] * b[b_row, i]
    return total(sums)


@inlined
def clear(row: Grid) -> None:
    for j in exactly(row.columns):
        row[j] = 0


@inlined
def put(row: Grid, start: int, part: Grid) -> int:
    """Copies `part` into `row` at `start`, and returns where it ends."""
    place = columns(row, start, part.columns)
    for j in exactly(part.columns):
        place[j] = part[j]
    return start + part.columns


@inlined
def put_back(d_row: Grid, start: int, d_part: Grid) -> int:
    """Adds to a part's gradient what belongs to it in a row's, and returns where that ends."""
    place = columns(d_row, start, d_part.columns)
    for j in exactly(d_part.columns):
        d_part[j] += place[j]
    return start + d_part.columns
