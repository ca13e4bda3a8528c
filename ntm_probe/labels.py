"""Reading an xarray by its labels, so that it means the same after it has been cut, sorted or transposed.

A scalar coordinate, such as `sel(step=3)` leaves, is ignored. A dimension with no coordinate is read by position.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import TypeGuard

import numpy as np
from numpy.typing import ArrayLike
lazy import pandas as pd
lazy import xarray as xr

from ntm_probe.errors import ProbeError


def is_labelled(value: object) -> TypeGuard[xr.DataArray]:
    """Whether it is a `DataArray`. This does not import xarray, which is slow, and which training does not need."""
    return hasattr(value, "dims") and hasattr(value, "coords") and hasattr(value, "dtype")


def sort[Labelled: (xr.DataArray, xr.Dataset)](data: Labelled, dims: Iterable[str], what: str) -> Labelled:
    """The data with its labels in rising order, along those of the dimensions that have labels."""
    unsorted = [dim for dim in dims if dim in data.indexes and not _unique(data, dim, what).is_monotonic_increasing]
    return data.sortby(unsorted) if unsorted else data


def align(
    array: xr.DataArray, axes: Mapping[str, np.ndarray], what: str, needed: Mapping[str, ArrayLike] | None = None
) -> xr.DataArray:
    """The array laid along `axes`, which list every label that it may have. Where it has no entry it is 0, or false.

    It must have the `needed` labels of each dimension, which are by default all.
    """
    axes = {dim: axis for dim, axis in axes.items() if dim in array.indexes}
    for dim, axis in axes.items():
        index = _unique(array, dim, what)
        stray, absent = index.difference(axis), np.setdiff1d((needed or {}).get(dim, axis), index.intersection(axis))
        hint = f"it is read by its labels, so use .drop_vars({dim!r}) to go by position"
        if len(stray):
            raise ProbeError(f"{what} has {dim} {stray[0]}, but here there is only {dim} {spell(axis)}; {hint}")
        if len(absent):
            raise ProbeError(f"{what} has no {dim} {absent[0]}, only {describe(array, dim)}; {hint}")
    return array.reindex(axes, fill_value=array.dtype.type(0), copy=False)


def as_plain(array: xr.DataArray, dims: Sequence[str], shape: Sequence[int], what: str) -> np.ndarray:
    """The values of an array that must have just these dimensions, each with just the labels 0, 1, 2, ..."""
    if set(array.dims) != set(dims):
        raise ProbeError(f"{what} must have the dimensions {tuple(dims)}, not {array.dims}")
    for dim, size in zip(dims, shape, strict=True):
        if array.sizes[dim] != size:
            raise ProbeError(f"{what} must have {dim} 0 to {size - 1}, but has {describe(array, dim)}")
    axes = {dim: np.arange(size) for dim, size in zip(dims, shape, strict=True)}
    return align(array, axes, what).transpose(*dims).to_numpy()


def describe(data: xr.DataArray | xr.Dataset, dim: str) -> str:
    """A dimension and its labels, for a message."""
    return f"{dim} {spell(data.get_index(dim))}"


def spell(labels: ArrayLike) -> str:
    """
    >>> spell([2, 0, 1]), spell([1, 5]), spell(range(0, 20, 2))
    ('0 to 2', '1, 5', '0, 2, ..., 18')
    """
    found = np.sort(np.asarray(labels))
    if len(found) > 1 and found.dtype.kind in "iu" and (np.diff(found) == 1).all():
        return f"{found[0]} to {found[-1]}"
    return ", ".join(map(str, found if len(found) <= 4 else [*found[:2], "...", found[-1]])) or "none"


def _unique(data: xr.DataArray | xr.Dataset, dim: str, what: str) -> pd.Index:
    index = data.indexes[dim]
    if not index.is_unique:
        raise ProbeError(f"{what} has {dim} {index[index.duplicated()][0]} more than once, so its labels are ambiguous")
    return index
