"""Leaving out the rows of an NTM's memory that are still alike. Early in an episode, that is most of them.

If all rows start alike and the heads start on location 0, then only a shift can tell rows apart. After t steps, those
more than t shifts from the start still have one value in every field. So a step needs only a *window* round the start,
wide enough that its first location is such a row. That one also stands for all the `unseen` rows outside: it counts
that many more times in a sum over locations, and its gradient is the sum of theirs. Nothing is approximated.

The start is moved to the middle of the memory, so that a window is one span of each row. A window is then just another
table of where the fields lie, and the step's equations take it for a small memory.
"""

# mypy: ignore-errors

from typing import NamedTuple

import numpy as np

from ntm_probe.engines.fused.layout import Layout
from ntm_probe.engines.fused.memories import reach_of
from ntm_probe.engines.fused.simd.grids import BYTES, Frame, Grid, frame
from ntm_probe.engines.fused.simd.vectors import WIDE, compiled, inlined
from ntm_probe.models.hooks import Values
from ntm_probe.models.machine import Machine

GROWTH = WIDE // 2  # Locations on each side, so that a window is a whole number of vectors.


class Windows(NamedTuple):
    tables: np.ndarray  # [window, field, 4], from the narrowest to the whole memory
    chosen: np.ndarray  # [step]: its window


def whole(layout: Layout, steps: int) -> Windows:
    """No row is left out."""
    return Windows(layout.table[None], np.zeros(steps, np.int64))


def narrowest(model: Machine, layout: Layout, steps: int, state: Values) -> tuple[Windows, Values]:
    """The windows for a run from the initial `state` with no edits, and that state with its start in their middle."""
    reach = reach_of(model.memory)
    if reach is None or not _rows_start_alike(model, state):
        return whole(layout, steps), state
    locations = model.memory.locations
    middle = locations // WIDE * GROWTH
    chosen = np.minimum(np.arange(1, steps + 1) * reach // GROWTH, middle // GROWTH)
    radii = GROWTH * np.arange(1, min(chosen[-1] + 1, middle // GROWTH) + 1)
    tables = [layout.window(middle - radius, 2 * radius) for radius in radii]
    moved = {name: state[name].roll(middle, -1) for name in model.heads.values()}
    return Windows(np.stack([*tables, layout.table]), chosen), state | moved


def _rows_start_alike(model: Machine, state: Values) -> bool:
    """What is learned needs a gradient for each location, even while its rows are equal."""
    heads, memory = model.heads.values(), state["memory"][0]
    is_learned = any(name.endswith(("initial_memory", *heads)) for name, _ in model.named_parameters())
    return (
        not is_learned and bool((memory == memory[0]).all()) and not any(state[name][0, :, 1:].any() for name in heads)
    )


@inlined
def seen_at(step: int, windows: Windows, frames: Frame) -> Frame:
    """The same frames, through that step's window."""
    table = np.int64(windows.tables.ctypes.data) + windows.chosen[step] * windows.tables.strides[0]
    return frame(frames, frames.address, table, frames.size)


@inlined
def grows_at(step: int, windows: Windows) -> bool:
    return step > 0 and windows.chosen[step] != windows.chosen[step - 1]


@inlined
def _new_spans(narrow: Grid, wider: Grid) -> tuple[range, range]:
    start = (narrow.address - wider.address) // BYTES
    return range(start), range(start + narrow.columns, wider.columns)


@compiled
def widen(narrow: Frame, wider: Frame) -> None:
    """Gives the locations that come into a state's window the value of the one that stood for them."""
    for old, new in (narrow.memory, wider.memory), (narrow.weights, wider.weights):
        for span in _new_spans(old, new):
            for row in range(old.rows):
                for i in span:
                    new[row, i] = old[row, 0]


@compiled
def widen_back(d_narrow: Frame, d_wider: Frame) -> None:
    for d_old, d_new in (d_narrow.memory, d_wider.memory), (d_narrow.weights, d_wider.weights):
        for span in _new_spans(d_old, d_new):
            for row in range(d_old.rows):
                d_value = d_old[row, 0]
                for i in span:
                    d_value += d_new[row, i]
                d_old[row, 0] = d_value
