"""How good a draft is, in one number. A rival is tried first on the cases that the best draft gets wrong."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ntm_probe.programs.check import BARS, COVERED, LATER, MOVED, MOVING, STAYED, STAYING, Comparison
from ntm_probe.programs.drafts import Draft, Printer, size_of
from ntm_probe.programs.experiments import CELL, KINDS
from ntm_probe.programs.program import Program

#: The search aims above each bar by this much, since the check will draw other cases. Each shortfall has a weight.
MARGINS = {"agreement": 0.03, "moves": 0.08, "stays": 0.06, "covered": 0.05}
WEIGHTS = {"agreement": 10, "moves": 3, "stays": 3, "covered": 3}
EXPLAINING = 0.15  # For each kind of intervention, the reward for predicting every change that it causes.
SIZE_PRICE = 0.03  # Of about one line.
MAX_LINES = 39  # A saved file has one more.
ROOMY, TRIAL_STEPS = 0.65, 20_000
FEW_CASES = 6  # A share of few cases is drawn towards its aim, as if there were so many more.
DOUBT = 1.5  # The standard deviations by which the final judge takes a count of errors to be too low.
FEW, MORE = 6, 40  # Episodes.
ROUNDS = ((15, 0.2), (45, 0.06), (150, 0.01))  # Trials so far, and how far behind a rival may then seem to be.


@dataclass(frozen=True)
class Judged:
    draft: Draft
    size: float
    wrong: np.ndarray  # [episode, kind of step]: the intact outputs on which program and network differ.
    counts: np.ndarray  # [trial, count]
    shortfall: float  # From the aims. It is 0 for a draft that the check should pass.
    merit: float


class Judge:
    def __init__(self, printer: Printer, is_final: bool) -> None:
        """The final judge counts as the check does. The other is for finding the mechanism: it takes fewer trials,
        lets no long episode outweigh the rest, and leaves room in `covered` for the program to give up later.
        """
        self.aims = {name: BARS[name] + MARGINS[name] for name in BARS} | ({} if is_final else {"covered": ROOMY})
        if not printer.vocabulary.experiments.gives_bits:
            self.aims["moves"] += MARGINS["moves"]  # Few probabilities change by enough to count, so it is less sure.
        self.is_final, self.doubt = is_final, DOUBT * (is_final and printer.vocabulary.experiments.gives_bits)
        self.printer, self.experiments = printer, printer.vocabulary.experiments
        experiments, trials = self.experiments, self.experiments.trials
        self.steps_run = 0  # The search's clock. Time would make its result depend on the machine.
        self.episode_of = np.array([trial.episode for trial in trials], int)
        self.kind_of = np.array([[trial.kind == kind for trial in trials] for kind in KINDS], float)
        self.rng = np.random.default_rng(0)

        # It cannot see the phases. Steps differ in kind if their flags do, or the flags that the network gives.
        flags = [experiments.input[..., experiments.inputs.get("data", 0) :] == 1, experiments.shown[..., None]]
        flags.append(experiments.intact.output[..., experiments.outputs.get("data", 0) :] > 0.5)
        kind = np.unique(np.concatenate(flags, -1)[experiments.scored], axis=0, return_inverse=True)[1]
        common = np.flatnonzero(np.bincount(kind) >= min(len(experiments.lengths) // 4, np.bincount(kind).max()))
        self.step_kinds = np.zeros((*experiments.scored.shape, len(common)), bool)
        self.step_kinds[experiments.scored] = np.where(np.isin(kind, common), kind, common[0])[:, None] == common
        self._outputs = self.step_kinds.sum((0, 1))

        first = np.array([trial.step + (trial.kind == CELL) for trial in trials])
        self.later = experiments.scored[self.episode_of] & (np.arange(experiments.scored.shape[1]) >= first[:, None])
        self.changes = self.later & experiments.differ(
            experiments.changed.output, experiments.intact.output[self.episode_of]
        )
        self.telling = self.rng.permutation(np.flatnonzero(outputs := self.later.sum(1)))
        if not is_final:
            self.telling = self.telling[
                : np.searchsorted(
                    (experiments.lengths[self.episode_of] - first + 10)[self.telling].cumsum(), TRIAL_STEPS
                )
                + 1
            ]
            self.kind_of *= np.isin(np.arange(len(trials)), self.telling) * np.sqrt(
                outputs.mean() / np.maximum(outputs, 1)
            )
        self._changes = np.maximum(self.kind_of @ self.changes.sum(1), 30)
        self._orders: tuple[Judged, tuple[np.ndarray, ...]] | None = None

    def comparison(self, draft: Draft) -> Comparison:
        source, wiring = self.printer.source(draft)
        self.steps_run += 200  # About what it costs to write and compile.
        return Comparison(Program(source), self.experiments, wiring, resumes=True)

    def judge(self, draft: Draft) -> Judged:
        """The draft, tried on every case."""
        comparison = self.comparison(draft)
        wrong = self._wrong(comparison, np.arange(len(self.experiments.lengths)))
        counts = np.zeros((len(self.episode_of), 6), int)
        counts[self.telling] = self._counts(comparison, self.telling)
        return self._judged(draft, wrong, counts)

    def agreement(self, draft: Draft, episodes: int) -> float:
        """On the first few episodes, as a mean over the kinds of step."""
        return self._agreement(self.comparison(draft), episodes)

    def agrees_more(self, draft: Draft, than: tuple[float, float]) -> tuple[float, float] | None:
        """The agreement on a few episodes and on more, if the second is clearly higher than it was."""
        comparison = self.comparison(draft)
        if (on_few := self._agreement(comparison, FEW)) < than[0] or on_few == than[0] < 0.9:
            return None
        return (on_few, on_more) if (on_more := self._agreement(comparison, MORE)) > than[1] + 0.008 else None

    def _agreement(self, comparison: Comparison, episodes: int) -> float:
        chosen = np.arange(min(episodes, len(self.experiments.lengths)))
        return float(
            1 - (self._wrong(comparison, chosen).sum(0) / np.maximum(self.step_kinds[chosen].sum((0, 1)), 1)).mean()
        )

    def challenge(self, best: Judged, draft: Draft) -> Judged | None:
        """The draft, if it beats the best. It is dropped as soon as it falls behind."""
        comparison = self.comparison(draft)
        size = _size(comparison.program.source)
        if size >= best.size and best.shortfall == 0:
            return None
        wrong, counts = best.wrong.copy(), best.counts.copy()
        episodes, trials, priorities, chances = self._order(best)
        best_wrong, best_totals, done = best.wrong.sum(0), self.kind_of @ best.counts, 0
        for count, slack in ROUNDS:
            chosen = episodes[: count // 3]
            wrong[chosen] = self._wrong(comparison, chosen)
            wrong_total = best_wrong + _scaled(wrong - best.wrong, chosen, best.wrong.sum(1) > 0)
            if self.merit(wrong_total, best_totals, size) < best.merit - slack - best.shortfall:
                return None
            if len(new := trials[done:count]):
                counts[new], done = self._counts(comparison, new), count
            # A trial stands for those like it that were not drawn (priority sampling).
            weights = np.maximum(priorities[min(count, len(trials))] / chances[:count], 1)
            totals = best_totals + (self.kind_of[:, trials[:count]] * weights) @ (counts - best.counts)[trials[:count]]
            has_promise = size < best.size or (_errors(counts) < _errors(best.counts)).any()
            if self.merit(wrong_total, totals, size) <= best.merit - slack * has_promise:
                return None
        if (counts != best.counts).any() or (wrong != best.wrong).any():
            wrong = self._wrong(comparison, np.arange(len(wrong)))
            if len(rest := trials[done:]):
                counts[rest] = self._counts(comparison, rest)
        judged = self._judged(draft, wrong, counts)
        return judged if judged.merit > best.merit else None

    def shortfall(self, wrong: np.ndarray, totals: np.ndarray | None) -> float:
        """From the wrong outputs at each kind of step, and the counts [kind of intervention, count]."""
        aims = self.aims
        shortfall = self._gaps("agreement", 1 - wrong / self._outputs).mean()
        if totals is not None:
            totals = np.maximum(totals, 0)
            for name, part, whole in ("moves", MOVED, MOVING), ("stays", STAYED, STAYING), ("covered", COVERED, LATER):
                # Errors come in runs, so a few of them may well be many more in the check's cases.
                doubt = self.doubt * np.sqrt(np.abs(totals[:, whole] - totals[:, part])) * (name == "moves")
                share = (totals[:, part] - doubt + FEW_CASES * aims[name]) / (totals[:, whole] + FEW_CASES)
                shortfall += self._gaps(name, share).sum()
            shortfall += 2 * max(1 - totals[:, MOVED].max() / 30, 0)  # It must predict some change.
        return float(shortfall)

    def _gaps(self, name: str, shares: np.ndarray) -> np.ndarray:
        """How far the shares are below their aim. To the final judge, it is far worse to be near the bar or below."""
        gaps = np.maximum(self.aims[name] - shares, 0)
        if self.is_final:
            gaps += 3 * np.maximum(BARS[name] + MARGINS[name] / 3 - shares, 0)
        return WEIGHTS[name] * gaps

    def merit(self, wrong: np.ndarray, totals: np.ndarray, size: float) -> float:
        explained = ((totals[:, MOVED] - _errors(totals) / 2) / self._changes).sum()
        exactness = -2 * (wrong / self._outputs).mean()
        return float(EXPLAINING * explained + exactness - self.shortfall(wrong, totals) - SIZE_PRICE * size)

    def slopes(self, wrong: np.ndarray, totals: np.ndarray) -> np.ndarray:
        """How much the merit rises with each of the totals."""
        nudged = [self.merit(wrong, totals + nudge, 0) for nudge in np.eye(totals.size).reshape(-1, *totals.shape)]
        return np.reshape(nudged, totals.shape) - self.merit(wrong, totals, 0)

    def _judged(self, draft: Draft, wrong: np.ndarray, counts: np.ndarray) -> Judged:
        totals, size = (wrong.sum(0), self.kind_of @ counts), _size(self.printer.source(draft)[0])
        return Judged(draft, size, wrong, counts, self.shortfall(*totals), self.merit(*totals, size))

    def _order(self, best: Judged) -> tuple[np.ndarray, ...]:
        """Episodes, by turns right and wrong. Then trials, drawn by what there is to win in them, and to lose."""
        if self._orders is None or self._orders[0] is not best:
            episodes = self.rng.permutation(len(best.wrong))
            is_wrong = best.wrong[episodes].sum(1) > 0
            turn = np.where(is_wrong, is_wrong.cumsum(), (~is_wrong).cumsum())

            wrong, totals, counts = best.wrong.sum(0), self.kind_of @ best.counts, best.counts[self.telling]
            slopes = self.kind_of[:, self.telling].T @ self.slopes(wrong, totals)
            pairs = (MOVED, MOVING), (STAYED, STAYING), (COVERED, LATER)
            to_win = sum(slopes[:, part] * (counts[:, whole] - counts[:, part]) for part, whole in pairs)
            to_lose = (counts[:, COVERED] + 3 * counts[:, MOVED] + 1) * self.kind_of[:, self.telling].sum(0)
            chances = 2 * np.maximum(to_win, 0) / max(np.sum(to_win), 1e-9) + to_lose / to_lose.sum()
            priorities = chances / self.rng.random(len(chances))
            order = np.argsort(-priorities)
            drawn = self.telling[order], np.append(priorities[order], 0), chances[order]
            self._orders = best, (episodes[np.argsort(turn, kind="stable")], *drawn)
        return self._orders[1]

    def _wrong(self, comparison: Comparison, episodes: np.ndarray) -> np.ndarray:
        before = comparison.steps_run
        wrong = (~comparison.agrees(episodes.tolist())[..., None] & self.step_kinds[episodes]).sum(1)
        self.steps_run += comparison.steps_run - before
        return wrong

    def _counts(self, comparison: Comparison, trials: np.ndarray) -> np.ndarray:
        before = comparison.steps_run
        counts = comparison.counts(trials.tolist())
        self.steps_run += comparison.steps_run - before
        return counts


def _errors(counts: np.ndarray) -> np.ndarray:
    """The outputs for which a program has a value, and the wrong one."""
    return counts[:, MOVING] - counts[:, MOVED] + counts[:, STAYING] - counts[:, STAYED]


def _size(source: str) -> float:
    return size_of(source) + 20 * max(source.count("\n") - MAX_LINES, 0)


def _scaled(change: np.ndarray, tried: np.ndarray, is_wrong: np.ndarray) -> np.ndarray:
    """The change over all the episodes, as the tried ones suggest."""
    total = np.zeros(change.shape[1])
    for group in is_wrong, ~is_wrong:
        if len(own := tried[group[tried]]):
            total += change[own].mean(0) * group.sum()
    return total
