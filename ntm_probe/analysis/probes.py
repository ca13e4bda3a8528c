"""Linear probes from any trace variable to any target, with the controls that keep a probe from flattering.

A probe shows that a variable holds something, not that the model uses it. For that, edit along the probe.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from torch import Tensor

from ntm_probe.analysis.model_sets import SeedModel, Source, gather
from ntm_probe.analysis.parallel import parallel_map
from ntm_probe.analysis.probe_fits import FOLDS, Ridge, held_out_score, reduced, standardised, steering_direction
from ntm_probe.analysis.probe_targets import baselines_of, targets_of
from ntm_probe.analysis.results import Result
from ntm_probe.engines.choice import run_tensors
from ntm_probe.errors import ProbeError, choose
from ntm_probe.interventions.arithmetic import Add, Apply
from ntm_probe.labels import align, as_plain, is_labelled
from ntm_probe.models.describe import untrained_twin
from ntm_probe.models.machine import Machine, check_is_model
from ntm_probe.resources import check_memory
from ntm_probe.tasks import Episodes, Task
from ntm_probe.tasks.streams import Stream
from ntm_probe.tasks.task import Quantity, Size

MOST_SAMPLES = 4000  # Steps of one episode are much alike, so more add time and little else.
TRACE_CELLS = 20_000_000  # In one run, which bounds the memory that a probe of `memory` takes.


@dataclass(frozen=True, eq=False)
class Probe:
    """A fitted probe. Scores are on held-out episodes: R² for numbers, and accuracy for categories."""

    variable: str
    measure: str  # "r2" or "accuracy"
    score: float
    baselines: float  # The baselines alone.
    gain: float  # What the variable adds to the baselines.
    shuffled: float  # With the labels of other episodes, at the same steps where they have any.
    direction: np.ndarray | None  # Added to the variable, it raises the probe's reading by 1. None unless one number.
    shortest: np.ndarray | None  # The smallest change that does the same: it lies along the probe's own weights.
    deviation: float  # The target's standard deviation; NaN unless it is one number.
    scale: np.ndarray  # The variable's standard deviations.
    chosen: np.ndarray  # [episode, step]: where the variable was probed.
    is_normalised: bool  # The variable is a distribution, so nothing can be added to it.

    def edit(self, by: Any, **selectors: Any) -> Add:
        """The intervention that raises the probe's reading by `by`: a number, or one for each episode.

        It moves the variable as it moves in intact runs when the target rises.
        """
        if self.direction is None or self.is_normalised:
            raise ProbeError("an edit needs a target that is one number, and a variable that is not a distribution")
        if is_labelled(by) and by.ndim:
            by = as_plain(by, ["episode"], [len(self.chosen)], "by")
        if np.ndim(by) > 1 and np.size(by) != len(by):
            raise ProbeError(f"by must be a number, or one for each episode, not an array {np.shape(by)}")
        amounts = np.reshape(by, (-1, 1))  # [episode, step]
        return Add(self.variable, np.multiply.outer(amounts, self.direction), **selectors)


@dataclass(frozen=True, eq=False)
class Probes(Result):
    made_by = "probe"

    name: str
    variable: str
    target: str


def fit_probe(
    model: Machine,
    episodes: Episodes,
    variable: str,
    target: str | Quantity,
    *,
    phase: str | None = None,
    lag: int = 0,
    baselines: Mapping[str, Quantity] | None = None,
) -> Probe:
    """A ridge probe from the hook point `variable` to `target` as it was `lag` steps earlier, during `phase`.

    `target` is a name, a hook point, or a function from episodes to an array [episode, step, ...]; text and booleans
    are categories. `baselines` are such functions too, and replace the task's own.

    >>> from ntm_probe.models.scripted import build_script
    >>> from ntm_probe.models.settings import ScriptSettings
    >>> model = build_script("scripted-last-bit", ScriptSettings(), seed=0)
    >>> found = fit_probe(model, model.controller.task.sample(8), "read_vector", "ratio")
    >>> found.score > 0.5, found.gain < 0.02  # It looks as if it counts, but adds nothing to the baselines.
    (True, True)
    """
    check_is_model(model)
    if not isinstance(episodes, Episodes):
        raise ProbeError(f"expected episodes, such as recording.task.sample(64), not a {type(episodes).__name__}")
    variable = choose("hook point", variable, model.shapes)
    if len(episodes) < FOLDS:
        raise ProbeError(f"a probe is cross-validated over {FOLDS} groups of episodes, so it needs {FOLDS} or more")
    if baselines is None:
        baselines = {name: one for name, one in baselines_of(episodes.task).items() if not _same_name(name, target)}
    truth = _target(model, episodes, target)
    labelled = _has_value(truth) & (episodes.valid if phase is None else episodes.during(phase))
    episode, step = _sample(labelled, episodes.valid, lag)
    if len(np.unique(episode)) < FOLDS or (truth[episode, step] == truth[episode[0], step[0]]).all():
        raise ProbeError("the target does not vary, or has no value, in the chosen steps; choose another phase or lag")

    is_number, labels = truth.dtype.kind in "fiu", truth[episode, step].reshape(len(episode), -1)
    if not is_number and labels.shape[1] > 1:
        raise ProbeError(f"a category must be one label for each step, not {truth.shape[2:]}")
    features, scale = standardised(_traced(model, episodes, variable, episode, step + lag))
    features, axes = reduced(features)
    known = [
        _by_step(one(episodes), episodes, f"the baseline {name}")[episode, step].reshape(len(episode), -1)
        for name, one in baselines.items()
    ]
    cheap, _ = standardised(np.hstack([np.zeros((len(episode), 1)), *known]))

    def score(inputs: np.ndarray, outputs: np.ndarray) -> float:
        return held_out_score(inputs, outputs[:, 0] if outputs.shape[1] == 1 else outputs, episode)

    # Sorted by step, a sample's neighbour is the same step of another episode. So the shuffle keeps what time explains.
    order, shuffled = np.lexsort([Stream.NOISE.rng(0).random(len(step)), step]), np.empty_like(labels)
    shuffled[order] = labels[np.roll(order, 1)]
    chosen = np.zeros_like(labelled)
    chosen[episode, step + lag] = True
    is_scalar, baseline = is_number and labels.shape[1] == 1, score(cheap, labels)
    direction = shortest = None
    if is_scalar:
        weights = Ridge(features, labels, episode).weights()[:, 0]
        steps = steering_direction(features, labels[:, 0], cheap, weights), weights / (weights @ weights or 1)
        direction, shortest = ((scale * (step @ axes)).reshape(model.shapes[variable]) for step in steps)
    return Probe(
        variable,
        measure="r2" if is_number else "accuracy",
        score=score(features, labels),
        baselines=baseline,
        gain=score(np.hstack([cheap, features]), labels) - baseline,
        shuffled=score(features, shuffled),
        direction=direction,
        shortest=shortest,
        deviation=float(labels.std()) if is_scalar else np.nan,
        scale=scale.reshape(model.shapes[variable]),
        chosen=chosen,
        is_normalised=model.hooks[variable].is_normalised,
    )


def probe(
    source: Source,
    variable: str,
    target: str | Quantity,
    task: Task | str | None = None,
    *,
    phase: str | None = None,
    lag: int = 0,
    baselines: Mapping[str, Quantity] | None = None,
    at: Mapping[str, Size] | None = None,
    episodes: int = 64,
    **options: Any,
) -> pd.DataFrame:
    """`fit_probe` on each seed, beside an untrained network of the same shape, and an edit along the probe.

    `options` are `checkpoint`, `set`, `solved_below` and `device`. docs/probes.md explains the columns.
    """
    model_set = gather(source, task, **options)
    batch = model_set.task.sample(episodes, 0, **(at or {}))

    def row(member: SeedModel) -> dict[str, Any]:
        def fit(model: Machine) -> Probe:
            return fit_probe(model, batch, variable, target, phase=phase, lag=lag, baselines=baselines)

        model, twin = member.model, untrained_twin(member.model, model_set.task, member.seed)
        found, untrained = fit(model), np.nan if twin is None else fit(twin).score
        return {
            **member.labels,
            "solved": member.solved,
            **{name: getattr(found, name) for name in ("measure", "score", "baselines", "shuffled")},
            "untrained": untrained,
            "gain_over_baselines": found.gain,
            "gain_over_shuffled": found.score - found.shuffled,
            "gain_over_untrained": found.score - untrained,
            **edit_effects(model, batch, found),
        }

    table = pd.DataFrame(parallel_map(row, model_set.members))
    notes = {
        "untrained": "Only the built-in networks have an untrained twin; call fit_probe on one of your own.",
        "edit_cost": "An edit needs a target that is one number, and a variable that is not a distribution.",
    }
    missing = [note for column, note in notes.items() if table[column].isna().any()]
    target_name = target if isinstance(target, str) else getattr(target, "__name__", "target")
    return Probes(table, missing, model_set.name, variable, target_name).to_frame()


def edit_effects(model: Machine, episodes: Episodes, found: Probe) -> dict[str, float]:
    """Moves the reading by one deviation, up or down, at one probed step of each of the probe's episodes.

    `edit_slope` is the change in the mean output for each unit of the reading, summed over that step and all later
    ones; `step_slope` is that step's part. `edit_cost` is the added cost, and `random_cost` that of an edit in a random
    direction, as long in standard deviations. A gate is clipped to its range.
    """
    if found.direction is None or found.is_normalised:
        return dict.fromkeys(["edit_slope", "step_slope", "edit_cost", "random_cost"], np.nan)
    rng, episode = Stream.NOISE.rng(0), np.flatnonzero(found.chosen.any(1))
    step, where = (found.chosen * rng.random(found.chosen.shape)).argmax(1)[episode], np.zeros_like(found.chosen)
    where[episode, step] = True
    by = found.deviation * np.resize([1, -1], len(episodes))
    random = rng.normal(size=(len(episodes), found.scale.size))
    random *= found.deviation * np.linalg.norm(found.direction / found.scale) / np.linalg.norm(random, axis=1)[:, None]
    random = random.reshape(len(episodes), *found.scale.shape) * found.scale

    def outcome(change: np.ndarray) -> tuple[np.ndarray, float]:
        def clipped(value: Tensor, _: int) -> Tensor:
            return (value + value.new_tensor(change)).clamp(0, 1)

        is_share = model.hooks[found.variable].range == "share"
        edit = Apply(found.variable, clipped, where=where) if is_share else Add(found.variable, change, where=where)
        traces = run_tensors(model, episodes, [edit], ["logits", "output"]).traces
        cost = episodes.task.score_logits(episodes, traces["logits"].numpy())[episodes.task.score][episode].mean()
        return traces["output"].numpy()[episode].mean(-1), float(cost)

    (before, cost), (after, edited_cost) = outcome(0 * random), outcome(np.multiply.outer(by, found.direction))
    slopes = (after - before) / by[episode, None]  # [episode, step], and 0 before the edit
    return {
        "edit_slope": float(slopes.sum(1).mean()),
        "step_slope": float(slopes[np.arange(len(episode)), step].mean()),
        "edit_cost": edited_cost - cost,
        "random_cost": outcome(random)[1] - cost,
    }


def _sample(labelled: np.ndarray, valid: np.ndarray, lag: int) -> tuple[np.ndarray, np.ndarray]:
    """The episodes and steps of some labelled steps whose episode also has a step `lag` later."""
    episode, step = np.nonzero(labelled)
    inside = np.flatnonzero((step + lag >= 0) & (step + lag < valid.sum(1)[episode]))
    kept = np.sort(Stream.NOISE.rng(0).permutation(inside)[:MOST_SAMPLES])
    return episode[kept], step[kept]


def _traced(model: Machine, episodes: Episodes, hook: str, episode: np.ndarray, step: np.ndarray) -> np.ndarray:
    """[sample, feature]: a hook point at these episodes, which are in order, and steps."""
    numbers = len(episode) * int(np.prod(model.shapes[hook]))  # The fit holds several copies.
    check_memory(24 * numbers, f"a probe of {hook}", "probe a smaller variable, or fewer episodes")
    at_once, parts = max(1, TRACE_CELLS // (episodes.steps * int(np.prod(model.shapes[hook])))), []
    for start in range(0, len(episodes), at_once):
        trace = run_tensors(model, episodes[start : start + at_once], keep=[hook]).traces[hook].numpy()
        inside = (start <= episode) & (episode < start + at_once)
        parts.append(trace[episode[inside] - start, step[inside]])
    return np.concatenate(parts).reshape(len(episode), -1)


def _target(model: Machine, episodes: Episodes, target: str | Quantity) -> np.ndarray:
    if isinstance(target, str):
        named = targets_of(episodes.task)
        name = choose("target", target, [*named, *model.shapes])
        values = named[name](episodes) if name in named else run_tensors(model, episodes, keep=[name]).traces[name]
    elif callable(target):
        values = target(episodes)
    else:
        raise ProbeError(f"a target is a name, or a function of the episodes; not {type(target).__name__}")
    return _by_step(values, episodes, "a target")


def _by_step(values: Any, episodes: Episodes, what: str) -> np.ndarray:
    """[episode, step, ...]. An xarray is read by its labels."""
    if is_labelled(values):
        if not {"episode", "step"} <= set(values.dims):
            raise ProbeError(f"{what} must have the dimensions episode and step, not {values.dims}")
        axes = {"episode": np.arange(len(episodes)), "step": np.arange(episodes.steps)}
        values = align(values, axes, what).transpose("episode", "step", ...)
    values = np.asarray(values)
    if values.shape[:2] != episodes.valid.shape:
        raise ProbeError(f"{what} must start with [episode, step], {episodes.valid.shape}; not {values.shape}")
    return values.astype(str) if values.dtype == object else values


def _has_value(truth: np.ndarray) -> np.ndarray:
    present = truth != "" if truth.dtype.kind == "U" else np.isfinite(truth)
    return present.reshape(*truth.shape[:2], -1).all(-1)


def _same_name(name: str, target: object) -> bool:
    return isinstance(target, str) and name == target.strip().lower()
