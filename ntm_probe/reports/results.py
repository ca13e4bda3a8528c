"""All that a report says about one task, measured before anything is drawn.

Each quantity has one value. The final score is the recording's own, and at a given size every analysis runs the same
episodes.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ntm_probe.analysis.ablate import Ablations, ablate
from ntm_probe.analysis.compare import Comparison, compare
from ntm_probe.analysis.comparison_scores import ComparisonScores, measure_contest
from ntm_probe.analysis.contrasts import median_time
from ntm_probe.analysis.evaluate import Evaluation, evaluate
from ntm_probe.analysis.model_sets import ModelSet, gather, is_scripted
from ntm_probe.analysis.scores import Sizes, has_answers, spell
from ntm_probe.analysis.sizes import At, far_sizes
from ntm_probe.analysis.summary import seeds_of
from ntm_probe.claims.claim import Claim, claims_about, listed_claims
from ntm_probe.claims.comparisons.verdicts import compare_claims
from ntm_probe.claims.verdicts import Examination, examine
from ntm_probe.display import cell_text
from ntm_probe.errors import ProbeError
from ntm_probe.interventions.plans import Plan
from ntm_probe.models.machine import Machine
from ntm_probe.programs.decompile import take_census
from ntm_probe.programs.results import Census
from ntm_probe.recording.outcomes import choose_bar
from ntm_probe.reports.naming import cell_names
from ntm_probe.tasks import Task
from ntm_probe.training.scoring import TEST_EPISODES
from ntm_probe.wording import briefly, percent

EPISODES = 64  # At each size, in every analysis.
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
    left_out: dict[str, str] = field(default_factory=dict)  # By claim, why it is not about this model.
    census: Census | None = None
    no_census: str = ""  # Why there is none, as a clause, if one was asked for.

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

    @cached_property
    def are_cells(self) -> bool:
        """Whether the recordings are named by their settings."""
        return cell_names([one.model_set for one in self.models]) == [one.name for one in self.models]

    @property
    def censuses(self) -> dict[str, Census]:
        return {one.name: one.census for one in self.models if one.census}

    @property
    def claims(self) -> list[Claim]:
        """Those that some recording was tested on, or left out of."""
        names = {name for one in self.models for name in one.left_out}
        names |= {name for one in self.models if one.examination for name in one.examination.claims}
        return [claim for name, claim in claims_about(self.task.name).items() if name in names]

    @cached_property
    def far_sizes(self) -> list[dict[str, int]]:
        """The sizes that the sentences speak of: each of the task's at its farthest, or else the largest evaluated."""
        table = self.evaluation.table[list(self.task.training_sizes)].drop_duplicates()
        evaluated = [{str(name): int(size) for name, size in row.items()} for row in table.to_dict("records")]
        far, tops = far_sizes(self.task), table.max().to_dict()
        if far and all(sizes in evaluated for sizes in far) and tops == pd.DataFrame(far).max().to_dict():
            return far
        return [max(evaluated, key=lambda sizes: np.prod(list(sizes.values())))]

    def errors(self, name: str, sizes: Sizes) -> pd.Series:
        """By seed, a recording's share of wrong bits at these sizes; on a task of prediction, its score."""
        table = self.evaluation.table
        is_wanted = (table[list(sizes)] == list(sizes.values())).all(axis=1) & (table.get("recording", name) == name)
        return table[is_wanted].set_index("seed")["wrong_share" if has_answers(self.task) else self.task.score]

    def spell_error(self, error: float) -> str:
        if has_answers(self.task):
            return f"{percent(error)} of bits wrong"
        return f"{cell_text(error)} bits above {self.task.score_baseline}"

    def spell_sizes(self, sizes: Sizes) -> str:
        """Only those that are not at the top of their training range, if there are any."""
        return spell({name: size for name, size in sizes.items() if size != self.task.largest_sizes[name]} or sizes)

    def label(self, name: str) -> str:
        """A recording's name as it stands in a sentence, where its own commas would confuse a list."""
        return f"[{name}]" if ", " in name else name

    def names(self, names: list[str]) -> str:
        """Some of the recordings, as a phrase."""
        total = len(self.models)
        if len(names) == total > 2:
            return f"all {total} recordings"
        return briefly([*map(self.label, names)], f"{len(names)} of the {total} recordings")

    def anchor(self, topic: str) -> str:
        """The name of a place in the page, and of a file that is saved from there."""
        return f"{self.task.name}-{topic}"


def try_plans(
    model_sets: list[ModelSet], plans: Mapping[str, Plan], sizes: Mapping[str, At], episodes: int | None
) -> dict[ModelSet, Ablations | ProbeError]:
    """The effects of a user's interventions. They need not fit every model, but they must fit one."""
    tried: dict[ModelSet, Ablations | ProbeError] = {}
    for one in model_sets if plans else []:
        try:
            tried[one] = Ablations.of(ablate(one, plans, at=sizes[one.task.name], episodes=_count(episodes)))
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
    programs: int,
    solved_below: float | None,
    device: str,
) -> TaskResults:
    """Runs every analysis that applies to these models of one task, which are loaded once."""
    task, bar, count = model_sets[0].task, choose_bar(solved_below, model_sets[0].task), _count(episodes)

    def results_of(model_set: ModelSet) -> ModelResults:
        recording, model = model_set.recording, model_set.model
        ablations = examination = formation = None
        claims, left_out = _claims_for(task, model)
        if claims:
            examination = examine(model_set, claims, episodes=episodes, episodes_by_claim=_as_in_tables(task, count))
            if recording and recording.manifest.checkpoints and not is_scripted(model):
                snapshots = gather(recording, checkpoint="all", solved_below=bar, device=device)
                formation = examine(replace(snapshots, name=model_set.name), claims, episodes=SNAPSHOT_EPISODES)
        # A model with no memory has only its recurrence to lose, and nothing is left without it.
        if model.has_memory and model.mechanisms:
            ablations = Ablations.of(ablate(model_set, at=at, episodes=count))
        census, no_census = _census(model_set, programs)
        return ModelResults(
            model_set,
            seeds_of(model_set, bar),
            ablations=ablations,
            examination=examination,
            formation=formation,
            experiments=tried.get(model_set),
            left_out=left_out,
            census=census,
            no_census=no_census,
        )

    models = [results_of(one) for one in model_sets]  # Claims need the most memory, so a refusal comes early.
    evaluation = Evaluation.of(evaluate(model_sets, at=at, episodes=count))
    results = TaskResults(task, bar, models, _evaluation_as_recorded(evaluation, models))
    if len(model_sets) == 1 and not task.score_baseline:
        return results
    measured = _contest_as_recorded(measure_contest(model_sets, baseline=baseline, at=at, episodes=count), models)
    return replace(results, comparison=Comparison.of(compare(measured)), comparison_claims=compare_claims(measured))


def _count(episodes: int | None) -> int:
    return EPISODES if episodes is None else episodes


def _as_in_tables(task: Task, count: int) -> dict[str, int]:
    """For each claim that measures something that a table shows too, the number of episodes behind that table."""
    claims = claims_about(task.name)
    at_a_size = {name: count for name, claim in claims.items() if claim.scores_intact}
    return at_a_size | {name: TEST_EPISODES for name, claim in claims.items() if claim.scores_final}


def _claims_for(task: Task, model: Machine) -> tuple[list[str], dict[str, str]]:
    """The claims to test, and why each other claim about its kind of memory is not about this model."""
    chosen, left_out = [], {}
    for name, claim in listed_claims(task, model).items():
        if lacking := claim.lacking(model):
            if model.has_memory:
                left_out[name] = f"The test needs parts that this kind of memory lacks, such as {lacking[0]}."
            continue
        with claim.guarded():
            decided = claim.decided_in_advance(model)
        if decided and any(need in model.removals and need not in model.mechanisms for need in claim.needs):
            left_out[name] = decided
        else:
            chosen.append(name)
    return chosen, left_out


def _census(model_set: ModelSet, most: int) -> tuple[Census | None, str]:
    """That of the first solved seeds, since each takes seconds; or else why there is none."""
    if not most:
        return None, ""
    if not model_set.model.has_memory:
        return None, "it has no memory, and a program is about the use of one"
    if not model_set.evidence:
        return None, "no seed solves the task"
    try:
        return take_census(replace(model_set, members=model_set.evidence[:most])), ""
    except ProbeError as refusal:  # Its memory has no heads, or its episodes are too long.
        return None, str(refusal)


def _contest_as_recorded(measured: ComparisonScores, models: list[ModelResults]) -> ComparisonScores:
    """Over the training range, each seed is compared by its final score."""
    scores: dict[str, Any] = {}
    for one in models:
        training, *others = measured.scores[one.name]
        final = {name: one.seeds[[name]].to_numpy(float) for name in ("cost", measured.task.score)}
        scores[one.name] = [training | final, *others]
    return replace(measured, scores=scores)


def _evaluation_as_recorded(evaluation: Evaluation, models: list[ModelResults]) -> Evaluation:
    """If a task is trained at one size alone, the scores at that size are the final ones."""
    task, table = models[0].model_set.task, evaluation.table.copy()
    if any(low != high for low, high in task.training_sizes.values()):
        return evaluation
    is_trained = (table[list(task.largest_sizes)] == list(task.largest_sizes.values())).all(axis=1)
    if is_trained.any():
        final = pd.concat([one.seeds for one in models])
        final["wrong_share"] = final["wrong_bits"] / (task.sample(EPISODES).scored.sum(1).mean() * task.outputs)
        measures = list(dict.fromkeys(["cost", "wrong_bits", "wrong_share", task.score]))
        table = table.astype(dict.fromkeys(measures, float))
        table.loc[is_trained, measures] = final[measures].to_numpy(float)
    return replace(evaluation, table=table)
