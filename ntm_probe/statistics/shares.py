"""Shares of seeds, and the verdict that a share gives on a claim."""

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

from scipy import stats

from ntm_probe.errors import ProbeError
from ntm_probe.statistics.estimate import ALPHA, Estimate
from ntm_probe.statistics.families import seeds_needed, too_few_seeds


@dataclass(frozen=True)
class Verdict:
    """What the seeds say of a claim, the reason in a sentence, and the share of them that support it."""

    verdict: Literal["supported", "refuted", "inconclusive"]
    reason: str
    share: Estimate


def share(count: int, seeds: int) -> Estimate:
    """The share `count / seeds`, with its exact (Clopper-Pearson) interval. `p` tests that it is a half.

    >>> print(share(9, 10))
    0.9 (95% interval 0.555 to 0.997, p = 0.021, n = 10)
    """
    _check_count(count, seeds)
    if not seeds:
        return Estimate.unmeasured("There are no seeds to measure.")
    return _exact_share(int(count), int(seeds))


@lru_cache(maxsize=1024)  # SciPy searches for each end, and every stage of training asks again.
def _exact_share(count: int, seeds: int) -> Estimate:
    test = stats.binomtest(count, seeds)
    low, high = test.proportion_ci(1 - ALPHA, method="exact")
    return Estimate(float(test.statistic), float(low), float(high), float(test.pvalue), seeds, too_few_seeds(seeds))


def share_difference(count_a: int, seeds_a: int, count_b: int, seeds_b: int) -> Estimate:
    """The share of `a` minus that of `b`, with Fisher's exact test.

    The interval adds the arms of the two exact intervals in quadrature. Newcombe's, which statsmodels has, does so
    with Wilson's intervals, and covers as little as 88% of the time at five seeds.

    >>> print(share_difference(10, 10, 2, 10))
    0.8 (95% interval 0.329 to 0.975, p = 0.00071, n = 20)
    """
    a, b = share(count_a, seeds_a), share(count_b, seeds_b)
    seeds = a.seeds + b.seeds
    if not (a.seeds and b.seeds):
        return Estimate.of_empty_group(seeds)
    effect = a.effect - b.effect
    low = effect - math.hypot(a.effect - a.low, b.high - b.effect)
    high = effect + math.hypot(a.high - a.effect, b.effect - b.low)
    p = float(stats.fisher_exact([[count_a, seeds_a - count_a], [count_b, seeds_b - count_b]]).pvalue)
    note = too_few_seeds(a.seeds, b.seeds)
    if not note and (p < ALPHA) == (low <= 0 <= high):
        note = "The difference is borderline: the exact test and the interval disagree."
    return Estimate(effect, low, high, p, seeds, note)


def verdict(supporting: int, seeds: int) -> Verdict:
    """`supported` when the exact interval on the supporting share lies above a half, `refuted` when it lies below.

    >>> verdict(9, 10).verdict, verdict(8, 10).verdict, verdict(0, 6).verdict, verdict(5, 5).verdict
    ('supported', 'inconclusive', 'refuted', 'inconclusive')
    """
    estimate = share(supporting, seeds)
    if not seeds:
        return Verdict("inconclusive", "There are no seeds to judge it on.", estimate)
    count = f"{supporting} of {seeds} seed{'' if seeds == 1 else 's'} support{'s' if supporting == 1 else ''} it"
    if seeds < seeds_needed():
        return Verdict("inconclusive", f"{count}, but a verdict takes at least {seeds_needed()} seeds.", estimate)
    count += f" (95% interval {estimate.low:.0%} to {estimate.high:.0%})"
    if estimate.side(0.5) == "above":
        return Verdict("supported", f"{count}: more than half.", estimate)
    if estimate.side(0.5) == "below":
        return Verdict("refuted", f"{count}: fewer than half.", estimate)
    if abs(estimate.effect - 0.5) >= 0.25:
        return Verdict("inconclusive", f"{count}: the seeds lean one way, but are too few to decide.", estimate)
    return Verdict("inconclusive", f"{count}: the seeds are split.", estimate)


def _check_count(count: int, seeds: int) -> None:
    if not 0 <= count <= seeds or count % 1 or seeds % 1:
        raise ProbeError(f"a share needs whole numbers with 0 <= count <= seeds, not {count} of {seeds}")
