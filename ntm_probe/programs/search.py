"""The search: first drafts from the heads' paths, and then edits, each of which must do better on the experiments."""

from __future__ import annotations

import itertools
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

import numpy as np
from threadpoolctl import threadpool_limits

from ntm_probe.programs.check import Verdict, check_program
from ntm_probe.programs.drafts import ANSWER, FREE, GIVE_UP, MOVE_READER, MOVE_WRITER, STORE, Draft, Part, Printer
from ntm_probe.programs.experiments import BLURRED, READ, WRITE, Experiments
from ntm_probe.programs.hedges import with_hedges
from ntm_probe.programs.judge import FEW, MORE, Judge, Judged
from ntm_probe.programs.own_runs import fit_answer
from ntm_probe.programs.program import Program
from ntm_probe.programs.replay import PRICES, Replay
from ntm_probe.programs.trees import Branch, Evidence, Path, Rule, branch, nodes, replaced, text_of
from ntm_probe.programs.variables import Variables
from ntm_probe.programs.vocabulary import BLUR, MARK, STAY, Vocabulary, shifted

BUDGET = 1_200_000  # Steps of the interpreter, which are some CPU-seconds.
GOOD_ENOUGH = 0.1  # A shortfall with which a draft is still well above the check's bars.
MOST_READERS = 3

Edits = Callable[[Draft], Iterable[tuple[object, Draft]]]  # Each with a name, by which it is known again.


class Search:
    def __init__(self, experiments: Experiments) -> None:
        self.experiments, self.vocabulary = experiments, Vocabulary(experiments)
        self.variables = Variables(self.vocabulary)
        self.printer = Printer(self.variables)
        self.judge, self.final = Judge(self.printer, is_final=False), Judge(self.printer, is_final=True)
        self.evidence: dict[Part, Evidence] = {}
        self.tried: set[tuple[Judge, str, str]] = set()

    def run(self) -> Judged:
        """The best draft that is found within the budget."""
        found: list[Judged] = []
        for start, evidence in sorted(self._first_drafts(), key=lambda pair: -pair[0].merit):
            self.evidence = evidence
            found.append(self._finished(self._refined(start).draft))
            if found[-1].shortfall < GOOD_ENOUGH or self._is_spent(0.8):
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
                self.evidence = replay.evidence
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

    def _is_spent(self, share: float = 1) -> bool:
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
            max([draft, *_other_keys(draft), *_other_starts(draft)], key=lambda one: self.judge.agreement(one, FEW))
            for draft in distinct
        ]
        placed.sort(key=lambda draft: -round(self.judge.agreement(draft, MORE), 2))
        corrected = dict(enumerate(map(self._corrected, placed[:4])))
        highest = max(agreement for _, agreement in corrected.values())
        good = [draft for draft, agreement in corrected.values() if agreement >= highest - 0.05]
        judged = sorted(map(self.judge.judge, good), key=lambda one: -one.merit)
        return judged[:2]

    def _corrected(self, draft: Draft) -> tuple[Draft, float]:
        """The draft, edited until it gives the network's intact answers. That needs no trials, so it is cheap."""
        agreement = self.judge.agreement(draft, FEW), self.judge.agreement(draft, MORE)
        deadline = self.judge.steps_run + BUDGET // 16
        while agreement[1] < 0.985:
            edits = (other for _, other in itertools.chain(self._simpler(draft), self._other(draft)))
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
        best = self._climb(self.judge, best, self._simpler, 1.3)
        if not self.experiments.gives_bits:
            return best  # Few probabilities change by enough to count, so further edits would only fit the noise.
        while True:
            before = best
            if best.shortfall > 0 and not self._is_spent(0.8):
                best = self._with_answers_fitted(best)
            best = self._climb(self.judge, best, self._simpler, 1.3)
            best = self._climb(self.judge, best, self._other, 0.8)
            if best is before:
                return best

    def _with_answers_fitted(self, best: Judged) -> Judged:
        draft, self.evidence[Part(ANSWER)] = fit_answer(self.judge, best.draft, with_trials=True)
        return self._challenge(self.judge, best, draft) or best

    def _finished(self, draft: Draft) -> Judged:
        """The draft, judged as the check will. If it falls short, with the cases in which it had better give up."""
        draft = draft.in_use()
        best = self.final.judge(draft)
        if best.shortfall < GOOD_ENOUGH or self.judge.agreement(draft, MORE) < 0.9:
            return best
        if not self.experiments.gives_bits:
            for _ in range(2):  # So few probabilities change that each rival has to be tried on every case.
                best = max([best, *map(self.final.judge, self._other_tallies(best.draft))], key=lambda one: one.merit)
            return best
        best = self._climb(self.final, best, self._cautious, 1.5)
        if best.shortfall < GOOD_ENOUGH:
            return best
        return self._climb(self.final, with_hedges(self.final, best.draft), self._cautious, 1.5)

    def _cautious(self, draft: Draft) -> Iterator[tuple[object, Draft]]:
        """The draft, made to say less or more where only interventions tell: in a cell that is written twice, say."""
        for old, new in (".put(", ".add("), (".add(m", ".put(m"):
            yield new, draft.reworded(old, new)
        store = Part(STORE, draft.heads(STORE)[0])
        for guard in f"writer{store.head}.cell.written", *(f"last{head}.written" for head in draft.heads(MOVE_READER)):
            yield guard, draft.with_rule(store, branch(guard, "HEAD.add(UNKNOWN, MARKS)", draft.rules[store]))
        for row in None, 0:
            yield row, replace(draft, starts={part: row if part.job == MOVE_READER else 0 for part in draft.starts})

    def _other_tallies(self, draft: Draft) -> Iterator[Draft]:
        """The draft with another estimate, or with none from a cell in which two keys have been counted."""
        cell = f"cell{draft.heads(MOVE_READER)[0]}"
        for old, new in itertools.permutations(self.vocabulary.estimates(cell), 2):
            if old in draft.text() and ("seen" in old) == ("seen" in new):
                yield draft.reworded(old, new)
        writing = text_of(draft.rules[Part(MOVE_WRITER, draft.heads(MOVE_WRITER)[0])])
        if (key := re.search(r"look_up\((.*)\)", writing)) and "context" not in draft.text():
            answer = Branch(f"{cell}.context is UNKNOWN", "None", draft.rules[Part(ANSWER)])
            yield draft.reworded(".add(", f".add(context={key[1]}, ").with_rule(Part(ANSWER), answer)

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

    def _simpler(self, draft: Draft) -> Iterator[tuple[object, Draft]]:
        """The draft with one rule dropped."""
        for part, rule in draft.in_use().rules.items():
            for path, node in nodes(rule):
                for new in _simpler_nodes(node, part):
                    yield (part, path, node, new), draft.with_rule(part, replaced(rule, path, new))
        for part, row in draft.starts.items():
            if row != 0:
                yield (part, row), replace(draft, starts={**draft.starts, part: 0})
        if not draft.writes_first:
            yield "order", replace(draft, writes_first=True)

    def _other(self, draft: Draft) -> Iterator[tuple[object, Draft]]:
        """The draft with one action, guard or start changed, or with one more question."""
        for other in _other_starts(draft):
            yield tuple(other.starts.values()), other
        yield from self._late_starts(draft)
        if draft.writes_first:
            yield "order", replace(draft, writes_first=False)
        for edits in self._other_actions, self._other_guards, self._splits:
            for part, rule in draft.in_use().rules.items():
                for path, node in nodes(rule):
                    for new in edits(draft, part, path, node):
                        if new != node:
                            yield (part, path, node, new), draft.with_rule(part, replaced(rule, path, new))

    def _late_starts(self, draft: Draft) -> Iterator[tuple[object, Draft]]:
        """A reader that starts a row further on, and leaves out its first move. Only interventions tell them apart."""
        for part, row in draft.starts.items():
            if part.job == MOVE_READER and row is not None:
                for (path, node), by in itertools.product(nodes(draft.rules[part]), (1, -1)):
                    for guard in self.variables.first_times(path) if node == shifted(STAY, by) else []:
                        late = draft.with_rule(part, replaced(draft.rules[part], path, Branch(guard, STAY, node)))
                        yield (part, path, guard), replace(late, starts={**draft.starts, part: row + by})

    def _other_actions(self, draft: Draft, part: Part, path: Path, node: Rule) -> Iterable[Rule]:
        if isinstance(node, Branch) or part.job in (FREE, GIVE_UP):
            return []
        if part.job == STORE:
            values = self.vocabulary.stored(draft.heads(MOVE_READER))
            return [
                MARK,
                "HEAD.put(MARKS)",
                *(f"HEAD.{how}({value}, MARKS)" for how in ("add", "put") for value in values),
            ]
        fitting = self.evidence[part].best_actions(path, 5) if part in self.evidence else []
        return (
            fitting
            if part.job == ANSWER
            else dict.fromkeys([*fitting, STAY, shifted(STAY, 1), shifted(STAY, -1), BLUR])
        )

    def _other_guards(self, draft: Draft, part: Part, path: Path, node: Rule) -> Iterable[Rule]:
        evidence = self.evidence.get(part) or self.evidence[Part(MOVE_WRITER, draft.heads(MOVE_WRITER)[0])]
        if isinstance(node, Branch):
            for guard, is_alike in evidence.similar_guards(path, node.guard, 4):
                yield Branch(guard, node.yes, node.no) if is_alike else Branch(guard, node.no, node.yes)

    def _splits(self, draft: Draft, part: Part, path: Path, node: Rule) -> Iterable[Rule]:
        if isinstance(node, Branch) or part.job == GIVE_UP:
            return
        if part.job == STORE:
            for guard, other in itertools.product(
                self.vocabulary.events.values(), self._other_actions(draft, part, path, node)
            ):
                if guard not in self.vocabulary.constants(path) and (other == MARK or "m.data" in other):
                    yield branch(guard, other, node)
        elif part in self.evidence:
            for split in self.evidence[part].best_splits(path, 5, PRICES[-1] * 3000):
                yield from dict.fromkeys(
                    [split, branch(split.guard, split.yes, node), branch(split.guard, node, split.no)]
                )


def find_and_check(searched: Experiments, unseen: Experiments, phases: np.ndarray) -> Verdict:
    """The best program for some experiments, checked once, on others."""
    with threadpool_limits(1, "blas"):
        search = Search(searched)
        source, wiring = search.printer.source(search.run().draft)
    return check_program(Program(source), unseen, phases, wiring)


def _simpler_nodes(node: Rule, part: Part) -> list[Rule]:
    if isinstance(node, Branch):
        return [node.no, node.yes]
    return [*node.split("\n"), ""] if "\n" in node else [""] * (bool(node) and part.job != ANSWER)


def _other_keys(draft: Draft) -> Iterator[Draft]:
    """With a table whose keys are a vector shorter. A longer key fits a head's rows as well, but splits each tally."""
    for count in sorted(set(re.findall(r"look_up.*recent\(([2-9])", draft.text()))):
        yield draft.reworded(f"recent({count})", f"recent({int(count) - 1})")


def _other_starts(draft: Draft) -> Iterator[Draft]:
    for part, row in draft.starts.items():
        if part.job == MOVE_READER:
            for other in dict.fromkeys([0, None, *((row or 0) + by for by in (1, -1, 2, -2))]):
                if other != row:
                    yield replace(draft, starts={**draft.starts, part: other})
