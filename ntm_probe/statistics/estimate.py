"""The result that every estimator returns, and the check of the numbers that go in."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from ntm_probe.errors import ProbeError

ALPHA = 0.05


@dataclass(frozen=True)
class Estimate:
    """An effect, its 95% interval, its two-sided p-value, and the number of seeds behind it (of both groups).

    An end that the seeds cannot bound is infinite. `effect` is NaN only when there is nothing to measure. In both
    cases, and whenever else the numbers would mislead alone, `note` says why in a sentence; otherwise it is empty.

    >>> print(Estimate(effect=3.2, low=1.5, high=4.0, p=0.002, seeds=10))
    3.2 (95% interval 1.5 to 4, p = 0.002, n = 10)
    >>> print(Estimate(effect=12_345.6, low=12_310.0, high=12_349.0, p=0.002, seeds=10))
    12,350 (95% interval 12,310 to 12,350, p = 0.002, n = 10)
    """

    effect: float
    low: float
    high: float
    p: float
    seeds: int
    note: str = ""

    @classmethod
    def of_empty_group(cls, seeds: int) -> Estimate:
        """`seeds` counts those of the other group, if there is one."""
        where = " in one group" if seeds else ""
        return cls.unmeasured(f"There are no seeds to measure{where}.", seeds)

    @classmethod
    def unmeasured(cls, note: str, seeds: int = 0) -> Estimate:
        """The estimate that rules nothing out, with the reason."""
        return cls(math.nan, -math.inf, math.inf, 1.0, seeds, note)

    def side(self, value: float = 0.0) -> Literal["above", "below"] | None:
        """Where the whole interval lies from `value`; None if it holds it."""
        return "above" if self.low > value else "below" if self.high < value else None

    def __str__(self) -> str:
        if math.isnan(self.effect):
            return self.note
        # Enough digits to tell the ends apart.
        digits = next((n for n in range(3, 8) if f"{self.low:.{n}g}" != f"{self.high:.{n}g}"), 3)
        effect, low, high = (f"{float(f'{x:.{digits}g}'):,.10g}" for x in (self.effect, self.low, self.high))
        text = f"{effect} (95% interval {low} to {high}, p = {self.p:.2g}, n = {self.seeds})"
        return f"{text}. {self.note}" if self.note else text


def finite_numbers(name: str, values: ArrayLike) -> np.ndarray:
    """`values` as float64. A missing value is refused, since skipping it would drop a seed unseen."""
    try:
        array = np.asarray(values, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise ProbeError(f"{name} must be a rectangular array of numbers") from error
    if not np.isfinite(array).all():
        raise ProbeError(
            f"{name} must be finite, but {np.sum(~np.isfinite(array))} of {array.size} are NaN or infinite"
        )
    return array
