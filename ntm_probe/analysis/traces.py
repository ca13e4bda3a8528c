"""Reading a trace that a user may have cut, sorted or transposed."""

from collections.abc import Hashable, Iterable

import numpy as np
import xarray as xr

from ntm_probe import labels
from ntm_probe.errors import ProbeError

#: A trace's facts about each step. Its other variables along `step` are hook points.
FACTS = ("target", "valid", "scored", "phase")


def hooks_in(trace: xr.Dataset) -> list[str]:
    return [str(name) for name, variable in trace.items() if "step" in variable.dims and name not in FACTS]


def memory_hooks(trace: xr.Dataset) -> list[str]:
    """All the hook points of the trace's memory, kept or not, in the order of a step."""
    if "memory_hooks" in trace.attrs:
        return trace.attrs["memory_hooks"].split()
    return [name for name in hooks_in(trace) if {"location", "read_head", "write_head"} & {*trace[name].dims}]


def in_order(trace: xr.Dataset) -> xr.Dataset:
    """The trace with its dimensions and labels in the order that `run` gives. Seeds and episodes are not sorted."""
    declared = {
        name: ["step", *variable.attrs["dims"].split()] for name, variable in trace.items() if "dims" in variable.attrs
    }
    for name, dims in declared.items():
        for dim in (dim for dim in dims if dim not in trace[name].dims):
            raise ProbeError(f"the trace's {name} has no dimension {dim}; select with a list, as in sel({dim}=[0])")
    inner = [dim for dim in trace.dims if dim not in ("seed", "episode")]
    for dim in (dim for dim in inner if not trace.sizes[dim]):
        raise ProbeError(f"the trace has no {dim} left")
    trace = labels.sort(trace, [str(dim) for dim in inner if trace[dim].dtype.kind == "i"], "the trace")
    trace = trace.transpose("seed", "episode", "step", ..., "location", "column", missing_dims="ignore")
    trace = trace.assign({name: trace[name].transpose(..., *dims) for name, dims in declared.items()})
    # xarray's `where` turns a mask into ones, zeros and NaN.
    return trace.assign({name: trace[name] == 1 for name in ("valid", "scored") if name in trace})


def check_uncut(trace: xr.Dataset, dims: Iterable[Hashable], purpose: str) -> None:
    """Refuses a trace, in order, that has lost labels along one of `dims`.

    Most labels count from 0. That cannot show that the last are gone, so a weighting's dimension states its `size`.
    """
    for dim in (dim for dim in dims if dim in trace.dims):
        axis, size = trace[dim], trace.sizes[dim]
        counts_up = (np.arange(size), np.arange(size) - size // 2)
        if "size" in axis.attrs:
            is_whole = axis.attrs["size"] == size
        else:
            is_whole = axis.dtype.kind != "i" or any(np.array_equal(axis, numbers) for numbers in counts_up)
        if not is_whole:
            raise ProbeError(
                f"{purpose} needs every {dim}, but this trace has been cut to {labels.describe(trace, str(dim))}"
            )
