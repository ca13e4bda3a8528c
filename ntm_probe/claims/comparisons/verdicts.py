"""`compare_claims`: a verdict on each claim that compares models, for every pair of them that it is about."""

import itertools
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ntm_probe import statistics
from ntm_probe.analysis.comparison_scores import ComparisonScores, measure_contest
from ntm_probe.analysis.model_sets import ModelSet, Sources
from ntm_probe.claims.comparisons.evidence import PARTS, Evidence, any_design, design, parts_that_differ
from ntm_probe.claims.comparisons.table import COMPARISONS, ComparisonClaim, Ruling
from ntm_probe.display import with_notes
from ntm_probe.tasks import Task
from ntm_probe.wording import counted

COLUMNS = ["claim", "verdict", "a", "b", "effect", "low", "high", "p", "reason", "statement"]


def compare_claims(sources: Sources | ComparisonScores, task: Task | str | None = None, **options: Any) -> pd.DataFrame:
    """A row for each claim and pair of models. It takes what `compare` takes, and is empty if no claim is about them.

    A claim is `supported` if `a` does better with a Holm-corrected p below 0.05, and `refuted` if `b` does. It is
    `inconclusive` if the winner had the larger budget, or if it is about one part and other parts differ too.
    """
    measured = measure_contest(sources, task, **options)
    rows, tests = [], []
    for claim in COMPARISONS:
        for a, b in _pairs(claim, measured):
            row: dict[str, Any] = {"claim": claim.name, "a": a.name, "b": b.name, "statement": claim.statement}
            rows.append(row)
            if ruling := _confounded(claim, a, b) or (claim.settle and claim.settle(measured, a, b)):
                row["verdict"], row["reason"] = ruling
            elif claim.weigh:
                tests.append((row, claim.weigh(measured, a, b), a, b))

    p_values = [evidence.estimate.p for _, evidence, _, _ in tests if not np.isnan(evidence.estimate.effect)]
    corrected = iter(statistics.holm(p_values))
    for row, evidence, a, b in tests:
        if np.isnan(evidence.estimate.effect):
            row |= {"verdict": "inconclusive", "reason": evidence.estimate.note}
            continue
        note = statistics.too_few_seeds(len(a.seeds), len(b.seeds), tests=len(p_values)) or evidence.estimate.note
        estimate = replace(evidence.estimate, p=float(next(corrected)), note=note)
        row |= {name: getattr(estimate, name) for name in ("effect", "low", "high", "p")}
        row["verdict"], objection = _verdict(evidence._replace(estimate=estimate), a, b)
        row["reason"] = f"{objection}{evidence.what} is {str(estimate).removesuffix('.')}. {_caveat(a, b)}"
    return with_notes(pd.DataFrame(rows, columns=COLUMNS), [])


def _pairs(claim: ComparisonClaim, measured: ComparisonScores) -> list[tuple[ModelSet, ModelSet]]:
    """The pairs that the claim is about. For a claim about a part, those that differ least in all else."""
    describe = any_design if claim.any_controller else design
    networks = [one for one in measured.model_sets if measured.task.name in claim.tasks and describe(one)]
    pairs = [(a, b) for a, b in itertools.permutations(networks, 2) if claim.relates(describe(a), describe(b))]
    if claim.part is None:
        return pairs
    distances = [(len(parts_that_differ(a, b)), len(a.differences(b))) for a, b in pairs]
    return [pair for pair, distance in zip(pairs, distances, strict=True) if distance == min(distances)]


def _confounded(claim: ComparisonClaim, a: ModelSet, b: ModelSet) -> Ruling | None:
    others = [part for part in parts_that_differ(a, b) if part != claim.part]
    if claim.part is None or not others:
        return None
    return "inconclusive", f"The claim is about the {claim.part}, but these also differ in: {', '.join(others)}."


def _verdict(evidence: Evidence, a: ModelSet, b: ModelSet) -> Ruling:
    """The verdict, and the objection if a clear difference still decides nothing."""
    if evidence.estimate.p >= statistics.ALPHA or evidence.estimate.effect == evidence.null:
        return "inconclusive", ""
    verdict, winner, loser = ("supported", a, b) if evidence.estimate.effect < evidence.null else ("refuted", b, a)
    if winner.budget is not None and loser.budget is not None and winner.budget > loser.budget:
        return (
            "inconclusive",
            f"{winner.name} does better, but had the larger budget: give both the same max_sequences. ",
        )
    return verdict, ""


def _caveat(a: ModelSet, b: ModelSet) -> str:
    """What else could explain a difference."""
    sentences = [f"Parameters: {a.parameters:,} and {b.parameters:,}."]
    architecture = {"model", "heads", *itertools.chain(*PARTS.values())}
    recipe = [key for key in a.differences(b) if key not in architecture]
    if a.budget is None or b.budget is None:
        sentences.append("They may have been trained differently: the training of at least one is unknown.")
    else:
        if a.budget != b.budget:
            sentences.append(f"Budgets: {a.budget:,} and {b.budget:,} sequences.")
        if recipe:
            sentences.append(f"Their training differs in {counted(len(recipe), 'setting')}.")
    sentences += [
        f"Most seeds of {one.name} had not solved the task in {one.budget:,} sequences, and might with more."
        for one in (a, b)
        if one.budget and one.solved is not None and one.solved.mean() < 0.5
    ]
    return " ".join(sentences)
