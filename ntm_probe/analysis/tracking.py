"""Head tracking: where each head is, how far it moved, how sharp it is, and how it got there."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from ntm_probe.analysis import limits
from ntm_probe.analysis.memories import reader_of
from ntm_probe.analysis.model_sets import SeedModel, Source, gather
from ntm_probe.analysis.parallel import parallel_map
from ntm_probe.analysis.sizes import At, size_combinations
from ntm_probe.analysis.traces import check_uncut, in_order
from ntm_probe.engines.run import run
from ntm_probe.errors import ProbeError, check_made_by
from ntm_probe.models.hooks import heads_among
from ntm_probe.tasks import Task


def track(trace: xr.Dataset) -> xr.Dataset:
    """Follows each head through a trace. For `H` in read and write, each of these is [..., episode, step, H_head]:

    - `H_position`: the circular mean of the weighting. It means little where `H_focus` is low.
    - `H_move`: the change of position since the last step, the short way round.
    - `H_focus`: the largest weight, from 1 / locations for a flat weighting to 1 for a sharp one.
    - `H_mode`: how most of the weighting came about, if the memory is a built-in one. Its attribute `modes` lists them.
    - `H_by_content`, for an NTM: the share of the weighting that came through the content stage.

    Past an episode's end numbers are NaN, and the mode is empty. A move is NaN if the step before it was cut off.

    >>> import ntm_probe
    >>> from ntm_probe.models.scripted.rewind import Rewind
    >>> from ntm_probe.models.settings import ScriptSettings
    >>> trace = ntm_probe.run(Rewind.build(ScriptSettings(), seed=0), Rewind.task.sample(1, length=2))
    >>> track(trace).read_mode[0, :, 0].values.tolist()
    ['location', 'location', 'content-shift', 'location', 'location']
    """
    check_made_by("run", trace, xr.Dataset)
    heads = heads_among(trace)
    if not heads or "valid" not in trace:
        raise ProbeError("tracking needs the trace of a model with heads, with their weightings and `valid` kept")
    facts, reader = [name for name in ("valid", "phase") if name in trace], reader_of(trace)
    hooks = list(dict.fromkeys([*heads.values(), *reader.needs]))
    trace = in_order(trace[[*facts, *hooks]]).compute()
    check_uncut(trace, [dim for dim in trace.dims if dim == "location" or "size" in trace[dim].attrs], "tracking")
    tracks = xr.Dataset({name: trace[name] for name in facts})
    for kind, weights in heads.items():
        for name, value in (_follow(trace[weights]) | reader.modes(trace, kind)).items():
            tracks[f"{kind}_{name}"] = value.where(tracks["valid"], "" if name == "mode" else np.nan)
    return tracks


def track_heads(
    source: Source,
    task: Task | str | None = None,
    *,
    at: At | None = None,
    episodes: int = 16,
    set: Mapping[str, Any] | None = None,
    checkpoint: int | str | None = None,
    device: str = "auto",
) -> pd.DataFrame:
    """A row for each seed, size, head and phase: its mean `focus` and `move`, and the share of steps in each mode.

    `track` gives the same step by step, for one trace.
    """
    model_set = gather(source, task, set=set, checkpoint=checkpoint, device=device)
    heads = model_set.model.heads
    if not heads:
        raise ProbeError(f"{model_set.name} has no heads to track")
    keep = {*heads.values(), *reader_of(model_set.model.hooks).needs}
    room = limits.check_traces(model_set, at, episodes)
    batches = [(sizes, model_set.task.sample(episodes, **sizes)) for sizes in size_combinations(model_set.task, at)]

    def rows_of(member: SeedModel) -> list[dict[str, Any]]:
        tracked = [(sizes, track(run(member.model, batch, keep=keep))) for sizes, batch in batches]
        return [
            member.labels | sizes | row
            for sizes, tracks in tracked
            for kind in heads
            for row in _summarise(tracks, kind)
        ]

    return pd.DataFrame([row for rows in parallel_map(rows_of, model_set.members, room) for row in rows])


def _follow(weights: xr.DataArray) -> dict[str, xr.DataArray]:
    focus, locations = weights.max("location").drop_attrs(deep=False), weights.sizes["location"]
    angle = np.angle(weights.to_numpy() @ np.exp(2j * np.pi * np.arange(locations) / locations))
    position = (angle * locations / (2 * np.pi)).round(4) % locations  # So a hair below 0 is not the last location.
    placed = focus.copy(data=position).where(focus > 0)
    moved = (placed - placed.shift(step=1)).where(weights["step"] - weights["step"].shift(step=1) == 1)
    return {"position": placed, "move": (moved + locations / 2) % locations - locations / 2, "focus": focus}


def _summarise(tracks: xr.Dataset, kind: str) -> Iterator[dict[str, Any]]:
    phases, focus, move = (tracks[name].to_numpy() for name in ("phase", f"{kind}_focus", f"{kind}_move"))
    mode = tracks.get(f"{kind}_mode")
    chosen = {} if mode is None else {name: mode.to_numpy() == name for name in mode.attrs["modes"].split()}
    for index in range(focus.shape[-1]):
        for phase in pd.unique(phases[tracks["valid"].to_numpy()]):
            during = phases == phase, index
            row = {"head": f"{kind} {index}", "phase": phase, "steps": int(during[0].sum()) // len(phases)}
            row |= {"focus": float(focus[during].mean()), "move": float(pd.Series(move[during]).mean())}
            yield row | {name: float(is_chosen[during].mean()) for name, is_chosen in chosen.items()}
