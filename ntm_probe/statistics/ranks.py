"""Rank tests turned into intervals: the machinery under the paired, unpaired and grid effects.

Both the sign test and the Mann-Whitney test reject a value when few enough sorted numbers lie beyond it: the seeds'
scores for the first, all differences between a seed of one group and a seed of the other for the second. So one sorted
array holds the interval at every level, and the p-value is the level at which the interval lets go of the value.
SciPy gives the tests' null distributions, but no interval for a shift, and none that takes a second source of noise.
"""

import functools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import special, stats

from ntm_probe.statistics.estimate import ALPHA

# Beyond this many pairs of seeds, the exact Mann-Whitney distribution is slow, and the normal one as good.
MOST_EXACT_PAIRS = 2500


@dataclass(frozen=True)
class EpisodeNoise:
    """The standard error that comes from the draw of episodes, which more seeds do not reduce."""

    error: float = 0.0
    degrees_of_freedom: int = 1


@dataclass(frozen=True)
class NestedIntervals:
    """Sorted `values`, where the interval from the k-th lowest to the k-th highest misses with chance `misses[k]`."""

    values: np.ndarray
    misses: np.ndarray

    @property
    def effect(self) -> float:
        return _middle(self.values)

    def ends(self, alpha: float | np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The narrowest interval that misses with a chance below `alpha`; unbounded if there is none."""
        padded = np.concatenate(([-np.inf], self.values, [np.inf]))
        rank = np.searchsorted(self.misses, alpha)
        return padded[rank], padded[-1 - rank]

    def interval(self, noise: EpisodeNoise, alpha: float = ALPHA) -> tuple[float, float]:
        """The interval with each arm widened by the episodes' noise, in quadrature, as independent errors add."""
        effect, (low, high) = self.effect, self.ends(alpha)
        if noise.error:
            arm = noise.error * special.stdtrit(noise.degrees_of_freedom, 1 - alpha / 2)
            low, high = effect - np.hypot(effect - low, arm), effect + np.hypot(high - effect, arm)
        return float(low), float(high)

    def p(self, null: float, noise: EpisodeNoise) -> float:
        """The lowest `alpha` at which `interval` leaves out `null`."""
        effect = self.effect
        near_ends = (self.values if effect > null else self.values[::-1])[: len(self.misses)]
        clear = np.sign(near_ends - null) * np.sign(effect - null) > 0
        levels = self.misses[clear]
        if noise.error:
            # Each interval that clears `null` leaves this much room for the episodes' arm.
            room = np.sqrt((effect - null) ** 2 - (effect - near_ends[clear]) ** 2)
            levels = np.maximum(levels, 2 * special.stdtr(noise.degrees_of_freedom, -room / noise.error))
        return float(levels.min(initial=1.0))


def median_intervals(scores: np.ndarray) -> NestedIntervals:
    """Intervals for the median, from the sign test: exact for any distribution."""
    count = len(scores)
    return NestedIntervals(np.sort(scores), 2 * special.bdtr(np.arange(count // 2), count, 0.5))


def shift_intervals(strata: Sequence[tuple[np.ndarray, np.ndarray]]) -> NestedIntervals:
    """Intervals for the Hodges-Lehmann shift `a - b`, from the Mann-Whitney test, pooled over pairs of groups."""
    differences = [np.subtract.outer(a, b) for a, b in strata]
    values = np.sort(np.concatenate(differences, axis=None))
    cumulative, variance = _mann_whitney_null(tuple(block.shape for block in differences))
    # The test assumes equal spreads, and is too bold when one model's seeds agree and the other's scatter.
    inflation = np.sqrt(max(1.0, sum(map(_count_variance, differences)) / variance))
    centre, ranks = len(values) / 2, np.arange(len(values) // 2)
    return NestedIntervals(values, 2 * cumulative[(centre - (centre - ranks) / inflation).astype(int)])


def _middle(ordered: np.ndarray) -> float:
    return float(ordered[(len(ordered) - 1) // 2] + ordered[len(ordered) // 2]) / 2


def _count_variance(differences: np.ndarray) -> float:
    """The variance of the Mann-Whitney count at the estimated shift, from each seed's placement in the other group."""
    signs = np.sign(differences - _middle(np.sort(differences, axis=None))) / 2
    placements = signs.sum(axis=0), signs.sum(axis=1)
    return sum(float(counts @ counts - counts.sum() ** 2 / len(counts)) for counts in placements)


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
