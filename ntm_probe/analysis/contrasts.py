"""The rows of a comparison between two models."""

from dataclasses import asdict, replace
from typing import Any

import numpy as np

from ntm_probe import statistics
from ntm_probe.analysis.comparison_scores import ComparisonScores, predictor_of
from ntm_probe.analysis.model_sets import ModelSet
from ntm_probe.analysis.scores import median_seed

Row = dict[str, Any]


def pair_rows(measured: ComparisonScores, pairs: list[tuple[ModelSet, ModelSet | None]]) -> list[Row]:
    """Every measure for each pair, as one family of tests. None stands for the task's own predictor."""
    rows = [row | _facts(a, b) for a, b in pairs for row in _measures(measured, a, b)]
    tests = [row for row in rows if not np.isnan(row["effect"])]
    for row, p in zip(tests, statistics.holm([row["p"] for row in tests]), strict=True):
        groups = row.pop("groups", None)
        row["p"] = p
        if groups and p >= statistics.ALPHA:
            row["detectable"] = statistics.detectable_effect(*groups, tests=len(tests))
    return rows


def estimate_row(measure: str, estimate: statistics.Estimate, value_a: float, value_b: float) -> Row:
    return {"measure": measure, **asdict(estimate), "value_a": value_a, "value_b": value_b}


def solved_row(a: np.ndarray, b: np.ndarray) -> Row:
    estimate = statistics.share_difference(int(a.sum()), len(a), int(b.sum()), len(b))
    return estimate_row("solved", estimate, a.mean(), b.mean())


def time_ratio(a: ModelSet, b: ModelSet) -> statistics.Estimate:
    """How many times as many sequences `a` takes to solve, with unsolved seeds censored where they stopped."""
    assert a.times is not None and a.solved is not None and b.times is not None and b.solved is not None
    estimate = statistics.time_ratio(a.times, a.solved, b.times, b.solved)
    note = estimate.note.replace("the first group", a.name).replace("the second group", b.name)
    return replace(estimate, note=note)


def median_time(times: np.ndarray, solved: np.ndarray) -> float:
    return statistics.median_time(times, solved).effect


def _measures(measured: ComparisonScores, a: ModelSet, b: ModelSet | None) -> list[Row]:
    rows = []
    if b and a.solved is not None and b.solved is not None:
        rows.append(solved_row(a.solved, b.solved))
        if a.times is not None and b.times is not None:
            medians = median_time(a.times, a.solved), median_time(b.times, b.solved)
            rows.append(estimate_row("solved_at", time_ratio(a, b), *medians))
    sides = [measured.compared(one) for one in (a, b) if one]
    for measure in sides[0]:
        groups = [side[measure] for side in sides]
        # Against the task's own predictor the scores are differences already, episode by episode.
        estimate = statistics.unpaired(*groups) if b else statistics.paired(groups[0])
        medians = median_seed(groups[0]), median_seed(groups[1]) if b else 0.0
        rows.append(estimate_row(measure, estimate, *medians) | {"groups": groups})
    return rows


def _facts(a: ModelSet, b: ModelSet | None) -> Row:
    """What must stand beside a comparison, since it could explain the result."""
    facts = {"term": "pair", "a": a.name, "seeds_a": len(a.seeds), "parameters_a": a.parameters, "budget_a": a.budget}
    if b is None:
        return facts | {"b": predictor_of(a.task), "parameters_b": 0}
    differs = "; ".join(f"{key}: {own} against {other}" for key, (own, other) in a.differences(b).items())
    return facts | {
        "b": b.name,
        "seeds_b": len(b.seeds),
        "parameters_b": b.parameters,
        "budget_b": b.budget,
        "differs": differs,
    }
