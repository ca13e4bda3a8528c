"""What a picture of one episode shows: which steps and locations, its score, and what its task says of each step."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from numbers import Integral

import numpy as np
import xarray as xr
from scipy.special import logit

from ntm_probe import labels, registry
from ntm_probe.analysis.probe_targets import targets_of
from ntm_probe.analysis.scores import has_answers
from ntm_probe.analysis.traces import in_order
from ntm_probe.errors import ProbeError
from ntm_probe.models.hooks import heads_among
from ntm_probe.tasks import Episodes

Traces = xr.Dataset | Sequence[xr.Dataset] | Mapping[str, xr.Dataset]

MARGIN = 1  # Unused locations that are kept on each side.
MOST_HIDDEN = 0.05  # Of a weighting. A crop that hides more of one says so.
BLURRED = 0.25  # With more of its weight outside the locations in use, a head is blurred, and the crop widens.
SHARING_LIMIT = 1.5  # Runs of one size share their locations, unless that makes the widest picture this much wider.


def frame(traces: Traces, episode: int | None = None, crop: bool = True) -> dict[str, xr.Dataset]:
    """One episode of each trace, by name, without its padding. `episode` is a label, and by default the lowest.

    Each gains the variable `wrong`, and the attributes `score` (in words), `locations` (before any crop), `edited` (by
    hook point, a mask [step]) and `quantities` (the variables that its task wants on a page, each with its label).
    """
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
    """The runs with only the locations in use, along every dimension that lists the locations."""
    used = {name: _in_use(run) for name, run in runs.items() if "location" in run.dims}
    result = dict(runs)
    for name in used:
        run = runs[name]
        alike = [used[other] for other in used if runs[other]["output"].shape == run["output"].shape]
        alike = [flags for flags in alike if len(flags) == len(used[name])]
        shared = window(np.any(alike, 0))
        is_shared = len(shared) <= SHARING_LIMIT * max(len(window(flags)) for flags in alike)
        result[name] = run.isel(dict.fromkeys(_location_dims(run), shared if is_shared else window(used[name])))
        hidden = {
            hook: (run[hook].sum("location") - result[name][hook].sum("location")) for hook in heads_among(run).values()
        }
        result[name] = result[name].assign_attrs(hidden={hook: share.values.max(0) for hook, share in hidden.items()})
    return result


def _location_dims(run: xr.Dataset) -> list[Hashable]:
    """`location`, and the second dimension of any value for each pair of locations, such as a DNC's links."""
    following = {one.dims[-1] for one in run.values() if one.dims[-2:-1] == ("location",)} - {"column"}
    return ["location", *(dim for dim in following if run.sizes[dim] == run.sizes["location"])]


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


def reach(variables: Iterable[xr.DataArray]) -> float:
    """The largest size of any finite value, and at least 1."""
    return max([1.0, *(float(np.abs(one.values[np.isfinite(one.values)]).max(initial=0)) for one in variables)])


def named_channels(run: xr.Dataset, side: str) -> dict[int, str]:
    """The "input" or "output" channels that are not data bits."""
    return {place: str(name) for place, name in enumerate(run.attrs.get(f"{side}_names", ())) if name != f"bit {place}"}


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
    episode, run = _pick(trace, episode)
    run = in_order(run.isel(seed=0, missing_dims="ignore")).compute()
    if run["output"].ndim > 2:
        raise ProbeError(f"this trace has a dimension {run['output'].dims[0]}; choose one of its labels, with sel")
    run = run.assign_coords(step=run["step"]).isel(step=run["valid"].values)
    if not run.sizes["step"] or (np.diff(run["step"]) != 1).any():
        raise ProbeError(
            f"a picture needs steps that follow each other, but this episode has {labels.describe(run, 'step')}"
        )
    steps, edited = run["step"].values, trace.encoding.get("edited", {})
    edited = {hook: np.isin(steps, np.flatnonzero(when[episode : episode + 1].any(0))) for hook, when in edited.items()}
    return _scored(run.assign_attrs(locations=run.sizes.get("location", 0), edited=edited, quantities={}, hidden={}))


def _pick(trace: xr.Dataset, episode: int | None) -> tuple[int, xr.Dataset]:
    trace = labels.sort(trace, ["episode"], "the trace")
    present = np.atleast_1d(trace["episode"]).tolist() if "episode" in {*trace.dims, *trace.coords} else [0]
    if not present or not (episode is None or (isinstance(episode, Integral) and episode in present)):
        raise ProbeError(f"episode must be from {labels.spell(present)}, not {episode!r}")
    place = 0 if episode is None else present.index(episode)
    return present[place], trace.isel(episode=place, missing_dims="ignore")


def _scored(run: xr.Dataset) -> xr.Dataset:
    """Adds the wrong bits and, if its task is at hand, that task's own score and quantities."""
    episodes, scores = _episodes_of(run), []
    if episodes is None or has_answers(episodes.task):
        output, target = run["output"], run["target"]
        run = run.assign(wrong=run["scored"] & ~(output > 0.5).where(target > 0.5, output < 0.5))
        scores.append(f"{int(run['wrong'].sum()):,} of {int(run['scored'].sum()) * output.shape[1]:,} bits wrong")
    if episodes is not None:
        task, logits = episodes.task, run["logits"].values if "logits" in run else logit(run["output"].values)
        score = float(task.score_logits(episodes, logits[None])[task.score][0])
        baseline = f" above {task.score_baseline}" if task.score_baseline else ""
        scores.append(f"{'cost' if baseline else task.score.replace('_', ' ')} {score:,.2f} bits{baseline}")
        quantities = {f"task {name}": name.replace("_", " ") for name in task.on_pages}
        values = {f"task {name}": targets_of(task)[name](episodes)[0] for name in task.on_pages}
        run = run.assign({name: ("step", value) for name, value in values.items() if value.ndim == 1})
        run = run.assign_attrs(quantities={name: label for name, label in quantities.items() if name in run})
    return run.assign_attrs(score=", ".join(scores))


def _episodes_of(run: xr.Dataset) -> Episodes | None:
    """The episode, made again from its sizes and its truth. None if it has been cut, or its task is not registered."""
    task = registry.registered("task", installed=False).get(run.attrs.get("task", ""))
    if task is None:
        return None
    try:
        truth = {name: run[name].transpose(*task.truth_dims.get(name, [...])) for name in task.sample(1).truth}
        episodes = task.build(
            {name: run[name].values[None] for name in task.training_sizes},
            {name: value.values[None] for name, value in truth.items()},
        )
    except LookupError, TypeError, ValueError:  # A part of them has been dropped from the trace.
        return None
    return episodes if np.array_equal(episodes.target[0], run["target"]) else None


def _in_use(run: xr.Dataset) -> np.ndarray:
    """[location]: a head gave it real weight, or it holds a part of a blurred head at a step when that head matters.

    Reads matter most at scored steps, and writes at the others. In a run with no wrong bit, a blur did no harm.
    """
    count = run.sizes["location"]
    used = np.zeros(count, bool)
    for name in heads_among(run).values():
        used |= (run[name].values >= MOST_HIDDEN).any((0, 1))
    if "wrong" in run and not run["wrong"].any():
        return used
    for kind, name in heads_among(run).items():
        weights = run[name].values[run["scored"].values == (kind == "read")].reshape(-1, count)
        weights = weights[weights[:, ~used].sum(1) > BLURRED]
        order = weights.argsort(1)  # Only the lightest locations, which together hold MOST_HIDDEN, may be left out.
        used[order[np.take_along_axis(weights, order, 1).cumsum(1) > MOST_HIDDEN]] = True
    return used
