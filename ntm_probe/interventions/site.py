"""A site: one hook point with the selectors resolved. It reads users' values, and makes the edits that engines run."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
import xarray as xr
from torch import Tensor

from ntm_probe import labels
from ntm_probe.errors import ProbeError
from ntm_probe.interventions.selection import Selectors, as_array, fired_labels, indices
from ntm_probe.models.edits import Edit
from ntm_probe.models.machine import Machine
from ntm_probe.tasks import Episodes

AXIS_SELECTORS = ("head", "location", "column", "unit", "channel")


class Site:
    """`when` [episode, step] says where it fires, and `mask` [episode or 1, 1, *value] which numbers it changes."""

    def __init__(self, hook: str, selectors: Selectors, model: Machine, episodes: Episodes) -> None:
        self.hook, self.episodes, self.like = hook, episodes, model.initial_memory
        self.points = model.hooks
        self.point, self.shape, self.dims = self.points[hook], self.points.shapes[hook], self.points[hook].dims
        self.sizes = {"episode": len(episodes), "step": episodes.steps, **dict(zip(self.dims, self.shape, strict=True))}
        self.when = torch.from_numpy(selectors.when(episodes))
        self.picked: dict[str, np.ndarray] = {}  # By dimension, each [episode or 1, k].
        self.mask = torch.ones([1] * len(self.sizes), dtype=torch.bool, device=self.like.device)
        self.basis: Tensor | None = None  # [direction, *value], if affine edits are limited to those.
        for selector in AXIS_SELECTORS:
            if (given := getattr(selectors, selector)) is not None:
                self.narrow(selector, given)
        if selectors.episode is not None:
            self.picked["episode"] = indices("episode", selectors.episode, len(episodes))

    def dim(self, selector: str) -> str:
        """The dimension that a selector means here: `head` is `read_head` or `write_head`."""
        found = {dim.rpartition("_")[2]: dim for dim in self.dims}
        if selector not in found:
            choices = ", ".join(
                name for name in ("step", "phase", "episode", *(name for name in found if name in AXIS_SELECTORS))
            )
            raise ProbeError(f"{self.hook} has no {selector}; it can be selected by: {choices}")
        return found[selector]

    def narrow(self, selector: str, given: Any) -> None:
        """Limits the site to some indices along one dimension."""
        dim = self.dim(selector)
        self.picked[dim] = picked = indices(dim, given, self.sizes[dim], len(self.episodes))
        chosen = np.zeros((len(picked), self.sizes[dim]), bool)
        np.put_along_axis(chosen, picked, True, 1)
        self.mask = self.mask & self._along(dim, chosen)

    def read(self, given: Any, name: str = "value") -> Tensor:
        """A user's value as [episode, step, *value], in which an axis that does not vary has size 1.

        A plain array has the hook point's own axes, after `episode`, or `episode` and `step`, if it has more. An axis
        with a selector may hold just the selected entries, in the selector's order. An xarray is read by its labels.
        """
        is_labelled = isinstance(given, xr.DataArray)
        value = self.tensor(self.aligned(given, name) if is_labelled else given, name)
        shape, extra = tuple(value.shape), value.ndim - len(self.shape)
        value = value[:, None] if extra == 1 else value[(None,) * (2 - extra)]
        counts = {dim: picked.shape[1] for dim, picked in self.picked.items()}
        if extra > 2 or any(
            got not in (1, size, counts.get(dim))
            for got, (dim, size) in zip(value.shape, self.sizes.items(), strict=True)
        ):
            episode, step, *own = (f"{dim}={counts.get(dim, size)}" for dim, size in self.sizes.items())
            raise ProbeError(
                f"the {name} for {self.hook} has shape {shape}; give a number, or [{', '.join(own)}], "
                f"which may follow [{episode}] or [{episode}, {step}]"
            )
        for dim in reversed(self.picked):  # So `episode` comes first, as per-episode indices need.
            axis = list(self.sizes).index(dim)
            is_whole_axis = is_labelled and value.shape[axis] == self.sizes[dim]
            if 1 < value.shape[axis] == counts[dim] and not is_whole_axis:
                place = np.zeros((len(self.picked[dim]), self.sizes[dim]), np.int64)
                np.put_along_axis(place, self.picked[dim], np.arange(counts[dim]), 1)
                value = value.take_along_dim(self._along(dim, place), axis)
        return value

    def aligned(self, given: xr.DataArray, name: str) -> xr.DataArray:
        """Labelled data on the site's whole axes. Only the entries that are selected need be there."""
        axes = {dim: np.asarray(self.points.axes.get(dim, range(size))) for dim, size in self.sizes.items()}
        needed = self.picked | fired_labels(self.when.numpy())
        return labels.align(given, axes, f"the {name} for {self.hook}", needed)

    def tensor(self, given: Any, name: str = "value") -> Tensor:
        """Any kind of array as a tensor like the model's, with its gradient. Labelled data get all the site's axes."""
        if isinstance(given, Tensor):
            return given.to(self.like)
        array = as_array(f"the {name} for {self.hook}", given, list(self.sizes))
        if array.dtype.kind not in "biuf":
            raise ProbeError(f"the {name} for {self.hook} must be numbers, not {type(given).__name__}")
        return torch.tensor(np.ascontiguousarray(array).reshape(array.shape), dtype=self.like.dtype).to(self.like)

    def affine(self, scale: Tensor | float = 1.0, offset: Tensor | float = 0.0) -> list[Edit]:
        """The edit `value * scale + offset`, each a number or as `read` gives it."""
        scale, offset = self._where_fired(scale), self._where_fired(offset)
        if self.mask.numel() > 1 or not self.mask:
            scale, offset = torch.where(self.mask, scale, 1), torch.where(self.mask, offset, 0)
        if not (_is_finite(scale) and _is_finite(offset)):
            raise ProbeError(f"the value for {self.hook} must be finite, but it has NaN or infinity")
        edit = Edit(self.hook, self.when, scale, offset, basis=self.basis)
        if self.point.range == "share" and not (
            self.basis is None and _is_share(offset).all() and _is_share(scale + offset).all()
        ):
            return [edit, Edit(self.hook, self.when, function=self._check_share)]
        return [edit]

    def replace(self, value: Tensor | float) -> list[Edit]:
        """The edit that sets the site to `value`."""
        return self.affine(0.0, value)

    def look_up(self, trace: Tensor, episode: np.ndarray, step: np.ndarray) -> list[Edit]:
        """The edit that sets the site to `trace[episode, step]`, both of which broadcast to [episode, step]."""
        fired = self.when.numpy()
        episode, step = (_compact(np.broadcast_to(index, fired.shape), fired) for index in (episode, step))
        return self.replace(trace[torch.tensor(episode), torch.tensor(step)].to(self.like))

    def function(self, function: Callable[[Tensor, int], Tensor]) -> list[Edit]:
        """The edit `function(value, step)`, of which only the selected numbers are kept."""

        def masked(value: Tensor, step: int) -> Tensor:
            edited = function(value.clone(), step)
            if not isinstance(edited, Tensor) or edited.shape != value.shape:
                return edited  # The edit refuses it.
            edited = torch.where(self.mask[:, 0].to(value.device), edited.to(value), value)
            fired = self.when[:, step]
            if not edited[fired].isfinite().all() and value[fired].isfinite().all():
                raise ProbeError(f"the intervention at {self.hook} gave NaN or infinity at step {step}")
            return self._check_share(edited, step) if self.point.range == "share" else edited

        return [Edit(self.hook, self.when, function=masked)]

    def _check_share(self, value: Tensor, step: int) -> Tensor:
        fired = value[self.when[:, step]].detach()
        outside = fired[~_is_share(fired) & fired.isfinite()]
        if len(outside):
            raise ProbeError(f"{self.hook} must stay from 0 to 1, but it would be {outside[0]:.4g} at step {step}")
        return value

    def _where_fired(self, part: Tensor | float) -> Tensor:
        """Keeps one step of a value, if no episode needs more, and blanks the entries that are never used."""
        if not isinstance(part, Tensor):
            return self.like.new_full([1] * len(self.sizes), part)
        if part.shape[1] > 1 and self.when.sum(1).max() == 1:
            step = _compact(np.arange(self.episodes.steps)[None], self.when.numpy())
            part = part.take_along_dim(self._along("step", step), 1)
        if _is_finite(part):
            return part
        used = self.when.any([axis for axis in (0, 1) if part.shape[axis] == 1], keepdim=True)
        return torch.where(used.view(*used.shape, *[1] * len(self.shape)).to(part.device), part, 0)

    def _along(self, dim: str, rows: np.ndarray) -> Tensor:
        """[episode or 1, n] with its second axis laid along `dim`."""
        shape = [len(rows)] + [1] * (len(self.sizes) - 1)
        shape[list(self.sizes).index(dim)] = rows.shape[1]
        return torch.tensor(rows, device=self.like.device).view(shape)


def _compact(index: np.ndarray, fired: np.ndarray) -> np.ndarray:
    """Indices [episode, step] with size 1 along each axis on which they do not vary where `fired`."""
    for axis in (1, 0):
        highest = np.where(fired, index, -1).max(axis, keepdims=True)
        if ((index == highest) | ~fired).all():
            index, fired = highest, np.asarray(fired.any(axis, keepdims=True))
    return np.where(fired, index, np.where(fired, index, 0).max())


def _is_finite(value: Tensor) -> bool:
    """`value.isfinite().all()`, without its copies of what may be a whole trace."""
    return bool(torch.stack(value.detach().aminmax()).isfinite().all())


def _is_share(value: Tensor) -> Tensor:
    return (value >= 0) & (value <= 1)
