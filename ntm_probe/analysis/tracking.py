"""Head tracking: where each head is, how far it moved, how sharp it is, and how it got there."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import torch
import xarray as xr
from torch import Tensor

from ntm_probe.analysis import limits
from ntm_probe.analysis.model_sets import SeedModel, Source, gather
from ntm_probe.analysis.parallel import parallel_map
from ntm_probe.analysis.sizes import At, size_combinations
from ntm_probe.analysis.traces import check_uncut, in_order
from ntm_probe.engines.run import run
from ntm_probe.errors import ProbeError, check_made_by
from ntm_probe.models.memories.ntm import HEADS, WEIGHT_FLOOR, rotate
from ntm_probe.tasks import Task

#: The paper's three ways to address (§3.3.2): by content alone; by content and then a shift; from the last weighting.
MODES = ("content", "content-shift", "location")
PARTS = ("gate", "shift", "content", "gated", "weights")  # What `content_sources` takes, in order.
NEEDED = [f"{head}_{name}" for head in HEADS for name in PARTS]


def track(trace: xr.Dataset) -> xr.Dataset:
    """Follows each head through a trace. For `H` in read and write, each of these is [..., episode, step, H_head]:

    - `H_position`: the circular mean of the weighting. It means little where `H_focus` is low.
    - `H_move`: the change of position since the last step, the short way round.
    - `H_focus`: the largest weight, from 1 / locations for a flat weighting to 1 for a sharp one.
    - `H_by_content`: the share of the weighting that came through the content stage. The gate alone would mislead:
      sharpening removes a flat content weighting, however wide the gate is open.
    - `H_mode`: the one of `MODES` that most of the weighting came by.

    Past an episode's end numbers are NaN, and the mode is empty. A move is NaN if the step before it was cut off.

    >>> import ntm_probe
    >>> from ntm_probe.models.scripted.rewind import Rewind
    >>> from ntm_probe.models.settings import ScriptSettings
    >>> trace = ntm_probe.run(Rewind.build(ScriptSettings(), seed=0), Rewind.task.sample(1, length=2))
    >>> track(trace).read_mode[0, :, 0].values.tolist()
    ['location', 'location', 'content-shift', 'location', 'location']
    """
    check_made_by("run", trace, xr.Dataset)
    if missing := [name for name in ("valid", *NEEDED) if name not in trace]:
        raise ProbeError(f"tracking needs the trace of a model with heads, but this one has no {', '.join(missing)}")
    facts = [name for name in ("valid", "phase") if name in trace]
    trace = in_order(trace[[*facts, *NEEDED]]).compute()
    check_uncut(trace, ["location", "offset"], "tracking")
    tracks = xr.Dataset({name: trace[name] for name in facts})
    for head in HEADS:
        for name, value in _track_kind(trace, head).items():
            tracks[f"{head}_{name}"] = value.where(tracks["valid"], "" if name == "mode" else np.nan)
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
    if not all(member.model.has_memory for member in model_set.members):
        raise ProbeError(f"{model_set.name} has no memory, so it has no heads to track")
    room = limits.check_traces(model_set, at, episodes)
    batches = [(sizes, model_set.task.sample(episodes, **sizes)) for sizes in size_combinations(model_set.task, at)]

    def rows_of(member: SeedModel) -> list[dict[str, Any]]:
        tracked = [(sizes, track(run(member.model, batch, keep=NEEDED))) for sizes, batch in batches]
        return [member.labels | sizes | row for sizes, tracks in tracked for row in _summarise(tracks)]

    return pd.DataFrame([row for rows in parallel_map(rows_of, model_set.members, room) for row in rows])


def content_sources(
    gate: Tensor, shift: Tensor, content: Tensor, gated: Tensor, weights: Tensor, *, unshifted_only: bool = False
) -> Tensor:
    """[..., location]: how much of the final weighting began as content weight on each location.

    Sharpening scales all that arrives at a location alike, so each source keeps its share of that location's weight.
    """
    gain = weights / (rotate(gated, shift) + WEIGHT_FLOOR)
    carried = gain * shift[..., shift.shape[-1] // 2, None] if unshifted_only else rotate(gain, shift.flip(-1))
    return gate[..., None] * content * carried


def _track_kind(trace: xr.Dataset, head: str) -> dict[str, xr.DataArray]:
    like = trace[f"{head}_gate"].transpose(..., "step", f"{head}_head")
    gate, shift, content, gated, weights = (
        torch.tensor(trace[f"{head}_{name}"].transpose(*like.dims, ...).to_numpy()) for name in PARTS
    )
    locations = weights.shape[-1]
    angles = torch.arange(locations, dtype=weights.dtype) * (2 * torch.pi / locations)
    position = torch.atan2(weights @ angles.sin(), weights @ angles.cos()).numpy() * locations / (2 * np.pi)
    move = (np.diff(position, axis=-2, prepend=np.nan) + locations / 2) % locations - locations / 2
    move[..., np.diff(trace["step"], prepend=np.nan) != 1, :] = np.nan

    stages = gate, shift, content, gated, weights
    by_content, unshifted = (
        content_sources(*stages, unshifted_only=only).sum(-1).clamp(0, 1).numpy() for only in (False, True)
    )
    mode = np.select([by_content <= 0.5, unshifted > by_content / 2], [2, 0], 1)
    values = {
        "position": position.astype(np.float64).round(4) % locations,  # So a hair below 0 is not the last location.
        "move": move,
        "focus": weights.amax(-1).numpy(),
        "by_content": by_content,
        "mode": np.array(MODES, object)[mode],
    }
    return {name: like.copy(data=value) for name, value in values.items()}


def _summarise(tracks: xr.Dataset) -> list[dict[str, Any]]:
    phases, rows = tracks["phase"].to_numpy(), []
    for head in HEADS:
        focus, move, mode = (tracks[f"{head}_{name}"].to_numpy() for name in ("focus", "move", "mode"))
        for index in range(focus.shape[-1]):
            for phase in pd.unique(phases[tracks["valid"].to_numpy()]):
                during = phases == phase, index
                row = {"head": f"{head} {index}", "phase": phase, "steps": int(during[0].sum()) // len(phases)}
                row |= {"focus": float(focus[during].mean()), "move": float(pd.Series(move[during]).mean())}
                rows.append(row | {name: float(np.mean(mode[during] == name)) for name in MODES})
    return rows
