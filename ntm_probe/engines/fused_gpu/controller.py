# mypy: ignore-errors
"""A layer's units at one step, from their summed inputs, on a grid of (episodes and units, seed)."""

import triton
import triton.language as tl
from triton.language import constexpr, tensor

from ntm_probe.engines.fused_gpu.functions import sigmoid, tanh

BLOCK = constexpr(128)

_kernel = triton.jit(do_not_specialize=["step", "batch", "units", "frame_size", "sums", "hidden", "cell", "last_cell"])


@triton.jit
def _units(lengths: tensor, step: tensor, batch: tensor, units: tensor, frame_size: tensor) -> tl.tuple:
    """The places of this program's units, and which of them exist."""
    seed, index = tl.program_id(1), tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    place = (seed * batch + index // units).to(tl.int64) * frame_size + index % units
    return place, index < tl.where(step < tl.load(lengths + seed), batch * units, 0)


@triton.jit
def _gates(sums: tensor, units: tensor, exists: tensor) -> tl.tuple:
    return (
        sigmoid(tl.load(sums, exists, 0.0)),
        sigmoid(tl.load(sums + units, exists, 0.0)),
        sigmoid(tl.load(sums + 2 * units, exists, 0.0)),
        tanh(tl.load(sums + 3 * units, exists, 0.0)),
    )


@_kernel
def forward(
    now: tensor, before: tensor, lengths: tensor, step: tensor, batch: tensor, units: tensor, frame_size: tensor,
    sums: tensor, hidden: tensor, cell: tensor, last_cell: tensor, IS_LSTM: constexpr,
) -> None:  # fmt: skip
    place, exists = _units(lengths, step, batch, units, frame_size)
    if IS_LSTM:
        admit, forget, reveal, candidate = _gates(now + place + sums, units, exists)
        new_cell = forget * tl.load(before + place + last_cell, exists, 0.0) + admit * candidate
        tl.store(now + place + cell, new_cell, exists)
        tl.store(now + place + hidden, reveal * tanh(new_cell), exists)
    else:
        tl.store(now + place + hidden, tanh(tl.load(now + place + sums, exists, 0.0)), exists)


@_kernel
def backward(
    now: tensor, before: tensor, d_now: tensor, d_before: tensor, lengths: tensor, step: tensor, batch: tensor,
    units: tensor, frame_size: tensor, sums: tensor, hidden: tensor, cell: tensor, last_cell: tensor,
    IS_LSTM: constexpr,
) -> None:  # fmt: skip
    place, exists = _units(lengths, step, batch, units, frame_size)
    d_hidden, d_sums = tl.load(d_now + place + hidden, exists, 0.0), d_now + place + sums
    if IS_LSTM:
        admit, forget, reveal, candidate = _gates(now + place + sums, units, exists)
        shown, old_cell = (
            tanh(tl.load(now + place + cell, exists, 0.0)),
            tl.load(before + place + last_cell, exists, 0.0),
        )
        d_cell = tl.load(d_now + place + cell, exists, 0.0) + d_hidden * reveal * (1 - shown * shown)
        tl.store(d_sums, d_cell * candidate * admit * (1 - admit), exists)
        tl.store(d_sums + units, d_cell * old_cell * forget * (1 - forget), exists)
        tl.store(d_sums + 2 * units, d_hidden * shown * reveal * (1 - reveal), exists)
        tl.store(d_sums + 3 * units, d_cell * admit * (1 - candidate * candidate), exists)
        tl.store(d_before + place + last_cell, d_cell * forget, exists)
    else:
        value = tl.load(now + place + hidden, exists, 0.0)
        tl.store(d_sums, d_hidden * (1 - value * value), exists)
