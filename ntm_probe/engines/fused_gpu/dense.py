# mypy: ignore-errors
"""Each seed's matrix products. A row is one episode at one step, and a program takes a block of rows of one seed.

Inputs are gathered from the frames, so nothing is concatenated. A seed's rows end with its longest episode.
"""

import triton
import triton.language as tl
from triton.language import constexpr, tensor

PRECISION = constexpr("tf32x3")  # Three passes through the tensor cores, which is about as exact as float32.

#: Left free, so that a kernel is compiled once for each shape of matrix, wherever and whenever that is used.
_kernel = triton.jit(
    do_not_specialize=["weights", "seed_size", "first", "steps", "batch", "frame_size", "step_size"],
    do_not_specialize_on_alignment=["weights"],
)


@triton.jit
def _frames(row: tensor, batch: tensor, frame_size: tensor, step_size: tensor) -> tensor:
    """Where each of this seed's rows begins."""
    episode = tl.program_id(2) * batch + row % batch
    return ((row // batch).to(tl.int64) * step_size + episode.to(tl.int64) * frame_size)[:, None]


@triton.jit
def _places(sources: tensor, index: tensor, frame_size: tensor, step_size: tensor, INPUTS: constexpr) -> tensor:
    """Where each input lies, from the start of its row's frame."""
    source = tl.load(sources + index, index < INPUTS, 0)
    return tl.where(source < 0, source + frame_size - step_size, source)[None, :]


@triton.jit
def _row_count(lengths: tensor, first: tensor, steps: tensor, batch: tensor) -> tensor:
    return tl.minimum(steps, tl.load(lengths + tl.program_id(2)) - first) * batch


@_kernel
def forward(
    frames: tensor, outputs: tensor, weights: tensor, seed_size: tensor, sources: tensor, lengths: tensor,
    first: tensor, steps: tensor, batch: tensor, frame_size: tensor, step_size: tensor,
    INPUTS: constexpr, OUTPUTS: constexpr, ROW_BLOCK: constexpr, INPUT_BLOCK: constexpr, OUTPUT_BLOCK: constexpr,
) -> None:  # fmt: skip
    """outputs = inputs @ weights + bias, on a grid of (rows, outputs, seed)."""
    rows = _row_count(lengths, first, steps, batch)
    if tl.program_id(0) * ROW_BLOCK >= rows:
        return
    row = tl.program_id(0) * ROW_BLOCK + tl.arange(0, ROW_BLOCK)
    output = (tl.program_id(1) * OUTPUT_BLOCK + tl.arange(0, OUTPUT_BLOCK))[None, :]
    frame, is_row = _frames(row, batch, frame_size, step_size), (row < rows)[:, None]
    weights += tl.program_id(2).to(tl.int64) * seed_size
    bias = tl.load(weights + INPUTS * OUTPUTS + output, output < OUTPUTS, 0.0)
    total = tl.zeros((ROW_BLOCK, OUTPUT_BLOCK), tl.float32)
    for start in range(0, INPUTS, INPUT_BLOCK):
        index = start + tl.arange(0, INPUT_BLOCK)
        places = _places(sources, index, frame_size, step_size, INPUTS)
        inputs = tl.load(frames + frame + places, is_row & (index < INPUTS)[None, :], 0.0)
        block = tl.load(
            weights + index[:, None] * OUTPUTS + output, (index < INPUTS)[:, None] & (output < OUTPUTS), 0.0
        )
        total = tl.dot(inputs, block, total, input_precision=PRECISION)
    tl.store(outputs + frame + output, total + bias, is_row & (output < OUTPUTS))


@_kernel
def backward(
    d_frames: tensor, d_outputs: tensor, weights: tensor, seed_size: tensor, sources: tensor, lengths: tensor,
    first: tensor, steps: tensor, batch: tensor, frame_size: tensor, step_size: tensor,
    INPUTS: constexpr, OUTPUTS: constexpr, ROW_BLOCK: constexpr, INPUT_BLOCK: constexpr, OUTPUT_BLOCK: constexpr,
) -> None:  # fmt: skip
    """d_inputs += d_outputs @ weights.T, on a grid of (rows, inputs, seed)."""
    rows = _row_count(lengths, first, steps, batch)
    if tl.program_id(0) * ROW_BLOCK >= rows:
        return
    row = tl.program_id(0) * ROW_BLOCK + tl.arange(0, ROW_BLOCK)
    index = tl.program_id(1) * INPUT_BLOCK + tl.arange(0, INPUT_BLOCK)
    frame, is_row, is_input = (
        _frames(row, batch, frame_size, step_size),
        (row < rows)[:, None],
        (index < INPUTS)[None, :],
    )
    weights += tl.program_id(2).to(tl.int64) * seed_size
    d_inputs = d_frames + frame + _places(sources, index, frame_size, step_size, INPUTS)
    so_far = tl.load(d_inputs, is_row & is_input, 0.0)
    total = tl.zeros((ROW_BLOCK, INPUT_BLOCK), tl.float32)
    for start in range(0, OUTPUTS, OUTPUT_BLOCK):
        output = start + tl.arange(0, OUTPUT_BLOCK)
        d_output = tl.load(d_outputs + frame + output[None, :], is_row & (output < OUTPUTS)[None, :], 0.0)
        block = tl.load(
            weights + index[None, :] * OUTPUTS + output[:, None], is_input & (output < OUTPUTS)[:, None], 0.0
        )
        total = tl.dot(d_output, block, total, input_precision=PRECISION)
    tl.store(d_inputs, so_far + total, is_row & is_input)


@_kernel
def weight_gradient(
    frames: tensor, d_outputs: tensor, weights: tensor, seed_size: tensor, sources: tensor, lengths: tensor,
    first: tensor, steps: tensor, batch: tensor, frame_size: tensor, step_size: tensor,
    INPUTS: constexpr, OUTPUTS: constexpr, ROW_BLOCK: constexpr, INPUT_BLOCK: constexpr, OUTPUT_BLOCK: constexpr,
) -> None:  # fmt: skip
    """Fills `weights` with inputs.T @ d_outputs, on a grid of (inputs, outputs, seed). The bias's input is 1."""
    rows = _row_count(lengths, first, steps, batch)
    index = tl.program_id(0) * INPUT_BLOCK + tl.arange(0, INPUT_BLOCK)
    output = (tl.program_id(1) * OUTPUT_BLOCK + tl.arange(0, OUTPUT_BLOCK))[None, :]
    places = _places(sources, index, frame_size, step_size, INPUTS)
    total, start = tl.zeros((INPUT_BLOCK, OUTPUT_BLOCK), tl.float32), 0
    while start < rows:
        row = start + tl.arange(0, ROW_BLOCK)
        frame, is_row = _frames(row, batch, frame_size, step_size), (row < rows)[:, None]
        inputs = tl.load(frames + frame + places, is_row & (index < INPUTS)[None, :], 1.0)
        d_output = tl.load(d_outputs + frame + output, is_row & (output < OUTPUTS), 0.0)
        total = tl.dot(tl.trans(inputs), d_output, total, input_precision=PRECISION)
        start += ROW_BLOCK
    weights += tl.program_id(2).to(tl.int64) * seed_size
    tl.store(weights + index[:, None] * OUTPUTS + output, total, (index <= INPUTS)[:, None] & (output < OUTPUTS))
