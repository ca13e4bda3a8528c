"""What a recording will need, worked out before anything runs."""

from collections.abc import Sequence
from pathlib import Path

from ntm_probe import resources
from ntm_probe.errors import ProbeError
from ntm_probe.models.footprint import FLOAT
from ntm_probe.recording.cells import Cell
from ntm_probe.tasks import get_task
from ntm_probe.tasks.task import MAX_TOTAL_STEPS

WORKER_BYTES = 600e6  # Python with PyTorch and Numba.
BLOCK = 4096  # The least that a file or a folder takes on disk.
SEED_BLOCKS, TRACE_BLOCKS = 24, 280


def _longest(cell: Cell) -> int:
    task = get_task(cell.settings.task)
    return task.most_steps(task.largest_sizes)


def trace_bytes(cell: Cell) -> int:
    """For one seed, before compression."""
    if (steps := cell.traces.episodes * _longest(cell)) > MAX_TOTAL_STEPS:
        raise ProbeError(
            f"{cell.traces.episodes:,} traced episodes have {steps:,} steps; the limit is {MAX_TOTAL_STEPS:,}"
        )
    task = get_task(cell.settings.task)
    channels = task.inputs + 3 * task.outputs
    return FLOAT * steps * (channels + cell.settings.footprint.traced("memory" in cell.traces.extras))


def disk_bytes(cell: Cell) -> int:
    """For one seed, at most."""
    footprint, blocks = cell.settings.footprint, SEED_BLOCKS + TRACE_BLOCKS * bool(cell.traces.episodes)
    weights = BLOCK + FLOAT * (footprint.parameters + footprint.cells)
    return trace_bytes(cell) + weights * (1 + cell.checkpoints) + BLOCK * blocks


def worker_bytes(cell: Cell) -> float:
    """The most that one job holds: the tape and the optimiser, or the traces beside their encoded copy."""
    footprint, training = cell.settings.footprint, cell.settings.training
    frames = max(training.batch * _longest(cell), training.validation_episodes) if training else 0
    tape = 2 * FLOAT * max(frames, 256) * footprint.traced(with_memory=True)
    traces = 3 * (trace_bytes(cell) + FLOAT * cell.traces.episodes * footprint.state)
    return WORKER_BYTES + max(tape, traces) + footprint.bytes * (24 + 6 * cell.checkpoints)


def check_disk(out: Path, needed: int) -> None:
    resources.check_disk(out, needed, "record fewer seeds or checkpoints, or trace fewer episodes")


def workers_that_fit(cells: Sequence[Cell]) -> int:
    needed = max(map(worker_bytes, cells))
    resources.check_memory(needed, "one seed", "choose a smaller model or batch, or trace fewer episodes")
    return max(int(resources.free_memory() // needed), 1)
