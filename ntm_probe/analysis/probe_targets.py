"""What a probe can look for, and the baselines that it has to beat. Each is an array [episode, step, ...]."""

from collections.abc import Callable, Mapping

import numpy as np

from ntm_probe.tasks import Episodes, Task, ngrams, sort

Quantity = Callable[[Episodes], np.ndarray]  # NaN at the steps where it has no value.

RECENCY_RATE = 0.3  # Near the best for an average with no counts.


def steps(episodes: Episodes) -> np.ndarray:
    return np.broadcast_to(np.arange(episodes.steps), episodes.valid.shape)


def recency_average(episodes: Episodes, rate: float = RECENCY_RATE) -> np.ndarray:
    """The average outcome of this step's context so far, from ½, with `rate` as the newest outcome's share."""
    context, every = ngrams.contexts(episodes), np.arange(len(episodes))
    table, average = np.full((len(episodes), ngrams.CONTEXTS + 1), 0.5), np.zeros(context.shape)
    for step in range(episodes.steps):  # Unscored steps use the spare last entry.
        average[:, step] = table[every, context[:, step]]
        table[every, context[:, step]] += rate * (episodes.target[:, step, 0] - average[:, step])
    return average


def _where_scored(quantity: Quantity) -> Quantity:
    return lambda episodes: np.where(episodes.scored, quantity(episodes), np.nan)


def _context_names(episodes: Episodes) -> np.ndarray:
    names = [f"{context:0{ngrams.ORDER}b}" for context in range(ngrams.CONTEXTS)]
    return np.array([*names, ""])[ngrams.contexts(episodes)]


def _priority(episodes: Episodes) -> np.ndarray:
    """Of the item that is being shown, or that is to be given back."""
    priorities, priority = episodes.truth["priorities"], np.full(episodes.valid.shape, np.nan)
    descending = np.take_along_axis(priorities, sort.ranking(priorities, episodes.sizes["items"]), 1)
    place = np.arange(priorities.shape[1])
    priority[episodes.during("input")] = priorities[place < episodes.sizes["items"][:, None]]
    priority[episodes.during("output")] = descending[place < episodes.sizes["top"][:, None]]
    return priority


def _repeats_left(episodes: Episodes) -> np.ndarray:
    """After the one that is being given."""
    output, length, repeats = episodes.during("output"), episodes.sizes["length"], episodes.sizes["repeats"]
    return np.where(output, repeats[:, None] - 1 - (output.cumsum(1) - 1) // length[:, None], np.nan)


_TARGETS: Mapping[str, Mapping[str, Quantity]] = {
    "ngrams": {
        "zeros": _where_scored(lambda episodes: ngrams.counts(episodes)[..., 0]),
        "ones": _where_scored(lambda episodes: ngrams.counts(episodes)[..., 1]),
        "count": _where_scored(lambda episodes: ngrams.counts(episodes).sum(-1)),
        "log_count": _where_scored(lambda episodes: np.log1p(ngrams.counts(episodes).sum(-1))),
        "ratio": _where_scored(ngrams.bayes),
        "context": _context_names,
    },
    "sort": {"priority": _priority},
    "repeat-copy": {"repeats_left": _repeats_left},
}

_BASELINES: Mapping[str, Mapping[str, Quantity]] = {
    "ngrams": {"last_outcome": lambda episodes: recency_average(episodes, 1.0), "recency_average": recency_average}
}


def targets_of(task: Task) -> dict[str, Quantity]:
    """The named targets of a task, beside the hook points. Text is a category, and is empty where it has no value."""

    def size(name: str) -> Quantity:
        return lambda episodes: np.broadcast_to(episodes.sizes[name][:, None], episodes.valid.shape)

    return {
        "step": steps,
        "phase": lambda episodes: np.array([*task.phases, ""])[episodes.phase],
        "target": lambda episodes: np.where(episodes.scored[..., None], episodes.target, np.nan),
        **{name: size(name) for name in task.training_sizes},
        **_TARGETS.get(task.name, {}),
    }


def baselines_of(task: Task) -> dict[str, Quantity]:
    """What a model could know without holding the target: the time, the present input, and cheap summaries."""
    return {
        "step": lambda episodes: np.stack([steps(episodes), np.log1p(steps(episodes))], -1),
        "input": lambda episodes: episodes.input,
        **_BASELINES.get(task.name, {}),
    }
