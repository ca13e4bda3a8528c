"""Effects on a score, with the seed as the unit and the episodes as repeated measures that all seeds share."""

import dataclasses
import math

import numpy as np
from numpy.typing import ArrayLike

from ntm_probe.errors import ProbeError
from ntm_probe.statistics.estimate import ALPHA, Estimate, finite_numbers
from ntm_probe.statistics.families import too_few_seeds
from ntm_probe.statistics.labels import aligned, seeds_first
from ntm_probe.statistics.ranks import EpisodeNoise, NestedIntervals, median_intervals, shift_intervals

POWER = 0.8
POWER_SIMULATIONS = 1000


def paired(differences: ArrayLike, *, null: float = 0.0) -> Estimate:
    """The median over seeds of each seed's mean difference. `differences` is [seed, episode], or [seed].

    `p` tests that the median is `null`; `side(null)` says whether the interval lies above or below it.

    >>> print(paired([4, 1, 6, 3, 9, 5, 7, 2, 8, 50]))
    5.5 (95% interval 2 to 9, p = 0.002, n = 10)
    """
    return _estimate(_groups(differences), float(finite_numbers("null", null)))


def unpaired(a: ArrayLike, b: ArrayLike) -> Estimate:
    """The median of `a - b` over all pairs of seeds. Each is [seed, episode] on the same episodes, or [seed].

    A reference with no seeds of its own, such as the Bayes estimator, is not a group: use `paired(a - reference)`.

    >>> print(unpaired([11, 12, 13, 14, 90], [1, 2, 3, 4, 5]))
    10 (95% interval 7 to 87, p = 0.0079, n = 10)
    """
    return _estimate(_groups(a, b), 0.0)


def equivalence(differences: ArrayLike, margin: float) -> Estimate:
    """As `paired`, but a small `p` shows that the effect is within ±`margin`: p < 0.05 when the 95% interval is.

    >>> equivalence([0.1, -0.2, 0.0, 0.3, 0.1, -0.1, 0.2], margin=0.5).p
    0.015625
    """
    if not 0 < margin < math.inf:
        raise ProbeError(f"the margin of an equivalence test must be a positive number, not {margin}")
    lower, upper = paired(differences, null=-margin), paired(differences, null=margin)
    return dataclasses.replace(upper, p=max(lower.p, upper.p) if abs(upper.effect) < margin else 1.0)


def detectable_effect(a: ArrayLike, b: ArrayLike | None = None, *, tests: int = 1) -> float:
    """The smallest effect that `paired(a)`, or `unpaired(a, b)`, would find 80% of the time in a family of `tests`.

    It is in the scores' units, for normal scores with the spread seen here. It is infinite when no effect of any size
    could be found: `too_few_seeds` then has the words.
    """
    groups = _groups(a) if b is None else _groups(a, b)
    if too_few_seeds(*map(len, groups), tests=tests):
        return math.inf
    noise, random = _episode_noise(groups), np.random.default_rng(0)
    spreads = [group.mean(axis=1).std(ddof=1) if len(group) > 1 else 0.0 for group in groups]
    # A study with no effect would have found any effect large enough to lift its interval's low end above zero.
    needed = []
    for episode_shift in random.normal(0, noise.error if noise else 0, POWER_SIMULATIONS):
        scores = [random.normal(0, spread, len(group)) for spread, group in zip(spreads, groups, strict=True)]
        needed.append(episode_shift - _over_seeds(scores).low(noise, ALPHA / tests))
    return float(np.quantile(needed, POWER, method="higher"))


def _groups(*arrays: ArrayLike) -> list[np.ndarray]:
    """Each array as [seed, episode]."""
    in_order = aligned("the episodes of both groups", [seeds_first("scores", array) for array in arrays], axis=1)
    groups = [finite_numbers("scores", array) for array in in_order]
    for group in groups:
        if group.ndim not in (1, 2) or (len(group) and not group.size):
            raise ProbeError(f"scores must be [seed], or [seed, episode] with an episode or more, not {group.shape}")
    groups = [group[:, None] if group.ndim == 1 else group for group in groups]
    if len({group.shape[1] for group in groups if len(group)}) > 1:
        counts = " and ".join(str(group.shape[1]) for group in groups)
        raise ProbeError(f"both groups must be scored on the same episodes, but they have {counts}")
    return groups


def _estimate(groups: list[np.ndarray], null: float) -> Estimate:
    counts = [len(group) for group in groups]
    if not all(counts):
        return Estimate.of_empty_group(sum(counts))
    intervals, noise = _over_seeds([group.mean(axis=1) for group in groups]), _episode_noise(groups)
    low, high = intervals.interval(noise)
    note = too_few_seeds(*counts) or caveat(low, high, intervals.values)
    return Estimate(intervals.effect, low, high, intervals.p(null, noise), sum(counts), note)


def caveat(low: float, high: float, differences: np.ndarray) -> str:
    """Why an interval over these differences between seeds is unbounded or has no width, if it is so."""
    if math.isinf(high - low):
        return "The seeds are too few to bound the effect."
    if differences.min() == differences.max():
        return "Every seed gives the same value: there is no variance between seeds."
    return "Most seeds give exactly the same value, so the interval has no width." if low == high else ""


def _over_seeds(scores: list[np.ndarray]) -> NestedIntervals:
    return median_intervals(scores[0]) if len(scores) == 1 else shift_intervals([(scores[0], scores[1])])


def _episode_noise(groups: list[np.ndarray]) -> EpisodeNoise | None:
    """How far the effect would move with another draw of episodes: the standard error of its value per episode."""
    episodes = groups[0].shape[1]
    if episodes == 1:
        return None
    effects = _typical_seed(groups[0]) - sum(map(_typical_seed, groups[1:]))
    error = float(effects.std(ddof=1)) / math.sqrt(episodes)
    rounding = 1e-13 * max(np.abs(group).max() for group in groups)
    return EpisodeNoise(error, episodes - 1) if error > rounding else None


def _typical_seed(group: np.ndarray) -> np.ndarray:
    """Each episode's mean over the middle half of the seeds. A median ignores the outer ones, and so must its noise."""
    outer = len(group) // 4
    return group[np.argsort(group.sum(axis=1))[outer : len(group) - outer]].mean(axis=0)
