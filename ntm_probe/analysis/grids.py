"""Grids: recordings of one model that differ in a few settings, compared setting by setting instead of pair by pair."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ntm_probe import statistics
from ntm_probe.analysis.comparison_scores import ComparisonScores
from ntm_probe.analysis.contrasts import Row, median_time, solved_row
from ntm_probe.analysis.model_sets import ModelSet
from ntm_probe.analysis.scores import spell
from ntm_probe.errors import ProbeError
from ntm_probe.training.settings import resolve

FEWEST_CELLS = 3  # Two recordings are a pair.


@dataclass(frozen=True, eq=False)
class Grid:
    """`cells` holds each recording's level on each axis. An axis is a setting, or several that only vary together."""

    model: str
    cells: dict[ModelSet, dict[str, Any]]
    baseline: ModelSet

    @property
    def axes(self) -> list[str]:
        return list(self.cells[self.baseline])


def find_grids(measured: ComparisonScores) -> list[Grid]:
    """The models with three or more distinct cells, each of which differs from some other in one setting alone."""
    families: dict[str, list[ModelSet]] = {}
    for model_set in measured.model_sets:
        if model_set.recording and model_set.varied:
            families.setdefault(model_set.settings["model"], []).append(model_set)
    grids = []
    for model, members in families.items():
        levels = axes_of(pd.DataFrame([member.varied for member in members]))
        distinct = levels.drop_duplicates().to_numpy()
        has_neighbour = ((distinct[:, None] != distinct).sum(-1) == 1).any(1)
        if len(distinct) >= FEWEST_CELLS and has_neighbour.all():
            cells = {members[row]: own for row, own in in_order(levels).to_dict("index").items()}
            grids.append(Grid(model, cells, _baseline(measured, model, list(cells))))
    return grids


def _baseline(measured: ComparisonScores, model: str, cells: list[ModelSet]) -> ModelSet:
    """The cell that the user named, or else the first of those nearest to the model's default settings."""
    defaults: dict[str, Any] = {}
    with suppress(ProbeError):  # A user's controller may have arguments with no default.
        defaults = resolve(measured.task.name, {"model": model}).flat()
    return min(cells, key=lambda cell: (cell.name != measured.baseline, len(cell.settings.items() - defaults.items())))


def axes_of(settings: pd.DataFrame) -> pd.DataFrame:
    """The columns that vary, as text. Those that only vary together cannot be told apart, so they are joined.

    >>> axes_of(pd.DataFrame({"units": [50, 50, 99], "batch": 4, "layers": [1, 1, 2]})).to_dict("list")
    {'units/layers': ['50/1', '50/1', '99/2']}
    """
    text = settings.astype(object).map(_text)
    together: dict[tuple[int, ...], list[str]] = {}
    for name in text.columns[text.nunique() > 1]:
        together.setdefault(tuple(pd.factorize(text[name])[0]), []).append(name)
    axes = {"/".join(names): text[names].agg("/".join, axis=1) for names in together.values()}
    return pd.DataFrame(axes, index=settings.index)


def in_order(levels: pd.DataFrame) -> pd.DataFrame:
    """The cells sorted by their levels, so that 32 comes before 128."""
    return levels.sort_values(list(levels), key=_natural, kind="stable")


def grid_rows(measured: ComparisonScores, grid: Grid) -> list[Row]:
    """For each measure, as one family of tests: each level against its baseline, then each two-way interaction."""
    seeds = seed_table(measured, grid)
    rows = []
    measures = list(measured.compared(grid.baseline))
    has_times = all(cell.times is not None for cell in grid.cells)
    for measure in ["solved_at", *measures] if has_times else measures:
        table, solved = seeds, None
        if measure == "solved_at":
            in_time = seeds["solved"] & (seeds["sequences"] <= _horizon(seeds))
            table, solved = seeds.assign(solved_at=_capped_log_times(seeds), in_time=in_time), "in_time"
        effects = statistics.grid_effects(table, grid.axes, measure, baseline=grid.cells[grid.baseline], solved=solved)
        effects = effects[(effects["term"] == "setting") | (effects["seeds"] > 0)]  # A grid need not be complete.
        if measure == "solved_at":
            effects = _as_ratios(effects, seeds)
        rows += [_labelled(effect, measure, seeds, grid) for effect in effects.to_dict("records")]

    shares = []
    for row in rows:
        if row["term"] == "setting" and row["measure"] == measured.task.score and row["seeds_a"]:
            sides = (side["solved"].to_numpy() for side in _sides(seeds, grid, row["setting"], row["level"]))
            shares.append(row | solved_row(*sides))
    for row, p in zip(shares, statistics.holm([row["p"] for row in shares]), strict=True):
        row["p"] = p
    return shares + rows


def seed_table(measured: ComparisonScores, grid: Grid) -> pd.DataFrame:
    """A row for each seed of each cell. One recorded twice, under two names, is the same run and counts once."""
    tables = [measured.seed_table(model_set).assign(**levels) for model_set, levels in grid.cells.items()]
    return pd.concat(tables).drop_duplicates([*grid.axes, "seed"]).reset_index(drop=True)


def _labelled(effect: Row, measure: str, seeds: pd.DataFrame, grid: Grid) -> Row:
    """Names the two sides, so that `effect` is `a` against `b` here as in every other row."""
    a, b = (spell({effect["setting"]: effect[side]}) for side in ("level", "baseline"))
    row = effect | {"measure": measure, "grid": grid.model}
    if effect["term"] == "interaction":
        there, here = (spell({effect["other_setting"]: effect[side]}) for side in ("other_level", "other_baseline"))
        return row | {"a": f"{a} at {there}", "b": f"{a} at {here}"}
    for name, side in zip("ab", _sides(seeds, grid, effect["setting"], effect["level"]), strict=True):
        value = median_time(side["sequences"], side["solved"]) if measure == "solved_at" else side[measure].median()
        row |= {f"value_{name}": value, f"seeds_{name}": len(side)}
    return row | {"a": a, "b": b}


def _sides(seeds: pd.DataFrame, grid: Grid, axis: str, level: str) -> list[pd.DataFrame]:
    """The seeds at `level` and those at the baseline, from the cells that have a twin on the other side."""
    rest = seeds[[name for name in grid.axes if name != axis]].assign(any="").apply(tuple, axis=1)
    sides = [seeds[axis] == value for value in (level, grid.cells[grid.baseline][axis])]
    has_twin = rest.isin(set(rest[sides[0]]) & set(rest[sides[1]]))
    return [seeds[side & has_twin] for side in sides]


def _horizon(seeds: pd.DataFrame) -> float:
    """The time up to which every seed was watched."""
    return float(seeds.loc[~seeds["solved"], "sequences"].to_numpy().min(initial=np.inf))


def _capped_log_times(seeds: pd.DataFrame) -> pd.Series:
    """With all seeds censored at one time, Gehan's survival test is the rank test on times that are tied there."""
    return np.log(seeds["sequences"].clip(upper=_horizon(seeds)).clip(lower=1))


def _as_ratios(effects: pd.DataFrame, seeds: pd.DataFrame) -> pd.DataFrame:
    effects = effects.assign(**{name: np.exp(effects[name]) for name in ("effect", "low", "high")})
    if not seeds["solved"].any():
        return effects.assign(effect=np.nan, low=0.0, high=np.inf, p=1.0, note="No seed solved, so there are no times.")
    if not seeds["solved"].all():
        capped = f"Times stop at {_horizon(seeds):,.0f} sequences, where an unsolved seed did, which draws effect to 1."
        effects["note"] = (effects["note"] + " " + capped).str.strip()
    return effects


def _text(value: Any) -> str:
    return "–" if pd.isna(value) else f"{value:.12g}" if isinstance(value, float) else str(value)


def _natural(levels: pd.Series) -> pd.Series:
    """Numbers in order of size. Other levels keep their order, but `none` comes first."""
    numbers = pd.to_numeric(levels, errors="coerce")
    return (
        numbers
        if numbers.notna().all()
        else pd.Series(pd.factorize(levels)[0], levels.index).mask(levels == "none", -1)
    )
