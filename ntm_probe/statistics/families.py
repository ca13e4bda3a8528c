"""Families of tests: Holm's correction, and how many seeds it takes to get past it."""

import gc
import itertools
import math

import numpy as np
from numpy.typing import ArrayLike
lazy from statsmodels.stats.multitest import multipletests  # Slow to import, and most callers of this file need none.

from ntm_probe.errors import ProbeError
from ntm_probe.statistics.estimate import ALPHA, finite_numbers


def holm(p_values: ArrayLike) -> np.ndarray:
    """The p-values of one family of tests, corrected for their number, in the order given.

    >>> holm([0.01, 0.04, 0.03]).round(2).tolist()
    [0.03, 0.06, 0.06]
    """
    p = finite_numbers("p-values", p_values)
    if p.ndim != 1 or np.any((p < 0) | (p > 1)):
        raise ProbeError("p-values must be a flat list of numbers from 0 to 1")
    gc.freeze()  # statsmodels collects garbage in each call, which takes 0.2 s unless the heap is set aside.
    try:
        return multipletests(p, method="holm")[1] if p.size else p
    finally:
        gc.unfreeze()


def smallest_p(seeds: int, other_seeds: int | None = None, *, tests: int = 1) -> float:
    """The lowest p that a rank test can give, after Holm's correction over `tests`. Unpaired if `other_seeds` is given.

    >>> smallest_p(5), smallest_p(3, 3), smallest_p(8, tests=8)
    (0.0625, 0.1, 0.0625)
    """
    if tests < 1 or seeds < 0 or (other_seeds or 0) < 0:
        raise ProbeError("a family needs at least one test, and a number of seeds cannot be negative")
    arrangements = 2 ** int(seeds) if other_seeds is None else math.comb(seeds + other_seeds, seeds)
    return min(1.0, 2 * int(tests) / arrangements)


def seeds_needed(*, tests: int = 1, groups: int = 1) -> int:
    """The fewest seeds that can reach p < 0.05: in one paired group, or in each of two unpaired `groups`.

    >>> seeds_needed(), seeds_needed(tests=8), seeds_needed(groups=2)
    (6, 9, 4)
    """
    if groups not in (1, 2):
        raise ProbeError(f"groups must be 1 (paired) or 2 (unpaired), not {groups}")
    return next(n for n in itertools.count(1) if smallest_p(n, n if groups == 2 else None, tests=tests) < ALPHA)


def too_few_seeds(seeds: int, other_seeds: int | None = None, *, tests: int = 1) -> str:
    """A sentence if these seeds can never reach p < 0.05, however large the effect; otherwise an empty string.

    >>> too_few_seeds(5)
    'With 5 seeds, p cannot fall below 0.062: it takes at least 6 seeds to reach 0.05.'
    """
    lowest = smallest_p(seeds, other_seeds, tests=tests)
    if lowest < ALPHA:
        return ""
    if other_seeds is None:
        have, need = f"{seeds} seed{'' if seeds == 1 else 's'}", f"{seeds_needed(tests=tests)} seeds"
    else:
        have, need = f"{seeds} and {other_seeds} seeds", f"{seeds_needed(tests=tests, groups=2)} seeds each"
    family = f" and {tests} tests" if tests > 1 else ""
    return f"With {have}{family}, p cannot fall below {lowest:.2g}: it takes at least {need} to reach {ALPHA}."
