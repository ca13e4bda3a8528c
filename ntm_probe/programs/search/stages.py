"""The search, from start to end.

1. With the heads pinned to the network's rows, it finds what is stored and what is answered.
2. It fits a rule for each head's moves, which gives a few whole drafts.
3. It edits the best of those, for as long as that predicts the interventions better.
4. If the draft may still fail the check, it adds the cases in which to give up.
"""

import itertools
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from threadpoolctl import threadpool_limits

from ntm_probe.programs.check import Verdict, check_program
from ntm_probe.programs.experiments import BLURRED, READ, WRITE, Experiments
from ntm_probe.programs.program import Program
from ntm_probe.programs.search.answers import fit_answers, with_plain_answer
from ntm_probe.programs.search.drafts import ANSWER, MOVE_READER, MOVE_WRITER, STORE, Draft, Part, Printer
from ntm_probe.programs.search.edits import Edit, Editor, Edits
from ntm_probe.programs.search.hedges import with_hedges
from ntm_probe.programs.search.judge import FinalJudge, Judge, Judged
from ntm_probe.programs.search.moves import MoveFitter
from ntm_probe.programs.search.runner import Runner
from ntm_probe.programs.search.trees import Branch, Evidence, nodes
from ntm_probe.programs.search.variables import Variables
from ntm_probe.programs.search.vocabulary import ERASE, MARK, PIN, Vocabulary

BUDGET = 50_000_000  # Steps of the simulator, which are a few CPU-seconds.
#: The most of it that each spell of edits may take.
STORING, CORRECTING, REFINING, HEDGING = 0.1, 0.04, 0.2, 0.15
TRIAL_STEPS, FINAL_TRIAL_STEPS = 25_000, 150_000  # That each judge takes.
SAFE, GOOD_ENOUGH = 0.06, 0.15  # Risks of failing the check: one that needs no hedge, and one that ends the search.
NEAR, AGREES = 0.93, 0.96  # Agreements: one that is worth hedging, and one that needs no correcting.
RIVALS, FINALISTS = 2, 3  # Drafts that are taken further: for each way to store, and then of them all.
MOST_HEADS = 3  # Of each kind.


def find_and_check(searched: Experiments, unseen: Experiments, phases: np.ndarray) -> Verdict:
    """The best program for some experiments, checked once, on others."""
    with threadpool_limits(1, "blas"):
        search = Search(searched)
        source, wiring = search.printer.source(search.run())
    return check_program(Program(source), unseen, phases, wiring)


class Search:
    def __init__(self, experiments: Experiments) -> None:
        self.experiments, self.vocabulary = experiments, Vocabulary(experiments)
        variables = Variables(self.vocabulary)
        self.printer, self.editor = Printer(variables), Editor(variables)
        self.runner = Runner(self.printer)
        self.intact, self.judge = Judge(self.runner, 0), Judge(self.runner, TRIAL_STEPS)
        self.final = FinalJudge(self.runner, FINAL_TRIAL_STEPS)
        self.near: list[Edits] = [self.editor.simpler, self.editor.likely]

    def run(self) -> Draft:
        """The best draft that is found within the budget.

        Only the draft that explains most is hedged. A worse one might pass the check by giving up where it is wrong.
        """
        refined, self.editor.evidence = max(self._refined_drafts(), key=lambda pair: pair[0].merit)
        best = self._hedged(refined.draft)
        if self._risk(best) > GOOD_ENOUGH:
            freer = self._improved(self.judge, refined, [*self.near, self.editor.any], REFINING)
            if freer is not refined:
                best = _best([best, self._hedged(freer.draft)])
        return _best([best, self.final.judge(best.draft._replace(holds=False))]).draft

    def pinned_drafts(self) -> Iterator[Draft]:
        """What is stored and what is answered, with the heads held on the network's rows: plainly, and then edited."""
        plain = _best(map(self.judge.judge, self._plain_drafts())).draft
        yield plain
        yield from self._erasing(plain)
        # A write that no answer needs may leave a mark that a head needs, so here a shorter draft is no better.
        judge = Judge(self.runner, TRIAL_STEPS, free_size=self.printer.layout(plain).size)
        edited = self._improved(judge, judge.judge(plain), self.near, STORING).draft
        if edited != plain:
            yield edited

    def _plain_drafts(self) -> Iterator[Draft]:
        """One for each writer and each plain way to store the input. The other writers leave only marks."""
        readers, writers = sorted(self._heads_that_matter(READ)), self._heads_that_matter(WRITE)
        pins = {Part(MOVE_READER, head): PIN for head in readers} | {Part(MOVE_WRITER, head): PIN for head in writers}
        for main, store in itertools.product(writers, self.vocabulary.plain_stores()):
            stores = {Part(STORE, main): store} | {Part(STORE, head): MARK for head in writers if head != main}
            yield with_plain_answer(self.runner, Draft(pins | stores, writes_first=self.experiments.writes_first))

    def _heads_that_matter(self, kind: str) -> list[int]:
        """By how many outputs change when they are moved, most first, and without those that change hardly any."""
        behaviour, trials = self.experiments.intact, map(self.experiments.trials.__getitem__, self.runner.numbers)
        harm = np.zeros((behaviour.reads if kind == READ else behaviour.writes).shape[-1])
        for trial, changes in zip(trials, self.runner.changes.sum(1), strict=True):
            if trial.kind == kind:
                harm[trial.head] += changes
        ranked = np.argsort(-harm, kind="stable").tolist()
        return [head for head in ranked[:MOST_HEADS] if harm[head] >= 0.1 * harm.max()]

    def _erasing(self, pinned: Draft) -> Iterator[Draft]:
        """A head that goes back to filled rows while it answers may wipe them. No pinned answer need show that."""
        shown, step = self.experiments.shown, np.arange(self.experiments.shown.shape[1])
        filled = np.where(shown[..., None], self.experiments.intact.writes, BLURRED)
        idle = ~shown & (step < self.experiments.lengths[:, None])
        erasing = pinned
        for part in (Part(STORE, head) for head in pinned.heads(STORE)):
            rows = self.experiments.intact.writes[..., part.head]
            is_filled = ((rows[..., None, None] == filled[:, None]).any(-1) & (step < step[:, None])).any(-1)
            arrives = idle & (rows != BLURRED) & (rows != np.roll(rows, 1, axis=1))
            if (is_filled & arrives).sum() > idle.sum() / 3:
                erasing = erasing.with_rule(part, Branch(self.vocabulary.answering, ERASE, pinned.rules[part]))
        if erasing is not pinned:
            yield erasing

    def _starting_points(self) -> dict[Judged, dict[Part, Evidence]]:
        """A few drafts whose heads move by rules, each with the evidence for those."""
        found = {}
        for pinned in self.pinned_drafts():
            fitter = MoveFitter(self.runner, pinned)
            drafts = {self.printer.source(draft)[0]: draft for draft in fitter.drafts()}.values()
            for first in _unlike(map(self._placed, drafts))[:RIVALS]:
                self.editor.evidence = fitter.evidence
                corrected = self._corrected(first)
                found[corrected] = self.editor.evidence
        return found

    def _placed(self, draft: Draft) -> Judged:
        """With its heads started where that gives most intact answers."""
        placed = self.intact.judge(draft)
        if self.intact.agreement(placed) < AGREES:
            placed = self._climb(self.intact, placed, [self.editor.starts], self._deadline(CORRECTING))
        return self.judge.judge(placed.draft)

    def _corrected(self, first: Judged) -> Judged:
        """Edited until it gives the network's intact answers. That needs no trials, so it is cheap."""
        if self.judge.agreement(first) >= AGREES:
            return first
        corrected = self._improved(self.intact, self.intact.judge(first.draft), self.near, CORRECTING)
        return _best([first, self.judge.judge(corrected.draft)])

    def _refined_drafts(self) -> Iterator[tuple[Judged, dict[Part, Evidence]]]:
        """The best few starting points after the likely edits, up to one that needs no hedge."""
        starts = self._starting_points()
        for start in _unlike(starts)[:FINALISTS]:
            self.editor.evidence = starts[start]
            refined = self._improved(self.judge, start, self.near, REFINING)
            yield refined, self.editor.evidence
            if self._risk(self.final.judge(refined.draft)) < SAFE or self.runner.steps_run > 0.6 * BUDGET:
                return

    def _hedged(self, draft: Draft) -> Judged:
        """If it may fail the check: with cases to give up in, then the edits that those allow, and then new cases."""
        best = self.final.judge(draft)
        if self.final.agreement(best) < NEAR:
            return best
        for tiers in self.near, [self.editor.simpler]:
            if self._risk(best) > SAFE and self.experiments.gives_bits:
                hedged = self.final.judge(with_hedges(self.final, best.draft))
                best = _best([best, self._climb(self.final, hedged, [self.editor.simpler], np.inf)])
            if self._risk(best) <= SAFE:
                break
            before, best = best, self._climb(self.final, best, tiers, self._deadline(HEDGING))
            if best is before:
                break
        return best

    def _improved(self, judge: Judge, best: Judged, tiers: Sequence[Edits], share: float) -> Judged:
        """Fits the answer anew and climbs, by turns, on so much of the budget."""
        deadline = self._deadline(share)
        while True:
            fitted = self._with_answer_fitted(judge, best) if judge.agreement(best) < 0.99 else best
            best = self._climb(judge, fitted, tiers, deadline)
            if best is fitted or self.runner.steps_run > deadline:
                return best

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

    def _climb(self, judge: Judge, best: Judged, tiers: Sequence[Edits], deadline: float) -> Judged:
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

    def _risk(self, judged: Judged) -> float:
        return float(self.final.risk(judged.tallies.sum(0)))


def _unlike(rivals: Iterable[Judged]) -> list[Judged]:
    """The best first, and without those whose readers have the same actions as in a better one."""
    firsts: dict[frozenset[str], Judged] = {}
    for one in sorted(rivals, key=lambda one: -one.merit):
        rules = (one.draft.rules[Part(MOVE_READER, head)] for head in one.layout.readers)
        actions = frozenset(node for rule in rules for _, node in nodes(rule) if isinstance(node, str))
        firsts.setdefault(actions, one)
    return list(firsts.values())


def _best(rivals: Iterable[Judged]) -> Judged:
    return max(rivals, key=lambda one: one.merit)
