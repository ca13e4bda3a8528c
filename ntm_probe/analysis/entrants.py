"""The measurements behind a comparison: every seed of every model, solved or not, on the same episodes."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ntm_probe.analysis import limits
from ntm_probe.analysis.cohorts import Sources, gather_all, settings_that_differ
from ntm_probe.analysis.scores import Sizes, capacity_notes, has_answers, measure_bits, score_episodes, spell
from ntm_probe.analysis.sizes import At, far_sizes, size_combinations
from ntm_probe.analysis.subjects import Cohort, Subject, is_scripted, map_subjects
from ntm_probe.errors import ProbeError, choose
from ntm_probe.tasks import Episodes, Task, ngrams
from ntm_probe.tasks.task import Arrays

BAYES = "bayes"


class Trial(NamedTuple):
    """One set of episodes. With no sizes, they are drawn from the training range."""

    measure: str  # Its name in a table, such as "cost at length=120".
    sizes: Sizes


@dataclass(frozen=True, eq=False)
class Entrant:
    """One model in a comparison. Arrays have a leading `seed` axis."""

    cohort: Cohort
    settings: dict[str, Any]  # Those that are not the same for every entrant.
    scores: dict[str, Arrays]  # By trial, then by the task's measure: [seed, episode].
    solved: np.ndarray | None  # Unknown for scripts in memory.
    times: np.ndarray | None  # When each seed solved, or else how long it trained. Unknown for scripts and in memory.

    @property
    def name(self) -> str:
        return self.cohort.name

    @property
    def seeds(self) -> list[int]:
        return [subject.seed for subject in self.cohort.subjects]

    @property
    def parameters(self) -> int:
        """How many numbers training changed."""
        recording, model = self.cohort.recording, self.cohort.subjects[0].model
        return recording.parameters if recording else sum(parameter.numel() for parameter in model.parameters())

    @property
    def all_settings(self) -> dict[str, Any]:
        return self.cohort.recording.settings.flat() if self.cohort.recording else {}

    @property
    def budget(self) -> int | None:
        """The most sequences that a seed could train on."""
        return self.all_settings.get("max_sequences")

    def table(self, contest: Contest) -> pd.DataFrame:
        """A row for each seed. `sequences` is when it solved, or else how long it trained."""
        training = {"solved": self.solved} | ({} if self.times is None else {"sequences": self.times})
        means = {measure: scores.mean(1) for measure, scores in contest.compared(self).items()}
        return pd.DataFrame({"recording": self.name, "seed": self.seeds, **training, **means})

    def differences(self, other: Entrant) -> dict[str, tuple[Any, Any]]:
        """Each setting that both have, and in which they differ."""
        pairs = {key: (value, other.settings[key]) for key, value in self.settings.items()}
        return {key: pair for key, pair in pairs.items() if not any(map(pd.isna, pair)) and pair[0] != pair[1]}


@dataclass(frozen=True, eq=False)
class Contest:
    """All that `compare` and `compare_claims` need, so that both can share one measurement."""

    task: Task
    entrants: list[Entrant]
    trials: list[Trial]  # The first is over the training range.
    episodes: int
    baseline: str | None
    notes: list[str]

    @property
    def has_bayes(self) -> bool:
        return _has_bayes(self.task)

    def compared(self, entrant: Entrant) -> Arrays:
        """The scores [seed, episode] that are tested, by their name in a table.

        At given sizes the wrong bits stand beside the cost, by which a model that slips once loses to one that guesses.
        """
        scores = {}
        for trial in self.trials:
            scores[trial.measure] = entrant.scores[trial.measure][self.task.score]
            if trial.sizes and has_answers(self.task):
                scores[f"wrong_share at {spell(trial.sizes)}"] = entrant.scores[trial.measure]["wrong_share"]
        return scores


def measure_contest(
    sources: Sources | Contest,
    task: Task | str | None = None,
    *,
    baseline: Any = None,
    at: At | None = None,
    episodes: int = 128,
    set: Mapping[str, Any] | None = None,
    solved_below: float | None = None,
    device: str = "auto",
) -> Contest:
    """Runs every seed over the training range, and at the sizes in `at`. A `Contest` is returned as it is."""
    if isinstance(sources, Contest):
        return sources
    cohorts = gather_all(sources, task, set=set, solved_below=solved_below, device=device)
    task = cohorts[0].task
    if len(cohorts) + _has_bayes(task) < 2:
        raise ProbeError(f"a comparison needs two or more recordings, and there is only {cohorts[0].name}")
    if len({cohort.name for cohort in cohorts} - {BAYES}) < len(cohorts):
        raise ProbeError(f"the models compared need names that differ, and none can be called {BAYES}")
    settings = settings_that_differ(cohorts)
    baseline = None if baseline is None else find_baseline(baseline, cohorts, settings)
    all_sizes = size_combinations(task, at) if at else far_sizes(task)
    room = limits.check_compare([cohort.crowd for cohort in cohorts], at, episodes)
    trials = [Trial(task.score, {}), *(Trial(f"{task.score} at {spell(sizes)}", sizes) for sizes in all_sizes)]
    entrants = [
        Entrant(cohort, own, _scores(cohort, trials, episodes, room), _solved(cohort), _times(cohort, solved_below))
        for cohort, own in zip(cohorts, settings, strict=True)
    ]
    return Contest(task, entrants, trials, episodes, baseline, capacity_notes(cohorts, all_sizes))


def _has_bayes(task: Task) -> bool:
    return isinstance(task, ngrams.NGrams)


def find_baseline(wanted: Any, cohorts: list[Cohort], settings: list[dict[str, Any]]) -> str:
    """The name of the cohort that is meant by a name, a path, a recording, or settings such as `locations=128`."""
    text = spell(wanted) if isinstance(wanted, Mapping) else str(getattr(wanted, "path", wanted))
    names = [cohort.name for cohort in cohorts]
    if text in names:
        return text
    for cohort in cohorts:
        if cohort.recording and os.path.realpath(cohort.recording.path) == os.path.realpath(text):
            return cohort.name
    asked = {part.replace(" ", "").lower() for part in text.split(",")}
    for name, own in zip(names, settings, strict=True):
        if asked <= {f"{key}={value}".lower() for key, value in own.items()}:
            return name
    return choose("baseline", text.rstrip("/\\"), names + [BAYES] * _has_bayes(cohorts[0].task))


def _scores(cohort: Cohort, trials: list[Trial], episodes: int, room: int) -> dict[str, Arrays]:
    measure = _measure_halves if _has_bayes(cohort.task) else measure_bits

    def score(subject: Subject) -> list[Arrays]:
        return [score_episodes(subject.model, cohort.task, episodes, trial.sizes, measure=measure) for trial in trials]

    by_trial = zip(*map_subjects(score, cohort.subjects, room), strict=True)
    return {
        trial.measure: {name: np.array([seed[name] for seed in seeds]) for name in seeds[0]}
        for trial, seeds in zip(trials, by_trial, strict=True)
    }


def _measure_halves(episodes: Episodes, logits: np.ndarray) -> Arrays:
    """Adds `late_excess`: how much more a model pays above Bayes in the second half of an episode than in the first."""
    scored = episodes.scored
    half = np.sign(scored.cumsum(1) - (scored.sum(1, keepdims=True) + 1) / 2)
    return measure_bits(episodes, logits) | {"late_excess": (ngrams.excess_cost(episodes, logits) * half).sum(1)}


def _solved(cohort: Cohort) -> np.ndarray | None:
    solved = [subject.solved for subject in cohort.subjects]
    return None if None in solved else np.array(solved)


def _times(cohort: Cohort, solved_below: float | None) -> np.ndarray | None:
    if cohort.recording is None or is_scripted(cohort.subjects[0].model):
        return None
    from ntm_probe.analysis.summary import summary

    trained = summary(cohort.recording, solved_below=solved_below).set_index("seed")["sequences"]
    return np.array([trained[one.seed] if one.solved_at is None else one.solved_at for one in cohort.subjects], float)
