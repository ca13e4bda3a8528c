"""Shares of seeds, and the verdict that a share gives on a claim."""

from dataclasses import dataclass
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
    test = stats.binomtest(int(count), int(seeds))
    low, high = test.proportion_ci(1 - ALPHA, method="exact")
    return Estimate(
        float(test.statistic), float(low), float(high), float(test.pvalue), int(seeds), too_few_seeds(seeds)
    )


def share_difference(count_a: int, seeds_a: int, count_b: int, seeds_b: int) -> Estimate:
    """The share of `a` minus that of `b`."""
    from statsmodels.stats.proportion import confint_proportions_2indep

    _check_count(count_a, seeds_a)
    _check_count(count_b, seeds_b)
    seeds = int(seeds_a + seeds_b)
    if not (seeds_a and seeds_b):
        return Estimate.unmeasured(f"There are no seeds to measure{' in one group' * bool(seeds)}.", seeds)
    low, high = confint_proportions_2indep(count_a, seeds_a, count_b, seeds_b, method="newcomb", alpha=ALPHA)
    p = stats.fisher_exact([[count_a, seeds_a - count_a], [count_b, seeds_b - count_b]]).pvalue
    effect = float(count_a / seeds_a - count_b / seeds_b)
    return Estimate(effect, float(low), float(high), float(p), seeds, too_few_seeds(seeds_a, seeds_b))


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
    return Verdict("inconclusive", f"{count}: the seeds are split.", estimate)


def _check_count(count: int, seeds: int) -> None:
    if not 0 <= count <= seeds or count % 1 or seeds % 1:
        raise ProbeError(f"a share needs whole numbers with 0 <= count <= seeds, not {count} of {seeds}")
