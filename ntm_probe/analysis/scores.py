"""Scoring a model on fresh episodes: the same ones for every model, in batches of bounded size."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

import numpy as np

from ntm_probe.analysis.limits import BATCH_EPISODES, BATCH_STEPS, most_at_once
from ntm_probe.analysis.model_sets import ModelSet, SeedModel
from ntm_probe.engines.choice import run_tensors
from ntm_probe.interventions.plans import Plan
from ntm_probe.models.edits import Intervenes
from ntm_probe.models.machine import Machine
from ntm_probe.models.metrics import Metric, hooks_needed, measure_with
from ntm_probe.tasks import Episodes, Task
from ntm_probe.tasks.episodes import concatenate
from ntm_probe.tasks.streams import Stream
from ntm_probe.tasks.task import Arrays, highest

Sizes = Mapping[str, int]
Measure = Callable[[Episodes, np.ndarray], Arrays]  # From episodes and logits to each episode's scores.

METRIC = "metric"
FEW_WRONG = 0.01  # A share of wrong bits. Below it, a model is counted as doing the task.
TINY_BITS = 0.01  # Per sequence. A smaller difference in cost shows only when each training was stopped.


def score_episodes(
    model: Machine,
    task: Task,
    count: int,
    sizes: Sizes,
    interventions: Sequence[Intervenes] = (),
    measure: Measure | None = None,
) -> Arrays:
    """The task's measures, each [episode]. A size that is left out is drawn from the training range."""
    return score_batches(model, batches(task, count, sizes), interventions, measure)


def score_batches(
    model: Machine, given: Iterable[Episodes], interventions: Sequence[Intervenes] = (), measure: Measure | None = None
) -> Arrays:
    """As `score_episodes`, on the episodes that are given."""
    measure = measure or measure_bits
    at_once = most_at_once(model)
    parts = []
    for batch in given:
        for start in range(0, len(batch), at_once):
            episodes = batch[start : start + at_once]
            logits = run_tensors(model, episodes, interventions, keep=["logits"]).traces["logits"]
            parts.append(measure(episodes, logits.numpy(force=True)))
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def score_plan(
    member: SeedModel, episodes: Episodes, plan: Plan, metric: Metric | None, measure: Measure | None = None
) -> Arrays:
    """As `score_episodes`, under a user's interventions, and with their metric under the key `METRIC`.

    All the episodes are one batch, since an intervention may select among them, or take their mean.
    """
    model = member.model
    needed = [] if metric is None else hooks_needed(metric, model.hooks)
    traces = run_tensors(model, episodes, plan(member.seed, model, episodes), ["logits", *needed]).traces
    logits = traces["logits"].numpy()
    scores = (measure or measure_bits)(episodes, logits)
    if metric is None:
        return scores
    return scores | {METRIC: measure_with(metric, episodes, logits, {name: traces[name].numpy() for name in needed})}


def measure_bits(episodes: Episodes, logits: np.ndarray) -> Arrays:
    """The task's measures, and `wrong_share`: the share of the scored bits that are wrong."""
    scores = episodes.task.score_logits(episodes, logits)
    return scores | {"wrong_share": scores["wrong_bits"] / (episodes.scored.sum(1) * episodes.task.outputs)}


def batches(task: Task, count: int, sizes: Sizes) -> Iterator[Episodes]:
    """`count` episodes that depend on the task and the sizes alone. The first batch is that of `task.sample`."""
    steps = task.most_steps(highest(task.size_ranges(sizes)))
    at_once, rng = min(BATCH_EPISODES, max(1, BATCH_STEPS // steps)), Stream.ANALYSIS.rng(0)
    for start in range(0, count, at_once):
        yield task.generate(rng, min(at_once, count - start), sizes)


def one_batch(task: Task, count: int, sizes: Sizes) -> Episodes:
    """The episodes of `batches`, all at once."""
    task.check_batch(count, sizes)
    return concatenate(list(batches(task, count, sizes)))


def median_seed(scores: np.ndarray) -> float:
    """The median over seeds of each seed's mean, from [seed, episode]. NaN if there are no seeds."""
    return float(np.median(scores.mean(1))) if len(scores) else np.nan


def has_answers(task: Task) -> bool:
    """Whether a model can get every bit right. Otherwise the task is to predict, and wrong bits say little."""
    return not task.score_baseline


def spell(values: Mapping[str, object]) -> str:
    """Sizes or settings as they are typed.

    >>> spell({"length": 20, "repeats": 10})
    'length=20, repeats=10'
    """
    return ", ".join(f"{name}={value}" for name, value in values.items())


def capacity_notes(model_sets: Sequence[ModelSet], all_sizes: Sequence[Sizes]) -> list[str]:
    """A sentence for each set of models whose memory is too small for some of these episodes."""
    return [
        f"At {spell(sizes)} the plainest algorithm fills {model_set.task.rows_needed(sizes):,} locations, "
        f"and {model_set.name} has {model_set.locations:,}."
        for model_set in model_sets
        for sizes in [sizes for sizes in all_sizes if 0 < model_set.locations < model_set.task.rows_needed(sizes)][:1]
    ]
