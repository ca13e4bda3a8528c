"""Rank tests turned into intervals: the machinery under the paired, unpaired and grid effects.

Both the sign test and the Mann-Whitney test reject a value when few enough sorted numbers lie beyond it: the seeds'
scores for the first, all differences between a seed of one group and a seed of the other for the second. So one sorted
array holds the interval at every level, and the p-value is the level at which the interval lets go of the value.
SciPy gives the tests' null distributions, but no interval for a shift, and none that takes a second source of noise.
"""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import optimize, special, stats

from ntm_probe.statistics.estimate import ALPHA

# Beyond this many pairs of seeds, the exact Mann-Whitney distribution is slow, and the normal one as good.
MOST_EXACT_PAIRS = 2500
# The log time of a seed that never solves. It outranks any real one, as infinity would, but can be subtracted.
NEVER = 1e4


@dataclass(frozen=True)
class EpisodeNoise:
    """The standard error that comes from the draw of episodes, which more seeds do not reduce."""

    error: float
    degrees_of_freedom: int


@dataclass(frozen=True)
class NestedIntervals:
    """Sorted `values`, and for each count k from 0 to all, the chance `at_most[k]` of k or fewer below the truth."""

    values: np.ndarray
    at_most: np.ndarray

    @property
    def effect(self) -> float:
        return _middle(self.values)

    def __neg__(self) -> NestedIntervals:
        return NestedIntervals(-self.values[::-1], self.at_most)

    def interval(self, noise: EpisodeNoise | None = None, alpha: float = ALPHA) -> tuple[float, float]:
        """The values whose `p` is at least `alpha`; unbounded if no `p` can be lower."""
        return self.low(noise, alpha), -(-self).low(noise, alpha)

    def p(self, null: float, noise: EpisodeNoise | None = None) -> float:
        """The two-sided p-value for an effect of `null`."""
        return min(1.0, 2 * self._tail(noise)(null), 2 * (-self)._tail(noise)(-null))

    def low(self, noise: EpisodeNoise | None, alpha: float) -> float:
        rank = np.searchsorted(self.at_most, alpha / 2)
        if rank == 0:
            return -np.inf
        if noise is None:
            return float(self.values[rank - 1])
        tail = self._tail(noise)
        too_low = self.values[0] + noise.error * special.stdtrit(
            noise.degrees_of_freedom, (alpha / 2 - self.at_most[0]) / 2
        )
        return optimize.brentq(
            lambda null: tail(null) - alpha / 2, too_low, self.values[-1], xtol=1e-6 * noise.error, maxiter=500
        )

    def _tail(self, noise: EpisodeNoise | None) -> Callable[[float], float]:
        """The one-sided p-value against a null that is too low, averaged over where the episodes may have moved it.

        Adding the two errors in quadrature would be simpler, but gives 11% false positives on two narrow peaks.
        """
        if noise is None:
            return lambda null: float(self.at_most[np.searchsorted(self.values, null, side="right")])
        steps, (points, chances) = self.at_most[1:] - self.at_most[:-1], _student_table(noise.degrees_of_freedom)
        return lambda null: float(
            self.at_most[0] + steps @ np.interp((null - self.values) / noise.error, points, chances)
        )


def median_intervals(scores: np.ndarray) -> NestedIntervals:
    """Intervals for the median, from the sign test: exact for any distribution."""
    return NestedIntervals(np.sort(scores), special.bdtr(np.arange(len(scores) + 1), len(scores), 0.5))


def shift_intervals(strata: Sequence[tuple[np.ndarray, np.ndarray]], *, worst_spreads: bool = False) -> NestedIntervals:
    """Intervals for the Hodges-Lehmann shift `a - b`, from the Mann-Whitney test, pooled over pairs of groups.

    They are widened for the spreads seen, or with `worst_spreads` for any that the groups could have.
    """
    differences = [np.subtract.outer(a, b) for a, b in strata]
    values = np.sort(np.concatenate(differences, axis=None))
    at_most, variance = _mann_whitney_null(tuple(block.shape for block in differences))
    # The test assumes equal spreads, and is too bold when one model's seeds agree and the other's scatter.
    count_variance = _largest_count_variance if worst_spreads else _count_variance
    inflation = np.sqrt(max(1.0, sum(map(count_variance, differences)) / variance))
    centre, counts = len(values) / 2, np.arange(len(values) + 1)
    return NestedIntervals(values, at_most[(centre + (counts - centre) / inflation).astype(int)])


def sum_low_and_p(a: NestedIntervals, b: NestedIntervals) -> tuple[float, float]:
    """The low end for the sum of two effects that share no seed, and the one-sided p-value of 0.

    That p-value is `a`'s, averaged over where `b` may be.
    """
    steps = np.diff(b.at_most)

    def tail(null: float) -> float:
        return float(b.at_most[0] + steps @ a.at_most[np.searchsorted(a.values, null - b.values, side="right")])

    lowest, highest = a.values[0] + b.values[0], a.values[-1] + b.values[-1]
    if tail(-np.inf) >= ALPHA / 2:
        return -np.inf, tail(0.0)
    if lowest == highest or tail(lowest) >= ALPHA / 2:
        return float(lowest), tail(0.0)
    # The tail rises in steps, so the search ends a hair from one: stay on the side that keeps it in the interval.
    hair = 1e-12 * (highest - lowest)
    return optimize.bisect(lambda null: tail(null) - ALPHA / 2, lowest, highest, xtol=hair) - hair, tail(0.0)


def unbounded_if_never(end: float) -> float:
    """An interval's end, or infinity if it rests on a seed that was put at `NEVER`."""
    return end if abs(end) < NEVER / 4 else end * np.inf


def _middle(ordered: np.ndarray) -> float:
    return float(ordered[(len(ordered) - 1) // 2] + ordered[len(ordered) // 2]) / 2


def _count_variance(differences: np.ndarray) -> float:
    """The variance of the Mann-Whitney count at the estimated shift, from each seed's placement in the other group."""
    signs = np.sign(differences - _middle(np.sort(differences, axis=None))) / 2
    placements = signs.sum(axis=0), signs.sum(axis=1)
    return sum(float(counts @ counts - counts.sum() ** 2 / len(counts)) for counts in placements)


def _largest_count_variance(differences: np.ndarray) -> float:
    """The variance of the count when the larger group's seeds agree, so that each other seed beats all or none."""
    return differences.size * max(differences.shape) / 4


@functools.lru_cache(maxsize=32)
def _student_table(degrees_of_freedom: int) -> tuple[np.ndarray, np.ndarray]:
    """Points on Student's cumulative distribution. Interpolating them is many times quicker than computing it."""
    chances = special.ndtr(np.linspace(-7, 7, 4001))
    return special.stdtrit(degrees_of_freedom, chances), chances


@functools.lru_cache(maxsize=128)
def _mann_whitney_null(sizes: tuple[tuple[int, int], ...]) -> tuple[np.ndarray, float]:
    """The cumulative distribution and the variance of the count, summed over strata of these group sizes."""
    pairs = sum(n * m for n, m in sizes)
    variance = sum(n * m * (n + m + 1) / 12 for n, m in sizes)
    if pairs > MOST_EXACT_PAIRS:
        return stats.norm.cdf(np.arange(pairs + 1) + 0.5, pairs / 2, np.sqrt(variance)), variance
    return functools.reduce(np.convolve, (_count_chances(n, m) for n, m in sizes)).cumsum(), variance


def _count_chances(n: int, m: int) -> np.ndarray:
    """The exact chance of each count. SciPy gives it only as a p-value, so test one sample that has each count."""
    samples = np.clip(np.arange(n * m + 1)[:, None] - m * np.arange(n), 0, m)
    cumulative = stats.mannwhitneyu(samples, np.arange(m) + 0.5, alternative="less", method="exact", axis=-1).pvalue
    return np.diff(cumulative, prepend=0.0)
