"""The kernel's two entry points: the loops over steps, for running and for training.

`order` lists episodes from the longest to the shortest, so those that are still running always come first.
"""

# mypy: ignore-errors

import hashlib
import math
from collections.abc import Callable
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

import numpy as np
from numba import njit

from ntm_probe.engines.fused import steps
from ntm_probe.engines.fused.layout import OUTPUT
from ntm_probe.engines.fused.simd.functions import clear, put
from ntm_probe.engines.fused.simd.grids import BYTES, Frame, frame, holds, later, line
from ntm_probe.engines.fused.simd.linking import Whole
from ntm_probe.engines.fused.simd.products import transpose
from ntm_probe.engines.fused.simd.target import CHECKS_BOUNDS
from ntm_probe.engines.fused.simd.vectors import WIDE, inlined
from ntm_probe.engines.fused.steps import Batch, Matrices, matrix, row_at
from ntm_probe.engines.fused.windows import Windows, grows_at, seen_at, widen, widen_back
from ntm_probe.errors import ProbeError

GRADIENT_FRAMES = 64  # The weights' gradient is updated after this many frames, while they are still in the cache.


class Passes(NamedTuple):
    run: Callable[..., None]
    learn: Callable[..., float]


@cache
def passes_for(memory: ModuleType) -> Passes:
    """The entry points for one of the modules in `memories/`. Each is compiled when it is first called."""
    try:
        return _compile(memory, _digest(memory))
    except RuntimeError as error:  # Nothing is compiled yet, so this is Numba finding no folder for its cache.
        raise ProbeError(
            f"compiled code cannot be cached; set NUMBA_CACHE_DIR to a writable folder ({error})"
        ) from None


@inlined
def _frame(memory: ModuleType, frames: np.ndarray, windows: Windows) -> Frame:
    """The first of the `frames`, through the first step's window."""
    return seen_at(0, windows, frame(memory, np.int64(frames.ctypes.data), 0, frames.shape[1]))


@inlined
def _step(
    memory: ModuleType, weights: Matrices, transcript: np.ndarray, batch: Batch, running: np.ndarray, step: int,
    windows: Windows, now: Frame, before: Frame, work: Frame,
) -> None:  # fmt: skip
    """One step forward, through its window."""
    now, before, work = seen_at(step, windows, now), seen_at(step, windows, before), seen_at(step, windows, work)
    for slot in range(len(running) if grows_at(step, windows) else 0):
        widen(seen_at(step - 1, windows, later(before, slot)), later(before, slot))
    steps.forward(memory, weights, transcript, batch, running, step, now, before, work)


@inlined
def _still_running(batch: Batch, order: np.ndarray, step: int) -> int:
    count = len(order)
    while count and batch.lengths[order[count - 1]] <= step:
        count -= 1
    return count


def _compile(memory: ModuleType, source: str) -> Passes:
    """Numba's disk cache overlooks a change in another file, but not one in a closure, so both hold the digest."""
    entry = njit(cache=True, nogil=True, error_model="numpy", _nrt=False, pipeline_class=Whole)

    @entry
    def run(
        weights: Matrices, transcript: np.ndarray, batch: Batch, order: np.ndarray, windows: Windows,
        frames: np.ndarray, scratch: np.ndarray, states: np.ndarray, kept: np.ndarray,
    ) -> None:  # fmt: skip
        """Advances `states` [episode, 1, state]. A row of `kept` is an offset, a length and the address of a trace.

        Episodes run in groups, with two of the `frames` and one of `scratch` for each.
        """
        source  # noqa: B018
        work, size = _frame(memory, scratch, windows), len(frames) // 2
        traces_resident = False
        for index in range(len(kept)):
            traces_resident |= holds(work.resident, work.address + BYTES * kept[index, 0])
        for start in range(0, len(order), size):
            group, before = order[start : start + size], _frame(memory, frames, windows)
            now = later(before, size)
            for slot, episode in enumerate(group):
                put(later(before, slot).state, 0, row_at(states, episode, 0))
                put(later(work, slot).resident, 0, later(before, slot).resident)
            for step in range(batch.lengths[group[0]]):
                running = group[: _still_running(batch, group, step)]
                _step(memory, weights, transcript, batch, running, step, windows, now, before, work)
                for slot, episode in enumerate(running):
                    this, position = later(now, slot), episode * batch.seen.shape[1] + step
                    is_last = step == batch.lengths[episode] - 1
                    if is_last or traces_resident:
                        put(this.resident, 0, later(work, slot).resident)
                    for index in range(len(kept)):
                        offset, length, trace = kept[index, 0], kept[index, 1], kept[index, 2]
                        value = line(this.address + BYTES * offset, length)
                        put(line(trace + BYTES * position * length, length), 0, value)
                    if is_last:
                        put(row_at(states, episode, 0), 0, this.state)
                now, before = before, now

    @entry
    def learn(
        weights: Matrices, transposes: Matrices, gradient: Matrices, transcript: np.ndarray, batch: Batch,
        order: np.ndarray, windows: Windows, tape: np.ndarray, scratch: np.ndarray, d_frames: np.ndarray,
        target: np.ndarray, scored: np.ndarray, size: int,
    ) -> float:  # fmt: skip
        """The cost in bits of the episodes in `order`, over `size`. Its gradient is added to `gradient`.

        The tape starts with their initial states, and `d_frames` ends up with the gradients of those.
        """
        source  # noqa: B018
        work, d = _frame(memory, scratch, windows), _frame(memory, d_frames, windows)
        before, longest = _frame(memory, tape, windows), batch.lengths[order[0]]
        now = later(before, len(order))
        for slot in range(len(order)):
            put(later(work, slot).resident, 0, later(before, slot).resident)
        for step in range(longest):
            running = order[: _still_running(batch, order, step)]
            if CHECKS_BOUNDS and later(now, len(running)).address > tape.ctypes.data + tape.nbytes:
                raise IndexError("the tape is too short")
            _step(memory, weights, transcript, batch, running, step, windows, now, before, work)
            now, before = later(now, len(running)), now

        for index in range(OUTPUT, len(weights.table)):
            transpose(matrix(transposes, index), matrix(weights, index))
        for slot in range(len(order)):
            clear(later(d, slot).state)
        cost, pending, per_bit = 0.0, 0, 1 / (math.log(2) * size)
        for step in range(longest - 1, -1, -1):
            running = order[: _still_running(batch, order, step)]
            now, d, work = seen_at(step, windows, before), seen_at(step, windows, d), seen_at(step, windows, work)
            before = later(now, -_still_running(batch, order, step - 1))
            for slot, episode in enumerate(running):
                weight = per_bit * scored[episode, step]
                cost += steps.score(later(now, slot), later(d, slot), row_at(target, episode, step), weight)
            steps.backward(memory, transposes, gradient, transcript, batch, running, step, now, before, d, work)
            for slot in range(len(running) if grows_at(step, windows) else 0):
                widen_back(seen_at(step - 1, windows, later(d, slot)), later(d, slot))
            pending += len(running)
            if pending >= GRADIENT_FRAMES or step == 0:
                steps.add_weight_gradients(gradient, now, pending)
                pending = 0
        return cost

    return Passes(run, learn)


def _digest(memory: ModuleType) -> str:
    """Covers all that the compiled code depends on: this folder, and the numbers that it takes from elsewhere."""
    files = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.rglob("*.py")))
    constants = sorted((name, value) for name, value in vars(memory).items() if isinstance(value, float))
    return hashlib.sha256(files + repr((constants, WIDE, CHECKS_BOUNDS)).encode()).hexdigest()
