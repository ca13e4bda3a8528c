"""The search: first drafts from the heads' paths, and then edits, each of which must do better on the experiments."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np
from threadpoolctl import threadpool_limits

from ntm_probe.programs.check import Verdict, check_program
from ntm_probe.programs.drafts import ANSWER, Draft, Part, Printer
from ntm_probe.programs.edits import Editor, Edits, other_keys, other_starts, stored_at_once
from ntm_probe.programs.experiments import BLURRED, READ, WRITE, Experiments
from ntm_probe.programs.hedges import with_hedges
from ntm_probe.programs.judge import FEW, MORE, Judge, Judged
from ntm_probe.programs.own_runs import fit_answer
from ntm_probe.programs.program import Program
from ntm_probe.programs.replay import Replay
from ntm_probe.programs.trees import Evidence
from ntm_probe.programs.variables import Variables
from ntm_probe.programs.vocabulary import Vocabulary

BUDGET = 1_200_000  # Steps of the interpreter, which are some CPU-seconds.
EXPLORING, SIMPLIFYING, FINISHING = 0.8, 1.3, 1.5  # Each may go on until so much of the budget is spent.
GOOD_ENOUGH = 0.1  # A shortfall with which a draft is still well above the check's bars.
MOST_READERS = 3


class Search:
    def __init__(self, experiments: Experiments) -> None:
        self.experiments = experiments
        self.variables = Variables(Vocabulary(experiments))
        self.printer = Printer(self.variables)
        self.judge, self.final = Judge(self.printer, is_final=False), Judge(self.printer, is_final=True)
        self.editor = Editor(self.variables)
        self.tried: set[tuple[Judge, str, str]] = set()

    def run(self) -> Judged:
        """The best draft that is found within the budget."""
        found: list[Judged] = []
        for start, evidence in sorted(self._first_drafts(), key=lambda pair: -pair[0].merit):
            self.editor.evidence = evidence
            if "find(key" in start.draft.text():  # A match by content is soft, and edits would only fit its slips.
                start = self._climb(self.judge, start, self.editor.simpler, SIMPLIFYING)
                found.append(self._finished(start.draft))
                if found[-1].shortfall < GOOD_ENOUGH:
                    break
            found.append(self._finished(self._refined(start).draft))
            if found[-1].shortfall < GOOD_ENOUGH or self._is_spent(EXPLORING):
                break
        best = max(found, key=lambda one: one.merit)
        return self._challenge(self.final, best, replace(best.draft, holds=False)) or best

    def _first_drafts(self) -> Iterator[tuple[Judged, dict[Part, Evidence]]]:
        """For each write head that matters, and each guess at whether it erases, the drafts from a replay."""
        readers = sorted(self._heads_that_matter(READ)[:MOST_READERS])
        for writer in self._heads_that_matter(WRITE)[:2]:
            for erases in (False, True) if self._writes_over_data(writer) else (False,):
                replay = Replay(self.variables, readers, writer, erases)
                self.judge.steps_run += 25 * len(replay.replayed)
                self.editor.evidence = replay.evidence
                for start in self._starting_points(replay.drafts()):
                    yield start, replay.evidence
                    if start.shortfall < GOOD_ENOUGH:
                        return

    def _writes_over_data(self, writer: int) -> bool:
        """Whether, at steps with no data, this head often moves to a row that it has filled."""
        rows, shown = self.experiments.intact.writes[..., writer], self.experiments.shown
        step = np.arange(rows.shape[1])
        is_filled = ((rows[..., None] == rows[:, None]) & shown[:, None] & (step < step[:, None])).any(-1)
        idle = ~shown & (step < self.experiments.lengths[:, None])
        arrives = idle & (rows != BLURRED) & (rows != np.roll(rows, 1, axis=1))
        return bool((is_filled & arrives).sum() > idle.sum() / 3)

    def _is_spent(self, share: float) -> bool:
        return self.judge.steps_run + self.final.steps_run > share * BUDGET

    def _heads_that_matter(self, kind: str) -> list[int]:
        """By how many outputs change when they are moved, most first, and without those that change hardly any."""
        behaviour = self.experiments.intact
        harm = np.zeros((behaviour.reads if kind == READ else behaviour.writes).shape[-1])
        for trial, changes in zip(self.experiments.trials, self.judge.changes.sum(1), strict=True):
            harm[trial.head * (trial.kind == kind)] += changes * (trial.kind == kind)
        return [head for head in np.argsort(-harm, kind="stable").tolist() if harm[head] >= 0.1 * harm.max()]

    def _starting_points(self, drafts: Iterable[Draft]) -> list[Judged]:
        """The two most promising drafts, each with the best start for its heads and with its answer fitted."""
        distinct = {self.printer.source(draft)[0]: draft for draft in drafts}.values()
        placed = [
            max([draft, *other_keys(draft), *other_starts(draft)], key=lambda one: self.judge.agreement(one, FEW))
            for draft in distinct
        ]
        placed.sort(key=lambda draft: -round(self.judge.agreement(draft, MORE), 2))
        corrected = [self._corrected(draft) for draft in placed[:4]]
        corrected += [(new, self.judge.agreement(new, MORE)) for old, _ in corrected for new in stored_at_once(old)]
        highest = max(agreement for _, agreement in corrected)
        good = [draft for draft, agreement in corrected if agreement >= highest - 0.05]
        judged = sorted(map(self.judge.judge, good), key=lambda one: -one.merit)
        return judged[:2]

    def _corrected(self, draft: Draft) -> tuple[Draft, float]:
        """The draft, edited until it gives the network's intact answers. That needs no trials, so it is cheap."""
        agreement = self.judge.agreement(draft, FEW), self.judge.agreement(draft, MORE)
        deadline = self.judge.steps_run + BUDGET // 16
        while agreement[1] < 0.985:
            edits = (other for _, other in itertools.chain(self.editor.simpler(draft), self.editor.other(draft)))
            for other in itertools.chain(fit_answer(self.judge, draft, with_trials=False)[:1], edits):
                if self.judge.steps_run > deadline:
                    return draft, agreement[1]
                if better := self.judge.agrees_more(other, agreement):
                    draft, agreement = other, better
                    break
            else:
                break
        return draft, agreement[1]

    def _refined(self, best: Judged) -> Judged:
        """The draft, edited until no edit predicts the interventions better, or as well in fewer lines."""
        best = self._climb(self.judge, best, self.editor.simpler, SIMPLIFYING)
        if not self.experiments.gives_bits:
            return best  # Few probabilities change by enough to count, so further edits would only fit the noise.
        while True:
            before = best
            if best.shortfall > 0 and not self._is_spent(EXPLORING):
                best = self._with_answers_fitted(best)
            best = self._climb(self.judge, best, self.editor.simpler, SIMPLIFYING)
            best = self._climb(self.judge, best, self.editor.other, EXPLORING)
            if best is before:
                return best

    def _with_answers_fitted(self, best: Judged) -> Judged:
        draft, self.editor.evidence[Part(ANSWER)] = fit_answer(self.judge, best.draft, with_trials=True)
        return self._challenge(self.judge, best, draft) or best

    def _finished(self, draft: Draft) -> Judged:
        """The draft, judged as the check will. If it falls short, with the cases in which it had better give up."""
        draft = draft.in_use()
        best = self.final.judge(draft)
        if best.shortfall < GOOD_ENOUGH or self.judge.agreement(draft, MORE) < 0.9:
            return best
        if not self.experiments.gives_bits:
            for _ in range(2):  # So few probabilities change that each rival has to be tried on every case.
                best = max(
                    [best, *map(self.final.judge, self.editor.other_tallies(best.draft))], key=lambda one: one.merit
                )
            return best
        best = self._climb(self.final, best, self.editor.cautious, FINISHING)
        if best.shortfall < GOOD_ENOUGH:
            return best
        return self._climb(self.final, with_hedges(self.final, best.draft), self.editor.cautious, FINISHING)

    def _climb(self, judge: Judge, best: Judged, edits: Edits, share: float) -> Judged:
        """Takes each edit that does better, until none is left. An edit that has lost is not tried again at once."""
        lost: set = set()
        while True:
            for name, draft in edits(best.draft):
                if self._is_spent(share):
                    return best
                if name not in lost:
                    lost.add(name)
                    if better := self._challenge(judge, best, draft):
                        best = better
                        break
            else:
                return best

    def _challenge(self, judge: Judge, best: Judged, draft: Draft) -> Judged | None:
        old, new = self.printer.source(best.draft)[0], self.printer.source(draft)[0]
        if old == new or (judge, old, new) in self.tried:
            return None
        self.tried.add((judge, old, new))
        return judge.challenge(best, draft)


def find_and_check(searched: Experiments, unseen: Experiments, phases: np.ndarray) -> Verdict:
    """The best program for some experiments, checked once, on others."""
    with threadpool_limits(1, "blas"):
        search = Search(searched)
        source, wiring = search.printer.source(search.run().draft)
    return check_program(Program(source), unseen, phases, wiring)
