"""The controller between its matrix products, for one step of one episode. `models/layers.py` is the definition.

A product's input is gathered into one row that ends in 1, which meets the bias. On the way back, each product's output
is overwritten by its gradient, so that the tape ends up holding both factors of the weights' gradient.
"""

# mypy: ignore-errors

from ntm_probe.engines.fused.hooks import Edits, hook, hook_back
from ntm_probe.engines.fused.simd.functions import clear, put, put_back, sigmoid, tanh
from ntm_probe.engines.fused.simd.grids import Frame, Grid, flat, grid, rows
from ntm_probe.engines.fused.simd.vectors import compiled, exactly, inlined

INPUT, FORGET, OUTPUT, CANDIDATE = range(4)  # The rows of a layer's gates.


@inlined
def is_lstm(now: Frame) -> bool:
    return now.controller_cell.rows > 0


@compiled
def carry(now: Frame, before: Frame, initial: Grid) -> None:
    """The state as it enters the step. In an LSTM, each grid holds the hidden values and then the cells."""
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
    """[gate, unit]: the input, forget and output gates, and the candidate; or a feedforward layer's one row."""
    units = now.controller.columns
    return grid(rows(now.layer_output, layer, 1).address, now.layer_output.columns // units, units, units, 1)


@compiled
def activate_layer(now: Frame, layer: int, edits: Edits) -> None:
    gates, hidden, cell, carried = _gates(now, layer), now.controller, now.controller_cell, now.carried
    if not is_lstm(now):
        for j in exactly(hidden.columns):
            hidden[layer, j] = tanh(gates[j])
        return
    for j in exactly(hidden.columns):
        gates[INPUT, j], gates[FORGET, j], gates[OUTPUT, j], gates[CANDIDATE, j] = (
            sigmoid(gates[INPUT, j]),
            sigmoid(gates[FORGET, j]),
            sigmoid(gates[OUTPUT, j]),
            tanh(gates[CANDIDATE, j]),
        )
    hook(now, gates, edits)
    for j in exactly(hidden.columns):
        cell[layer, j] = gates[FORGET, j] * carried[hidden.rows + layer, j] + gates[INPUT, j] * gates[CANDIDATE, j]
    for j in exactly(hidden.columns):
        hidden[layer, j] = gates[OUTPUT, j] * tanh(cell[layer, j])


@compiled
def activate_layer_back(now: Frame, d: Frame, layer: int, edits: Edits) -> None:
    gates, hidden, cell, carried = _gates(now, layer), now.controller, now.controller_cell, now.carried
    d_gates, d_hidden, d_cell = _gates(d, layer), d.controller, d.controller_cell
    if not is_lstm(now):
        for j in exactly(hidden.columns):
            gates[j] = d_hidden[layer, j] * (1 - hidden[layer, j] * hidden[layer, j])
        return
    for j in exactly(hidden.columns):
        squashed = tanh(cell[layer, j])
        d_new = d_cell[layer, j] + d_hidden[layer, j] * gates[OUTPUT, j] * (1 - squashed * squashed)
        d_gates[INPUT, j], d_gates[FORGET, j], d_gates[OUTPUT, j], d_gates[CANDIDATE, j], d_cell[layer, j] = (
            d_new * gates[CANDIDATE, j],
            d_new * carried[hidden.rows + layer, j],
            d_hidden[layer, j] * squashed,
            d_new * gates[INPUT, j],
            d_new * gates[FORGET, j],
        )
    hook_back(now, d, gates, edits)
    for j in exactly(hidden.columns):
        for gate in range(CANDIDATE):
            gates[gate, j] = d_gates[gate, j] * gates[gate, j] * (1 - gates[gate, j])
        gates[CANDIDATE, j] = d_gates[CANDIDATE, j] * (1 - gates[CANDIDATE, j] * gates[CANDIDATE, j])
