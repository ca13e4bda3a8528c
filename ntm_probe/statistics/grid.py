"""The effect of each setting in a grid, and of each pair of settings together."""

import dataclasses
import itertools
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ntm_probe.errors import ProbeError, choose
from ntm_probe.statistics.effects import caveat
from ntm_probe.statistics.estimate import ALPHA, Estimate, finite_numbers
from ntm_probe.statistics.families import holm
from ntm_probe.statistics.ranks import NEVER, NestedIntervals, shift_intervals, sum_low_and_p, unbounded_if_never


class Cell(NamedTuple):
    """Each seed's score, and the most that it may be. They differ only for an unsolved seed's time."""

    scores: np.ndarray
    highest: np.ndarray


class Shift(NamedTuple):
    """A change in the scores as they stand, and the least and the most that unsolved seeds could make it."""

    seen: NestedIntervals
    least: NestedIntervals
    most: NestedIntervals
    seeds: int


# A cell is named by each setting's level, as a number; 0 is the baseline.
Cells = dict[tuple[int, ...], Cell]

LABELS = ["term", "setting", "level", "baseline", "other_setting", "other_level", "other_baseline"]
NO_CELLS = "The grid has no cells that differ in this alone."


def grid_effects(
    table: pd.DataFrame,
    settings: Sequence[str],
    score: str,
    *,
    baseline: Mapping[str, Any] | None = None,
    solved: str | None = None,
) -> pd.DataFrame:
    """One row per level of each setting, then one per two-way interaction, from a `table` with a row per seed.

    A row with `term` "setting" is the median change in `score` from `baseline` to `level`, over pairs of seeds that
    agree in every other setting. An "interaction" is how much larger that change is at `other_level` of
    `other_setting` than at `other_baseline`. A setting's baseline is its first value in the table unless given.
    The other columns are those of `Estimate`, with `p` Holm-corrected over all rows.

    If the score is the logarithm of a time, `solved` names the column that is false where it is only known to be
    longer. Each end of an interval then takes the worse case for those seeds.

    >>> table = pd.DataFrame({"heads": [1] * 5 + [2] * 5, "cost": [11, 12, 13, 14, 15, 1, 2, 3, 4, 5]})
    >>> grid_effects(table, ["heads"], "cost")[["setting", "level", "baseline", "effect", "low", "high"]]
      setting level baseline  effect   low  high
    0   heads     2        1   -10.0 -13.0  -7.0
    """
    if not isinstance(table, pd.DataFrame):
        raise ProbeError(f"grid_effects takes a pandas DataFrame with a row per seed, not a {type(table).__name__}")
    settings = list(dict.fromkeys(choose("column", name, table.columns) for name in settings))
    baseline = {choose("setting", name, settings): value for name, value in (baseline or {}).items()}
    scores = finite_numbers(f"the scores in {score!r}", table[choose("column", score, table.columns)])
    levels = [_levels(table[name], baseline) for name in settings]
    codes = [map(list(values).index, map(str, table[name])) for name, values in zip(settings, levels, strict=True)]
    members: dict[tuple[int, ...], list[int]] = {}
    for row, cell in enumerate(zip(*codes, strict=True)):
        members.setdefault(cell, []).append(row)
    highest = scores if solved is None else np.where(table[choose("column", solved, table.columns)], scores, NEVER)
    cells = {cell: Cell(scores[rows], highest[rows]) for cell, rows in members.items()}

    def label(axis: int, level: int) -> list[Any]:
        values = list(levels[axis].values())
        return [settings[axis], values[level], values[0]]

    changes = [(axis, level) for axis, values in enumerate(levels) for level in range(1, len(values))]
    terms = [(["setting", *label(*change), None, None, None], _main_effect(cells, *change)) for change in changes]
    for change, other in itertools.combinations(changes, 2):
        if change[0] != other[0]:
            terms.append((["interaction", *label(*change), *label(*other)], _interaction(cells, change, other)))
    labels = pd.DataFrame([labels for labels, _ in terms], columns=LABELS, dtype=object)
    estimates = pd.DataFrame([one for _, one in terms], columns=[field.name for field in dataclasses.fields(Estimate)])
    measured = estimates["effect"].notna()
    clear = estimates["p"] < ALPHA
    estimates.loc[measured, "p"] = holm(estimates.loc[measured, "p"])
    clear &= (estimates["low"] > 0) | (estimates["high"] < 0)
    if solved is not None:
        estimates[["low", "high"]] = estimates[["low", "high"]].map(unbounded_if_never)
        is_open = measured & np.isinf(estimates["high"] - estimates["low"]) & (estimates["note"] == "")
        estimates.loc[is_open, "note"] = "Too few seeds solved to bound the effect on both sides."
    lost = f"The interval leaves out 0, but the seeds are too few to show that among {measured.sum()} tests."
    estimates.loc[clear & (estimates["p"] >= ALPHA), "note"] = lost
    return labels.join(estimates)


def _levels(column: pd.Series, baseline: Mapping[str, Any]) -> dict[str, Any]:
    """A setting's values by their text, baseline first. Text lets None, NaN and lists be levels like any other."""
    levels = {str(value): value for value in column}
    if column.name not in baseline:
        return levels
    wanted = baseline[column.name]
    for text, value in levels.items():
        if text == str(wanted) or value == wanted:
            return {text: value} | levels
    raise ProbeError(f"no seed has {column.name}={wanted}; choose a baseline from: {', '.join(levels)}")


def _at(cell: tuple[int, ...], axis: int, level: int) -> tuple[int, ...]:
    return (*cell[:axis], level, *cell[axis + 1 :])


def _contrasts(cells: Cells, axis: int, level: int) -> list[tuple[int, ...]]:
    """The cells at this level whose twin at the baseline is in the grid too."""
    return [cell for cell in cells if cell[axis] == level and _at(cell, axis, 0) in cells]


def _shift(cells: Cells, chosen: list[tuple[int, ...]], axis: int) -> Shift:
    """The pooled shift of the `chosen` cells from their twins."""
    strata = [(cells[cell], cells[_at(cell, axis, 0)]) for cell in chosen]
    seen = least = most = shift_intervals([(a.scores, b.scores) for a, b in strata])
    if any((cell.scores != cell.highest).any() for pair in strata for cell in pair):
        least = shift_intervals([(a.scores, b.highest) for a, b in strata], worst_spreads=True)
        most = shift_intervals([(a.highest, b.scores) for a, b in strata], worst_spreads=True)
    return Shift(seen, least, most, sum(len(a.scores) + len(b.scores) for a, b in strata))


def _main_effect(cells: Cells, axis: int, level: int) -> Estimate:
    chosen = _contrasts(cells, axis, level)
    if not chosen:
        return Estimate.unmeasured(NO_CELLS)
    seen, least, most, seeds = _shift(cells, chosen, axis)
    low, high = least.interval()[0], most.interval()[1]
    return Estimate(seen.effect, low, high, seen.p(0.0), seeds, _caveat(low, high, seen.values))


def _interaction(cells: Cells, change: tuple[int, int], other: tuple[int, int]) -> Estimate:
    """The effect of `change` with the `other` change made, less its effect without."""
    (axis, level), (other_axis, other_level) = change, other
    contrasts = _contrasts(cells, axis, level)
    chosen = [cell for cell in contrasts if cell[other_axis] == other_level and _at(cell, other_axis, 0) in contrasts]
    if not chosen:
        return Estimate.unmeasured(NO_CELLS)
    there = _shift(cells, chosen, axis)
    here = _shift(cells, [_at(cell, other_axis, 0) for cell in chosen], axis)
    # Times that are cut short can make an interaction out of none, so here p takes the worse case too.
    (low, p_above), (negated_high, p_below) = (
        sum_low_and_p(there.least, -here.most),
        sum_low_and_p(-there.most, here.least),
    )
    effect, high, p = there.seen.effect - here.seen.effect, -negated_high, min(1.0, 2 * p_above, 2 * p_below)
    spread = np.concatenate([shift.seen.values - shift.seen.effect for shift in (there, here)])
    return Estimate(effect, low, high, p, there.seeds + here.seeds, _caveat(low, high, spread))


def _caveat(low: float, high: float, differences: np.ndarray) -> str:
    """Unsolved seeds that were cut at one time look alike, which is no lack of variance."""
    return caveat(low, high, differences) if low == high or np.isinf(high - low) or np.ptp(differences) else ""
