"""The DNC's step for one episode, each equation beside its derivative. `models/memories/dnc.py` is the definition.

Frames are as in `ntm.py`, whose content matching, reading and writing this shares. The floors at 0 only undo rounding,
so the derivatives ignore them. The links, which are most of the work, are in `links.py`.
"""

# mypy: ignore-errors

import numpy as np

from ntm_probe.engines.fused.hooks import Edits, hook, hook_back
from ntm_probe.engines.fused.layout import Fields
from ntm_probe.engines.fused.memories import links, ntm
from ntm_probe.engines.fused.memories.ntm import NORM_FLOOR, readers, writers  # noqa: F401 (for the cache's digest)
from ntm_probe.engines.fused.simd.functions import (
    dot,
    sigmoid,
    sigmoid_back,
    softmax,
    softmax_back,
    softplus,
    tanh,
    tanh_back,
)
from ntm_probe.engines.fused.simd.grids import Frame, flat, rows
from ntm_probe.engines.fused.simd.vectors import at_least, compiled, exactly, filled, is_below, total, wide
from ntm_probe.models.memories.dnc import MODES, DncMemory

BACKWARD, CONTENT, FORWARD = range(len(MODES))
ZERO, ONE = np.int64(0), np.int64(1)  # Given Python's own numbers, Numba would compile a function once for each.

_STATE, _RESIDENT = ("memory", "weights", "usage", "precedence"), ("link", "wear")
_STAGES = ("allocation", "content", "read_forward", "read_backward", "row_scale", "cosine", "order", "left")
_SAVED = ("saved_rows", "saved_columns")
_SCRATCH = ("unerased", "rank", "ties", "by_row")
FIELDS = Fields(
    state=_STATE,
    resident=_RESIDENT,
    stages=(*_STAGES, *_SAVED, "saved_places", "saved_count"),
    controls=("key", "strength", "erase", "add", "free_gate", "allocation_gate", "write_amount", "read_mix"),
    scratch=_SCRATCH,
    padded=(*_STATE, *_RESIDENT, *_STAGES, *_SAVED, *_SCRATCH),
)


def field_shapes(memory: DncMemory) -> dict[str, tuple[int, int]]:
    read_heads, heads, locations = memory.read_heads, memory.read_heads + 1, memory.locations
    controls = {
        "key": (heads, memory.columns),
        "strength": (1, heads),
        **dict.fromkeys(("erase", "add"), (1, memory.columns)),
        "free_gate": (1, read_heads),
        **dict.fromkeys(("allocation_gate", "write_amount"), (1, 1)),
        "read_mix": (read_heads, len(MODES)),
    }
    return {
        **controls,
        **{f"raw_{name}": shape for name, shape in controls.items()},
        "memory": (memory.columns, locations),
        "link": (locations, locations),
        **dict.fromkeys(("weights", "content", "cosine", "by_row"), (heads, locations)),
        **dict.fromkeys(("read_forward", "read_backward"), (read_heads, locations)),
        **dict.fromkeys(_SAVED, (links.MOST_SAVED, locations)),
        "saved_places": (1, links.MOST_SAVED),
        "saved_count": (1, 1),
        "row_scale": (2, locations),  # Before the write, and after it.
        **dict.fromkeys(
            ("usage", "precedence", "wear", "allocation", "order", "left", "unerased", "rank", "ties"), (1, locations)
        ),
    }


@compiled
def activate(now: Frame) -> None:
    for raw, value in (flat(now.raw_key), flat(now.key)), (now.raw_add, now.add):
        for j in exactly(raw.columns):
            value[j] = tanh(raw[j])
    for raw, value in (
        (now.raw_erase, now.erase),
        (now.raw_free_gate, now.free_gate),
        (now.raw_allocation_gate, now.allocation_gate),
        (now.raw_write_amount, now.write_amount),
    ):
        for j in exactly(raw.columns):
            value[j] = sigmoid(raw[j])
    for head in exactly(now.strength.columns):
        now.strength[head] = 1 + softplus(now.raw_strength[head])
    for head in range(now.read_mix.rows):
        softmax(now.read_mix, now.raw_read_mix, head, 1.0, exactly(now.read_mix.columns), 0)


@compiled
def activate_back(now: Frame, d: Frame) -> None:
    for raw, value, d_value in (now.raw_key, now.key, d.key), (now.raw_add, now.add, d.add):
        tanh_back(flat(raw), flat(value), flat(d_value))
    for raw, value, d_value in (
        (now.raw_erase, now.erase, d.erase),
        (now.raw_free_gate, now.free_gate, d.free_gate),
        (now.raw_allocation_gate, now.allocation_gate, d.allocation_gate),
        (now.raw_write_amount, now.write_amount, d.write_amount),
    ):
        sigmoid_back(raw, value, d_value)
    for head in exactly(now.strength.columns):
        now.raw_strength[head] = d.strength[head] * sigmoid(now.raw_strength[head])
    for head in range(now.read_mix.rows):
        softmax_back(now.raw_read_mix, d.read_mix, now.read_mix, head, exactly(now.read_mix.columns), 0)


@compiled
def update_usage(now: Frame, before: Frame) -> None:
    old, written, was_read, gate = before.usage, writers(before), readers(before), now.free_gate
    for i in wide(old.columns):
        usage = old[i] + written[i] * (1 - old[i])
        for head in range(was_read.rows):
            usage *= at_least(1 - gate[head] * was_read[head, i], 0)
        now.usage[i] = usage


@compiled
def update_usage_back(now: Frame, before: Frame, d: Frame) -> None:
    """From here on, `d.usage` and the write head's `d.weights` are the gradients of the last step's."""
    old, written, was_read, gate = before.usage, writers(before), readers(before), now.free_gate
    d_usage, d_written, d_was_read = d.usage, writers(d), readers(d)
    locations = wide(old.columns)
    for head in range(was_read.rows):
        d_gate = filled(locations, 0)
        for i in locations:
            d_kept = d_usage[i] * (old[i] + written[i] * (1 - old[i]))
            for other in range(was_read.rows):
                if other != head:
                    d_kept *= 1 - gate[other] * was_read[other, i]
            d_gate -= d_kept * was_read[head, i]
            d_was_read[head, i] -= d_kept * gate[head]
        d.free_gate[head] = total(d_gate)
    for i in locations:
        d_unfreed = d_usage[i]
        for head in range(was_read.rows):
            d_unfreed *= 1 - gate[head] * was_read[head, i]
        d_usage[i], d_written[i] = d_unfreed * (1 - written[i]), d_unfreed * (1 - old[i])


@compiled
def sort_by_usage(now: Frame, work: Frame) -> None:
    """Fills `order`. A row's rank is the number of rows with less usage: to count them needs no branch."""
    usage, order, rank, ties = now.usage, now.order, work.rank, work.ties
    locations, whole = wide(usage.columns), usage.columns - usage.columns % 4
    for i in locations:
        own, lower = usage[i], filled(locations, 0)
        for other in range(0, whole, 4):  # Four at a time, so that each addition need not wait for the last.
            pair = is_below(usage[other], own) + is_below(usage[other + 1], own)
            lower += pair + (is_below(usage[other + 2], own) + is_below(usage[other + 3], own))
        for other in range(whole, usage.columns):
            lower += is_below(usage[other], own)
        rank[i], ties[i] = lower, 0
    for location in range(usage.columns):
        first = int(rank[location])
        order[first + int(ties[first])] = location
        ties[first] += np.float32(1)


@compiled
def allocate(now: Frame) -> None:
    """`left` is the weight that is left at each place in the order: the product of the usages before it."""
    usage, order, left, allocation, product = now.usage, now.order, now.left, now.allocation, np.float32(1)
    for place in range(usage.columns):
        location = int(order[place])
        left[place], allocation[location] = product, (np.float32(1) - usage[location]) * product
        product *= usage[location]


@compiled
def allocate_back(now: Frame, d: Frame) -> None:
    """It retraces the product, and so never divides by a usage."""
    usage, order, left, d_allocation, d_usage = now.usage, now.order, now.left, d.allocation, d.usage
    d_product = np.float32(0)
    for place in range(usage.columns - 1, -1, -1):
        location = int(order[place])
        d_usage[location] += (d_product - d_allocation[location]) * left[place]
        d_product = d_product * usage[location] + d_allocation[location] * (np.float32(1) - usage[location])


@compiled
def place_write(now: Frame) -> None:
    weights, allocation, content = writers(now), now.allocation, rows(now.content, now.read_mix.rows, 1)
    gate, amount = now.allocation_gate[0], now.write_amount[0]
    for i in wide(weights.columns):
        weights[i] = amount * (gate * allocation[i] + (1 - gate) * content[i])


@compiled
def place_write_back(now: Frame, d: Frame) -> None:
    allocation, content = now.allocation, rows(now.content, now.read_mix.rows, 1)
    d_weights, d_allocation, d_content = writers(d), d.allocation, rows(d.content, now.read_mix.rows, 1)
    gate, amount, locations = now.allocation_gate[0], now.write_amount[0], wide(content.columns)
    by_allocation, by_content = dot(d_weights, 0, allocation, 0, locations), dot(d_weights, 0, content, 0, locations)
    d.allocation_gate[0] = amount * (by_allocation - by_content)
    d.write_amount[0] = gate * by_allocation + (1 - gate) * by_content
    for i in locations:
        d_allocation[i], d_content[i] = amount * gate * d_weights[i], amount * (1 - gate) * d_weights[i]


@compiled
def place_read(now: Frame) -> None:
    weights, mix, backward, content, forward = (
        now.weights,
        now.read_mix,
        now.read_backward,
        now.content,
        now.read_forward,
    )
    for head in range(mix.rows):
        for i in wide(weights.columns):
            linked = mix[head, BACKWARD] * backward[head, i] + mix[head, FORWARD] * forward[head, i]
            weights[head, i] = linked + mix[head, CONTENT] * content[head, i]


@compiled
def place_read_back(now: Frame, d: Frame) -> None:
    """From here on, the read heads' `d.weights` gather the gradient of the last step's."""
    mix, d_weights, locations = now.read_mix, d.weights, wide(now.weights.columns)
    modes = (now.read_backward, d.read_backward), (now.content, d.content), (now.read_forward, d.read_forward)
    for head in range(mix.rows):
        for mode, (weights, d_mode) in enumerate(modes):
            d.read_mix[head, mode] = dot(d_weights, head, weights, head, locations)
            for i in locations:
                d_mode[head, i] = mix[head, mode] * d_weights[head, i]
        for i in locations:
            d_weights[head, i] = 0


@compiled
def forward(now: Frame, before: Frame, work: Frame, edits: Edits) -> None:
    """It writes first, and then reads the new memory."""
    read_heads = now.read_mix.rows
    activate(now)
    hook(now, now.controls, edits)
    update_usage(now, before)
    hook(now, now.usage, edits)
    sort_by_usage(now, work)
    allocate(now)
    hook(now, now.allocation, edits)
    ntm.match_content(now, before.memory, rows(now.row_scale, 0, 1), read_heads, ONE)
    hook(now, rows(now.content, read_heads, 1), edits)
    place_write(now)
    hook(now, writers(now), edits)
    ntm.write(now, before)
    hook(now, now.memory, edits)
    links.forward(now, before, work, edits)
    ntm.match_content(now, now.memory, rows(now.row_scale, 1, 1), ZERO, read_heads)
    hook(now, rows(now.content, 0, read_heads), edits)
    place_read(now)
    hook(now, readers(now), edits)
    ntm.read(now, now)
    hook(now, now.read_vector, edits)


@compiled
def backward(now: Frame, before: Frame, d: Frame, work: Frame, edits: Edits) -> None:
    read_heads = now.read_mix.rows
    hook_back(now, d, now.read_vector, edits)
    ntm.read_back(now, now, d)
    hook_back(now, d, readers(now), edits)
    place_read_back(now, d)
    hook_back(now, d, rows(now.content, 0, read_heads), edits)
    ntm.match_content_back(now, d, now.memory, rows(now.row_scale, 1, 1), ZERO, read_heads)
    links.backward(now, before, d, work, edits)
    hook_back(now, d, now.memory, edits)
    ntm.write_back(now, before, d, work)
    hook_back(now, d, writers(now), edits)
    place_write_back(now, d)
    hook_back(now, d, rows(now.content, read_heads, 1), edits)
    ntm.match_content_back(now, d, before.memory, rows(now.row_scale, 0, 1), read_heads, ONE)
    hook_back(now, d, now.allocation, edits)
    allocate_back(now, d)
    hook_back(now, d, now.usage, edits)
    update_usage_back(now, before, d)
    hook_back(now, d, now.controls, edits)
    activate_back(now, d)
