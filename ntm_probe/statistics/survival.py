"""Time to solve, where a seed that never solved is known only to need more than it was given."""

import bisect
import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from statsmodels.duration.survfunc import SurvfuncRight, survdiff

from ntm_probe.errors import ProbeError
from ntm_probe.statistics.estimate import ALPHA, Estimate, finite_numbers
from ntm_probe.statistics.families import smallest_p, too_few_seeds
from ntm_probe.statistics.ranks import median_intervals


class _Group(NamedTuple):
    times: np.ndarray
    solved: np.ndarray


def median_time(times: ArrayLike, solved: ArrayLike) -> Estimate:
    """The Kaplan-Meier median. `times` is when each seed solved, or else how long it trained. Nothing is tested: p = 1.

    >>> median_time([3, 5, 6, 8, 9, 15, 15], [True] * 5 + [False] * 2).effect
    8.0
    """
    group = _group(times, solved)
    seeds = len(group.times)
    if not seeds:
        return Estimate.unmeasured("There are no seeds to measure.")
    # An unsolved seed might have solved at the very next step, or never: each end takes the worse case.
    low = max(0.0, median_intervals(group.times).interval()[0])
    high = median_intervals(np.where(group.solved, group.times, np.inf)).interval()[1]
    median = math.nan
    if group.solved.any():
        curve = SurvfuncRight(group.times, group.solved)
        # Where the curve rests on exactly a half, take the middle of that stretch, as the plain median does.
        median = float(curve.quantile(0.5 - 1e-9) + curve.quantile(0.5 + 1e-9)) / 2
    count = f"{group.solved.sum()} of {seeds} seeds solved"
    if math.isnan(median):
        return Estimate(math.inf, low, high, 1.0, seeds, f"{count}: the median was not reached in training.")
    return Estimate(median, low, high, 1.0, seeds, f"{count}: too few to bound the median." * math.isinf(high))


def time_ratio(times_a: ArrayLike, solved_a: ArrayLike, times_b: ArrayLike, solved_b: ArrayLike) -> Estimate:
    """How many times as long `a` takes to solve as `b`: 1 is no difference, and below 1 `a` is sooner.

    `times` is when each seed solved, or else how long it trained; budgets may differ. The interval holds every ratio
    that the Gehan-Breslow test accepts once `a`'s times are divided by it, so it needs no fit that could diverge.

    >>> estimate = time_ratio([1, 2, 3, 4, 5], [True] * 5, [10, 20, 30, 40, 40], [True] * 4 + [False])
    >>> round(estimate.effect, 2), estimate.side(1)
    (0.1, 'below')
    """
    # A model that needs no training counts as one sequence, so that ratios exist.
    a, b = (_Group(np.maximum(t, 1.0), s) for t, s in (_group(times_a, solved_a), _group(times_b, solved_b)))
    counts = len(a.times), len(b.times)
    seeds = sum(counts)
    if not all(counts):
        return Estimate.unmeasured(f"There are no seeds to measure{' in one group' * any(counts)}.", seeds)
    if not (a.solved.any() or b.solved.any()):
        return Estimate.unmeasured("No seed of either group solved, so there are no times to compare.", seeds)

    # Ranks change only at the ratio of two seeds' times. Trial i lies between edges i and i + 1.
    ratios = np.divide.outer(a.times, b.times)
    steps = np.unique(ratios)
    edges = np.concatenate(([0.0], steps, [math.inf]))
    trials = np.concatenate(([steps[0] / 2], np.sqrt(steps[:-1] * steps[1:]), [steps[-1] * 2]))

    def lead(ratio: float) -> int:
        """Pairs in which `a` is surely sooner than `ratio` times `b`, less those in which it is surely later."""
        return int(np.sum((ratios < ratio) & a.solved[:, None]) - np.sum((ratios > ratio) & b.solved))

    def rejection(ratio: float) -> int:
        """-1 for a ratio that is too low, 1 for one too high, 0 for one that the test accepts."""
        return int(np.sign(lead(ratio))) if _gehan_p(a, b, ratio) < ALPHA else 0

    low, high = (float(edges[find(trials, 0, key=rejection)]) for find in (bisect.bisect_left, bisect.bisect_right))
    note = too_few_seeds(*counts)
    if a.solved.any() and b.solved.any():
        first, last = (edges[find(trials, 0, key=lead)] for find in (bisect.bisect_left, bisect.bisect_right))
        effect = math.sqrt(first * last)
        if low == 0 or math.isinf(high):
            note = note or "Too few seeds solved to bound the ratio on both sides."
        elif low == high:
            note = "Most seeds of each group solved at the same time, so the interval has no width."
    else:
        effect = float(np.median(ratios[a.solved] if a.solved.any() else ratios[:, b.solved]))
        group, bound = ("second", "an upper") if a.solved.any() else ("first", "a lower")
        note = f"No seed of the {group} group solved, so the ratio is only {bound} bound. {note}".strip()
    return Estimate(min(max(effect, low), high), low, high, _gehan_p(a, b, 1.0), seeds, note)


def _gehan_p(a: _Group, b: _Group, ratio: float) -> float:
    """The p-value for `a` taking `ratio` times as long as `b`."""
    times, solved = np.concatenate((a.times / ratio, b.times)), np.concatenate((a.solved, b.solved))
    in_a = np.arange(len(times)) < len(a.times)
    # The test has no variance unless some seed solves while both groups are training, and some other has yet to.
    first = times[solved].min()
    waiting = (times > first) | ((times == first) & ~solved)
    if first > min(times[in_a].max(), times[~in_a].max()) or not waiting.any():
        return 1.0
    p = survdiff(times, solved, in_a, weight_type="gb")[1]
    # The chi-squared approximation can promise more than any arrangement of so few seeds could show.
    return max(float(p), smallest_p(len(a.times), len(b.times)))


def _group(times: ArrayLike, solved: ArrayLike) -> _Group:
    durations = finite_numbers("times (for an unsolved seed, how long it trained)", times)
    flags = finite_numbers("solved", solved)
    if durations.ndim != 1 or durations.shape != flags.shape:
        raise ProbeError(f"times and solved must both be [seed], not {durations.shape} and {flags.shape}")
    if np.any(durations < 0) or np.any((flags != 0) & (flags != 1)):
        raise ProbeError("times cannot be negative, and solved must be true or false")
    return _Group(durations, flags.astype(bool))
