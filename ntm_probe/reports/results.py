"""All that a report says about one task, measured before anything is drawn."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd

from ntm_probe.analysis.ablate import Ablations, ablate
from ntm_probe.analysis.compare import Comparison, compare
from ntm_probe.analysis.comparison_scores import measure_contest
from ntm_probe.analysis.contrasts import median_time
from ntm_probe.analysis.evaluate import Evaluation, evaluate
from ntm_probe.analysis.model_sets import ModelSet, is_scripted
from ntm_probe.analysis.scores import spell
from ntm_probe.analysis.sizes import At
from ntm_probe.analysis.summary import seeds_of
from ntm_probe.claims.claim import claims_about
from ntm_probe.claims.comparisons.verdicts import compare_claims
from ntm_probe.claims.verdicts import Examination, examine
from ntm_probe.errors import ProbeError
from ntm_probe.interventions.plans import Plan
from ntm_probe.recording.outcomes import choose_bar
from ntm_probe.registry import is_built_in
from ntm_probe.tasks import Task

SNAPSHOT_EPISODES = 8  # A report has many snapshots, and their figure shows a trend, not a verdict.


@dataclass(frozen=True, eq=False)
class ModelResults:
    """The results on one set of models. Those that do not apply to it are None."""

    model_set: ModelSet
    seeds: pd.DataFrame  # Its summary.
    ablations: Ablations | None = None
    examination: Examination | None = None
    formation: Examination | None = None
    experiments: Ablations | ProbeError | None = None  # The user's interventions, or why they do not fit this model.

    @property
    def name(self) -> str:
        return self.model_set.name

    @property
    def time_to_solve(self) -> float | None:
        """The Kaplan-Meier median: infinite if too few seeds solved the task, and None if no training was recorded."""
        times = self.model_set.times
        return None if times is None else median_time(times, self.seeds["solved"].to_numpy())


@dataclass(frozen=True, eq=False)
class TaskResults:
    task: Task
    bar: float  # A seed is solved below it.
    models: list[ModelResults]
    evaluation: Evaluation
    comparison: Comparison | None = None
    comparison_claims: pd.DataFrame | None = None

    @property
    def grids(self) -> dict[str, dict[str, dict[str, Any]]]:
        return self.comparison.grids if self.comparison else {}

    @property
    def claims_title(self) -> str:
        return "The paper's claims" if all(map(is_built_in, claims_about(self.task.name).values())) else "Claims"

    def label(self, name: str) -> str:
        """What to call a recording in a sentence. In a grid that is its settings, since its name may be long."""
        for model, cells in self.grids.items():
            if name in cells:
                cell = f"[{spell(cells[name])}]"
                return cell if len(cells) == len(self.models) else f"{model} {cell}"
        return name

    def anchor(self, topic: str) -> str:
        """The name of a place in the page, and of a file that is saved from there."""
        return f"{self.task.name}-{topic}"


def try_plans(
    model_sets: list[ModelSet], plans: Mapping[str, Plan], sizes: Mapping[str, At], episodes: int | None
) -> dict[ModelSet, Ablations | ProbeError]:
    """The effects of a user's interventions. They need not fit every model, but they must fit one."""
    count: dict[str, Any] = {} if episodes is None else {"episodes": episodes}
    tried: dict[ModelSet, Ablations | ProbeError] = {}
    for one in model_sets if plans else []:
        try:
            tried[one] = Ablations.of(ablate(one, plans, at=sizes[one.task.name], **count))
        except ProbeError as refusal:
            tried[one] = refusal
    refusals = [one for one in tried.values() if isinstance(one, ProbeError)]
    if len(refusals) == len(model_sets):
        raise refusals[0]
    return tried


def run_analyses(
    model_sets: list[ModelSet],
    tried: Mapping[ModelSet, Ablations | ProbeError],
    *,
    baseline: str | None,
    at: At | None,
    episodes: int | None,
    solved_below: float | None,
    device: str,
) -> TaskResults:
    """Runs every analysis that applies to these models of one task, which are loaded once."""
    task, bar = model_sets[0].task, choose_bar(solved_below, model_sets[0].task)
    count: dict[str, Any] = {} if episodes is None else {"episodes": episodes}

    def results_of(model_set: ModelSet) -> ModelResults:
        recording, model = model_set.recording, model_set.model
        ablations = examination = formation = None
        if any(claim.applies_to(model) for claim in claims_about(task.name).values()):
            examination = examine(model_set, episodes=episodes)
            if recording and recording.manifest.checkpoints and not is_scripted(model):
                formation = examine(
                    recording, checkpoint="all", episodes=SNAPSHOT_EPISODES, solved_below=bar, device=device
                )
        # A model with no memory has only its recurrence to lose, and nothing is left without it.
        if model.has_memory and model.mechanisms:
            ablations = Ablations.of(ablate(model_set, at=at, **count))
        return ModelResults(
            model_set, seeds_of(model_set, bar), ablations, examination, formation, tried.get(model_set)
        )

    models = [results_of(one) for one in model_sets]  # The claims come first: they are the first to want for memory.
    evaluation = Evaluation.of(evaluate(model_sets, at=at, **count))
    if len(model_sets) == 1 and not task.score_baseline:
        return TaskResults(task, bar, models, evaluation)
    measured = measure_contest(model_sets, baseline=baseline, at=at, **count)
    return TaskResults(task, bar, models, evaluation, Comparison.of(compare(measured)), compare_claims(measured))
