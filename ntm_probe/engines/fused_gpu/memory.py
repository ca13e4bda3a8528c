# mypy: ignore-errors
"""One step of the memory (Eq. 2 to 4), forward and backward, on a grid of (episode, seed).

`now` and `before` point to the frames of this step and the last, and `at` is a `MemoryLayout`.
"""

import triton
import triton.language as tl
from triton.language import constexpr, tensor

from ntm_probe.engines.fused_gpu.addressing import (
    address,
    address_backward,
    by_column,
    by_location,
    inverse_norm,
    load,
    store,
)
from ntm_probe.engines.fused_gpu.functions import sigmoid, tanh

_kernel = triton.jit(do_not_specialize=["step"])


@triton.jit
def _own_frame(at: constexpr) -> tensor:
    return (tl.program_id(1) * tl.num_programs(0) + tl.program_id(0)).to(tl.int64) * at.frame_size


@triton.jit
def _memory_in(frame: tensor, at: constexpr) -> tl.tuple:
    column, location = tl.arange(0, at.column_block)[:, None], tl.arange(0, at.location_block)[None, :]
    return frame + at.memory + column * at.locations + location, (column < at.columns) & (location < at.locations)


@triton.jit
def _erase(now: tensor, head: tensor, at: constexpr) -> tensor:
    return sigmoid(load(by_column(now + at.erase, head - at.read_heads, at)))


@triton.jit
def _add(now: tensor, head: tensor, at: constexpr) -> tensor:
    return tanh(load(by_column(now + at.add, head - at.read_heads, at)))


@triton.jit
def _erased_by_others(value: tensor, now: tensor, head: tensor, at: constexpr) -> tensor:
    """`value` times what every write head but this one keeps. A division would fail where a head erases fully."""
    for other in range(at.read_heads, at.heads):
        if other != head:
            value *= 1 - _erase(now, other, at)[:, None] * load(by_location(now + at.weights, other, at))[None, :]
    return value


@_kernel
def forward(now: tensor, before: tensor, lengths: tensor, step: tensor, at: constexpr) -> None:
    if step >= tl.load(lengths + tl.program_id(1)):
        return
    now, before = now + _own_frame(at), before + _own_frame(at)
    memory = load(_memory_in(before, at))
    row_scale, erased, added = inverse_norm(memory), memory, tl.zeros_like(memory)
    for head in range(at.heads):
        weights, _ = address(now, before, memory, row_scale, head, at)
        store(by_location(now + at.weights, head, at), weights)
        if head < at.read_heads:
            store(by_column(now + at.read_vector, head, at), tl.sum(memory * weights[None, :], 1))
        else:
            erased *= 1 - _erase(now, head, at)[:, None] * weights[None, :]
            added += _add(now, head, at)[:, None] * weights[None, :]
    store(_memory_in(now, at), erased + added)


@_kernel
def backward(
    now: tensor, before: tensor, d_now: tensor, d_before: tensor, lengths: tensor, step: tensor, at: constexpr
) -> None:
    """It addresses again, which costs less than keeping every stage of every step."""
    if step >= tl.load(lengths + tl.program_id(1)):
        return
    frame = _own_frame(at)
    now, before, d_now, d_before = now + frame, before + frame, d_now + frame, d_before + frame
    memory, d_written = load(_memory_in(before, at)), load(_memory_in(d_now, at))
    row_scale, d_memory = inverse_norm(memory), _erased_by_others(d_written, now, -1, at)
    for head in range(at.heads):
        d_weights = load(by_location(d_now + at.weights, head, at))
        weights, stages = address(now, before, memory, row_scale, head, at)
        if head < at.read_heads:
            d_read = load(by_column(d_now + at.read_vector, head, at))[:, None]
            d_weights += tl.sum(memory * d_read, 0)
            d_memory += d_read * weights[None, :]
        else:
            erase, add = _erase(now, head, at), _add(now, head, at)
            d_erased = -_erased_by_others(d_written * memory, now, head, at)
            d_weights += tl.sum(d_erased * erase[:, None] + d_written * add[:, None], 0)
            d_erase, d_add = tl.sum(d_erased * weights[None, :], 1), tl.sum(d_written * weights[None, :], 1)
            store(by_column(d_now + at.erase, head - at.read_heads, at), d_erase * erase * (1 - erase))
            store(by_column(d_now + at.add, head - at.read_heads, at), d_add * (1 - add * add))
        d_memory += address_backward(now, d_now, d_before, memory, row_scale, head, weights, stages, d_weights, at)
    store(_memory_in(d_before, at), d_memory)
