"""Twins of another size: episodes that differ in a size, and in as little else as they can."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike

from ntm_probe.errors import ProbeError
lazy from ntm_probe.tasks.episodes import Episodes
lazy from ntm_probe.tasks.task import Arrays, Task


def checked_sizes(episodes: Episodes, changes: Mapping[str, ArrayLike]) -> Arrays:
    """The episodes' sizes with these changes, each as [episode]."""
    sizes, task = dict(episodes.sizes), episodes.task
    for name, given in changes.items():
        size = np.asarray(given)
        if size.dtype.kind not in "iu" or size.shape not in ((), (len(episodes),)):
            shown = f"{size.dtype} {size.shape}" if size.ndim else repr(given)
            raise ProbeError(f"{name} must be a whole number, or one for each of {len(episodes)} episodes; not {shown}")
        sizes[name] = np.broadcast_to(size, len(episodes)).astype(np.int64)
    for one in _distinct(sizes)[0]:
        task.size_ranges(one)
        task.check_batch(len(episodes), one)
    return sizes


def resized_truth(episodes: Episodes, sizes: Arrays, rng: np.random.Generator) -> Arrays:
    """`Task.resize`, for a task that does not say otherwise."""
    task = episodes.task
    before, after = (task.draw(np.random.default_rng(0), **either) for either in (episodes.sizes, sizes))
    if all(np.array_equal(before[name], after[name]) for name in before):
        return episodes.truth
    truth = task.draw(rng, **sizes)
    for name, dims in task.truth_dims.items():
        if dims[:1] == ("item",) and episodes.truth[name].shape[2:] == truth[name].shape[2:]:
            shared = np.minimum(_count_items(task, name, episodes.sizes), _count_items(task, name, sizes))
            truth[name] = keep_first(episodes.truth[name], truth[name], shared)
    return truth


def keep_first(old: np.ndarray, new: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """A copy of `new` [episode, item, ...] in which each episode's first `counts` items are those of `old`.

    >>> keep_first(np.array([[1, 2], [3, 4]]), np.zeros((2, 3), int), np.array([2, 1])).tolist()
    [[1, 2, 0], [3, 0, 0]]
    """
    kept, shared = new.copy(), np.nonzero(np.arange(counts.max()) < counts[:, None])
    kept[shared] = old[shared]
    return kept


def other_sizes(episodes: Episodes, name: str, rng: np.random.Generator) -> np.ndarray:
    """[episode]: another value of one size for each, drawn from the training range.

    If training had only one value, they are drawn from the sizes down to half of that.
    """
    task, (distinct, which) = episodes.task, _distinct(episodes.sizes)
    low, high = task.training_sizes[name]
    drawn = np.zeros(len(episodes), np.int64)
    for index, own in enumerate(distinct):
        choices = range(low if low < high else (high + 1) // 2, high + 1)
        allowed = [size for size in choices if size != own[name] and _is_allowed(task, own | {name: size})]
        if not allowed:
            raise ProbeError(f"{task.name} has no other {name} for a twin of an episode of sizes {own}")
        drawn[which == index] = rng.permutation(np.resize(rng.permutation(allowed), (which == index).sum()))
    return drawn


def _is_allowed(task: Task, sizes: Mapping[str, int]) -> bool:
    try:
        task.size_ranges(sizes)
    except ProbeError:
        return False
    return True


def _count_items(task: Task, name: str, sizes: Arrays) -> np.ndarray:
    """[episode]: the items in one of its truths. Only an episode that is drawn alone has no padding."""
    distinct, which = _distinct(sizes)
    alone = ({size: np.array([value]) for size, value in one.items()} for one in distinct)
    return np.array([task.draw(np.random.default_rng(0), **one)[name].shape[1] for one in alone])[which]


def _distinct(sizes: Arrays) -> tuple[list[dict[str, int]], np.ndarray]:
    """Each combination of sizes, and which of them each episode has."""
    rows, which = np.unique(np.stack(list(sizes.values()), 1), axis=0, return_inverse=True)
    return [dict(zip(sizes, row, strict=True)) for row in rows.tolist()], which.ravel()
