"""Time to solve, where a seed that never solved is known only to need more than it was given."""

import bisect
import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats
from statsmodels.duration.survfunc import SurvfuncRight

from ntm_probe.errors import ProbeError
from ntm_probe.statistics.estimate import ALPHA, Estimate, finite_numbers
from ntm_probe.statistics.families import too_few_seeds
from ntm_probe.statistics.labels import aligned, seeds_first
from ntm_probe.statistics.ranks import MOST_EXACT_PAIRS, NEVER, median_intervals, shift_intervals, unbounded_if_never

PERMUTATIONS = 9999  # Drawn at random, where the seeds are too many to count every one.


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
    note = f"{count}: too few to bound the median." if math.isinf(high) else ""
    return Estimate(median, low, high, 1.0, seeds, note)


def time_ratio(times_a: ArrayLike, solved_a: ArrayLike, times_b: ArrayLike, solved_b: ArrayLike) -> Estimate:
    """How many times as long `a` takes to solve as `b`: 1 is no difference, and below 1 `a` is sooner.

    `times` is when each seed solved, or else how long it trained; budgets may differ. `p` is from Gehan's test, by
    permutation. The interval is for the median ratio over pairs of seeds, and holds whenever the unsolved seeds would
    have solved. It can so hold 1 although `p` is small: five seeds in ten may be clearly sooner, and the rest never.

    >>> estimate = time_ratio([1, 2, 3, 4, 5], [True] * 5, [10, 20, 30, 40, 40], [True] * 4 + [False])
    >>> round(estimate.effect, 2), estimate.side(1)
    (0.1, 'below')
    """
    # A model that needs no training counts as one sequence, so that ratios exist.
    a, b = (_Group(np.maximum(t, 1.0), s) for t, s in (_group(times_a, solved_a), _group(times_b, solved_b)))
    counts = len(a.times), len(b.times)
    seeds = sum(counts)
    if not all(counts):
        return Estimate.of_empty_group(seeds)
    if not (a.solved.any() or b.solved.any()):
        return Estimate.unmeasured("No seed of either group solved, so there are no times to compare.", seeds)

    high, inverse_low = _highest_ratio(a, b), _highest_ratio(b, a)
    low = 1 / inverse_low
    p, note = _gehan_p(a, b), too_few_seeds(*counts)
    if not b.solved.any():
        effect, caveat = _against_unsolved(a, b, high, "second", "an upper")
        note = f"{caveat} {note}".strip()
    elif not a.solved.any():
        inverse, caveat = _against_unsolved(b, a, inverse_low, "first", "a lower")
        effect, note = 1 / inverse, f"{caveat} {note}".strip()
    else:
        effect = _balancing_ratio(a, b)
        if low == 0 or math.isinf(high):
            note = note or "Too few seeds solved to bound the ratio on both sides."
        elif math.isclose(low, high):
            note = "Most seeds of each group solved at the same time, so the interval has no width."
        elif p < ALPHA and low <= 1 <= high:
            note = "The groups' times differ, but the interval for their median ratio still holds 1."
    return Estimate(min(max(effect, low), high), low, high, p, seeds, note)


def _highest_ratio(a: _Group, b: _Group) -> float:
    """The interval's high end, for the worst case: `a`'s unsolved seeds never solve, and `b`'s were about to.

    Inverting Gehan's test would be narrower, but assumes that one group's times are a scaled copy of the other's.
    """
    slowest = np.where(a.solved, np.log(a.times), NEVER)
    # Unsolved seeds, and times that are tied at one validation, both hide how far the groups are spread.
    intervals = shift_intervals([(slowest, np.log(b.times))], worst_spreads=True)
    return math.exp(unbounded_if_never(intervals.interval()[1]))


def _balancing_ratio(a: _Group, b: _Group) -> float:
    """The ratio that as many pairs of seeds surely exceed as surely fall short of. If all solved, it is the median."""
    ratios = np.divide.outer(a.times, b.times)
    steps = np.unique(ratios)
    # The balance changes only at these steps. Trial i lies between edges i and i + 1.
    edges = np.concatenate(([0.0], steps, [math.inf]))
    trials = np.concatenate(([steps[0] / 2], np.sqrt(steps[:-1] * steps[1:]), [steps[-1] * 2]))

    def balance(ratio: float) -> int:
        return int(np.sum((ratios < ratio) & a.solved[:, None]) - np.sum((ratios > ratio) & b.solved))

    first, last = (edges[find(trials, 0, key=balance)] for find in (bisect.bisect_left, bisect.bisect_right))
    return math.sqrt(first * last)


def _against_unsolved(a: _Group, unsolved: _Group, highest: float, group: str, side: str) -> tuple[float, str]:
    """What stands in for a ratio that cannot be estimated, and a sentence on what it is."""
    opening = f"No seed of the {group} group solved, so the ratio is"
    if highest < 1:
        return highest, f"{opening} only {side} bound: the end of its interval."
    ratios = np.divide.outer(a.times[a.solved], unsolved.times)
    # Seeds that solved after the others had stopped say nothing of which is sooner, and must not set the direction.
    in_time = ratios[ratios <= 1]
    effect = float(np.median(in_time if in_time.size else ratios))
    return effect, f"{opening} no estimate and no bound: it only sets solved seeds against where the others stopped."


def _gehan_p(a: _Group, b: _Group) -> float:
    """Twice the share of all ways to split the seeds into two such groups that are as lopsided as this one, or more."""
    times, solved = np.concatenate((a.times, b.times)), np.concatenate((a.solved, b.solved))
    is_surely_sooner = solved[:, None] & ((times[:, None] < times) | ((times[:, None] == times) & ~solved))
    scores = is_surely_sooner.sum(axis=1) - is_surely_sooner.sum(axis=0)
    fewer, more = sorted(np.split(scores - scores.min(), [len(a.times)]), key=len)
    if len(fewer) * len(more) > MOST_EXACT_PAIRS:
        test = stats.permutation_test(
            (fewer, more), lambda one, _, axis: one.sum(axis), n_resamples=PERMUTATIONS, batch=1000, random_state=0
        )
        return float(test.pvalue)
    ways = _ways_to_sum(np.concatenate((fewer, more)), len(fewer))
    return min(1.0, 2 * float(min(ways[: fewer.sum() + 1].sum(), ways[fewer.sum() :].sum()) / ways.sum()))


def _ways_to_sum(scores: np.ndarray, count: int) -> np.ndarray:
    """For each total from 0 up, the number of ways to reach it by choosing `count` of these whole `scores`."""
    totals = np.sort(scores)[-count:].sum() + 1
    ways = np.zeros((count + 1, totals))  # [how many are chosen, their total]
    ways[0, 0] = 1
    for score in scores:
        ways[1:, score:] = ways[1:, score:] + ways[:-1, : totals - score]
    return ways[count]


def _group(times: ArrayLike, solved: ArrayLike) -> _Group:
    times, solved = aligned("times and solved", [seeds_first("times", times), seeds_first("solved", solved)], axis=0)
    durations = finite_numbers("times (for an unsolved seed, how long it trained)", times)
    flags = finite_numbers("solved", solved)
    if durations.ndim != 1 or durations.shape != flags.shape:
        raise ProbeError(f"times and solved must both be [seed], not {durations.shape} and {flags.shape}")
    if np.any(durations < 0) or np.any((flags != 0) & (flags != 1)):
        raise ProbeError("times cannot be negative, and solved must be true or false")
    return _Group(durations, flags.astype(bool))
