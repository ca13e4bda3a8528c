"""Reading a trace that a user may have cut, sorted or transposed."""

from collections.abc import Iterable

import numpy as np
import xarray as xr

from ntm_probe import labels
from ntm_probe.errors import ProbeError
from ntm_probe.models.vocabulary import DIMS, DISTRIBUTIONS, axis_labels

LOST_WEIGHT = 0.01  # A distribution that lacks more than this has been cut.


def in_order(trace: xr.Dataset) -> xr.Dataset:
    """The trace with its dimensions and labels in the order that `run` gives. Seeds and episodes are not sorted."""
    for name in (name for name in DIMS if name in trace):
        for dim in (dim for dim in ("step", *DIMS[name]) if dim not in trace[name].dims):
            raise ProbeError(f"the trace's {name} has no dimension {dim}; select with a list, as in sel({dim}=[0])")
    inner = [dim for dim in ("step", "read_head", "write_head", "location", "column") if dim in trace.dims]
    last = [dim for dim in ("offset", "unit", "input_channel", "output_channel") if dim in trace.dims]
    for dim in (dim for dim in (*inner, *last) if not trace.sizes[dim]):
        raise ProbeError(f"the trace has no {dim} left")
    first = [dim for dim in ("seed", "episode") if dim in trace.dims]
    trace = labels.sort(trace, [*inner, *last], "the trace").transpose(*first, ..., *inner, *last)
    # xarray's `where` turns a mask into ones, zeros and NaN.
    return trace.assign({name: trace[name] == 1 for name in ("valid", "scored") if name in trace})


def check_uncut(trace: xr.Dataset, dims: Iterable[str], purpose: str) -> None:
    """Refuses a trace, in order, that has lost labels along one of `dims`.

    Labels cannot show that the last locations are gone, but the weightings then no longer sum to 1.
    """
    for dim in (dim for dim in dims if dim in trace.dims):
        names = [name for name in DISTRIBUTIONS if name in trace and DIMS[name][-1] == dim]
        has_lost_weight = any(
            ((trace[name].sum(dim, skipna=False) < 1 - LOST_WEIGHT) & trace["valid"]).any() for name in names
        )
        found = trace[dim].to_numpy() if dim in trace.indexes else axis_labels(dim, trace.sizes[dim])
        if has_lost_weight or not np.array_equal(found, axis_labels(dim, trace.sizes[dim])):
            raise ProbeError(
                f"{purpose} needs every {dim}, but this trace has been cut to {labels.describe(trace, dim)}"
            )
