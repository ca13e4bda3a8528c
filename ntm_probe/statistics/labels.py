"""Reading xarray and pandas objects by their labels. Plain arrays pass through, and are read by position."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from ntm_probe.errors import ProbeError


def seeds_first(name: str, values: Any) -> Any:
    """A labelled array as a Series [seed] or a DataFrame [seed, episode], whichever way round it came.

    >>> seeds_first("scores", pd.DataFrame([[1, 2, 3]]).rename_axis(index="episode", columns="seed")).shape
    (3, 1)
    """
    if hasattr(values, "data_vars"):
        raise ProbeError(f"{name} must be one array, not a Dataset; choose from: {', '.join(values.data_vars)}")
    if hasattr(values, "to_pandas") and values.ndim in (1, 2):
        values = values.to_pandas()
    if not isinstance(values, pd.Series | pd.DataFrame):
        return values

    if isinstance(values, pd.Series) and values.index.nlevels > 1 and "episode" in values.index.names:
        _check_unique(name, values.index)
        values = values.unstack("episode")
    if isinstance(values, pd.DataFrame) and "seed" in values.columns.names:
        values = values.T
    if "episode" in values.index.names:
        raise ProbeError(f"{name} have episodes where seeds belong; the seed is the unit, so name an axis 'seed'")
    if isinstance(values, pd.DataFrame) and {"seed", "episode"} & set(values.columns):
        raise ProbeError(f"{name} have seeds or episodes as a column of numbers; move them to the index with set_index")
    if "seed" in values.index.names:
        _check_unique(name, values.index)
    return values


def aligned(name: str, arrays: Sequence[Any], axis: int) -> list[Any]:
    """The arrays, with the labelled ones in one order along `axis`. They must hold the same labels there."""
    labelled = [one for one in arrays if _has_labels(one, axis)]
    if all(one.axes[axis].equals(labelled[0].axes[axis]) for one in labelled):
        return list(arrays)
    labels = labelled[0].axes[axis]
    for one in labelled:
        _check_unique(name, one.axes[axis])
        if unmatched := labels.symmetric_difference(one.axes[axis], sort=False).tolist():
            raise ProbeError(f"{name} must have the same labels, but only one of them has {unmatched[0]!r}")
    return [one.reindex(labels, axis=axis) if _has_labels(one, axis) else one for one in arrays]


def _has_labels(values: Any, axis: int) -> bool:
    return isinstance(values, pd.Series | pd.DataFrame) and axis < values.ndim


def _check_unique(name: str, labels: pd.Index) -> None:
    if labels.has_duplicates:
        raise ProbeError(f"{name} have the label {labels[labels.duplicated()].tolist()[0]!r} more than once")
