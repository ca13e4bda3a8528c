"""Selectors: at which episodes and steps an intervention fires, and which indices it names."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr
from torch import Tensor

from ntm_probe import labels
from ntm_probe.errors import ProbeError
from ntm_probe.tasks import Episodes

Index = int | Sequence[int] | slice | np.ndarray | Tensor | xr.DataArray | None


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Selectors:
    """Where an intervention applies. A selector that is left out selects everything.

    Each takes a number, a list, a range or a slice, and an array [episode, k] gives each episode its own. With `phase`,
    `step` counts within that phase. A negative step counts from the end of each episode's phase, or of the episode.
    """

    step: Index = None
    phase: str | Sequence[str] | None = None
    episode: Index = None
    where: Any = None  # A boolean mask [episode, step].
    head: Index = None
    location: Index = None
    column: Index = None
    unit: Index = None
    channel: Index = None

    def when(self, episodes: Episodes) -> np.ndarray:
        """[episode, step]: the intervention fires there."""
        chosen = self._within(episodes)
        if self.step is not None and chosen.any():
            chosen = chosen & _pick_steps(self.step, chosen, self.phase)
        if self.where is not None:
            chosen = chosen & _read_mask(self.where, chosen.shape)
        if not chosen.any():
            raise ProbeError(
                "the selection is empty: no step of any episode meets step, phase, episode and where at once"
            )
        return chosen

    def counted_from_end(self, episodes: Episodes) -> np.ndarray:
        """[episode, step]: `step` names it by a negative number."""
        within = self._within(episodes)
        if self.step is None or isinstance(self.step, slice):
            return within & (self.step is not None and (self.step.start or 0) < 0)
        named = _index_rows("step", self.step, within.sum(1).max(), len(within))
        from_end = within.cumsum(1) - 1 - within.sum(1, keepdims=True)
        rows = np.broadcast_to(named, (len(within), named.shape[1]))
        return within & np.array([np.isin(steps, row) for steps, row in zip(from_end, rows, strict=True)])

    def _within(self, episodes: Episodes) -> np.ndarray:
        """[episode, step]: the steps among which `step` counts."""
        chosen = episodes.valid
        if self.episode is not None:
            chosen = (
                chosen & np.isin(np.arange(len(episodes)), indices("episode", self.episode, len(episodes)))[:, None]
            )
        if self.phase is not None:
            chosen = chosen & np.any([episodes.during(phase) for phase in listed("phase", self.phase)], 0)
        return chosen


def listed(kind: str, names: str | Sequence[str]) -> list[str]:
    """One name or several, as a list."""
    found = list(names) if isinstance(names, list | tuple) else [names]
    if not found or not all(isinstance(name, str) for name in found):
        raise ProbeError(f"expected the name of a {kind}, or a list of names, not {_brief(names)}")
    return [str(name) for name in found]


def indices(name: str, given: Any, size: int, episodes: int = 1) -> np.ndarray:
    """[episode or 1, k]: the checked indices along an axis of that size. Negative ones count from its end.

    >>> indices("location", [0, -1], size=8)
    array([[0, 7]])
    """
    found = _index_rows(name, given, size, episodes)
    outside = found[(found < -size) | (found >= size)]
    if outside.size:
        raise ProbeError(f"{name} {outside[0]} is out of range; choose from 0 to {size - 1}")
    return found % size


def whole_numbers(name: str, given: Any, fired: np.ndarray) -> np.ndarray:
    """[episode or 1, step or 1]: one whole number for all, for each episode, or for each step of each episode."""
    episodes, steps = fired.shape
    if isinstance(given, xr.DataArray):
        given = labels.align(given, _axes(fired.shape), name, fired_labels(fired))
    found = as_array(name, given, ("episode", "step"))
    if found.dtype.kind not in "iu":
        raise ProbeError(f"{name} must be whole numbers, not {_brief(given)}")
    table: np.ndarray = np.expand_dims(found, tuple(range(found.ndim, 2)))
    if table.ndim > 2 or table.shape[0] not in (1, episodes) or table.shape[1] not in (1, steps):
        raise ProbeError(
            f"{name} has shape {found.shape}; give one number, [episode={episodes}] "
            f"or [episode={episodes}, step={steps}]"
        )
    return table.astype(np.int64)


def fired_labels(fired: np.ndarray) -> dict[str, np.ndarray]:
    """The episodes and the steps at which an intervention needs a value."""
    return {"episode": np.flatnonzero(fired.any(1)), "step": np.flatnonzero(fired.any(0))}


def as_array(name: str, given: Any, dims: Sequence[str]) -> np.ndarray:
    """Any kind of array in NumPy. Labelled data get the axes `dims`, in that order, with size 1 for those they lack."""
    if isinstance(given, xr.Dataset):
        raise ProbeError(f"{name} is a whole Dataset; pick one of its variables")
    if isinstance(given, xr.DataArray):
        if extra := [dim for dim in given.dims if dim not in dims]:
            raise ProbeError(f"{name} has a dimension {extra[0]!r}; choose from: {', '.join(dims)}")
        return given.expand_dims([dim for dim in dims if dim not in given.dims]).transpose(*dims).to_numpy()
    try:
        return given.numpy(force=True) if isinstance(given, Tensor) else np.asarray(given)
    except ValueError:
        raise ProbeError(f"{name} has rows of different lengths") from None


def _index_rows(name: str, given: Any, size: int, episodes: int) -> np.ndarray:
    if isinstance(given, slice):
        given = _slice(name, given, size)
    elif isinstance(given, xr.DataArray):
        given = _read_labels(name, given, episodes)
    dims = [str(dim) for dim in getattr(given, "dims", ()) if dim != "episode"]
    is_own_axis = name == "episode" and isinstance(given, xr.DataArray)
    found = np.atleast_2d(as_array(name, given.to_numpy() if is_own_axis else given, ["episode", *(dims or [name])]))
    if found.dtype == bool and found.shape == (1, size):
        found = np.flatnonzero(found)[None]
    if not found.size:
        raise ProbeError(f"the selection is empty: it has no {name}; choose from 0 to {size - 1}")
    if found.dtype.kind not in "iu":
        raise ProbeError(f"{name} must be whole numbers from 0 to {size - 1}, not {_brief(given)}")
    if found.ndim > 2 or len(found) not in (1, episodes):
        each = f", or [episode={episodes}, k]" if name != "episode" else ""
        raise ProbeError(f"{name} has shape {found.shape}; give a number, a list{each}")
    return found.astype(np.int64)


def _read_labels(name: str, given: xr.DataArray, episodes: int) -> xr.DataArray | np.ndarray:
    """A labelled mask selects the labels at which it is true. Each episode's own indices go to that episode."""
    if given.dtype == bool and given.ndim == 1 and (dim := str(given.dims[0])) in given.indexes:
        if dim.rpartition("_")[2] != name.rpartition("_")[2]:
            raise ProbeError(f"a mask for {name} must lie along {name}, not along {dim}")
        return given[dim].to_numpy()[given.to_numpy()]
    return given if name == "episode" else labels.align(given, {"episode": np.arange(episodes)}, name)


def _axes(shape: tuple[int, ...]) -> dict[str, np.ndarray]:
    return {"episode": np.arange(shape[0]), "step": np.arange(shape[1])}


def _slice(name: str, given: slice, size: int) -> np.ndarray:
    try:
        return np.arange(size)[given]
    except TypeError, ValueError:
        raise ProbeError(f"{name} must be a slice of whole numbers, not {given}") from None


def _pick_steps(step: Any, within: np.ndarray, phase: str | Sequence[str] | None) -> np.ndarray:
    """Counts only the steps that are `within`. An episode with too few of them is skipped."""
    if phase is not None and isinstance(step, xr.DataArray) and step.dtype == bool:
        raise ProbeError("with a phase, step counts within it; give a mask over a trace's steps as `where`")
    counts, position = within.sum(1), within.cumsum(1) - 1
    longest = counts.max()
    picked = np.zeros((len(within), longest), bool)
    if isinstance(step, slice):
        for count in np.unique(counts):
            picked[np.ix_(counts == count, _slice("step", step, count))] = True
    else:
        wanted = _index_rows("step", step, longest, len(within))
        outside = wanted[(wanted < -longest) | (wanted >= longest)]
        if outside.size:
            of = f" of phase {phase!r}" if phase else ""
            raise ProbeError(f"step {outside[0]}{of} is out of range; choose from 0 to {longest - 1}")
        wanted = wanted + (wanted < 0) * counts[:, None]
        episode, which = np.nonzero(wanted >= 0)
        picked[episode, wanted[episode, which]] = True
    return np.take_along_axis(picked, position, 1)


def _read_mask(where: Any, shape: tuple[int, ...]) -> np.ndarray:
    if isinstance(where, xr.DataArray):  # It is false at the episodes and steps that it does not have.
        where = labels.align(where, _axes(shape), "where", needed={"episode": [], "step": []})
    mask = as_array("where", where, ("episode", "step"))
    if (
        mask.dtype != bool
        or mask.ndim != 2
        or any(got not in (1, size) for got, size in zip(mask.shape, shape, strict=True))
    ):
        raise ProbeError(
            f"where must be a boolean mask [episode={shape[0]}, step={shape[1]}], not {mask.dtype} {mask.shape}"
        )
    return mask


def _brief(value: Any) -> str:
    text = " ".join(repr(value).split())
    return text if len(text) <= 40 else f"{text[:40]}…"
