"""Eq. 2 to 9 for one step of one episode, each beside its derivative. `models/memories/ntm.py` is the definition.

`now` and `before` are the frames of this step and the last, `d` holds the gradient of each of their fields, and `work`
is scratch. Read heads come first in each field, then write heads. Memory lies [column, location], so every inner loop
runs over locations. Their padding is 0 in every field. The first location also stands for any `unseen` ones: see
`windows.py`.
"""

# mypy: ignore-errors

import math

import numpy as np

from ntm_probe.engines.fused.hooks import Edits, hook, hook_back
from ntm_probe.engines.fused.layout import Fields, round_up
from ntm_probe.engines.fused.simd.functions import (
    dot,
    log,
    sigmoid,
    sigmoid_back,
    softmax,
    softmax_back,
    softplus,
    tanh,
    tanh_back,
)
from ntm_probe.engines.fused.simd.grids import Frame, Grid, columns, flat, rows, transposed
from ntm_probe.engines.fused.simd.products import ADD, SET, dots, multiply
from ntm_probe.engines.fused.simd.vectors import WIDE, compiled, exactly, filled, inlined, inside, sqrt, total, wide
from ntm_probe.models.memories.ntm import NORM_FLOOR, STAGES, WEIGHT_FLOOR, NtmMemory

FIELDS = Fields(
    state=("memory", "weights"),
    stages=("content", "gated", "shifted", "row_scale", "cosine", "logarithm"),
    controls=("key", "strength", "gate", "shift", "sharpness", "erase", "add"),
    scratch=("unerased", "ring"),
    padded=("memory", *STAGES, "row_scale", "cosine", "logarithm", "unerased"),
)


def field_shapes(memory: NtmMemory) -> dict[str, tuple[int, int]]:
    heads, writers, offsets = memory.read_heads + memory.write_heads, memory.write_heads, 2 * memory.max_shift + 1
    controls = {
        "key": (heads, memory.columns),
        **dict.fromkeys(("strength", "gate", "sharpness"), (1, heads)),
        "shift": (heads, offsets),
        **dict.fromkeys(("erase", "add"), (writers, memory.columns)),
    }
    return {
        **controls,
        **{f"raw_{name}": shape for name, shape in controls.items()},
        "raw_shift": (heads, 1 if memory.shift_form == "scalar" else offsets),
        "memory": (memory.columns, memory.locations),
        **dict.fromkeys((*STAGES, "cosine", "logarithm"), (heads, memory.locations)),
        "row_scale": (1, memory.locations),
        "unerased": (writers, memory.locations),
        "ring": (1, round_up(memory.locations, WIDE) + offsets),
    }


@inlined
def _has_scalar_shift(now: Frame) -> bool:
    return now.raw_shift.columns < now.shift.columns


@compiled
def activate(now: Frame) -> None:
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
            softmax(shift, raw, head, 1.0, exactly(shift.columns), 0)


@compiled
def activate_back(now: Frame, d: Frame) -> None:
    for raw, value, d_value in (now.raw_key, now.key, d.key), (now.raw_add, now.add, d.add):
        tanh_back(flat(raw), flat(value), flat(d_value))
    for raw, value, d_value in (now.raw_gate, now.gate, d.gate), (now.raw_erase, now.erase, d.erase):
        sigmoid_back(flat(raw), flat(value), flat(d_value))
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
            softmax_back(raw, d_shift, shift, head, exactly(shift.columns), 0)


@compiled
def match_content(now: Frame, memory: Grid, row_scale: Grid, first: int, count: int) -> None:
    """Eq. 5 and 6, for `count` heads from the `first`."""
    key, strength, cosine, content = _matching(now, first, count)
    locations = wide(memory.columns)
    for i in locations:
        squares = filled(locations, NORM_FLOOR)
        for column in range(memory.rows):
            squares += memory[column, i] * memory[column, i]
        row_scale[i] = 1 / sqrt(squares)
    multiply(cosine, key, memory, SET)
    for head in range(key.rows):
        key_scale = _key_scale(key, head)
        for i in locations:
            cosine[head, i] *= key_scale * row_scale[i]
        softmax(content, cosine, head, strength[head], locations, now.unseen.columns)


@compiled
def match_content_back(now: Frame, d: Frame, memory: Grid, row_scale: Grid, first: int, count: int) -> None:
    key, strengths, cosine, content = _matching(now, first, count)
    d_memory, (d_key, d_strength, d_dot, d_content) = d.memory, _matching(d, first, count)
    pull = d.row_scale  # A row's norm adds pull · row to its gradient.
    locations = wide(memory.columns)
    for i in locations:
        pull[i] = 0
    for head in range(key.rows):
        softmax_back(d_dot, d_content, content, head, locations, now.unseen.columns)
        d_strength[head] = dot(d_dot, head, cosine, head, locations)
        strength, key_scale = strengths[head], _key_scale(key, head)
        for i in locations:
            scaled = d_dot[head, i] * strength * row_scale[i]
            pull[i] -= scaled * cosine[head, i] * row_scale[i]
            d_dot[head, i] = scaled * key_scale
    dots(d_key, d_dot, memory)
    for head in range(key.rows):
        key_scale = _key_scale(key, head)
        key_pull = d_strength[head] * strengths[head] * key_scale * key_scale
        for j in exactly(key.columns):
            d_key[head, j] -= key_pull * key[head, j]
    multiply(d_memory, transposed(key), d_dot, ADD)
    for i in locations:
        pulled = pull[i]
        for column in range(memory.rows):
            d_memory[column, i] += pulled * memory[column, i]


@inlined
def _matching(step: Frame, first: int, count: int) -> tuple[Grid, Grid, Grid, Grid]:
    key, strength = rows(step.key, first, count), columns(step.strength, first, count)
    return key, strength, rows(step.cosine, first, count), rows(step.content, first, count)


@inlined
def _key_scale(key: Grid, head: int) -> float:
    return np.float32(1) / np.sqrt(dot(key, head, key, head, exactly(key.columns)) + np.float32(NORM_FLOOR))


@compiled
def interpolate(now: Frame, before: Frame) -> None:
    """Eq. 7."""
    content, previous, gated = now.content, before.weights, now.gated
    for head in range(gated.rows):
        gate = now.gate[head]
        for i in wide(gated.columns):
            gated[head, i] = gate * content[head, i] + (1 - gate) * previous[head, i]


@compiled
def interpolate_back(now: Frame, before: Frame, d: Frame) -> None:
    """From here on, `d.weights` is the gradient of the last step's weightings."""
    content, previous, d_gated, d_content, d_previous = now.content, before.weights, d.gated, d.content, d.weights
    locations = wide(content.columns)
    for head in range(content.rows):
        gate, d_gate = now.gate[head], filled(locations, 0)
        for i in locations:
            d_gate += d_gated[head, i] * (content[head, i] - previous[head, i])
            d_content[head, i], d_previous[head, i] = gate * d_gated[head, i], (1 - gate) * d_gated[head, i]
        d.gate[head] = total(d_gate)


@inlined
def _wrap(ring: Grid, weighting: Grid, reach: int) -> None:
    """Copies a weighting with `reach` locations from its other end on each side, so that shifts need no modulo."""
    for i in wide(weighting.columns):
        columns(ring, reach, weighting.columns)[i] = weighting[i]
    for i in range(reach):
        ring[i], ring[reach + weighting.columns + i] = weighting[weighting.columns - reach + i], weighting[i]


@compiled
def rotate(now: Frame, work: Frame) -> None:
    """Eq. 8."""
    shift, shifted, ring = now.shift, now.shifted, work.ring
    locations = wide(shifted.columns)
    for head in range(shift.rows):
        _wrap(ring, rows(now.gated, head, 1), shift.columns // 2)
        for i in locations:
            moved = filled(locations, 0)
            for offset in range(shift.columns):
                moved += shift[head, offset] * columns(ring, shift.columns - 1 - offset, shifted.columns)[i]
            shifted[head, i] = inside(i, moved, 0)


@compiled
def rotate_back(now: Frame, d: Frame, work: Frame) -> None:
    shift, gated, d_gated, ring = now.shift, now.gated, d.gated, work.ring
    locations = wide(gated.columns)
    for head in range(shift.rows):
        _wrap(ring, rows(d.shifted, head, 1), shift.columns // 2)
        for offset in range(shift.columns):
            d.shift[head, offset] = dot(columns(ring, offset, gated.columns), 0, gated, head, locations)
        for i in locations:
            moved = filled(locations, 0)
            for offset in range(shift.columns):
                moved += shift[head, offset] * columns(ring, offset, gated.columns)[i]
            d_gated[head, i] = inside(i, moved, 0)


@compiled
def sharpen(now: Frame) -> None:
    """Eq. 9."""
    shifted, logarithm = now.shifted, now.logarithm
    locations = wide(shifted.columns)
    for head in range(shifted.rows):
        for i in locations:
            logarithm[head, i] = log(shifted[head, i] + WEIGHT_FLOOR)
    for head in range(shifted.rows):
        softmax(now.weights, logarithm, head, now.sharpness[head], locations, now.unseen.columns)


@compiled
def sharpen_back(now: Frame, d: Frame) -> None:
    shifted, d_shifted = now.shifted, d.shifted
    locations = wide(shifted.columns)
    for head in range(shifted.rows):
        softmax_back(d_shifted, d.weights, now.weights, head, locations, now.unseen.columns)
        d.sharpness[head] = dot(d_shifted, head, now.logarithm, head, locations)
        sharpness = now.sharpness[head]
        for i in locations:
            d_shifted[head, i] *= sharpness / (shifted[head, i] + WEIGHT_FLOOR)


@inlined
def readers(step: Frame) -> Grid:
    return rows(step.weights, 0, step.read_vector.rows)


@inlined
def writers(step: Frame) -> Grid:
    return rows(step.weights, step.read_vector.rows, step.add.rows)


@compiled
def read(now: Frame, before: Frame) -> None:
    """Eq. 2."""
    vector, weights, memory, unseen = now.read_vector, readers(now), before.memory, np.float32(now.unseen.columns)
    dots(vector, weights, memory)
    for head in range(weights.rows if unseen else 0):
        for column in range(memory.rows):
            vector[head, column] += unseen * weights[head, 0] * memory[column, 0]


@compiled
def read_back(now: Frame, before: Frame, d: Frame) -> None:
    weights, memory, unseen = readers(now), before.memory, np.float32(now.unseen.columns)
    d_vector, d_weights, d_memory = d.read_vector, readers(d), d.memory
    multiply(d_weights, d_vector, memory, ADD)
    multiply(d_memory, transposed(d_vector), weights, ADD)
    for head in range(weights.rows if unseen else 0):
        weight, d_weight = unseen * weights[head, 0], np.float32(0)
        for column in range(memory.rows):
            d_weight += d_vector[head, column] * memory[column, 0]
            d_memory[column, 0] += weight * d_vector[head, column]
        d_weights[head, 0] += unseen * d_weight


@compiled
def write(now: Frame, before: Frame) -> None:
    """Eq. 3 and 4."""
    old, new, weights, erase, add = before.memory, now.memory, writers(now), now.erase, now.add
    locations = wide(old.columns)
    for column in range(old.rows):
        for i in locations:
            kept, added = old[column, i], filled(locations, 0)
            for head in range(weights.rows):
                kept *= 1 - weights[head, i] * erase[head, column]
                added += weights[head, i] * add[head, column]
            new[column, i] = kept + added


@compiled
def write_back(now: Frame, before: Frame, d: Frame, work: Frame) -> None:
    """From here on, `d.memory` is the gradient of the memory before the write."""
    old, weights, erase, d_memory, d_weights = before.memory, writers(now), now.erase, d.memory, writers(d)
    locations = wide(old.columns)
    dots(d.add, weights, d_memory)
    multiply(d_weights, now.add, d_memory, ADD)
    for column in range(old.rows):
        kept = rows(old, column, 1)
        for head in range(weights.rows - 1):  # What each later head finds when it comes to erase.
            erased, found = erase[head, column], rows(work.unerased, head, 1)
            for i in locations:
                found[i] = kept[i] * (1 - weights[head, i] * erased)
            kept = found
        for head in range(weights.rows - 1, -1, -1):
            found = rows(work.unerased, head - 1, 1) if head else rows(old, column, 1)
            erased, d_erased = erase[head, column], filled(locations, 0)
            for i in locations:
                d_kept, weight = d_memory[column, i], weights[head, i]
                d_factor = d_kept * found[i]
                d_erased -= d_factor * weight
                d_weights[head, i] -= d_factor * erased
                d_memory[column, i] = d_kept * (1 - weight * erased)
            d.erase[head, column] = total(d_erased)


@compiled
def forward(now: Frame, before: Frame, work: Frame, edits: Edits) -> None:
    """Every head addresses the memory as the last step left it. Then read heads read it, and write heads write."""
    activate(now)
    hook(now, now.controls, edits)
    match_content(now, before.memory, now.row_scale, 0, now.key.rows)
    hook(now, now.content, edits)
    interpolate(now, before)
    hook(now, now.gated, edits)
    rotate(now, work)
    hook(now, now.shifted, edits)
    sharpen(now)
    hook(now, now.weights, edits)
    read(now, before)
    hook(now, now.read_vector, edits)
    write(now, before)
    hook(now, now.memory, edits)


@compiled
def backward(now: Frame, before: Frame, d: Frame, work: Frame, edits: Edits) -> None:
    hook_back(now, d, now.memory, edits)
    write_back(now, before, d, work)
    hook_back(now, d, now.read_vector, edits)
    read_back(now, before, d)
    hook_back(now, d, now.weights, edits)
    sharpen_back(now, d)
    hook_back(now, d, now.shifted, edits)
    rotate_back(now, d, work)
    hook_back(now, d, now.gated, edits)
    interpolate_back(now, before, d)
    hook_back(now, d, now.content, edits)
    match_content_back(now, d, before.memory, now.row_scale, 0, now.key.rows)
    hook_back(now, d, now.controls, edits)
    activate_back(now, d)
