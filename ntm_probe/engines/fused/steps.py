"""One step of a batch, forward and backward. Matrix products take all its episodes at once, and the rest one by one.

A batch's frames lie one after another, so `now`, `before` and the scratch `work` stand for `running` frames each.
`memory` is a module of `memories/`, and Numba compiles these functions once for each.
"""

# mypy: ignore-errors

from types import ModuleType
from typing import NamedTuple

import numpy as np

from ntm_probe.engines.fused import controller, instructions
from ntm_probe.engines.fused.hooks import Edits, hook, hook_back
from ntm_probe.engines.fused.layout import HEADS, INITIAL, LAYERS, OUTPUT
from ntm_probe.engines.fused.simd.functions import clear, put, put_back, sigmoid, softplus
from ntm_probe.engines.fused.simd.grids import (
    BYTES,
    Frame,
    Grid,
    across,
    columns,
    flat,
    grid,
    later,
    line,
    rows,
    transposed,
)
from ntm_probe.engines.fused.simd.products import ADD, SET, multiply
from ntm_probe.engines.fused.simd.vectors import compiled, exactly, inlined, inside, total
from ntm_probe.engines.fused.transcript import Kind


class Matrices(NamedTuple):
    """A flat buffer, seen as the model's matrices."""

    buffer: np.ndarray
    table: np.ndarray  # [matrix, 4]: offset, rows, columns and row stride


class Batch(NamedTuple):
    """What a pass needs to know about its episodes."""

    seen: np.ndarray  # [episode, step, input_channel]
    lengths: np.ndarray  # [episode]
    spans: np.ndarray  # [edit, 5], as `Edits` has them
    sources: np.ndarray  # [episode, step, edit]


@inlined
def matrix(matrices: Matrices, index: int) -> Grid:
    table = matrices.table
    address = np.int64(matrices.buffer.ctypes.data) + BYTES * table[index, 0]
    return grid(address, table[index, 1], table[index, 2], table[index, 3], 1)


@inlined
def row_at(array: np.ndarray, episode: int, step: int) -> Grid:
    return line(np.int64(array.ctypes.data) + episode * array.strides[0] + step * array.strides[1], array.shape[2])


@inlined
def _edits(batch: Batch, episode: int, step: int) -> Edits:
    return Edits(batch.spans, batch.sources[episode, step])


@inlined
def _ends(now: Frame, count: int, index: int) -> tuple[Grid, Grid]:
    """The inputs and the outputs of one of the model's matrices, in `count` frames."""
    if index == OUTPUT:
        return across(now, count, now.output_input, 0), across(now, count, now.logits, 0)
    if index == HEADS:
        return across(now, count, now.head_input, 0), across(now, count, now.raw, 0)
    return across(now, count, now.layer_input, index - LAYERS), across(now, count, now.layer_output, index - LAYERS)


@compiled
def _project(weights: Matrices, index: int, now: Frame, count: int) -> None:
    (inputs, outputs), weight = _ends(now, count, index), matrix(weights, index)
    multiply(outputs, columns(inputs, 0, weight.rows), weight, SET)


@compiled
def _project_back(backward: Matrices, index: int, now: Frame, d: Frame, count: int) -> None:
    d_outputs, weight = _ends(now, count, index)[1], matrix(backward, index)
    multiply(_ends(d, count, index)[0], columns(d_outputs, 0, weight.rows), weight, SET)


@compiled
def add_weight_gradients(gradient: Matrices, first: Frame, count: int) -> None:
    """For `count` frames that the backward pass has left."""
    for index in range(OUTPUT, len(gradient.table)):
        (inputs, d_outputs), d_weight = _ends(first, count, index), matrix(gradient, index)
        multiply(d_weight, transposed(columns(inputs, 0, d_weight.rows)), columns(d_outputs, 0, d_weight.columns), ADD)


@compiled
def _layers(weights: Matrices, batch: Batch, running: np.ndarray, step: int, now: Frame, before: Frame) -> None:
    """A built-in controller."""
    for layer in range(now.controller.rows):
        for slot, episode in enumerate(running):
            controller.gather(later(now, slot), later(before, slot), layer, row_at(batch.seen, episode, step))
        _project(weights, LAYERS + layer, now, len(running))
        for slot, episode in enumerate(running):
            controller.activate_layer(later(now, slot), layer, _edits(batch, episode, step))


@compiled
def _layers_back(transposes: Matrices, batch: Batch, running: np.ndarray, step: int, now: Frame, d: Frame) -> None:
    for layer in range(now.controller.rows - 1, -1, -1):
        for slot, episode in enumerate(running):
            controller.activate_layer_back(later(now, slot), later(d, slot), layer, _edits(batch, episode, step))
        _project_back(transposes, LAYERS + layer, now, d, len(running))
        for slot in range(len(running)):
            controller.gather_back(later(d, slot), layer)


@compiled
def _follow(weights: Matrices, transcript: np.ndarray, now: Frame, count: int) -> None:
    """A user's controller. Each of its linear maps has a row of `layer_input` and of `layer_output`."""
    for instruction in transcript:
        if instruction.kind != Kind.LINEAR:
            for slot in range(count):
                instructions.follow(later(now, slot), instruction)
            continue
        layer = instruction.second
        for slot in range(count):
            this = later(now, slot)
            inputs = rows(this.layer_input, layer, 1)
            inputs[put(inputs, 0, columns(this.values, instruction.first, instruction.length))] = 1
        _project(weights, LAYERS + layer, now, count)
        for slot in range(count):
            this, width = later(now, slot), matrix(weights, LAYERS + layer).columns
            put(this.values, instruction.out, columns(rows(this.layer_output, layer, 1), 0, width))


@compiled
def _follow_back(transposes: Matrices, transcript: np.ndarray, now: Frame, d: Frame, count: int) -> None:
    for index in range(len(transcript) - 1, -1, -1):
        instruction = transcript[index]
        if instruction.kind != Kind.LINEAR:
            for slot in range(count):
                instructions.follow_back(later(now, slot), later(d, slot), instruction)
            continue
        layer = instruction.second
        for slot in range(count):
            d_outputs = columns(later(d, slot).values, instruction.out, matrix(transposes, LAYERS + layer).rows)
            put(rows(later(now, slot).layer_output, layer, 1), 0, d_outputs)
        _project_back(transposes, LAYERS + layer, now, d, count)
        for slot in range(count):
            d_this = later(d, slot)
            put_back(
                rows(d_this.layer_input, layer, 1), 0, columns(d_this.values, instruction.first, instruction.length)
            )


@compiled
def forward(
    memory: ModuleType, weights: Matrices, transcript: np.ndarray, batch: Batch, running: np.ndarray, step: int,
    now: Frame, before: Frame, work: Frame,
) -> None:  # fmt: skip
    """Fills `now` for the episodes whose numbers are in `running`. A built-in controller's `transcript` is empty."""
    count = len(running)
    if now.carried.rows:
        for slot, episode in enumerate(running):
            this = later(now, slot)
            this.recurrence[0] = 1
            hook(this, this.recurrence, _edits(batch, episode, step))
            controller.carry(this, later(before, slot), matrix(weights, INITIAL))
    if len(transcript):
        for slot, episode in enumerate(running):
            instructions.begin(later(now, slot), later(before, slot), row_at(batch.seen, episode, step))
        _follow(weights, transcript, now, count)
        for slot in range(count):
            instructions.finish(later(now, slot))
    else:
        _layers(weights, batch, running, step, now, before)

    for slot, episode in enumerate(running):
        this = later(now, slot)
        hook(this, this.own_state, _edits(batch, episode, step))
        this.head_input[put(this.head_input, 0, flat(this.controller))] = 1
    _project(weights, HEADS, now, count)

    for slot, episode in enumerate(running):
        this = later(now, slot)
        if this.memory.rows:
            memory.forward(this, later(before, slot), later(work, slot), _edits(batch, episode, step))
        end = put(this.output_input, 0, flat(this.controller))
        this.output_input[put(this.output_input, end, flat(this.read_vector))] = 1
    _project(weights, OUTPUT, now, count)
    for slot, episode in enumerate(running):
        hook(later(now, slot), later(now, slot).logits, _edits(batch, episode, step))


@compiled
def score(now: Frame, d: Frame, target: Grid, weight: float) -> float:
    """One step's cross-entropy times `weight`, and its gradient."""
    cost = 0.0
    for j in exactly(target.columns):
        logit = now.logits[j]
        cost += total(inside(j, softplus(logit * (1 - 2 * target[j])), 0))
        d.logits[j] = weight * (sigmoid(logit) - target[j])
    return weight * cost


@compiled
def backward(
    memory: ModuleType, transposes: Matrices, gradient: Matrices, transcript: np.ndarray, batch: Batch,
    running: np.ndarray, step: int, now: Frame, before: Frame, d: Frame, work: Frame,
) -> None:  # fmt: skip
    """Takes `d` with the gradients of this step's logits and state, and leaves those of the last step's state."""
    count = len(running)
    for slot, episode in enumerate(running):
        this, d_this = later(now, slot), later(d, slot)
        hook_back(this, d_this, this.logits, _edits(batch, episode, step))
        put(this.logits, 0, d_this.logits)
    _project_back(transposes, OUTPUT, now, d, count)

    for slot, episode in enumerate(running):
        this, d_this, edits = later(now, slot), later(d, slot), _edits(batch, episode, step)
        end = put_back(d_this.output_input, 0, flat(d_this.controller))
        put_back(d_this.output_input, end, flat(d_this.read_vector))
        if this.memory.rows:
            memory.backward(this, later(before, slot), d_this, later(work, slot), edits)
            clear(flat(d_this.read_vector))
    _project_back(transposes, HEADS, now, d, count)

    for slot, episode in enumerate(running):
        this, d_this = later(now, slot), later(d, slot)
        put_back(d_this.head_input, 0, flat(d_this.controller))
        hook_back(this, d_this, this.own_state, _edits(batch, episode, step))

    if len(transcript):
        for slot in range(count):
            instructions.finish_back(later(d, slot))
        _follow_back(transposes, transcript, now, d, count)
        for slot in range(count):
            instructions.begin_back(later(d, slot))
    else:
        _layers_back(transposes, batch, running, step, now, d)
    if now.carried.rows:
        for slot in range(count):
            controller.carry_back(later(now, slot), later(d, slot), matrix(gradient, INITIAL))
