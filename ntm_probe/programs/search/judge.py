"""How good a draft is, in one number. A rival is dropped as soon as it clearly falls behind the best."""

from dataclasses import dataclass

import numpy as np

from ntm_probe.programs.check import BARS, FEWEST_CASES, MOVED, MOVING, SHARES, STAYED, STAYING
from ntm_probe.programs.experiments import KINDS
from ntm_probe.programs.search.drafts import Draft, Layout
from ntm_probe.programs.search.runner import TRIAL_TALLIES, Runner
from ntm_probe.programs.search.simulator import COUNTS, Plan

EXACTNESS = 2  # The reward for giving every intact output.
EXPLAINING = 0.5  # For each kind of intervention, the reward for predicting every change that it causes.
ERROR = 0.5  # What a wrong prediction costs, where a change that is rightly predicted gains 1.
SIZE_PRICE = 0.03  # Of about one line.
MAX_LINES = 39  # A saved file has one more.
OVERLENGTH = 30  # A line beyond those counts as so many.
RISK = 1  # The price of the risk of failing the check: a chance of 3% weighs as much as a line.
SHORTEST_SPELL = 4  # Outputs go wrong in spells, and not one by one.
DOUBT = 1.7  # The standard deviations by which a rival must be behind to be dropped.


@dataclass(frozen=True, eq=False)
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
        """It takes trials with about so many steps in all. With none, only the intact outputs count.

        All drafts up to the `free_size` count as equally short.
        """
        self.runner, self.printer, self.free_size = runner, runner.printer, free_size
        self.weight = self._weights() * (runner.some_trials(trial_steps) > 0)
        changes = np.bincount(runner.trials["kind"], self.weight * runner.changes.sum(1), len(KINDS))
        self._changes = np.maximum(changes, max(changes.mean() / 3, 30))
        self._kind_weights = np.sqrt(runner.outputs) / np.sqrt(runner.outputs).sum()
        self._plan = runner.plan(self.weight)
        self._race_of: tuple[Judged | None, Plan] = None, self._plan

    def judge(self, draft: Draft) -> Judged:
        """The draft, tried on every case."""
        layout = self.printer.layout(draft)
        return self._judged(draft, layout, self.runner.tallies(draft, layout, self._plan))

    def challenge(self, best: Judged, draft: Draft) -> Judged | None:
        """The draft, if it beats the best."""
        layout = self.printer.layout(draft)
        if layout == best.layout and draft.starts == best.draft.starts:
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
        return EXPLAINING * explained - (EXACTNESS * wrong + _disagreement(wrong)) @ self._kind_weights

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
    """It counts as the check does, and also weighs the risk that the check, on other cases, finds a share too low."""

    most_lines = MAX_LINES

    def __init__(self, runner: Runner, trial_steps: int) -> None:
        super().__init__(runner, trial_steps)
        #: How many outputs tend to go wrong together: those that one trial changes, or all that follow it.
        self._spells = {name: _spell(runner.later if name == "covered" else runner.changes) for name in SHARES}

    def merit(self, totals: np.ndarray) -> np.ndarray:
        return super().merit(totals) - RISK * self.risk(totals)

    def risk(self, totals: np.ndarray) -> np.ndarray:
        """About minus the logarithm of the chance to pass."""
        counts = _counts(totals)
        risk = 6 * _disagreement(totals[..., TRIAL_TALLIES:] / self.runner.outputs).sum(-1)
        for name, (part, whole) in SHARES.items():
            right, cases = counts[..., part], counts[..., whole]
            share = np.maximum((right + 1) / (np.maximum(cases, right) + 2), 0.5)
            deviation = np.sqrt(self._spells[name] * share * (1 - share) * (cases + 1))
            is_scored = np.minimum(cases / FEWEST_CASES, 1) ** 2  # A share of few cases may get no score.
            risk += (is_scored * np.logaddexp(0, 1.3 * (BARS[name] * cases - right) / deviation)).sum(-1)
        return risk + 4 * np.maximum(1 - counts[..., MOVED].max(-1) / FEWEST_CASES, 0)  # It must predict some change.

    def _weights(self) -> np.ndarray:
        return np.ones(len(self.runner.trials))


def _spell(outputs: np.ndarray) -> float:
    """From [trial, step]: how many the trial has, for an average one of these outputs."""
    counts = outputs.sum(1)
    return float(max((counts**2).sum() / max(counts.sum(), 1), SHORTEST_SPELL))


def _counts(tallies: np.ndarray) -> np.ndarray:
    """[..., kind of intervention, count]."""
    return tallies[..., :TRIAL_TALLIES].reshape(*tallies.shape[:-1], len(KINDS), COUNTS)


def _disagreement(wrong: np.ndarray) -> np.ndarray:
    """The price of shares of wrong outputs. It sets in smoothly, a little before they are too many for the check."""
    softness = 0.007
    return 10 * softness * np.logaddexp(0, (wrong - (1 - BARS["agreement"])) / softness + 1.5)
