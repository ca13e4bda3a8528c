"""`run`: one pass over a batch of episodes, as labelled data."""

from collections.abc import Collection, Iterable

import numpy as np
import xarray as xr

from ntm_probe.engines.choice import run_tensors
from ntm_probe.models.edits import Intervenes
from ntm_probe.models.ntm import NTM
from ntm_probe.models.rollout import hooks_to_keep
from ntm_probe.models.vocabulary import DIMS
from ntm_probe.tasks import Episodes


def run(
    model: NTM,
    episodes: Episodes,
    interventions: Iterable[Intervenes] = (),
    keep: Collection[str] | None = None,
    *,
    with_memory: bool = False,
    engine: str = "auto",
) -> xr.Dataset:
    """The trace of one run: the hook points in `keep` after intervention, and the facts of each episode.

    By default it keeps every hook point but `recurrence` and `memory`, which is the largest by far.
    """
    keep = hooks_to_keep(model, [*hooks_to_keep(model, keep), "memory"] if with_memory else keep)
    traces = run_tensors(model, episodes, interventions, keep, engine=engine).traces
    trace = describe(episodes).assign(
        {name: (("episode", "step", *DIMS[name]), traces[name].numpy()) for name in traces}
    )
    if model.has_memory:
        trace["initial_memory"] = DIMS["memory"], model.initial_memory.numpy(force=True).copy()
    coords = {dim: np.arange(size) for dim, size in trace.sizes.items()}
    if "offset" in coords:
        coords["offset"] -= model.controller.max_shift
    return trace.assign_coords(coords)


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
    return xr.Dataset(facts | truth, attrs={"task": task.name}).copy(deep=True)
