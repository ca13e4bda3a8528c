"""How good a draft is, in one number. A rival is dropped as soon as it clearly falls behind the best."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ntm_probe.programs.check import BARS, MOVED, MOVING, SHARES, STAYED, STAYING
from ntm_probe.programs.experiments import KINDS
from ntm_probe.programs.search.drafts import Draft, Layout
from ntm_probe.programs.search.runner import TRIAL_TALLIES, Runner
from ntm_probe.programs.search.simulator import COUNTS, Plan

#: The search aims above each bar by this much, since the check will draw other cases.
MARGINS = {"agreement": 0.03, "moves": 0.06, "stays": 0.04, "covered": 0.03}
WEIGHTS = {"agreement": 10, "moves": 3, "stays": 3, "covered": 3}
EXACTNESS = 2  # The reward for giving every intact output.
EXPLAINING = 0.5  # For each kind of intervention, the reward for predicting every change that it causes.
ERROR = 0.5  # What a wrong prediction costs, where a change that is rightly predicted gains 1.
SIZE_PRICE = 0.03  # Of about one line.
MAX_LINES = 39  # A saved file has one more.
OVERLENGTH = 30  # A line beyond those counts as so many.
FEW_CASES = 10  # A share of few cases is drawn towards its aim, as if there were so many more.
DOUBT = 1.7  # The standard deviations by which a rival must be behind to be dropped.


@dataclass(frozen=True)
class Judged:
    draft: Draft
    layout: Layout
    tallies: np.ndarray  # [episode, tally]
    overlength: float  # What its lines beyond the limit add to its size.
    merit: float


class Judge:
    """It rewards the outputs and the changes that a draft predicts. That is the way to find the mechanism."""

    most_lines = MAX_LINES - 2  # There is room left to give up in.

    def __init__(self, runner: Runner, trial_steps: int, free_size: float = 0) -> None:
        """It takes trials with about so many steps in all. With none, only the intact outputs count."""
        self.runner, self.printer, self.free_size = runner, runner.printer, free_size
        self.weight = self._weights() * (runner.some_trials(trial_steps) > 0)
        changes = np.bincount(runner.trials["kind"], self.weight * runner.changes.sum(1), len(KINDS))
        self._changes = np.maximum(changes, max(changes.mean() / 3, 30))
        self._kind_weights = np.sqrt(runner.outputs) / np.sqrt(runner.outputs).sum()
        self._plan, self._race_of = runner.plan(self.weight), (None, runner.plan(self.weight))

    def judge(self, draft: Draft) -> Judged:
        """The draft, tried on every case."""
        layout = self.printer.layout(draft)
        return self._judged(draft, layout, self.runner.tallies(draft, layout, self._plan))

    def challenge(self, best: Judged, draft: Draft) -> Judged | None:
        """The draft, if it beats the best."""
        layout = self.printer.layout(draft)
        if (layout.before_read, layout.after_read, draft.starts) == (*best.layout[4:6], best.draft.starts):
            return None
        saving = self._size(best.layout) - self._size(layout)
        head_start = SIZE_PRICE * (saving + best.overlength * (saving > 0) - 0.01) / self.runner.episodes
        tallies = self.runner.tallies(draft, layout, self._race(best)._replace(head_start=head_start))
        if tallies is None:
            return None
        rival = self._judged(draft, layout, tallies)
        return rival if rival.merit > best.merit + 1e-6 else None

    def agreement(self, judged: Judged) -> float:
        """At the worst kind of step."""
        return float(1 - (judged.tallies.sum(0)[TRIAL_TALLIES:] / self.runner.outputs).max())

    def merit(self, totals: np.ndarray) -> np.ndarray:
        """Of the tallies' totals [..., tally]."""
        counts, wrong = _counts(totals), totals[..., TRIAL_TALLIES:] / self.runner.outputs
        errors = counts[..., MOVING] - counts[..., MOVED] + counts[..., STAYING] - counts[..., STAYED]
        explained = ((counts[..., MOVED] - ERROR * errors) / self._changes).sum(-1)
        return EXPLAINING * explained - (EXACTNESS * wrong + _gap("agreement", 1 - wrong)) @ self._kind_weights

    def slopes(self, totals: np.ndarray) -> np.ndarray:
        """How much the merit rises with each of the totals."""
        return self.merit(totals + np.eye(len(totals))) - self.merit(totals)

    def _weights(self) -> np.ndarray:
        """[trial]: so that no long episode outweighs the rest."""
        outputs = self.runner.later.sum(1)
        return np.sqrt(outputs.sum() / max(len(outputs), 1) / outputs)

    def _size(self, layout: Layout) -> float:
        return max(layout.size, self.free_size)

    def _judged(self, draft: Draft, layout: Layout, tallies: np.ndarray | None) -> Judged:
        assert tallies is not None
        overlength = OVERLENGTH * max(self.printer.source(draft)[0].count("\n") - self.most_lines, 0)
        merit = float(self.merit(tallies.sum(0))) - SIZE_PRICE * (self._size(layout) + overlength)
        return Judged(draft, layout, tallies, overlength, merit)

    def _race(self, best: Judged) -> Plan:
        """Episodes come by turns from those in which the best draft does worst, and from all."""
        if self._race_of[0] is not best:
            worth = self.slopes(best.tallies.sum(0))
            to_beat = best.tallies @ worth
            shuffled = np.random.default_rng(self.runner.steps_run).permutation(len(to_beat))
            losses = best.tallies[:, TRIAL_TALLIES:] @ worth[TRIAL_TALLIES:]
            counts, worths = _counts(best.tallies), _counts(worth)
            for part, whole in SHARES.values():
                losses -= (counts[..., whole] - counts[..., part]) @ worths[:, part]
            turns = np.column_stack([np.argsort(losses, kind="stable"), shuffled]).ravel().tolist()
            episodes = np.array(list(dict.fromkeys(turns)))
            self._race_of = best, self._plan._replace(episodes=episodes, worth=worth, to_beat=to_beat, doubt=DOUBT)
        return self._race_of[1]


class FinalJudge(Judge):
    """It counts as the check does, and also wants each share to be safely above its bar."""

    most_lines = MAX_LINES

    def merit(self, totals: np.ndarray) -> np.ndarray:
        return super().merit(totals) - self.shortfall(totals)

    def shortfall(self, totals: np.ndarray) -> np.ndarray:
        """It is near 0 for a draft that the check should pass."""
        counts = _counts(totals)
        shortfall = 3 * _gap("agreement", 1 - totals[..., TRIAL_TALLIES:] / self.runner.outputs).sum(-1)
        for name, (part, whole) in SHARES.items():
            aim = BARS[name] + MARGINS[name]
            unlucky = np.sqrt(np.abs(counts[..., whole] - counts[..., part]))  # The check may meet more such cases.
            shares = (counts[..., part] - unlucky + FEW_CASES * aim) / (counts[..., whole] + FEW_CASES)
            shortfall += 4 * _gap(name, shares).sum(-1)
        return shortfall + 2 * np.maximum(1 - counts[..., MOVED].max(-1) / 30, 0)  # It must predict some change.

    def _weights(self) -> np.ndarray:
        return np.ones(len(self.runner.trials))


def _counts(tallies: np.ndarray) -> np.ndarray:
    """[..., kind of intervention, count]."""
    return tallies[..., :TRIAL_TALLIES].reshape(*tallies.shape[:-1], len(KINDS), COUNTS)


def _gap(name: str, shares: np.ndarray) -> np.ndarray:
    """The price of being below the bar. It fades out smoothly over the margin above it."""
    softness = MARGINS[name] / 4
    return WEIGHTS[name] * softness * np.logaddexp(0, (BARS[name] - shares) / softness + 1.5)
