"""All that a report says about one task, measured before anything is drawn."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from ntm_probe.analysis.ablate import ablate
from ntm_probe.analysis.compare import compare
from ntm_probe.analysis.contrasts import median_time
from ntm_probe.analysis.entrants import measure_contest
from ntm_probe.analysis.evaluate import evaluate
from ntm_probe.analysis.limits import SNAPSHOT_EPISODES
from ntm_probe.analysis.scores import spell
from ntm_probe.analysis.sizes import At
from ntm_probe.analysis.subjects import Cohort, is_scripted
from ntm_probe.analysis.summary import summary
from ntm_probe.claims.claim import claims_about
from ntm_probe.claims.comparisons.verdicts import compare_claims
from ntm_probe.claims.verdicts import Examination, examine
from ntm_probe.recording.store import Recording
from ntm_probe.tasks import Task
from ntm_probe.tasks.ngrams import NGrams


@dataclass(frozen=True, eq=False)
class Dossier:
    """The results on one recording. Those that do not apply to it are None."""

    cohort: Cohort
    recording: Recording
    seeds: pd.DataFrame  # Its summary.
    ablations: pd.DataFrame | None
    examination: Examination | None
    formation: Examination | None

    @property
    def name(self) -> str:
        return self.cohort.name

    @property
    def is_trained(self) -> bool:
        return not is_scripted(self.cohort.subjects[0].model)


@dataclass(frozen=True, eq=False)
class Study:
    task: Task
    bar: float  # A seed is solved below it.
    dossiers: list[Dossier]
    evaluation: pd.DataFrame
    comparison: pd.DataFrame | None
    comparison_claims: pd.DataFrame | None

    @property
    def grids(self) -> dict[str, dict[str, dict[str, Any]]]:
        """By model and then by recording, the settings that place it in a grid."""
        return {} if self.comparison is None else self.comparison.attrs.get("grids", {})

    def label(self, name: str) -> str:
        """What to call a recording in a sentence. In a grid that is its settings, since its name may be long."""
        for model, cells in self.grids.items():
            if name in cells:
                return f"{model} " * (len(cells) < len(self.dossiers)) + f"[{spell(cells[name])}]"
        return name

    def anchor(self, topic: str) -> str:
        """The name of a place in the page, and of a file that is saved from there."""
        return f"{self.task.name}-{topic}"


def time_to_solve(seeds: pd.DataFrame) -> float:
    """The Kaplan-Meier median of a summary's seeds: infinite if too few solved the task."""
    return median_time(seeds["solved_at"].fillna(seeds["sequences"]).to_numpy(float), seeds["solved"].to_numpy())


def conduct(
    cohorts: list[Cohort],
    *,
    baseline: str | None,
    at: At | None,
    episodes: int | None,
    solved_below: float | None,
    device: str,
) -> Study:
    """Runs every analysis that applies to these recordings of one task, on models that are loaded once."""
    task = cohorts[0].task
    count: dict[str, Any] = {} if episodes is None else {"episodes": episodes}
    judging: dict[str, Any] = {"solved_below": solved_below, "device": device}
    comparison = comparison_claims = None
    if len(cohorts) > 1 or isinstance(task, NGrams):  # There the Bayes estimator is a second model.
        contest = measure_contest(cohorts, baseline=baseline, at=at, **count, **judging)
        comparison, comparison_claims = compare(contest), compare_claims(contest)

    def dossier(cohort: Cohort) -> Dossier:
        recording, model = cohort.recording, cohort.subjects[0].model
        assert recording is not None
        has_claims = any(model.has_memory or not claim.needs_memory for claim in claims_about(task.name).values())
        examination = examine(cohort, episodes=episodes) if has_claims else None
        formation = None
        if has_claims and recording.manifest.checkpoints and not is_scripted(model):
            formation = examine(recording, checkpoint="all", episodes=SNAPSHOT_EPISODES, **judging)
        # A model with no memory has only its recurrence to lose, and nothing is left without it.
        ablations = ablate(cohort, at=at, **count) if model.has_memory and model.mechanisms else None
        return Dossier(cohort, recording, summary(recording, solved_below), ablations, examination, formation)

    evaluation = evaluate(cohorts, at=at, **count)
    dossiers = [dossier(cohort) for cohort in cohorts]
    return Study(task, solved_below or task.solved_below, dossiers, evaluation, comparison, comparison_claims)
