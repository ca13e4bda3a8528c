"""What a recording will need, worked out before anything runs."""

from collections.abc import Sequence
from pathlib import Path

from ntm_probe import resources
from ntm_probe.errors import ProbeError
from ntm_probe.recording.cells import Cell
from ntm_probe.tasks.task import MAX_TOTAL_STEPS

WORKER_BYTES = 600e6  # Python with PyTorch and Numba.
BLOCK = 4096  # The least that a file or a folder takes on disk.
OTHER_ARRAYS = 24  # In a seed's stores, beside the hook points: curves, coordinates and the facts of the episodes.
COPIES = 4  # What a job is sent or returns is held as arrays and as bytes, on both sides.
AT_ONCE = 256  # Test episodes in one run.


def _longest(cell: Cell) -> int:
    task = cell.settings.task
    return task.most_steps(task.largest_sizes)


def trace_bytes(cell: Cell) -> int:
    """For one seed, before compression."""
    if (steps := cell.traces.episodes * _longest(cell)) > MAX_TOTAL_STEPS:
        raise ProbeError(
            f"{cell.traces.episodes:,} traced episodes have {steps:,} steps; the limit is {MAX_TOTAL_STEPS:,}"
        )
    footprint = cell.settings.footprint
    return footprint.trace_bytes(cell.traces.episodes, _longest(cell), [*footprint.hooks.traced, *cell.traces.extras])


def disk_bytes(cell: Cell) -> int:
    """For one seed, at most. Each array of a trace is three files in three folders."""
    footprint = cell.settings.footprint
    arrays = OTHER_ARRAYS + len(footprint.hooks) if cell.traces.episodes else 4
    return trace_bytes(cell) + (BLOCK + footprint.bytes) * (1 + cell.checkpoints) + 6 * BLOCK * arrays


def worker_bytes(cell: Cell) -> float:
    """The most that one job holds: the tape, or the traces beside their encoded copy; and copies of the weights."""
    footprint, training = cell.settings.footprint, cell.settings.training
    tape = footprint.tape_bytes(training.batch, _longest(cell)) if training else 0
    at_once = max(training.validation_episodes if training else 0, AT_ONCE, cell.traces.episodes)
    scoring = footprint.run_bytes(at_once, _longest(cell), [])
    weights = COPIES * (4 + 2 * cell.checkpoints) * footprint.bytes  # With the best, two moments and spare snapshots.
    return WORKER_BYTES + max(tape, scoring + COPIES * trace_bytes(cell)) + weights


def check_disk(out: Path, needed: int) -> None:
    resources.check_disk(out, needed, "record fewer seeds or checkpoints, or trace fewer episodes")


def workers_that_fit(cells: Sequence[Cell]) -> int:
    needed = max(map(worker_bytes, cells))
    resources.check_memory(needed, "one seed", "choose a smaller model or batch, or trace fewer episodes")
    return max(int(resources.free_memory() // needed), 1)
