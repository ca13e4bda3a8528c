"""The search, from start to end: what is stored, how the heads move, edits of the whole, and where to give up."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator

import numpy as np
from threadpoolctl import threadpool_limits

from ntm_probe.programs.check import Verdict, check_program
from ntm_probe.programs.experiments import BLURRED, KINDS, READ, WRITE, Experiments
from ntm_probe.programs.program import Program
from ntm_probe.programs.search.answers import fit_answers, with_plain_answer
from ntm_probe.programs.search.drafts import ANSWER, GIVE_UP, MOVE_READER, MOVE_WRITER, STORE, Draft, Part, Printer
from ntm_probe.programs.search.edits import Edit, Editor, Edits
from ntm_probe.programs.search.hedges import with_hedges
from ntm_probe.programs.search.judge import FinalJudge, Judge, Judged
from ntm_probe.programs.search.moves import MoveFitter
from ntm_probe.programs.search.runner import Runner
from ntm_probe.programs.search.trees import Branch, Evidence, Rule
from ntm_probe.programs.search.variables import Variables
from ntm_probe.programs.search.vocabulary import ERASE, MARK, PIN, Vocabulary

BUDGET = 60_000_000  # Steps of the simulator, which are some CPU-seconds.
TRIAL_STEPS, FINAL_TRIAL_STEPS = 25_000, 150_000  # That each judge takes.
GOOD_ENOUGH = 0.05  # A risk of failing the check, with which the search stops.
RIVALS = 2  # Drafts that are taken further, for each way to store.
NEAR, AGREES = 0.93, 0.96  # Agreements: one that is worth hedging, and one that needs no more work.
MOST_HEADS = 3  # Of each kind.
LOG = False


class Search:
    def __init__(self, experiments: Experiments) -> None:
        self.experiments, self.vocabulary = experiments, Vocabulary(experiments)
        self.variables = Variables(self.vocabulary)
        self.printer, self.editor = Printer(self.variables), Editor(self.variables)
        self.runner = Runner(self.printer)
        self.intact, self.judge = Judge(self.runner, 0), Judge(self.runner, TRIAL_STEPS)
        self.final = FinalJudge(self.runner, FINAL_TRIAL_STEPS)

    def log(self, what, one):
        if LOG:
            import time
            t = one.tallies.sum(0); c = t[:18].reshape(3, 6) + 1e-9
            print(f"== {what} {self.runner.steps_run / 1e6:.1f}M {time.process_time():.1f}s merit {one.merit:.2f} a{self.judge.agreement(one):.3f}", *(f"m{r[3]/r[2]:.2f} s{r[5]/r[4]:.2f} c{r[1]/r[0]:.2f} |" for r in c))
            if LOG > 1: print(self.printer.source(one.draft)[0].split("\n", 2)[2])

    def run(self) -> Draft:
        """The best draft that is found within the budget."""
        found: list[Judged] = []
        for start, evidence in self._starting_points():
            self.editor.evidence = evidence
            self.log("start", start)
            found.append(self._finished(self._refined(start)))
            self.log("finished", found[-1])
            if self._is_good_enough(found[-1]) or self.runner.steps_run > 0.8 * BUDGET:
                break
        best = _best(found)
        return _best([best, self.final.judge(best.draft._replace(holds=False))]).draft

    def pinned_drafts(self) -> Iterator[Draft]:
        """What is stored and what is answered, with the heads held on the network's rows: plainly, and then edited."""
        plain = _best(map(self.judge.judge, self._plain_drafts())).draft
        yield from self._guesses_at_erasing(plain)
        # A write that no answer needs may leave a mark that a head needs, so here a shorter draft is no better.
        judge = Judge(self.runner, TRIAL_STEPS, free_size=self.printer.layout(plain).size)
        self.log("seed", judge.judge(plain))
        edited = self._improved(judge, judge.judge(plain), [self.editor.simpler, self.editor.likely], 0.08)
        self.log("pinned", edited)
        if edited.draft != plain:
            yield edited.draft

    def _plain_drafts(self) -> Iterator[Draft]:
        """For each writer and each plain way to store the input, a pinned draft with the answer that is most often right."""
        readers, writers = sorted(self._heads_that_matter(READ)), self._heads_that_matter(WRITE)
        pins = {Part(MOVE_READER, head): PIN for head in readers} | {Part(MOVE_WRITER, head): PIN for head in writers}
        for main, store in itertools.product(writers, self.vocabulary.plain_stores()):
            stores = {Part(STORE, main): store} | {Part(STORE, head): MARK for head in writers if head != main}
            yield with_plain_answer(self.runner, Draft(pins | stores, writes_first=self.experiments.writes_first))

    def _starting_points(self) -> list[tuple[Judged, dict[Part, Evidence]]]:
        """The best few drafts whose heads move by rules, after a short spell of edits. The best comes first."""
        found = []
        for pinned in self.pinned_drafts():
            fitter = MoveFitter(self.runner, pinned)
            drafts = {self.printer.source(draft)[0]: draft for draft in fitter.drafts()}.values()
            ranked = sorted(map(self.judge.judge, drafts), key=lambda one: -one.merit)
            for first in _unlike(ranked)[:RIVALS]:
                self.log("fit", first)
                self.editor.evidence = fitter.evidence
                if self.judge.agreement(first) < AGREES:
                    tiers = [self.editor.simpler, self.editor.likely]
                    corrected = self._improved(self.intact, self.intact.judge(first.draft), tiers, 0.04)
                    first = _best([first, self.judge.judge(corrected.draft)])
                    self.log("corrected", first)
                found.append((first, self.editor.evidence))
        return sorted(found, key=lambda pair: -pair[0].merit)

    def _guesses_at_erasing(self, pinned: Draft) -> Iterator[Draft]:
        """A head that goes back to filled rows while it answers may wipe them. No answer need show that."""
        yield pinned
        shown, step = self.experiments.shown, np.arange(self.experiments.shown.shape[1])
        filled = np.where(shown[..., None], self.experiments.intact.writes, BLURRED)
        idle = ~shown & (step < self.experiments.lengths[:, None])
        for part in (Part(STORE, head) for head in pinned.heads(STORE)):
            rows = self.experiments.intact.writes[..., part.head]
            is_filled = ((rows[..., None, None] == filled[:, None]).any(-1) & (step < step[:, None])).any(-1)
            arrives = idle & (rows != BLURRED) & (rows != np.roll(rows, 1, axis=1))
            if (is_filled & arrives).sum() > idle.sum() / 3:
                yield pinned.with_rule(part, Branch(self.vocabulary.answering, ERASE, pinned.rules[part]))

    def _heads_that_matter(self, kind: str) -> list[int]:
        """By how many outputs change when they are moved, most first, and without those that change hardly any."""
        behaviour, trials = self.experiments.intact, map(self.experiments.trials.__getitem__, self.runner.numbers)
        harm = np.zeros((behaviour.reads if kind == READ else behaviour.writes).shape[-1])
        for trial, changes in zip(trials, self.runner.changes.sum(1), strict=True):
            if trial.kind == kind:
                harm[trial.head] += changes
        return [head for head in np.argsort(-harm, kind="stable").tolist() if harm[head] >= 0.1 * harm.max()][:MOST_HEADS]

    def _refined(self, start: Judged) -> Judged:
        """The draft, edited until no edit predicts the interventions better, or as well in fewer lines."""
        best = self._improved(self.judge, start, [self.editor.simpler, self.editor.likely], 0.2)
        self.log("refined", best)
        return best

    def _finished(self, refined: Judged) -> Judged:
        """The draft, judged as the check will. If it falls short, it is hedged, and then edited more freely."""
        best, editor = self._hedged(refined.draft), self.editor
        if self._is_good_enough(best):
            return best
        wider = self._improved(self.judge, refined, [editor.simpler, editor.likely, editor.any], 0.2)
        self.log("wider", wider)
        return best if wider is refined else _best([best, self._hedged(wider.draft)])

    def _hedged(self, draft: Draft) -> Judged:
        """If it falls short, with the cases in which it had better give up, and with the edits that those allow."""
        best, editor = self.final.judge(draft), self.editor
        if self._is_good_enough(best) or self.final.agreement(best) < NEAR:
            return best
        for tiers in [editor.simpler], [editor.simpler, editor.likely], [editor.simpler]:
            if len(tiers) == 1 and self.experiments.gives_bits:
                best = _best([best, self.final.judge(with_hedges(self.final, best.draft))])
            before, best = best, self._climb(self.final, best, tiers, self._deadline(0.15))
            self.log("hedged", best)
            if self._is_good_enough(best) or (len(tiers) > 1 and best is before):
                break
        return best

    def _improved(self, judge: Judge, best: Judged, tiers: list[Edits], share: float) -> Judged:
        """Climbs, and fits the answer anew, by turns, on so much of the budget."""
        deadline = self._deadline(share)
        while True:
            best = self._climb(judge, best, tiers[:1], deadline) if judge is not self.intact else best
            fitted = self._with_answer_fitted(judge, best) if judge.agreement(best) < 0.99 else best
            climbed = self._climb(judge, fitted, tiers, deadline)
            if climbed is fitted or self.runner.steps_run > deadline:
                return climbed
            best = climbed

    def _with_answer_fitted(self, judge: Judge, best: Judged) -> Judged:
        # A copy of a cell may keep its marks. That shows only once the answer asks about them.
        copying = best.draft
        for head in best.layout.readers:
            copying = copying.reworded(f"last{head}.data, MARKS", f"last{head}.data, ITS_MARKS")
        for draft in [best.draft] + [copying] * (copying != best.draft):
            drafts, evidence = fit_answers(self.runner, draft)
            self.editor.evidence = self.editor.evidence | {Part(ANSWER): evidence}
            best = _best([best, *map(judge.judge, drafts)])
        return best

    def _climb(self, judge: Judge, best: Judged, tiers: list[Edits], deadline: float) -> Judged:
        """Takes the first edit that does better, until none does. One that has lost waits until all have been tried."""
        lost: set[Edit] = set()
        is_stale = False  # Some of those lost to an earlier draft than the best.
        while True:
            for edit in itertools.chain.from_iterable(edits(best) for edits in tiers):
                if self.runner.steps_run > deadline:
                    return best
                if edit not in lost:
                    lost.add(edit)
                    if better := judge.challenge(best, edit(best.draft)):
                        best, is_stale = better, True
                        break
            else:
                if not is_stale:
                    return best
                lost, is_stale = set(), False

    def _deadline(self, share: float) -> float:
        return min(self.runner.steps_run + share * BUDGET, BUDGET)

    def _is_good_enough(self, judged: Judged) -> bool:
        return bool(self.final.risk(judged.tallies.sum(0)) < GOOD_ENOUGH)


def _unlike(ranked: list[Judged]) -> list[Judged]:
    """Without those whose readers move as in one that is ranked higher."""
    firsts: dict[tuple[Rule, ...], Judged] = {}
    for one in ranked:
        firsts.setdefault(tuple(one.draft.rules[Part(MOVE_READER, head)] for head in one.layout.readers), one)
    return list(firsts.values())


def _best(rivals: Iterable[Judged]) -> Judged:
    return max(rivals, key=lambda one: one.merit)


def find_and_check(searched: Experiments, unseen: Experiments, phases: np.ndarray) -> Verdict:
    """The best program for some experiments, checked once, on others."""
    with threadpool_limits(1, "blas"):
        search = Search(searched)
        source, wiring = search.printer.source(search.run())
    return check_program(Program(source), unseen, phases, wiring)
