"""Reading an xarray by its labels, so that it means the same after it has been cut, sorted or transposed.

A scalar coordinate, such as `sel(step=3)` leaves, is ignored. A dimension with no coordinate is labelled 0, 1, 2, ...
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, TypeGuard, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from ntm_probe.errors import ProbeError

if TYPE_CHECKING:
    import xarray as xr

Labelled = TypeVar("Labelled", "xr.DataArray", "xr.Dataset")


def is_labelled(value: object) -> TypeGuard[xr.DataArray]:
    """Whether it is a `DataArray`. This does not import xarray, which is slow, and which training does not need."""
    return hasattr(value, "dims") and hasattr(value, "coords") and hasattr(value, "dtype")


def positions(data: xr.DataArray | xr.Dataset, dim: str, wanted: ArrayLike, what: str) -> np.ndarray:
    """Where each wanted label lies along `dim`, or −1 where it is absent."""
    index = data.get_index(dim)
    if not index.is_unique:
        raise ProbeError(f"{what} has {dim} {index[index.duplicated()][0]} more than once, so its labels are ambiguous")
    return index.get_indexer(np.asarray(wanted))


def select(data: Labelled, labels: Mapping[str, ArrayLike], what: str) -> Labelled:
    """The data at these labels, in this order, along those of the dimensions that it has. None may be absent."""
    for dim in (dim for dim in labels if dim in data.dims):
        found = positions(data, dim, labels[dim], what)
        if (found < 0).any():
            absent = np.asarray(labels[dim])[found < 0][0]
            raise ProbeError(f"{what} has no {dim} {absent}: it is read by its labels, and has {describe(data, dim)}")
        if not np.array_equal(found, np.arange(data.sizes[dim])):  # Indexing would copy.
            data = data.isel({dim: found})
    return data


def as_plain(array: xr.DataArray, dims: Sequence[str], shape: Sequence[int], what: str) -> np.ndarray:
    """The values of an array that must have just these dimensions, each with just the labels 0, 1, 2, ..."""
    if set(array.dims) != set(dims):
        raise ProbeError(f"{what} must have the dimensions {tuple(dims)}, not {array.dims}")
    for dim, size in zip(dims, shape, strict=True):
        if array.sizes[dim] != size:
            raise ProbeError(f"{what} must have {dim} 0 to {size - 1}, but has {describe(array, dim)}")
    labels = {dim: np.arange(size) for dim, size in zip(dims, shape, strict=True)}
    return select(array, labels, what).transpose(*dims).to_numpy()


def describe(data: xr.DataArray | xr.Dataset, dim: str) -> str:
    """The labels along a dimension, for a message."""
    labels = sorted(data.get_index(dim))
    listed = labels if len(labels) <= 4 else [*labels[:2], "...", labels[-1]]
    return f"{dim} {', '.join(map(str, listed))}" if labels else f"no {dim} at all"
