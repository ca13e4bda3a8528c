"""The cases in which a program gives up: guards that intact runs hardly ever meet together, after which it goes wrong.

A network that is pushed far enough does things that no short program does, as when it reads a blend of two cells.
"""

import itertools
import re
from collections.abc import Iterator

import numpy as np

from ntm_probe.programs.check import LATER
from ntm_probe.programs.experiments import KINDS, TOLERANCE
from ntm_probe.programs.search.drafts import GIVE_UP, Draft, Part, size_of
from ntm_probe.programs.search.judge import MAX_LINES, SIZE_PRICE, Judge
from ntm_probe.programs.search.runner import TRIAL_TALLIES, is_value
from ntm_probe.programs.search.simulator import COUNTS
from ntm_probe.programs.search.trees import Branch, Rule, negated, rows_as_keys

MOST = 3  # Cases in one program.
SHORTLIST = 300  # Cases whose effect is worked out in full, at each turn.
RARE = 0.06  # How often an intact episode may meet a case, on average.
INEXACT = 4  # If any does, the case counts as so many more lines.

Case = tuple[int, ...]  # Up to three literals that are all true. A literal is a guard or its opposite.


def with_hedges(judge: Judge, draft: Draft) -> Draft:
    """The draft, giving up wherever that raises its merit."""
    draft = draft.with_rule(Part(GIVE_UP), "")
    hedger, room = Hedger(judge, draft), (MAX_LINES - judge.printer.source(draft)[0].count("\n")) // 2
    chosen: list[Case] = []
    for _ in range(min(MOST, room)):
        chosen += hedger.best_addition(chosen, hedger.shortlist(chosen))
    for case in 2 * chosen:  # The first was chosen as if it would be the only one.
        if case in chosen:
            chosen.remove(case)
            chosen += hedger.best_addition(chosen, list(hedger.ends_of))
    rule: Rule = ""
    for case in chosen:
        rule = Branch(hedger.text(case), "m.give_up()", rule)
    return draft.with_rule(Part(GIVE_UP), rule)


class Hedger:
    """A draft's runs of every episode and then every trial. Giving up only cuts a run short, so none is run again."""

    def __init__(self, judge: Judge, draft: Draft) -> None:
        self.judge, self.runner, self.layout = judge, judge.runner, judge.printer.layout(draft)
        runner, layout, variables = self.runner, self.layout, judge.printer.variables
        vocabulary = variables.vocabulary
        guards = vocabulary.final_guards(layout.readers) | vocabulary.surprises(layout.readers, layout.writers)
        guards |= {guard: 1.5 for n in layout.variables for guard in variables.all[n].questions(f"var{n}")}
        self.steps, self.run, _ = runner.watch(draft, guards, runner.lengths * (judge.weight > 0))
        self.never = runner.later.shape[1]

        counted = np.unpackbits((runner.work.counted * runner.later)[..., None], -1, COUNTS, bitorder="little")
        self.kept = np.pad(counted.cumsum(1, np.float32), [(0, 0), (1, 0), (0, 0)])  # [trial, step, count],
        self.kept[..., LATER] = self.kept[:, -1:, LATER]  # if it gives up there.
        self.kind_of = (runner.trials["kind"] == np.arange(len(KINDS))[:, None]) * judge.weight.astype(np.float32)

        said, did = runner.work.said[: runner.episodes], runner.cases.output[: runner.episodes]
        is_right = (np.abs(said - did) <= TOLERANCE) & is_value(said)
        right = is_right[..., None] & (runner.cases.step_kind[..., None] == np.arange(len(runner.outputs)))
        self.right = np.pad(right.cumsum(1), [(0, 0), (1, 0), (0, 0)])  # [episode, step, kind of step], likewise.

        self.literals, self.costs, truth = _literals(guards, self.steps.truth)
        self.holds = np.ascontiguousarray(truth.T)  # [literal, step]
        _, first, self.situation = np.unique(rows_as_keys(truth), return_index=True, return_inverse=True)
        self.truth = truth[first]  # Steps that no literal tells apart are one situation.
        self.ends_of: dict[Case, np.ndarray] = {}

    def text(self, case: Case) -> str:
        return " and ".join(self.literals[literal] for literal in case)

    def best_addition(self, chosen: list[Case], options: list[Case]) -> list[Case]:
        """The case that adds most to those that are chosen, if any adds something."""
        ends = self._ends(chosen)
        totals = np.array(
            [self._totals(np.minimum(ends, self._ends([case]))) for case in options] + [self._totals(ends)]
        )
        merits = self.judge.merit(totals) - SIZE_PRICE * np.array([*map(self._size, options), 0])
        self.runner.steps_run += len(options) * len(ends)
        return options[merits.argmax() :][:1]

    def shortlist(self, chosen: list[Case]) -> list[Case]:
        """The most promising cases. Every step that meets one counts here, though only the first can give up."""
        is_intact, situations = self.steps.is_intact, len(self.truth)
        saved = np.bincount(self.situation[~is_intact], self._savings(self._ends(chosen)), situations)
        in_trials = np.bincount(self.situation[~is_intact], minlength=situations)
        in_intact = np.bincount(self.situation[is_intact], minlength=situations)
        promises = dict(self._promises(np.stack([saved, in_trials, in_intact]).astype(np.float32)))
        self.runner.steps_run += situations * len(self.literals) ** 3 // 2000
        return sorted(promises, key=lambda case: (-promises[case], len(case)))[:SHORTLIST]

    def _ends(self, cases: list[Case]) -> np.ndarray:
        """For each run, the step at which one of the cases first comes about."""
        episodes, trials = self.runner.episodes, self.runner.trials
        never = np.full(episodes + len(trials), self.never)
        for case in cases:
            if case not in self.ends_of:
                ends, met = never.copy(), np.flatnonzero(np.logical_and.reduce(self.holds[list(case)]))
                np.minimum.at(ends, self.run[met], self.steps.step[met])
                intact = ends[trials["episode"]]
                ends[episodes:] = np.where(intact < trials["step"], intact, ends[episodes:])
                self.ends_of[case] = ends
        return np.minimum.reduce([never, *(self.ends_of[case] for case in cases)])

    def _totals(self, ends: np.ndarray) -> np.ndarray:
        intact, trials = ends[: self.runner.episodes], ends[self.runner.episodes :]
        wrong = self.runner.outputs - self.right[np.arange(len(intact)), intact].sum(0)
        return np.append(self.kind_of @ self.kept[np.arange(len(trials)), trials], wrong)

    def _size(self, case: Case) -> float:
        """What a case adds to the program. A mark that is new to it has to be written, too."""
        new = set(re.findall(r"(?:\d|cell)\.(?!cell)(\w+)", self.text(case))) - {"data", "written", *self.layout.fields}
        is_inexact = self.ends_of[case][: self.runner.episodes].min() < self.never
        extra = 0.2 * self.costs[list(case)].sum() + 0.4 * len(new) + INEXACT * is_inexact
        return size_of(Branch(self.text(case), "m.give_up()", "")) + float(extra)

    def _promises(self, tallies: np.ndarray) -> Iterator[tuple[Case, float]]:
        """For each literal about a cell, the best few cases that have it."""
        prices = 1 + 0.02 * (self.costs[:, None] + self.costs - np.diag(self.costs))
        for first, literal in enumerate(self.literals):
            if "cell" in literal or "last" in literal:
                holds = self.truth[:, first]
                truth = self.truth[holds].astype(np.float32)
                saved, in_trials, in_intact = ((truth.T * tally[holds]) @ truth for tally in tallies)
                promise = np.triu(saved / np.sqrt(in_trials + 20)) * (in_intact <= RARE * self.runner.episodes) / prices
                best = np.argsort(-promise, None, kind="stable")[: SHORTLIST // 10]
                for index in best[promise.flat[best] > 0].tolist():
                    yield tuple(sorted({first, *divmod(index, len(promise))})), float(promise.flat[index])

    def _savings(self, ends: np.ndarray) -> np.ndarray:
        """For each step of the trials, about how much the merit would rise if its trial gave up there."""
        slopes = self.kind_of.T @ self.judge.slopes(self._totals(ends))[:TRIAL_TALLIES].reshape(-1, COUNTS)
        worth, ends = (self.kept * slopes[:, None]).sum(-1), ends[self.runner.episodes :, None]
        savings = (worth - np.take_along_axis(worth, ends, 1)) * (np.arange(worth.shape[1]) < ends)
        in_trial = ~self.steps.is_intact
        return savings[self.run[in_trial] - self.runner.episodes, self.steps.step[in_trial]]


def _literals(guards: dict[str, float], truth: np.ndarray) -> tuple[list[str], np.ndarray, np.ndarray]:
    """Each guard and its opposite, with their costs and their truth [step, literal]. Of two alike, one is left out."""
    names, cheapest = list(guards), dict[bytes, int]()
    for index in np.argsort(list(guards.values()), kind="stable").tolist():
        cheapest.setdefault((truth[:, index] ^ truth[0, index]).tobytes(), index)
    kept, truth = [names[index] for index in cheapest.values()], truth[:, list(cheapest.values())]
    costs = np.array([guards[guard] for guard in kept])
    turned = [" != " not in guard for guard in kept]  # Two vectors can be the same by chance, in any intact episode.
    literals = [*kept, *map(negated, itertools.compress(kept, turned))]
    return literals, np.append(costs, costs[turned] + 0.1), np.hstack([truth, ~truth[:, turned]])
