"""What a picture of one episode shows: which steps, which locations and which bits are wrong."""

from collections.abc import Mapping, Sequence
from numbers import Integral

import numpy as np
import xarray as xr

from ntm_probe import labels
from ntm_probe.analysis.traces import in_order
from ntm_probe.errors import ProbeError

Traces = xr.Dataset | Sequence[xr.Dataset] | Mapping[str, xr.Dataset]

MARGIN = 1  # Unused locations that are kept on each side.
SHARING_LIMIT = 1.5  # Runs share their locations, unless that makes the widest picture this much wider.


def frame(traces: Traces, episode: int | None = None, crop: bool = True) -> dict[str, xr.Dataset]:
    """One episode of each trace, by name, without its padding. `episode` is a label, and by default the lowest."""
    named: object = traces
    if isinstance(traces, xr.Dataset):
        named = {"": traces}
    elif isinstance(traces, Sequence):
        named = {f"trace {number}": trace for number, trace in enumerate(traces, 1)}
    if not isinstance(named, Mapping) or not named or not all(isinstance(one, xr.Dataset) for one in named.values()):
        raise ProbeError("expected a trace from ntm_probe.run, a list of traces, or a dictionary of named traces")
    runs = {str(name): _one_episode(trace, episode) for name, trace in named.items()}
    return cropped(runs) if crop else runs


def cropped(runs: dict[str, xr.Dataset]) -> dict[str, xr.Dataset]:
    """The runs with only the locations in use."""
    used = {name: _in_use(run) for name, run in runs.items() if "location" in run.dims}
    windows = {name: window(flags) for name, flags in used.items()}
    if len({len(flags) for flags in used.values()}) == 1:
        shared = window(np.any(list(used.values()), 0))
        if len(shared) <= SHARING_LIMIT * max(map(len, windows.values())):
            windows = dict.fromkeys(windows, shared)
    return {name: run.isel(location=windows[name]) if name in windows else run for name, run in runs.items()}


def window(used: np.ndarray) -> np.ndarray:
    """The shortest arc of the circle of locations that holds all those `used`, with a margin.

    >>> window(np.isin(np.arange(128), [126, 127, 0, 2])).tolist()
    [125, 126, 127, 0, 1, 2, 3]
    """
    count, places = len(used), np.flatnonzero(used)
    gaps = np.diff(places, append=places[:1] + count) - 1
    if not used.any() or gaps.max() <= max(2 * MARGIN, count // 8):  # Too little to gain for an axis that wraps.
        return np.arange(count)
    first = places[(gaps.argmax() + 1) % len(places)] - MARGIN
    return (first + np.arange(count - gaps.max() + 2 * MARGIN)) % count


def wrong_bits(run: xr.Dataset) -> np.ndarray:
    """[step, output_channel]: a scored output that is not on its target's side of ½."""
    output, target = run["output"].values, run["target"].values
    return run["scored"].values[:, None] & ~np.where(target > 0.5, output > 0.5, output < 0.5)


def score_line(run: xr.Dataset) -> str:
    """Such as "3 of 160 bits wrong"."""
    return f"{wrong_bits(run).sum():,} of {int(run['scored'].sum()) * run.sizes['output_channel']:,} bits wrong"


def phase_spans(run: xr.Dataset) -> list[tuple[str, int, int]]:
    """Each phase's name, first step, and the step after its last."""
    phase = run["phase"].values
    starts = [0, *(np.flatnonzero(phase[1:] != phase[:-1]) + 1).tolist()]
    return [(str(phase[start]), start, stop) for start, stop in zip(starts, [*starts[1:], len(phase)], strict=True)]


def _one_episode(trace: xr.Dataset, episode: int | None) -> xr.Dataset:
    if trace.sizes.get("seed", 1) > 1:
        raise ProbeError(f"this trace has several seeds; choose one, with .sel(seed={trace['seed'].values[0]})")
    if missing := [name for name in ("output", "target", "valid", "scored", "phase") if name not in trace]:
        raise ProbeError(f"the trace lacks {', '.join(missing)}; draw one from ntm_probe.run that keeps the output")
    run = in_order(_pick(trace, episode).isel(seed=0, missing_dims="ignore")).compute()
    if run["output"].ndim > 2:
        raise ProbeError(f"this trace has a dimension {run['output'].dims[0]}; choose one of its labels, with sel")
    run = run.assign_coords(step=run["step"]).isel(step=run["valid"].values)
    if not run.sizes["step"] or (np.diff(run["step"]) != 1).any():
        raise ProbeError(
            f"a picture needs steps that follow each other, but this episode has {labels.describe(run, 'step')}"
        )
    return run.assign_attrs(locations=run.sizes.get("location", 0))


def _pick(trace: xr.Dataset, episode: int | None) -> xr.Dataset:
    trace = labels.sort(trace, ["episode"], "the trace")
    present = list(trace.get_index("episode")) if "episode" in trace.dims else [0]
    if not present or not (episode is None or (isinstance(episode, Integral) and episode in present)):
        raise ProbeError(f"episode must be from {labels.spell(present)}, not {episode!r}")
    return trace.isel(episode=0 if episode is None else present.index(episode), missing_dims="ignore")


def _in_use(run: xr.Dataset) -> np.ndarray:
    """[location]: a head gave it real weight, or it lay near the top of a blurred head."""
    count = run.sizes["location"]
    used = np.zeros(count, bool)
    for name in ("read_weights", "write_weights"):
        if name in run:
            weights = run[name].values.reshape(-1, count)
            peak = weights.max(1, keepdims=True)
            used |= ((weights >= 0.05) | ((weights >= peak / 2) & (peak > 3 / count))).any(0)
    return used
