"""A draft's own runs, with the truth of every guard at every step.

What a program returns moves no head. So one run of each trial serves to fit the answer, and the cases to give up in.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterable

import numpy as np

from ntm_probe.programs.check import same
from ntm_probe.programs.drafts import ANSWER, MOVE_READER, MOVE_WRITER, Draft, Part
from ntm_probe.programs.judge import Judge
from ntm_probe.programs.trees import Branch, Evidence, Rule
from ntm_probe.programs.variables import Steps

INTACT_STEPS, TRIAL_STEPS = 2000, 8000  # On which an answer is fitted.
WRONG = 4  # What a wrong answer costs, where a right one gains 1, and saying nothing 0.
PRICE = 0.004  # The share of the gains that a unit of cost must bring.


class OwnRuns:
    """The runs of some intact episodes, and then of some trials. `said` has what `answer` gave at each step."""

    def __init__(
        self, judge: Judge, draft: Draft, answer: Rule, episodes: np.ndarray, trials: np.ndarray, of_writers: bool
    ) -> None:
        experiments, variables, readers = judge.experiments, judge.printer.variables, draft.heads(MOVE_READER)
        guards = variables.vocabulary.final_guards(readers, draft.heads(MOVE_WRITER) if of_writers else [])
        noting = _noting(answer, f"({', '.join(f'not not ({guard})' for guard in guards)})")
        comparison = judge.comparison(draft.with_rule(Part(ANSWER), noting))
        runs = [comparison.run(episode).answers for episode in episodes.tolist()]
        runs += [comparison.answers(experiments.trials[trial]) for trial in trials]
        judge.steps_run += 4 * comparison.steps_run
        noted, self.said = zip(*itertools.chain.from_iterable(runs), strict=True)
        self.program = comparison.program

        of_run = np.concatenate([episodes, judge.episode_of[trials]])
        self.inside = np.arange(experiments.scored.shape[1]) < experiments.lengths[of_run, None]  # [run, step]
        run, step = np.nonzero(self.inside)
        truth = np.frombuffer(b"".join(map(bytes, noted)), bool).reshape(len(step), -1)
        self.steps = Steps(
            of_run[run], step, np.where(step, np.arange(len(step)) - 1, -1), run < len(episodes), guards, truth
        )
        variables.add_countdowns(
            self.steps, [f"last{head}.{mark}" for head in readers for mark in variables.vocabulary.marks]
        )
        self.guards, self.truth = variables.with_guards(self.steps)


def _noting(rule: Rule, truth: str) -> Rule:
    if isinstance(rule, Branch):
        return Branch(rule.guard, _noting(rule.yes, truth), _noting(rule.no, truth))
    return f"{truth}, ({rule})"


def fit_answer(judge: Judge, draft: Draft, with_trials: bool) -> tuple[Draft, Evidence]:
    """The draft with the answer that best gives the network's outputs, and the evidence for it."""
    experiments, answers = judge.experiments, judge.printer.vocabulary.answers(draft.heads(MOVE_READER))
    episodes = _first(range(len(experiments.lengths)), experiments.lengths, INTACT_STEPS)
    trials = judge.rng.permutation(judge.telling)
    trials = _first(trials, experiments.lengths[judge.episode_of[trials]], TRIAL_STEPS) if with_trials else trials[:0]
    runs = OwnRuns(judge, draft, f"{', '.join(answers)},", episodes, trials, of_writers=False)

    counted = np.concatenate([experiments.scored[episodes], judge.later[trials]])[runs.inside]
    outputs = np.concatenate([experiments.intact.output[episodes], experiments.changed.output[trials]])[runs.inside]
    columns = list(map(runs.program.as_outputs, zip(*itertools.compress(runs.said, counted), strict=True)))
    right = np.array([same(column, outputs[counted], experiments.gives_bits) for column in columns]).T
    silent = np.array([np.isnan(column).any(-1) for column in columns]).T

    # An intact step needs an answer, above all if it is of a rare kind. A changed one says most about the mechanism.
    changed = np.concatenate([np.zeros_like(experiments.scored[episodes]), judge.changes[trials]])[runs.inside]
    sizes = judge.step_kinds.sum((0, 1))
    rarity = (judge.step_kinds @ np.sqrt(sizes.max() / sizes))[runs.steps.episode, runs.steps.step]
    intact = runs.steps.is_intact[counted, None]
    gains = np.where(intact, 2 * WRONG * rarity[counted, None], 1 + changed[counted, None]) * right
    gains -= WRONG * (~intact & ~right & ~silent)
    evidence = Evidence(runs.guards, runs.truth[counted], answers, gains)
    return draft.with_rule(Part(ANSWER), evidence.fit(PRICE * gains.max(1).sum())), evidence


def _first(runs: Iterable[int], lengths: np.ndarray, steps: int) -> np.ndarray:
    """Enough of the runs to have so many steps."""
    return np.array(runs)[: np.searchsorted(lengths.cumsum(), steps) + 1]
