"""`compare`: which of two or more models solves more often, sooner, better, and further beyond its training."""

import itertools
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ntm_probe import statistics
from ntm_probe.analysis.comparison_scores import ComparisonScores, measure_contest
from ntm_probe.analysis.contrasts import Row, pair_rows
from ntm_probe.analysis.grids import Grid, find_grids, grid_rows
from ntm_probe.analysis.model_sets import ModelSet, Sources, is_scripted
from ntm_probe.analysis.results import Result
from ntm_probe.tasks import Task
from ntm_probe.wording import listing

RESULT = ["a", "b", "measure", "effect", "low", "high", "p", "value_a", "value_b"]
COUNTS = ["seeds_a", "seeds_b", "parameters_a", "parameters_b", "budget_a", "budget_b"]
COLUMNS = [*RESULT, "detectable", *COUNTS, "differs", "term", "grid", "note"]
MOST_SIDE_BY_SIDE = 3


@dataclass(frozen=True, eq=False)
class Comparison(Result):
    made_by = "compare"

    task: str
    score: str
    score_baseline: str
    episodes: int
    per_seed: pd.DataFrame
    models: pd.DataFrame  # A row for each: its size, its budget and the settings in which it differs.
    grids: dict[str, dict[str, dict[str, Any]]]  # By model and then by recording, the settings that place it.

    def side_by_side(self) -> pd.DataFrame:
        """`models` as a column for each, unless there are many."""
        if len(self.models) > MOST_SIDE_BY_SIDE:
            return self.models
        return self.models.astype(object).set_index("recording").T.rename_axis("", columns=None).reset_index()


def compare(
    sources: Sources | ComparisonScores, task: Task | str | None = None, *, per_seed: bool = False, **options: Any
) -> pd.DataFrame:
    """A row for each measure and pair of models; for a grid, for each setting and each interaction.

    `sources` are recordings of one task, a folder of them, or {name: models} with their `task`. The options are
    `baseline`, `at`, `episodes`, `set`, `solved_below` and `device`. `effect` is `a` minus `b`, but for `solved_at` it
    is `a` over `b`. Every seed counts, solved or not. `per_seed` gives each seed's scores instead; they are also in
    `attrs["per_seed"]`, and each model's size, budget and settings are in `attrs["models"]`.
    """
    measured = measure_contest(sources, task, **options)
    grids = find_grids(measured)
    seeds = pd.concat([measured.seed_table(model_set) for model_set in measured.model_sets], ignore_index=True)
    rows = [row for grid in grids for row in grid_rows(measured, grid)] + pair_rows(measured, _pairs(measured, grids))
    effects = pd.DataFrame(rows, columns=COLUMNS).astype(dict.fromkeys(COUNTS, "Int64"))
    return Comparison(
        seeds if per_seed else effects,
        measured.notes if per_seed else measured.notes + _notes(effects) + _unknown_training(measured),
        task=measured.task.name,
        score=measured.task.score,
        score_baseline=measured.task.score_baseline,
        episodes=measured.episodes,
        per_seed=seeds,
        models=pd.DataFrame([_facts(one, measured) for one in measured.model_sets], dtype=object),
        grids={grid.model: {one.name: levels for one, levels in grid.cells.items()} for grid in grids},
    ).to_frame()


def _pairs(measured: ComparisonScores, grids: list[Grid]) -> list[tuple[ModelSet, ModelSet | None]]:
    """Every pair, or each model against the baseline. A grid is represented by its own baseline cell."""
    hidden = {model_set for grid in grids for model_set in grid.cells if model_set is not grid.baseline}
    models = [model_set for model_set in measured.model_sets if model_set not in hidden]
    pairs: list[tuple[ModelSet, ModelSet | None]] = list(itertools.combinations(models, 2))
    if measured.baseline is not None:
        pairs = [(a, b) for a, b in itertools.permutations(models, 2) if b.name == measured.baseline]
    return pairs + [(a, None) for a in models if measured.task.score_baseline]


def _facts(model_set: ModelSet, measured: ComparisonScores) -> Row:
    """Its settings are those in which it differs from some model that has them too."""
    differing = {key for other in measured.model_sets for key in model_set.differences(other)}
    settings = {key: value for key, value in model_set.varied.items() if key in differing}
    solved = None if model_set.solved is None else int(model_set.solved.sum())
    sizes = {"parameters": model_set.parameters, "budget": model_set.budget}
    return {"recording": model_set.name, "seeds": len(model_set.seeds), "solved": solved, **sizes, **settings}


def _unknown_training(measured: ComparisonScores) -> list[str]:
    names = [one.name for one in measured.model_sets if one.times is None and not is_scripted(one.model)]
    if not names:
        return []
    return [f"Nothing is known of the training of {listing(names)}: a longer or better one could explain a difference."]


def _notes(effects: pd.DataFrame) -> list[str]:
    pairs = effects[effects["term"] == "pair"]
    tests = int(pairs["effect"].notna().sum())
    ratio = ", but for solved_at it is a ÷ b" if "solved_at" in effects["measure"].array else ""
    notes = [f"effect is a − b (bits per sequence, or a share of seeds or of bits){ratio}."]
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
            about = f"{row['a']} against {row['b']}" if is_pair else f"{row['grid']} grid"
            remarks.setdefault((about, remark), []).append(row["measure"])
    return notes + [
        f"{about} ({'; '.join(dict.fromkeys(measures))}): {remark}"
        for (about, remark), measures in remarks.items()
        if remark
    ]


def _remarks(row: Row, tests: int) -> list[str]:
    """The estimate's own caveat, and what the seeds could have shown where they show nothing."""
    counts = [int(row[side]) for side in ("seeds_a", "seeds_b") if pd.notna(row[side])]
    own = row["note"].replace(statistics.too_few_seeds(*counts), "").strip()
    if too_few := statistics.too_few_seeds(*counts, tests=tests):
        return [own, f"Too few seeds to decide: no effect of any size could be detected. {too_few}"]
    if np.isfinite(row["detectable"]) and row["detectable"] > 0:
        unit = "of the bits" if row["measure"].startswith("wrong_share") else "bits"
        size = f"{float(format(row['detectable'], '.2g')):,.10g} {unit}"
        return [own, f"Undecided. Normal scores with this spread would show a gap of {size} 80% of the time."]
    return [own]
