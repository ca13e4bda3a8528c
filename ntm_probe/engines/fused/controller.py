"""The controller between its matrix products, for one step of one episode. `models/network.py` is the definition.

A product's input is gathered into one row that ends in 1, which meets the bias. On the way back, each product's output
is overwritten by its gradient, so that the tape ends up holding both factors of the weights' gradient.
"""

# mypy: ignore-errors

import math

import numpy as np

from ntm_probe.engines.fused.functions import clear, put, put_back, sigmoid, softmax, softmax_back, softplus, tanh
from ntm_probe.engines.fused.grids import Frame, Grid, flat, grid, rows
from ntm_probe.engines.fused.vectors import compiled, exactly, inlined


@inlined
def is_lstm(now: Frame) -> bool:
    return now.controller_cell.rows > 0


@compiled
def carry(now: Frame, before: Frame, initial: Grid) -> None:
    """The LSTM's state as it enters the step. Each grid holds the hidden values, then the cells."""
    share, carried, last = now.recurrence[0], flat(now.carried), flat(before.own_state)
    for j in exactly(carried.columns):
        carried[j] = share * last[j] + (1 - share) * initial[j]


@compiled
def carry_back(now: Frame, d: Frame, d_initial: Grid) -> None:
    share, d_last = now.recurrence[0], flat(d.own_state)
    if share != 1:
        for j in exactly(d_last.columns):
            d_initial[j] += (1 - share) * d_last[j]
            d_last[j] *= share


@compiled
def gather(now: Frame, before: Frame, layer: int, seen: Grid) -> None:
    """A layer's input: the last reads, its own state, the layer below, and the task's input."""
    inputs = rows(now.layer_input, layer, 1)
    end = put(inputs, 0, flat(before.read_vector))
    if is_lstm(now):
        end = put(inputs, end, rows(now.carried, layer, 1))
    if layer:
        end = put(inputs, end, rows(now.controller, layer - 1, 1))
    inputs[put(inputs, end, seen)] = 1


@compiled
def gather_back(d: Frame, layer: int) -> None:
    """From here on, this layer's row of `d.controller` is the gradient of the state that entered the step."""
    d_inputs, d_own = rows(d.layer_input, layer, 1), rows(d.controller, layer, 1)
    end = put_back(d_inputs, 0, flat(d.read_vector))
    clear(d_own)
    if is_lstm(d):
        end = put_back(d_inputs, end, d_own)
    if layer:
        put_back(d_inputs, end, rows(d.controller, layer - 1, 1))


@inlined
def _gates(now: Frame, layer: int) -> Grid:
    """[gate, unit]: admit, forget, reveal and candidate; or a feedforward layer's one row."""
    units = now.controller.columns
    return grid(rows(now.layer_output, layer, 1).address, now.layer_output.columns // units, units, units, 1)


@compiled
def activate_layer(now: Frame, layer: int) -> None:
    gates, hidden, cell, carried = _gates(now, layer), now.controller, now.controller_cell, now.carried
    if not is_lstm(now):
        for j in exactly(hidden.columns):
            hidden[layer, j] = tanh(gates[j])
        return
    for j in exactly(hidden.columns):
        admit, forget, reveal, candidate = (
            sigmoid(gates[0, j]),
            sigmoid(gates[1, j]),
            sigmoid(gates[2, j]),
            tanh(gates[3, j]),
        )
        gates[0, j], gates[1, j], gates[2, j], gates[3, j] = admit, forget, reveal, candidate
        cell[layer, j] = forget * carried[hidden.rows + layer, j] + admit * candidate
    for j in exactly(hidden.columns):
        hidden[layer, j] = gates[2, j] * tanh(cell[layer, j])


@compiled
def activate_layer_back(now: Frame, d: Frame, layer: int) -> None:
    gates, hidden, cell, carried = _gates(now, layer), now.controller, now.controller_cell, now.carried
    d_hidden, d_cell = d.controller, d.controller_cell
    if not is_lstm(now):
        for j in exactly(hidden.columns):
            gates[j] = d_hidden[layer, j] * (1 - hidden[layer, j] * hidden[layer, j])
        return
    for j in exactly(hidden.columns):
        admit, forget, reveal, candidate = gates[0, j], gates[1, j], gates[2, j], gates[3, j]
        squashed = tanh(cell[layer, j])
        d_new = d_cell[layer, j] + d_hidden[layer, j] * reveal * (1 - squashed * squashed)
        gates[0, j] = d_new * candidate * admit * (1 - admit)
        gates[1, j] = d_new * carried[hidden.rows + layer, j] * forget * (1 - forget)
        gates[2, j] = d_hidden[layer, j] * squashed * reveal * (1 - reveal)
        gates[3, j] = d_new * admit * (1 - candidate * candidate)
        d_cell[layer, j] = d_new * forget


@inlined
def _has_scalar_shift(now: Frame) -> bool:
    return now.raw_shift.columns < now.shift.columns


@compiled
def activate_heads(now: Frame) -> None:
    for raw, value in (flat(now.raw_key), flat(now.key)), (flat(now.raw_add), flat(now.add)):
        for j in exactly(raw.columns):
            value[j] = tanh(raw[j])
    for raw, value in (now.raw_gate, now.gate), (flat(now.raw_erase), flat(now.erase)):
        for j in exactly(raw.columns):
            value[j] = sigmoid(raw[j])
    for head in exactly(now.strength.columns):
        now.strength[head], now.sharpness[head] = (
            softplus(now.raw_strength[head]),
            1 + softplus(now.raw_sharpness[head]),
        )
    raw, shift, reach = now.raw_shift, now.shift, now.shift.columns // 2
    for head in range(shift.rows):
        if _has_scalar_shift(now):
            amount = reach * math.tanh(raw[head, 0])
            for index in range(shift.columns):
                shift[head, index] = max(1 - abs(amount - (index - reach)), 0)
        else:
            softmax(shift, raw, head, 1.0, exactly(shift.columns))


@compiled
def activate_heads_back(now: Frame, d: Frame) -> None:
    for raw, value, d_value in (now.raw_key, now.key, d.key), (now.raw_add, now.add, d.add):
        for j in exactly(flat(raw).columns):
            raw[j] = d_value[j] * (1 - value[j] * value[j])
    for raw, value, d_value in (now.raw_gate, now.gate, d.gate), (now.raw_erase, now.erase, d.erase):
        for j in exactly(flat(raw).columns):
            raw[j] = d_value[j] * value[j] * (1 - value[j])
    for raw, d_value in (now.raw_strength, d.strength), (now.raw_sharpness, d.sharpness):
        for j in exactly(raw.columns):
            raw[j] = d_value[j] * sigmoid(raw[j])
    raw, shift, d_shift, reach = now.raw_shift, now.shift, d.shift, now.shift.columns // 2
    for head in range(shift.rows):
        if _has_scalar_shift(now):
            squashed, d_amount = math.tanh(raw[head, 0]), 0.0
            for index in range(shift.columns):
                if shift[head, index] > 0:
                    d_amount += d_shift[head, index] * np.sign(index - reach - reach * squashed)
            raw[head, 0] = d_amount * reach * (1 - squashed * squashed)
        else:
            softmax_back(raw, d_shift, shift, head, exactly(shift.columns))
