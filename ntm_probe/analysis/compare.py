"""`compare`: which of two or more models solves more often, sooner, better, and further beyond its training."""

from __future__ import annotations

import itertools
from typing import Any

import numpy as np
import pandas as pd

from ntm_probe import statistics
from ntm_probe.analysis.cohorts import Sources
from ntm_probe.analysis.contrasts import Row, pair_rows
from ntm_probe.analysis.entrants import BAYES, Contest, Entrant, measure_contest
from ntm_probe.analysis.grids import Grid, find_grids, grid_rows
from ntm_probe.analysis.results import Result
from ntm_probe.tasks import Task

RESULT = ["a", "b", "measure", "effect", "low", "high", "p", "value_a", "value_b"]
COUNTS = ["seeds_a", "seeds_b", "parameters_a", "parameters_b", "budget_a", "budget_b"]
COLUMNS = [*RESULT, "detectable", *COUNTS, "differs", "term", "grid", "note"]
MOST_SIDE_BY_SIDE = 3


def compare(
    sources: Sources | Contest, task: Task | str | None = None, *, per_seed: bool = False, **options: Any
) -> pd.DataFrame:
    """A row for each measure and pair of models; for a grid, for each setting and each interaction.

    `sources` are recordings of one task, a folder of them, or {name: models} with their `task`. The options are
    `baseline`, `at`, `episodes`, `set`, `solved_below` and `device`. `effect` is `a` minus `b`, but for `solved_at` it
    is `a` over `b`. Every seed counts, solved or not. `per_seed` gives each seed's scores instead; they are also in
    `attrs["per_seed"]`, and each model's size, budget and settings are in `attrs["models"]`.
    """
    contest = measure_contest(sources, task, **options)
    grids = find_grids(contest)
    seeds = pd.concat([entrant.table(contest) for entrant in contest.entrants], ignore_index=True)
    rows = [row for grid in grids for row in grid_rows(contest, grid)] + pair_rows(contest, _pairs(contest, grids))
    effects = pd.DataFrame(rows, columns=COLUMNS).astype(dict.fromkeys(COUNTS, "Int64"))
    table = seeds if per_seed else effects
    table.attrs = {
        "task": contest.task.name,
        "score": contest.task.score,
        "episodes": contest.episodes,
        "per_seed": seeds.to_dict("list"),
        "models": pd.DataFrame([_facts(one, contest) for one in contest.entrants], dtype=object).to_dict("list"),
        "grids": {grid.model: {one.name: levels for one, levels in grid.cells.items()} for grid in grids},
        "notes": contest.notes + ([] if per_seed else _notes(effects)),
    }
    return Result.of(table)


def side_by_side(comparison: pd.DataFrame) -> pd.DataFrame:
    """Each model's size, budget and differing settings, as a column for each model, or a row if there are many."""
    models = pd.DataFrame(comparison.attrs["models"], dtype=object)
    if len(models) > MOST_SIDE_BY_SIDE:
        return models
    return models.set_index("recording").T.rename_axis("", columns=None).reset_index()


def _pairs(contest: Contest, grids: list[Grid]) -> list[tuple[Entrant, Entrant | None]]:
    """Every pair, or each model against the baseline. A grid is represented by its own baseline cell."""
    hidden = {entrant for grid in grids for entrant in grid.cells if entrant is not grid.baseline}
    models = [entrant for entrant in contest.entrants if entrant not in hidden]
    pairs: list[tuple[Entrant, Entrant | None]] = list(itertools.combinations(models, 2))
    if contest.baseline is not None:
        pairs = [(a, b) for a, b in itertools.permutations(models, 2) if b.name == contest.baseline]
    return pairs + [(a, None) for a in models if contest.has_bayes]


def _facts(entrant: Entrant, contest: Contest) -> Row:
    """Its settings are those in which it differs from some model that has them too."""
    differing = {key for other in contest.entrants for key in entrant.differences(other)}
    settings = {key: value for key, value in entrant.settings.items() if key in differing}
    solved = None if entrant.solved is None else int(entrant.solved.sum())
    sizes = {"parameters": entrant.parameters, "budget": entrant.budget}
    return {"recording": entrant.name, "seeds": len(entrant.seeds), "solved": solved, **sizes, **settings}


def _notes(effects: pd.DataFrame) -> list[str]:
    pairs = effects[effects["term"] == "pair"]
    tests = int(pairs["effect"].notna().sum())
    notes = ["effect is a − b (bits per sequence, or a share of seeds or of bits), but for solved_at it is a ÷ b."]
    if len(pairs) < len(effects):
        notes.append(
            "In a grid, a setting's effect is between cells that differ in nothing else, an interaction is how that "
            "effect changes with a second setting, and p is Holm-corrected within each measure."
        )
    if tests > 1:
        notes.append(f"Between models, p is Holm-corrected over all {tests} tests.")

    remarks: dict[tuple[str, str], list[str]] = {}
    for row in effects.to_dict("records"):
        is_pair = row["term"] == "pair"
        for remark in _remarks(row, tests) if is_pair else [row["note"]]:
            subject = f"{row['a']} against {row['b']}" if is_pair else f"{row['grid']} grid"
            remarks.setdefault((subject, remark), []).append(row["measure"])
    return notes + [
        f"{subject} ({'; '.join(dict.fromkeys(measures))}): {remark}"
        for (subject, remark), measures in remarks.items()
        if remark
    ]


def _remarks(row: Row, tests: int) -> list[str]:
    """The estimate's own caveat, and what the seeds could have shown where they show nothing."""
    counts = [int(row["seeds_a"])] if row["b"] == BAYES else [int(row["seeds_a"]), int(row["seeds_b"])]
    own = row["note"].replace(statistics.too_few_seeds(*counts), "").strip()
    if too_few := statistics.too_few_seeds(*counts, tests=tests):
        return [own, f"Too few seeds to decide: no effect of any size could be detected. {too_few}"]
    if np.isfinite(row["detectable"]) and row["detectable"] > 0:
        unit = "of the bits" if row["measure"].startswith("wrong_share") else "bits"
        size = f"{float(format(row['detectable'], '.2g')):,.10g} {unit}"
        return [own, f"Undecided. Normal scores with this spread would show a gap of {size} 80% of the time."]
    return [own]
