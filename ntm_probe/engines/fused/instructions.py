"""The instructions of a `Transcript` for one episode, each beside its derivative. `steps.py` does the linear maps.

Every instruction writes to places of its own, so all values are still there for the backward pass.
"""

# mypy: ignore-errors

import numpy as np

from ntm_probe.engines.fused.simd.functions import clear, put, put_back, sigmoid, tanh
from ntm_probe.engines.fused.simd.grids import Frame, Grid, columns, flat
from ntm_probe.engines.fused.simd.vectors import at_least, compiled, exactly, inlined, is_below
from ntm_probe.engines.fused.transcript import Kind


@inlined
def _operands(step: Frame, instruction: np.record) -> tuple[Grid, Grid, Grid]:
    values, length = step.values, instruction.length
    first, second = columns(values, instruction.first, length), columns(values, instruction.second, length)
    return columns(values, instruction.out, length), first, second


@inlined
def _new_state(step: Frame) -> Grid:
    return columns(step.values, step.values.columns - step.own_state.columns, step.own_state.columns)


@compiled
def begin(now: Frame, before: Frame, seen: Grid) -> None:
    end = put(now.values, 0, flat(before.read_vector))
    put(now.values, put(now.values, end, flat(now.carried)), seen)


@compiled
def begin_back(d: Frame) -> None:
    """From here on, `d.own_state` is the gradient of the state that entered the step."""
    clear(d.own_state)
    put_back(d.values, put_back(d.values, 0, flat(d.read_vector)), d.own_state)


@compiled
def finish(now: Frame) -> None:
    put(now.own_state, 0, _new_state(now))


@compiled
def finish_back(d: Frame) -> None:
    clear(d.values)
    put(_new_state(d), 0, d.own_state)


@compiled
def follow(now: Frame, instruction: np.record) -> None:
    (out, first, second), kind, scale = _operands(now, instruction), instruction.kind, instruction.scale
    for j in exactly(out.columns):
        value = first[j]
        if kind == Kind.AFFINE:
            value = value * scale + instruction.offset
        elif kind == Kind.ADD:
            value += second[j] * scale
        elif kind == Kind.MULTIPLY:
            value *= second[j]
        elif kind == Kind.SIGMOID:
            value = sigmoid(value)
        elif kind == Kind.TANH:
            value = tanh(value)
        else:
            value = at_least(value, 0)
        out[j] = value


@compiled
def follow_back(now: Frame, d: Frame, instruction: np.record) -> None:
    (out, first, second), kind, scale = _operands(now, instruction), instruction.kind, instruction.scale
    d_out, d_first, d_second = _operands(d, instruction)
    for j in exactly(out.columns):
        d_value, value = d_out[j], out[j]
        if kind == Kind.AFFINE:
            d_value *= scale
        elif kind == Kind.ADD:
            d_second[j] += d_value * scale
        elif kind == Kind.MULTIPLY:
            d_second[j] += d_value * first[j]
            d_value *= second[j]
        elif kind == Kind.SIGMOID:
            d_value *= value * (1 - value)
        elif kind == Kind.TANH:
            d_value *= 1 - value * value
        else:
            d_value *= is_below(0, value)
        d_first[j] += d_value
