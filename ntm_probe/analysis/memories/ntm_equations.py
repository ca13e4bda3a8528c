"""The model's own equations, on plain lists, to play with. They take one head, or several along a leading axis."""

from typing import Any

import numpy as np
import torch
import xarray as xr
from torch import Tensor

from ntm_probe import labels
from ntm_probe.errors import ProbeError
from ntm_probe.interventions.selection import as_array
from ntm_probe.models.edits import is_distribution
from ntm_probe.models.memories import ntm as equations

_RANGES = {"strength": (0, np.inf), "gate": (0, 1), "sharpness": (1, np.inf), "erase": (0, 1)}


def address(
    memory: Any,
    previous: Any = None,
    key: Any = None,
    strength: Any = 1.0,
    gate: Any = None,
    shift: Any = (0, 1, 0),
    sharpness: Any = 1.0,
) -> xr.Dataset:
    """The four stages of addressing, `content`, `gated`, `shifted` and `weights` (Eq. 5 to 9), beside `previous`.

    `shift` is a distribution over the offsets −n to n, or one number, which the two nearest offsets share. What is left
    out does nothing: the head starts on location 0, and the gate is 1 if there is a key, and 0 if there is none.

    >>> stages = address([[1, 0], [0, 1], [-1, 0]], key=[0, 1], strength=50, shift=[0, 0, 1])
    >>> stages.content.round(2).values, stages.weights.round(2).values
    (array([0., 1., 0.]), array([0., 0., 1.]))
    """
    given = _Arguments(memory)
    locations, columns = given.memory.shape
    if not np.array_equal(given.axis("location"), np.arange(locations)):
        raise ProbeError(f"addressing needs every location, but the memory has {labels.spell(given.axis('location'))}")
    if np.isscalar(shift):
        amount = given.take("shift", shift)
        if amount.abs() > locations:
            raise ProbeError(f"a shift of {amount.item():g} is more than the {locations} locations")
        shift = equations.spread_shift(amount[0], max(int(amount.abs().ceil()), 1))
    values = {
        "previous": given.distribution("previous", np.arange(locations) == 0 if previous is None else previous),
        "key": given.take("key", np.zeros(columns) if key is None else key, "column"),
        "strength": given.take("strength", strength),
        "gate": given.take("gate", key is not None if gate is None else gate),
        "shift": given.distribution("shift", shift, "offset"),
        "sharpness": given.take("sharpness", sharpness),
    }
    if values["shift"].shape[-1] % 2 == 0:
        raise ProbeError(f"shift needs an odd number of offsets, from −n to n, not {values['shift'].shape[-1]}")
    if not np.array_equal(given.axis("offset"), _whole_axis("offset", given.sizes["offset"])):
        raise ProbeError(f"shift needs the offsets from −n to n, not {labels.spell(given.axis('offset'))}")
    stages = {"previous": values["previous"]}

    def note(stage: str, weights: Tensor) -> Tensor:
        stages[stage] = weights
        return weights

    equations.address(given.memory, **values, hook=note)
    return xr.Dataset({name: given.label(weights, "location") for name, weights in stages.items()})


def read(memory: Any, weights: Any) -> xr.DataArray:
    """The weighted mean of the rows (Eq. 2).

    >>> read([[1, 0], [0, 2]], weights=[0.75, 0.25]).values
    array([0.75, 0.5 ])
    """
    given = _Arguments(memory)
    return given.label(equations.read(given.memory, given.distribution("weights", weights)), "column").rename("read")


def write(memory: Any, weights: Any, erase: Any, add: Any) -> xr.DataArray:
    """The memory after an erase and then an add (Eq. 3 and 4). One number stands for every column.

    >>> write([[1, 1], [1, 1]], weights=[1, 0], erase=[1, 0.5], add=[0, 2]).values
    array([[0. , 2.5],
           [1. , 1. ]])
    """
    given = _Arguments(memory)
    vectors = [
        given.take(name, [value] * given.sizes["column"] if np.isscalar(value) else value, "column")
        for name, value in (("erase", erase), ("add", add))
    ]
    parts = [given.distribution("weights", weights), *vectors]
    written = equations.write(given.memory, *(part.expand(given.sizes.get("heads", 1), -1) for part in parts))
    coords = {dim: given.axis(dim) for dim in ("location", "column")}
    return xr.DataArray(written.numpy(), coords, name="memory")


def _whole_axis(dim: str, size: int) -> np.ndarray:
    """Offsets lie around 0, and all else counts from 0."""
    return np.arange(size) - size // 2 if dim == "offset" else np.arange(size)


class _Arguments:
    """Checks one call's arguments against its memory and each other, and gives each a leading axis of heads."""

    def __init__(self, memory: Any) -> None:
        self.labels: dict[str, np.ndarray] = {}  # Those that any argument has come with.
        self.memory = self._numbers("memory", memory, ("location", "column"))
        if self.memory.ndim != 2 or not self.memory.numel():
            raise ProbeError(f"memory must be rows of numbers [location, column], not {tuple(self.memory.shape)}")
        self.sizes = dict(zip(("location", "column"), self.memory.shape, strict=True))

    def take(self, name: str, given: Any, *dims: str) -> Tensor:
        value = self._numbers(name, given, dims)
        axes = ("heads", *dims) if value.ndim > len(dims) else dims
        fits = len(axes) == value.ndim and all(
            self.sizes.setdefault(dim, size) == size > 0 for dim, size in zip(axes, value.shape, strict=True)
        )
        if not fits:
            wanted = ", ".join(f"{dim}={self.sizes[dim]}" if dim in self.sizes else dim for dim in axes)
            raise ProbeError(f"{name} has shape {tuple(value.shape)}, but it must be [{wanted}]")
        low, high = _RANGES.get(name, (-np.inf, np.inf))
        if len(outside := value[(value < low) | (value > high)]):
            allowed = f"from {low} to {high}" if high < np.inf else f"{low} or more"
            raise ProbeError(f"{name} must be {allowed}, not {outside[0]:g}")
        return value if "heads" in axes else value[None]

    def distribution(self, name: str, given: Any, dim: str = "location") -> Tensor:
        value = self.take(name, given, dim)
        if len(broken := value[~is_distribution(value)]):
            raise ProbeError(
                f"{name} must be a distribution, but its sum is {broken[0].sum():.4g} "
                f"and its least value {broken[0].min():.4g}"
            )
        return value

    def label(self, value: Tensor, dim: str) -> xr.DataArray:
        coords = {"heads": self.axis("heads"), dim: self.axis(dim)}
        labelled = xr.DataArray(value.expand(len(coords["heads"]), -1).numpy().copy(), coords)
        return labelled if "heads" in self.sizes else labelled.squeeze("heads", drop=True)

    def axis(self, dim: str) -> np.ndarray:
        """The labels along a dimension."""
        return self.labels.get(dim, _whole_axis(dim, self.sizes.get(dim, 1)))

    def _numbers(self, name: str, given: Any, dims: tuple[str, ...]) -> Tensor:
        heads = [str(dim) for dim in getattr(given, "dims", ()) if str(dim).endswith(("_head", "heads"))]
        if isinstance(given, xr.DataArray):
            given = labels.sort(given, [*heads, *dims], name)
            for dim in (dim for dim in (*heads, *dims) if dim in given.indexes):
                known = self.labels.setdefault("heads" if dim in heads else dim, given[dim].to_numpy())
                if not np.array_equal(given[dim], known):
                    raise ProbeError(
                        f"{name} has {labels.describe(given, dim)}, but an earlier argument has {labels.spell(known)}"
                    )
        array = as_array(name, given, [*heads, *dims])
        if array.dtype.kind not in "biuf" or not np.isfinite(array).all():
            raise ProbeError(f"{name} must be finite numbers")
        return torch.from_numpy(array.astype(np.float64))
