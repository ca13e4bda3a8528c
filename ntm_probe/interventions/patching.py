"""`Patch`: the value from another run, and which of that run's steps each step takes."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr

from ntm_probe import labels
from ntm_probe.errors import ProbeError
from ntm_probe.interventions.base import Directed, Intact
from ntm_probe.interventions.selection import as_array, whole_numbers
from ntm_probe.interventions.site import Site
from ntm_probe.models.edits import Edit
from ntm_probe.tasks.episodes import PADDING
from ntm_probe.tasks.phases import NO_MATCH, match_steps


@dataclass(frozen=True, eq=False, repr=False)
class Patch(Directed):
    """Replaces the value by that of the same episode in another run, at the same step or at `from_step`.

    `source` is what `ntm_probe.run` or the model returned, or one of its variables. With `phase`, the same step is the
    one at the same place in that phase, so the source's episodes may have other sizes. `from_step` counts from the
    start of the source: one step, one for each episode, or [episode, step].
    """

    source: Any
    from_step: Any = None

    def edits_at(self, site: Site, intact: Intact) -> list[Edit]:
        source, fired = _Source(self.source, site), site.when.numpy()
        episode, step = np.indices(site.when.shape)
        episode %= len(source.trace)
        if not source.has_steps:  # One step, picked out of a labelled trace.
            if self.from_step is not None:
                raise ProbeError("from_step cannot choose a step, because the source has no dimension step")
            step[:] = 0
        elif self.from_step is not None:
            step[:] = whole_numbers("from_step", self.from_step, fired)
        elif self.phase is not None and not source.has_same_layout():
            step = source.match_by_phase(self.counted_from_end(site.episodes))
        return site.look_up(source.trace, episode, source.positions(episode, step))


class _Source:
    """The other run's `trace` [episode or 1, step, *value], with the label of each of its `steps`."""

    def __init__(self, given: Any, site: Site) -> None:
        self.site, self.facts, value = site, {}, given
        if isinstance(given, Mapping):
            if site.hook not in given:
                raise ProbeError(f"the source has no {site.hook}; run it with keep=[{site.hook!r}]")
            names = "valid", "phase", *site.episodes.sizes
            self.facts, value = {name: given[name] for name in names if name in given}, given[site.hook]
        self.trace = trace = site.tensor(self._aligned(value), "source")
        if trace.ndim < 2 or trace.shape[2:] != site.shape or len(trace) not in (1, len(site.episodes)):
            wanted = ", ".join(dim if dim == "step" else f"{dim}={size}" for dim, size in site.sizes.items())
            raise ProbeError(f"the source for {site.hook} has shape {tuple(trace.shape)}, but it must be [{wanted}]")
        self.has_steps, self.steps = "step" in getattr(value, "dims", ["step"]), np.arange(trace.shape[1])
        if labels.is_labelled(value) and self.has_steps:
            self.steps = np.sort(value.get_index("step"))
        if not len(self.steps):
            raise ProbeError("the source has no steps")

    def positions(self, episode: np.ndarray, step: np.ndarray) -> np.ndarray:
        """Where these steps lie in `trace`. One that is needed must be there, and not be padding."""
        valid = np.ones(self.trace.shape[:2], bool)
        if "valid" in self.facts:
            valid &= self._fact("valid") == 1
        position = np.searchsorted(self.steps, step).clip(max=len(self.steps) - 1)
        missing = self.site.when.numpy() & ((self.steps[position] != step) | ~valid[episode, position])
        if missing.any():
            first = episode[missing][0]
            present = self.steps[valid[first]]
            choices = f"; choose from {labels.spell(present)}" if len(present) else ""
            raise ProbeError(f"episode {first} of the source has no step {step[missing][0]}{choices}")
        return position

    def has_same_layout(self) -> bool:
        """Whether, for all that the source shows, each of its steps is in the same phase as the run's own."""
        episodes, used = self.site.episodes, self.site.when.numpy().any(1)
        if "phase" not in self.facts or any(name not in self.facts for name in episodes.sizes):
            return "phase" not in self.facts and self.steps[-1] == episodes.steps - 1
        if any(((self._fact(name)[:, 0] != size) & used).any() for name, size in episodes.sizes.items()):
            return False
        shared = self.steps < episodes.steps
        phases = self._phases()[:, shared]
        return bool(((phases == episodes.phase[:, self.steps[shared]]) | (phases == PADDING))[used].all())

    def match_by_phase(self, from_end: np.ndarray) -> np.ndarray:
        """[episode, step]: the source's step at the same place in the same phase."""
        episodes, fired = self.site.episodes, self.site.when.numpy()
        if "phase" not in self.facts:
            raise ProbeError(
                f"the source ends at step {self.steps[-1]} and these episodes at step {episodes.steps - 1}, and it has "
                "no phases to match; give the whole trace from ntm_probe.run, or give from_step"
            )
        phases = np.broadcast_to(self._phases(), (len(episodes), len(self.steps)))
        if self._has_lost_steps(phases) or ((from_end & fired).any() and self._has_lost_its_end()):
            raise ProbeError(
                "the source has been cut, so the steps of its phases cannot be counted; give all its steps"
            )
        step = np.where(
            from_end, match_steps(episodes.phase, phases, from_end=True), match_steps(episodes.phase, phases)
        )
        for episode, at in np.argwhere(fired & (step == NO_MATCH))[:1]:
            code = episodes.phase[episode, at]
            has, needs = ((codes[episode] == code).sum() for codes in (phases, episodes.phase))
            raise ProbeError(
                f"episode {episode} of the source has {has} steps of phase {episodes.task.phases[code]!r}, and this "
                f"one has {needs}; select only steps that both have, with `step`"
            )
        return step

    def _has_lost_steps(self, phases: np.ndarray) -> bool:
        """Steps were dropped, or blanked by xarray's `where`, before others that remain."""
        is_blank = phases == PADDING
        return self.steps[-1] >= len(self.steps) or bool((is_blank[:, :-1] & ~is_blank[:, 1:]).any())

    def _has_lost_its_end(self) -> bool:
        task, names = self.site.episodes.task, list(self.site.episodes.sizes)
        if any(name not in self.facts for name in names):
            return False
        sizes = np.hstack([self._fact(name)[:, :1] for name in names])[self._phases()[:, -1] != PADDING].astype(int)
        return any(
            task.most_steps(dict(zip(names, row, strict=True))) > len(self.steps) for row in np.unique(sizes, axis=0)
        )

    def _phases(self) -> np.ndarray:
        """As `Episodes.phase` holds them."""
        names, known = self._fact("phase"), self.site.episodes.task.phases
        return np.select([names == name for name in known], range(len(known)), PADDING)

    def _fact(self, name: str) -> np.ndarray:
        """[episode or 1, step or 1]"""
        return as_array(f"the source's {name}", self._aligned(self.facts[name]), ("episode", "step"))

    def _aligned(self, value: Any) -> Any:
        """An xarray on the site's own axes. Its steps are sorted and lose their labels, which `steps` keeps."""
        if not isinstance(value, xr.DataArray):
            return value
        if "step" in value.indexes:
            value = labels.sort(value, ["step"], "the source").drop_vars("step")
        return self.site.aligned(value, "source")
