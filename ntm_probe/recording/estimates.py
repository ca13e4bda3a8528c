"""What a recording will need, worked out before anything runs."""

import shutil
from collections.abc import Sequence
from pathlib import Path

import psutil

from ntm_probe.errors import ProbeError
from ntm_probe.models.settings import NetworkSettings
from ntm_probe.recording.cells import Cell
from ntm_probe.tasks import get_task
from ntm_probe.tasks.task import MAX_TOTAL_STEPS

FLOAT = 4
WORKER_BYTES = 600e6  # Python with PyTorch and Numba.


def _floats_per_step(cell: Cell, with_memory: bool) -> int:
    shape = cell.settings.architecture
    if not isinstance(shape, NetworkSettings):  # Scripts are about this size.
        shape = NetworkSettings(locations=shape.locations, read_heads=2, write_heads=2)
    heads = shape.read_heads + shape.write_heads
    per_head = 4 * shape.locations + 3 * shape.columns + 2 * shape.max_shift
    return (
        heads * per_head
        + 2 * shape.layers * shape.units
        + shape.locations * shape.columns * (with_memory and heads > 0)
    )


def _longest(cell: Cell) -> int:
    task = get_task(cell.settings.task)
    return task.most_steps(task.largest_sizes)


def trace_bytes(cell: Cell) -> int:
    """For one seed, before compression."""
    if (steps := cell.traces.episodes * _longest(cell)) > MAX_TOTAL_STEPS:
        raise ProbeError(
            f"{cell.traces.episodes:,} traced episodes have {steps:,} steps; the limit is {MAX_TOTAL_STEPS:,}"
        )
    return FLOAT * steps * _floats_per_step(cell, "memory" in cell.traces.extras)


def disk_bytes(cell: Cell) -> int:
    """For one seed, at most."""
    return trace_bytes(cell) + FLOAT * cell.settings.parameters * (1 + cell.checkpoints)


def worker_bytes(cell: Cell) -> float:
    """The most that one job holds: the tape and the optimiser, or the traces beside their encoded copy."""
    batch = cell.settings.training.batch if cell.settings.training else 0
    tape = 2 * FLOAT * max(batch * _longest(cell), 256) * _floats_per_step(cell, with_memory=True)
    return (
        WORKER_BYTES + max(tape, 3 * trace_bytes(cell)) + FLOAT * cell.settings.parameters * (24 + 6 * cell.checkpoints)
    )


def check_disk(out: Path, needed: int) -> None:
    free = shutil.disk_usage(next(folder for folder in (out.resolve(), *out.resolve().parents) if folder.exists())).free
    if needed > free:
        raise ProbeError(
            f"this needs up to {in_bytes(needed)} of disk, but {in_bytes(free)} is free; trace fewer episodes"
        )


def workers_that_fit(cells: Sequence[Cell]) -> int:
    needed, free = max(map(worker_bytes, cells)), psutil.virtual_memory().available
    if needed > free:
        raise ProbeError(f"one seed needs about {in_bytes(needed)} of memory, but {in_bytes(free)} is free")
    return int(free // needed)


def in_bytes(count: float) -> str:
    return f"{count / 1e9:,.1f} GB" if count >= 1e9 else f"{max(count / 1e6, 1):.0f} MB"


def in_seconds(seconds: float) -> str:
    """
    >>> in_seconds(45.2), in_seconds(400), in_seconds(9000)
    ('45 s', '7 min', '2.5 h')
    """
    if seconds < 120:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:,.1f} h"
