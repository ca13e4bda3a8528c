"""Distributed alignment search (Geiger et al. 2023): the few directions whose patch best gives the twin's answers.

The model stays as it is. The directions start where the twins differ most, and then follow the gradient of the cost.
"""

from dataclasses import replace
from operator import itemgetter

import numpy as np
import torch
from scipy.special import expit
from torch import Tensor

from ntm_probe.analysis.patch_sweep import Moment, Sweep
from ntm_probe.engines.offsets import fastest_offset_gradient, offset_gradient
from ntm_probe.models.edits import project

UPDATES, BATCH = 60, 8  # In each of the two rounds.
FIRST_TURN = 0.3  # In radians. Each update turns the directions less, down to 0.
MOMENTUM = 0.8
PATIENCE = 4  # If so many batches give no gradient at all, no smooth path leads to the output.
PERFECT = 0.999  # A share of the answer that leaves nothing to learn.


class Cell:
    """One hook point at one moment of a sweep. Values are flat, and only the `rows` that can be patched are held."""

    def __init__(self, sweep: Sweep, moment: Moment, hook: str) -> None:
        self.sweep, self.moment, self.hook, self.shape = sweep, moment, hook, sweep.model.shapes[hook]
        self.rows = np.flatnonzero(sweep.can_patch(moment))
        values = moment.values[hook].reshape(len(sweep.rows), -1)
        self.own = values[self.rows]
        self.difference = values[sweep.twin[self.rows]] - self.own  # The donor's value less the row's own.

    @property
    def variable(self) -> np.ndarray | None:
        """[row]: the size in which the twins differ, if they differ in just one."""
        pairs = self.sweep.pairs
        sizes = [size for size in pairs.episodes.sizes.values() if (size != size[pairs.twin])[self.rows].any()]
        return sizes[0][self.rows] if len(sizes) == 1 and np.ptp(sizes[0][self.rows]) else None

    def restored(self, change: Tensor) -> np.ndarray:
        """[(into clean, into corrupted), (answer, logits)]: the shares that are restored by adding `change`."""
        recovered = np.zeros((2, 2))
        if change.any():
            value = (self.own + change).reshape(-1, *self.shape)
            gains = self.sweep.gains(self.hook, self.moment, self.rows, value)
            np.add.at(recovered, self.rows // len(self.sweep.pairs), gains)
        return self.sweep.shares(recovered)

    def restored_along(self, basis: Tensor) -> np.ndarray:
        return self.restored(project(self.difference, basis))

    def main_differences(self) -> Tensor:
        """[direction, number]: the principal axes of the twins' differences, the widest first."""
        return torch.linalg.svd(self.difference, full_matrices=False).Vh


def orthonormal(directions: Tensor) -> Tensor:
    """Each direction keeps its sign, so that momentum carries over from one update to the next."""
    basis, triangle = torch.linalg.qr(directions.T)
    return (basis * torch.where(triangle.diagonal() < 0, -1, 1)).T


def random_basis(rank: int, size: int, rng: np.random.Generator) -> Tensor:
    return orthonormal(torch.from_numpy(rng.standard_normal((rank, size), np.float32)))


def learn_subspace(cell: Cell, rank: int, rng: np.random.Generator) -> Tensor:
    """An orthonormal basis [direction, number]. It is no worse on these pairs than the one that it started from.

    The first round learns only from the rows that end by themselves. No training has shaped what a model does when it
    runs on past its own end, so there the gradient says little until the directions are nearly right.
    """
    spare = random_basis(rank, cell.own.shape[1], rng)
    if not cell.difference.any():
        return spare

    def scored(basis: Tensor) -> tuple[float, Tensor]:
        shares = cell.restored_along(basis)[:, 0]
        return np.nansum(shares) / max(np.isfinite(shares).sum(), 1), basis

    best, gradient = scored(orthonormal(torch.cat([cell.main_differences(), spare])[:rank])), _Gradient(cell)
    for teachers in np.flatnonzero(~cell.sweep.pairs.runs_on[cell.rows]), np.arange(len(cell.rows)):
        if len(teachers) and best[0] < PERFECT:
            best = max(best, scored(_descend(best[1], gradient, teachers, rng)), key=itemgetter(0))
    return best[1]


def _descend(basis: Tensor, gradient: _Gradient, teachers: np.ndarray, rng: np.random.Generator) -> Tensor:
    """Turns the directions down the gradient. `teachers` are the places in the cell's `rows` to learn from."""
    velocity = torch.zeros_like(basis)
    for update in range(UPDATES):
        if update == PATIENCE and not velocity.any():
            break
        batch = rng.permutation(teachers)[:BATCH]
        difference = gradient.cell.difference[batch]
        by_change = gradient(batch, project(difference, basis))
        by_basis = (basis @ difference.T) @ by_change + (basis @ by_change.T) @ difference
        by_basis -= project(by_basis, basis)  # A turn within the subspace changes nothing.
        velocity = MOMENTUM * velocity + (1 - MOMENTUM) * by_basis / by_basis.norm().clamp(min=1e-30)
        basis = orthonormal(basis - FIRST_TURN * (1 - update / UPDATES) * len(basis) ** 0.5 * velocity)
    return basis


class _Gradient:
    """The gradient of each row's cost by a change to its value, where the targets are its donor's outputs."""

    def __init__(self, cell: Cell) -> None:
        self.cell, self.targets = cell, expit(cell.sweep.donor_logits)
        self.fastest = fastest_offset_gradient(cell.sweep.model, cell.hook, cell.sweep.pairs.episodes.steps)

    def __call__(self, batch: np.ndarray, change: Tensor) -> Tensor:
        cell, rows = self.cell, self.cell.rows[batch]
        window, steps = cell.sweep.rest(cell.moment, rows)
        run = (
            replace(window.episodes, target=self.targets[steps]),
            cell.moment.state_of(rows),
            change.view(-1, *cell.shape),
        )
        found = offset_gradient(cell.sweep.model, cell.hook, *run, [window]) if window.own_edits else self.fastest(*run)
        found = found.reshape(len(rows), -1).nan_to_num(0, 0, 0)  # A long run's gradient may overflow.
        return found / (found.abs().max() or 1)  # Only its direction is used.
