"""The axes along which SOAP takes Adam's steps (Vyas et al. 2024).

Adam scales each weight's step on its own, which cannot undo a correlation between two inputs or between two outputs.
SOAP first turns each weight matrix to the axes along which its recent gradients were uncorrelated.
"""

from itertools import pairwise
from typing import NamedTuple

import torch
from torch import Tensor, nn

LONGEST_SIDE = 1024  # A larger matrix would take longer to turn than to train, so it keeps its own axes.


class Matrix(NamedTuple):
    """Where a weight matrix lies among a model's parameters."""

    start: int
    rows: int
    columns: int

    def of(self, buffer: Tensor) -> Tensor:
        """A view [seed, row, column] of a buffer [seed, parameter]."""
        return buffer[:, self.start : self.start + self.rows * self.columns].unflatten(1, (self.rows, self.columns))


def matrices_of(model: nn.Module) -> list[Matrix]:
    """A bias that follows its weights, and has a number for each of their columns, counts as their last row."""
    matrices, start = [], 0
    for (name, parameter), (next_name, following) in pairwise([*model.named_parameters(), ("", torch.empty(0))]):
        if "weight" in name and parameter.ndim == 2 and max(parameter.shape) <= LONGEST_SIDE:
            rows, columns = parameter.shape
            has_bias = next_name == name.replace("weight", "bias") and following.shape == (columns,)
            matrices.append(Matrix(start, rows + has_bias, columns))
        start += parameter.numel()
    return matrices


def own_axes(model: nn.Module) -> Tensor:
    """The bases with which SOAP is Adam, end to end: an identity matrix for each side of each weight matrix."""
    sides = [side for matrix in matrices_of(model) for side in (matrix.rows, matrix.columns)]
    return torch.cat([torch.zeros(0), *(torch.eye(side).flatten() for side in sides)])


class Eigenbases:
    """A basis for the rows, and one for the columns, of each matrix. They are views of `flat` [seed, number]."""

    def __init__(self, model: nn.Module, flat: Tensor) -> None:
        self.matrices = matrices_of(model)
        sides = [side for matrix in self.matrices for side in (matrix.rows, matrix.columns)]
        parts = flat.split([side * side for side in sides], 1) if sides else ()
        self.bases = [part.unflatten(1, (side, side)) for part, side in zip(parts, sides, strict=True)]
        self.covariances = [torch.zeros_like(basis) for basis in self.bases]

    def observe(self, gradient: Tensor) -> None:
        for matrix, rows, columns in self._each(self.covariances):
            rows.baddbmm_(matrix.of(gradient), matrix.of(gradient).mT)
            columns.baddbmm_(matrix.of(gradient).mT, matrix.of(gradient))

    def turn(self, buffer: Tensor) -> None:
        """From the parameters' own axes to these, in place."""
        for matrix, rows, columns in self._each(self.bases):
            matrix.of(buffer).copy_(rows.mT @ matrix.of(buffer) @ columns)

    def turn_back(self, buffer: Tensor) -> None:
        for matrix, rows, columns in self._each(self.bases):
            matrix.of(buffer).copy_(rows @ matrix.of(buffer) @ columns.mT)

    def renew(self, seeds: Tensor, means: Tensor, squares: Tensor) -> None:
        """Those seeds take the eigenvectors of what was observed. Adam's moments are carried over to the new axes."""
        changes = []
        for basis, covariance in zip(self.bases, self.covariances, strict=True):
            new = torch.linalg.eigh(covariance[seeds].double()).eigenvectors.to(basis)
            changes.append(basis[seeds].mT @ new)
            basis[seeds] = new
        for matrix, rows, columns in self._each(changes):
            matrix.of(means)[seeds] = rows.mT @ matrix.of(means)[seeds] @ columns
            matrix.of(squares)[seeds] = rows.square().mT @ matrix.of(squares)[seeds] @ columns.square()

    def _each(self, by_side: list[Tensor]) -> list[tuple[Matrix, Tensor, Tensor]]:
        return list(zip(self.matrices, by_side[::2], by_side[1::2], strict=True))
