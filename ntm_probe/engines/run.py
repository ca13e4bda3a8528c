"""`run`: one pass over a batch of episodes, as labelled data."""

from collections.abc import Callable, Collection, Iterable, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
import xarray as xr
from torch import Tensor

from ntm_probe.engines.choice import run_tensors
from ntm_probe.models.edits import Edit, Intervenes
from ntm_probe.models.hooks import Values
from ntm_probe.models.machine import Machine, check_is_model
from ntm_probe.models.rollout import hooks_to_keep, listed_interventions
from ntm_probe.tasks import Episodes


def run(
    model: Machine,
    episodes: Episodes,
    interventions: Iterable[Intervenes] = (),
    keep: Collection[str] | None = None,
    *,
    with_memory: bool = False,
    engine: str = "auto",
) -> xr.Dataset:
    """The trace of one run: the hook points in `keep` after intervention, and the facts of each episode.

    By default it keeps every hook point but those that are kept on request, such as `memory`, the largest by far.
    """
    check_is_model(model)
    keep = hooks_to_keep(model, [*hooks_to_keep(model, keep), "memory"] if with_memory else keep)
    edited: dict[str, np.ndarray] = {}
    watched = [_Watched(intervention, edited) for intervention in listed_interventions(interventions)]
    trace = label(model, episodes, run_tensors(model, episodes, watched, keep, engine=engine).traces)
    trace.encoding["edited"] = edited  # For pictures. It is no value, so it plays no part when traces are compared.
    return trace


class _Watched(NamedTuple):
    """An intervention that notes where it acts: by hook point, a mask [episode, step]."""

    intervention: Intervenes
    edited: dict[str, np.ndarray]

    def edits(self, model: Machine, episodes: Episodes, intact: Callable[[str], Tensor]) -> Sequence[Edit]:
        edits = self.intervention.edits(model, episodes, intact)
        for edit in edits:
            self.edited[edit.hook] = edit.when.numpy() | self.edited.get(edit.hook, False)
        return edits


def label(model: Machine, episodes: Episodes, values: Values) -> xr.Dataset:
    """Tensors [episode, step, ...] as a trace. Each variable's attributes are its hook point's declaration."""
    points = model.hooks
    variables = {
        name: (("episode", "step", *points[name].dims), value.numpy(), points[name].attrs)
        for name, value in values.items()
    }
    trace = describe(episodes).assign(variables).assign_attrs(memory_hooks=" ".join(model.memory.hook_points()))
    if model.has_memory:
        trace["initial_memory"] = points["memory"].dims, model.initial_memory.numpy(force=True).copy()
    axes = {str(dim): points.axes.get(str(dim), range(size)) for dim, size in trace.sizes.items()}
    return trace.assign_coords(
        {dim: (dim, pd.Index(axis).to_numpy(), points.axis_attrs(dim)) for dim, axis in axes.items()}
    )


def describe(episodes: Episodes) -> xr.Dataset:
    """What is true of the episodes, whichever model runs them."""
    task, by_step = episodes.task, ("episode", "step")
    truth = {
        name: (("episode", *task.truth_dims.get(name, [f"{name}_{axis}" for axis in range(1, value.ndim)])), value)
        for name, value in episodes.truth.items()
    }
    facts = {
        "target": ((*by_step, "output_channel"), episodes.target),
        "valid": (by_step, episodes.valid),
        "scored": (by_step, episodes.scored),
        "phase": (by_step, np.array([*task.phases, ""], object)[episodes.phase]),
        **{name: ("episode", size) for name, size in episodes.sizes.items()},
    }
    return xr.Dataset(facts | truth, attrs=task.attrs).copy(deep=True)
