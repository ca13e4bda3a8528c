# mypy: ignore-errors
"""One head's addressing (Eq. 5 to 9), forward and backward. The memory is a block [column, location]."""

import triton
import triton.language as tl
from triton.language import constexpr, tensor

from ntm_probe.engines.fused_gpu.functions import sigmoid, softmax, softmax_backward, softplus, tanh
from ntm_probe.models.memories import ntm as equations

NORM_FLOOR, WEIGHT_FLOOR = constexpr(equations.NORM_FLOOR), constexpr(equations.WEIGHT_FLOOR)


@triton.jit
def by_column(start: tensor, head: tensor, at: constexpr) -> tl.tuple:
    """The pointers to one head's row of [head, column], and their mask."""
    column = tl.arange(0, at.column_block)
    return start + head * at.columns + column, column < at.columns


@triton.jit
def by_location(start: tensor, head: tensor, at: constexpr) -> tl.tuple:
    location = tl.arange(0, at.location_block)
    return start + head * at.locations + location, location < at.locations


@triton.jit
def load(place: tl.tuple) -> tensor:
    return tl.load(place[0], place[1], 0.0)


@triton.jit
def store(place: tl.tuple, value: tensor) -> None:
    tl.store(place[0], value, place[1])


@triton.jit
def inverse_norm(vectors: tensor) -> tensor:
    return tl.rsqrt(tl.sum(vectors * vectors, 0) + NORM_FLOOR)


@triton.jit
def _rolled(weights: tensor, DIRECTION: constexpr, at: constexpr) -> tensor:
    """[offset, location]: the weighting moved by each offset, or back by it."""
    index = tl.arange(0, at.offset_block * at.location_block)
    offset = tl.minimum(index // at.location_block, 2 * at.max_shift) - at.max_shift
    source = (index % at.location_block - DIRECTION * offset + at.locations) % at.locations
    rolled = tl.where(index % at.location_block < at.locations, tl.gather(weights, source, 0), 0.0)
    return tl.reshape(rolled, (at.offset_block, at.location_block))


@triton.jit
def _shift(now: tensor, head: tensor, at: constexpr) -> tensor:
    index = tl.arange(0, at.offset_block)
    exists = index <= 2 * at.max_shift
    if at.scalar_shift:
        distance = tl.abs(at.max_shift * tanh(tl.load(now + at.shift + head)) - (index - at.max_shift))
        shift = tl.where(distance >= 1, 0.0, 1 - distance)
    else:
        shift = softmax(tl.load(now + at.shift + head * (2 * at.max_shift + 1) + index, exists, 0.0), exists)
    return shift


@triton.jit
def _shift_backward(now: tensor, d_now: tensor, head: tensor, shift: tensor, d_shift: tensor, at: constexpr) -> None:
    index = tl.arange(0, at.offset_block)
    if at.scalar_shift:
        share = tanh(tl.load(now + at.shift + head))
        past = at.max_shift * share - (index - at.max_shift)
        slope = tl.where((shift > 0) & (past != 0), tl.where(past > 0, -1.0, 1.0), 0.0)
        tl.store(d_now + at.shift + head, tl.sum(d_shift * slope, 0) * at.max_shift * (1 - share * share))
    else:
        d_raw = d_now + at.shift + head * (2 * at.max_shift + 1) + index
        tl.store(d_raw, softmax_backward(shift, d_shift), index <= 2 * at.max_shift)


@triton.jit
def address(now: tensor, before: tensor, memory: tensor, row_scale: tensor, head: tensor, at: constexpr) -> tl.tuple:
    """The head's new weighting, and the stages that led to it. `row_scale` is the rows' inverse norm."""
    previous = load(by_location(before + at.weights, head, at))
    key = tanh(load(by_column(now + at.key, head, at)))
    strength, sharpness = tl.load(now + at.strength + head), tl.load(now + at.sharpness + head)
    gate, shift = sigmoid(tl.load(now + at.gate + head)), _shift(now, head, at)
    exists, key_scale = tl.arange(0, at.location_block) < at.locations, inverse_norm(key)

    cosine = tl.sum(memory * key[:, None], 0) * key_scale * row_scale
    content = softmax(softplus(strength) * cosine, exists)
    rolled = _rolled(gate * content + (1 - gate) * previous, 1, at)
    shifted = tl.sum(shift[:, None] * rolled, 0) + WEIGHT_FLOOR
    weights = softmax((1 + softplus(sharpness)) * tl.log(shifted), exists)
    return weights, (previous, key, key_scale, strength, sharpness, gate, shift, cosine, content, rolled, shifted)


@triton.jit
def address_backward(
    now: tensor, d_now: tensor, d_before: tensor, memory: tensor, row_scale: tensor, head: tensor,
    weights: tensor, stages: tl.tuple, d_weights: tensor, at: constexpr,
) -> tensor:  # fmt: skip
    """Stores the gradients of the head's parameters and last weighting, and returns that of the memory."""
    previous, key, key_scale, strength, sharpness, gate, shift, cosine, content, rolled, shifted = stages

    d_power = softmax_backward(weights, d_weights)
    tl.store(d_now + at.sharpness + head, tl.sum(d_power * tl.log(shifted), 0) * sigmoid(sharpness))
    d_shifted = d_power * (1 + softplus(sharpness)) / shifted

    _shift_backward(now, d_now, head, shift, tl.sum(rolled * d_shifted[None, :], 1), at)
    d_gated = tl.sum(shift[:, None] * _rolled(d_shifted, -1, at), 0)

    tl.store(d_now + at.gate + head, tl.sum(d_gated * (content - previous), 0) * gate * (1 - gate))
    store(by_location(d_before + at.weights, head, at), (1 - gate) * d_gated)

    d_match = softmax_backward(content, gate * d_gated)
    d_strength = tl.sum(d_match * cosine, 0)
    tl.store(d_now + at.strength + head, d_strength * sigmoid(strength))
    d_cosine = softplus(strength) * d_match
    d_product = (d_cosine * key_scale * row_scale)[None, :]
    d_key = tl.sum(memory * d_product, 1) - key * (softplus(strength) * d_strength * key_scale * key_scale)
    store(by_column(d_now + at.key, head, at), d_key * (1 - key * key))
    return key[:, None] * d_product - memory * (d_cosine * cosine * row_scale * row_scale)[None, :]
