"""The cases in which a program gives up: guards that intact runs hardly ever meet together, after which it goes wrong.

A network that is pushed far enough does things that no short program does, as when it reads a blend of two cells.
"""

from __future__ import annotations

import re
from collections.abc import Iterator

import numpy as np

from ntm_probe.programs.check import LATER, count_steps, same
from ntm_probe.programs.drafts import ANSWER, GIVE_UP, Draft, Part, size_of
from ntm_probe.programs.judge import Judge, Judged
from ntm_probe.programs.own_runs import OwnRuns
from ntm_probe.programs.trees import negated, rows_as_keys

MOST = 3  # Cases in one program.
SHORTLIST = 300  # Cases whose effect is worked out in full.
RARE = 0.06  # How often an intact episode may meet a case, on average.
INEXACT = 4  # If any does, the case counts as so many more lines.

Case = tuple[int, ...]  # Up to three literals that are all true. A literal is a guard or its opposite.


def with_hedges(judge: Judge, draft: Draft) -> Judged:
    """The draft, giving up wherever that raises its merit."""
    hedger = Hedger(judge, draft)
    conditions: list[str] = []
    ends = np.full(len(hedger.runs.inside), hedger.runs.inside.shape[1])  # Where each run gives up.
    while len(conditions) < MOST:
        options = {case: np.minimum(ends, hedger.first_met(case)) for case in hedger.shortlist(ends)}
        merits = {case: hedger.merit(new, hedger.size(case, draft)) for case, new in options.items()}
        best = max(merits, key=merits.__getitem__, default=None)
        if best is None or merits[best] <= hedger.merit(ends, 0):
            break
        ends = options[best]
        conditions.append(" and ".join(hedger.literals[literal] for literal in best))
        draft = draft.with_rule(Part(GIVE_UP), "\n".join(f"if {one}:\n    m.give_up()" for one in conditions))
    judge.steps_run += len(hedger.runs.said) * (len(conditions) + 1)
    return judge.judge(draft)


class Hedger:
    """A draft's runs of every episode and then every trial. Giving up only cuts a run short, so none is run again."""

    def __init__(self, judge: Judge, draft: Draft) -> None:
        experiments, trials = judge.experiments, judge.telling
        self.judge, self.episodes = judge, len(experiments.lengths)
        self.runs = runs = OwnRuns(judge, draft, draft.rules[Part(ANSWER)], np.arange(self.episodes), trials, True)
        said = np.full((*runs.inside.shape, experiments.intact.output.shape[-1]), np.nan)
        said[runs.inside] = runs.program.as_outputs(runs.said)
        self.agrees = same(said[: self.episodes], experiments.intact.output, experiments.gives_bits)

        counts = count_steps(experiments, trials, said[self.episodes :], said[judge.episode_of[trials]])
        self.kept = np.pad(counts.cumsum(1), [(0, 0), (1, 0), (0, 0)])  # [trial, step, count], if it gives up there.
        self.kept[..., LATER] = self.kept[:, -1:, LATER]
        self.kind_of = judge.kind_of[:, trials]

        self.literals, self.costs, truth = _literals(runs, draft)
        _, first, situation = np.unique(rows_as_keys(truth), return_index=True, return_inverse=True)
        self.truth, self.situation = truth[first], situation  # Steps that no literal tells apart are one situation.
        self.met = np.zeros((len(self.literals), *runs.inside.shape), bool)
        self.met[:, runs.inside] = truth.T

    def first_met(self, case: Case) -> np.ndarray:
        """For each run, the step at which the case first comes about, or one past the last."""
        met = np.logical_and.reduce(self.met[list(case)])
        return np.where(met.any(1), met.argmax(1), met.shape[1])

    def merit(self, ends: np.ndarray, size: float) -> float:
        return self.judge.merit(*self._totals(ends), size)

    def size(self, case: Case, draft: Draft) -> float:
        """What a case adds to the program. A mark that is new to it has to be written, too."""
        text = " and ".join(self.literals[literal] for literal in case)
        new = {name for name in re.findall(r"\d\.(\w+)", text) if name not in f"data written {draft.text()}"}
        is_inexact = self.met[list(case), : self.episodes].all(0).any()
        extra = 0.2 * self.costs[list(case)].sum() + 0.4 * len(new) + INEXACT * is_inexact
        return size_of(f"if {text}:\nm.give_up()\n") + float(extra)

    def shortlist(self, ends: np.ndarray) -> list[Case]:
        """The most promising cases. Every step that meets one counts here, though only the first can give up."""
        is_intact, situations = self.runs.steps.is_intact, len(self.truth)
        saved = np.bincount(self.situation[~is_intact], self._savings(ends), situations)
        in_trials = np.bincount(self.situation[~is_intact], minlength=situations)
        in_intact = np.bincount(self.situation[is_intact], minlength=situations)
        promises = dict(self._promises(np.stack([saved, in_trials, in_intact]).astype(np.float32)))
        return sorted(promises, key=lambda case: (-promises[case], len(case)))[:SHORTLIST]

    def _promises(self, tallies: np.ndarray) -> Iterator[tuple[Case, float]]:
        """For each literal about a cell, the best few cases that have it."""
        for first, literal in enumerate(self.literals):
            if "cell" in literal or "last" in literal:
                holds = self.truth[:, first]
                truth = self.truth[holds].astype(np.float32)
                saved, in_trials, in_intact = ((truth.T * tally[holds]) @ truth for tally in tallies)
                promise = np.triu(saved / np.sqrt(in_trials + 20)) * (in_intact <= RARE * self.episodes)
                promise /= 1 + 0.02 * (self.costs[:, None] + self.costs - np.diag(self.costs))
                for index in np.argsort(-promise, None, kind="stable")[: SHORTLIST // 10].tolist():
                    if promise.flat[index] > 0:
                        yield tuple(sorted({first, *divmod(index, len(promise))})), float(promise.flat[index])

    def _savings(self, ends: np.ndarray) -> np.ndarray:
        """For each step of the trials, about how much the merit would rise if its trial gave up there."""
        slopes = self.kind_of.T @ self.judge.slopes(*self._totals(ends))
        worth, ends = (self.kept * slopes[:, None]).sum(-1), ends[self.episodes :, None]
        savings = (worth[:, :-1] - np.take_along_axis(worth, ends, 1)) * (np.arange(worth.shape[1] - 1) < ends)
        return savings[self.runs.inside[self.episodes :]]

    def _totals(self, ends: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        is_said = np.arange(self.agrees.shape[1]) < ends[: self.episodes, None]
        wrong = self.judge.step_kinds[~(self.agrees & is_said) & self.judge.experiments.scored].sum(0)
        return wrong, self.kind_of @ self.kept[np.arange(len(self.kept)), ends[self.episodes :]]


def _literals(runs: OwnRuns, draft: Draft) -> tuple[list[str], np.ndarray, np.ndarray]:
    """Each plain guard and its opposite, with their costs and their truth [step, literal].

    Of guards that are alike, the cheapest stays. Those about a variable stay if the draft has that variable.
    """
    variables, guards = set(re.findall(r"var\d+", draft.text())), list(runs.guards)
    plain = [n for n, guard in enumerate(guards) if variables.issuperset(re.findall(r"var\d+", guard))]
    cheapest: dict[bytes, int] = {}
    for index in sorted(plain, key=lambda index: runs.guards[guards[index]]):
        cheapest.setdefault((runs.truth[:, index] ^ runs.truth[0, index]).tobytes(), index)
    kept = [guards[index] for index in cheapest.values()]
    costs, truth = np.array([runs.guards[guard] for guard in kept]), runs.truth[:, list(cheapest.values())]
    return [*kept, *map(negated, kept)], np.concatenate([costs, costs + 0.1]), np.hstack([truth, ~truth])
