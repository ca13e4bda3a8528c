"""The measurements behind a comparison: every seed of every model, solved or not, on the same episodes."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ntm_probe.analysis import limits
from ntm_probe.analysis.model_sets import ModelSet, SeedModel, Sources, gather_all
from ntm_probe.analysis.parallel import parallel_map
from ntm_probe.analysis.scores import Sizes, capacity_notes, has_answers, measure_bits, score_episodes, spell
from ntm_probe.analysis.sizes import At, far_sizes, size_combinations
from ntm_probe.errors import ProbeError, choose
from ntm_probe.tasks import Episodes, Task
from ntm_probe.tasks.task import Arrays


class Trial(NamedTuple):
    """One set of episodes. With no sizes, they are drawn from the training range."""

    measure: str  # Its name in a table, such as "cost at length=120".
    sizes: Sizes


@dataclass(frozen=True, eq=False)
class ComparisonScores:
    """All that `compare` and `compare_claims` need, so that both can share one measurement."""

    task: Task
    model_sets: list[ModelSet]
    trials: list[Trial]  # The first is over the training range.
    scores: dict[str, list[Arrays]]  # By name, then for each trial, then by the task's measure: [seed, episode].
    episodes: int
    baseline: str | None
    notes: list[str]

    def by_trial(self, model_set: ModelSet) -> list[tuple[Trial, Arrays]]:
        return list(zip(self.trials, self.scores[model_set.name], strict=True))

    def compared(self, model_set: ModelSet) -> Arrays:
        """The scores [seed, episode] that are tested, by their name in a table.

        At given sizes the wrong bits stand beside the cost, by which a model that slips once loses to one that guesses.
        """
        tested = {}
        for trial, scores in self.by_trial(model_set):
            tested[trial.measure] = scores[self.task.score]
            if trial.sizes and has_answers(self.task):
                tested[f"wrong_share at {spell(trial.sizes)}"] = scores["wrong_share"]
        return tested

    def seed_table(self, model_set: ModelSet) -> pd.DataFrame:
        """A row for each seed. `sequences` is when it solved, or else how long it trained."""
        times = {} if model_set.times is None else {"sequences": model_set.times}
        means = {measure: scores.mean(1) for measure, scores in self.compared(model_set).items()}
        labels = {"recording": model_set.name, "seed": model_set.seeds, "solved": model_set.solved}
        return pd.DataFrame(labels | times | means)


def measure_contest(
    sources: Sources | ComparisonScores,
    task: Task | str | None = None,
    *,
    baseline: Any = None,
    at: At | None = None,
    episodes: int = 128,
    set: Mapping[str, Any] | None = None,
    solved_below: float | None = None,
    device: str = "auto",
) -> ComparisonScores:
    """Runs every seed over the training range, and at the sizes in `at`. Its own result passes through."""
    if isinstance(sources, ComparisonScores):
        return sources
    model_sets = gather_all(sources, task, set=set, solved_below=solved_below, device=device)
    task, names = model_sets[0].task, _rivals(model_sets)
    if len(names) < 2:
        raise ProbeError(f"a comparison needs two or more recordings, and there is only {names[0]}")
    for name in (name for name in names if names.count(name) > 1):
        raise ProbeError(f"the models compared need names that differ, but two are called {name}")
    baseline = None if baseline is None else find_baseline(baseline, model_sets)
    all_sizes = size_combinations(task, at) if at else far_sizes(task)
    trials = [Trial(task.score, {}), *(Trial(f"{task.score} at {spell(sizes)}", sizes) for sizes in all_sizes)]
    room = limits.check_scores(model_sets, len(trials) * sum(len(one.members) for one in model_sets), episodes)
    scores = {one.name: _scores(one, trials, episodes, room) for one in model_sets}
    return ComparisonScores(task, model_sets, trials, scores, episodes, baseline, capacity_notes(model_sets, all_sizes))


def predictor_of(task: Task) -> str:
    """The name in a table of the predictor above which a task's score is measured. Most tasks have none."""
    return task.score_baseline.lower()


def find_baseline(wanted: Any, model_sets: list[ModelSet]) -> str:
    """The name of the models that are meant by a name, a path, a recording, or settings such as `locations=128`."""
    text = spell(wanted) if isinstance(wanted, Mapping) else str(getattr(wanted, "path", wanted))
    if text in _rivals(model_sets):
        return text
    for one in model_sets:
        if one.recording and os.path.realpath(one.recording.path) == os.path.realpath(text):
            return one.name
    asked = {part.replace(" ", "").lower() for part in text.split(",")}
    for one in model_sets:
        if asked <= {f"{key}={value}".lower() for key, value in one.varied.items()}:
            return one.name
    return choose("baseline", text.rstrip("/\\"), _rivals(model_sets))


def _rivals(model_sets: list[ModelSet]) -> list[str]:
    """The names of all that is compared: the models, and the task's own predictor."""
    names, predictor = [one.name for one in model_sets], predictor_of(model_sets[0].task)
    return [*names, predictor] if predictor else names


def _scores(model_set: ModelSet, trials: list[Trial], episodes: int, room: int) -> list[Arrays]:
    def score(member: SeedModel) -> list[Arrays]:
        return [score_episodes(member.model, model_set.task, episodes, one.sizes, measure=_measure) for one in trials]

    by_trial = zip(*parallel_map(score, model_set.members, room), strict=True)
    return [{name: np.array([seed[name] for seed in seeds]) for name in seeds[0]} for seeds in by_trial]


def _measure(episodes: Episodes, logits: np.ndarray) -> Arrays:
    return measure_bits(episodes, logits) | episodes.task.compare_logits(episodes, logits)
