"""One step of a batch, forward and backward. Matrix products take all its episodes at once, and the rest one by one.

A batch's frames lie one after another, so `now`, `before` and the scratch `work` stand for `running` frames each.
`memory` is a module of `memories/`, and Numba compiles these functions once for each.
"""

# mypy: ignore-errors

from types import ModuleType
from typing import NamedTuple

import numpy as np

from ntm_probe.engines.fused import controller
from ntm_probe.engines.fused.hooks import Edits, hook, hook_back
from ntm_probe.engines.fused.layout import HEADS, INITIAL, LAYERS, OUTPUT
from ntm_probe.engines.fused.simd.functions import clear, put, put_back, sigmoid, softplus
from ntm_probe.engines.fused.simd.grids import BYTES, Frame, Grid, across, columns, flat, grid, later, line, transposed
from ntm_probe.engines.fused.simd.products import ADD, SET, multiply
from ntm_probe.engines.fused.simd.vectors import compiled, exactly, inlined, inside, total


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
    multiply(_ends(d, count, index)[0], _ends(now, count, index)[1], matrix(backward, index), SET)


@compiled
def add_weight_gradients(gradient: Matrices, first: Frame, count: int) -> None:
    """For `count` frames that the backward pass has left."""
    for index in range(OUTPUT, len(gradient.table)):
        (inputs, d_outputs), d_weight = _ends(first, count, index), matrix(gradient, index)
        multiply(d_weight, transposed(columns(inputs, 0, d_weight.rows)), d_outputs, ADD)


@compiled
def forward(
    memory: ModuleType, weights: Matrices, batch: Batch, running: np.ndarray, step: int,
    now: Frame, before: Frame, work: Frame,
) -> None:  # fmt: skip
    """Fills `now` for the episodes whose numbers are in `running`."""
    count, layers = len(running), now.controller.rows
    for layer in range(layers):
        for slot, episode in enumerate(running):
            this, last = later(now, slot), later(before, slot)
            if layer == 0 and controller.is_lstm(now):
                this.recurrence[0] = 1
                hook(this, this.recurrence, _edits(batch, episode, step))
                controller.carry(this, last, matrix(weights, INITIAL))
            controller.gather(this, last, layer, row_at(batch.seen, episode, step))
        _project(weights, LAYERS + layer, now, count)
        for slot, episode in enumerate(running):
            controller.activate_layer(later(now, slot), layer, _edits(batch, episode, step))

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
    memory: ModuleType, transposes: Matrices, gradient: Matrices, batch: Batch, running: np.ndarray, step: int,
    now: Frame, before: Frame, d: Frame, work: Frame,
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

    for layer in range(now.controller.rows - 1, -1, -1):
        for slot, episode in enumerate(running):
            controller.activate_layer_back(later(now, slot), later(d, slot), layer, _edits(batch, episode, step))
        _project_back(transposes, LAYERS + layer, now, d, count)
        for slot in range(count):
            controller.gather_back(later(d, slot), layer)
            if layer == 0 and controller.is_lstm(now):
                controller.carry_back(later(now, slot), later(d, slot), matrix(gradient, INITIAL))
