"""Rules as decision trees, and how one is fitted.

scikit-learn's trees want one right label for each sample. Here many actions can be right at once, and each has a cost.
"""

from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

BEAM, DEPTH = 3, 4  # The guards that are tried at each node, and the most that lead to an action.


class Branch(NamedTuple):
    guard: str
    yes: Rule
    no: Rule


type Rule = Branch | str  # A leaf is some lines of source.
type Path = tuple[tuple[str, bool], ...]  # The guards on the way to a node, and how each came out.


def nodes(rule: Rule, path: Path = ()) -> Iterator[tuple[Path, Rule]]:
    """Every node, from the root down."""
    yield path, rule
    if isinstance(rule, Branch):
        yield from nodes(rule.yes, (*path, (rule.guard, True)))
        yield from nodes(rule.no, (*path, (rule.guard, False)))


def replaced(rule: Rule, path: Path, new: Rule) -> Rule:
    """The rule with another node at the end of the path."""
    if not path:
        return new
    assert isinstance(rule, Branch)
    if path[0][1]:
        return branch(rule.guard, replaced(rule.yes, path[1:], new), rule.no)
    return branch(rule.guard, rule.yes, replaced(rule.no, path[1:], new))


def reworded(rule: Rule, old: str, new: str) -> Rule:
    """The rule with a change of text in every leaf."""
    if isinstance(rule, Branch):
        return branch(rule.guard, reworded(rule.yes, old, new), reworded(rule.no, old, new))
    return rule.replace(old, new)


def branch(guard: str, yes: Rule, no: Rule) -> Rule:
    return yes if yes == no else Branch(guard, yes, no)


def negated(guard: str) -> str:
    for relation, opposite in (" == ", " != "), (" > ", " <= "), (" is ", " is not "):
        if relation in guard:
            return guard.replace(relation, opposite)
    return f"not {guard}"


def text_of(rule: Rule) -> str:
    """All its guards and leaves."""
    return rule if isinstance(rule, str) else f"{rule.guard}\n{text_of(rule.yes)}\n{text_of(rule.no)}"


class Evidence:
    """Samples, each with the truth of every guard, and with what each action would gain there."""

    def __init__(
        self, guards: Mapping[str, float], truth: np.ndarray, actions: Mapping[str, float], gains: np.ndarray
    ) -> None:
        """`guards` and `actions` give costs, in the order of `truth` [sample, guard] and `gains` [sample, action]."""
        _, first, group = np.unique(rows_as_keys(truth), return_index=True, return_inverse=True)
        order = np.argsort(group, kind="stable")  # Samples that no guard tells apart become one.
        self.gains = np.add.reduceat(
            gains[order], np.searchsorted(group[order], np.arange(len(first))), dtype=np.float32
        )
        self.actions, self.action_costs = list(actions), np.array(list(actions.values()))
        self.columns = dict(zip(guards, truth[first].T, strict=True))

        cheapest: dict[bytes, str] = {}  # Of the guards that split the samples in the same way.
        for guard in sorted(guards, key=guards.__getitem__):
            cheapest.setdefault((self.columns[guard] ^ self.columns[guard][0]).tobytes(), guard)
        self.guards = list(cheapest.values())
        self.guard_costs = np.array([guards[guard] for guard in self.guards])
        self.truth = np.array([self.columns[guard] for guard in self.guards], np.float32).T
        self.fitting_steps = (
            self.truth.size * len(self.actions) // 100
        )  # About what `fit` costs, on the search's clock.
        self.best_actions, self.best_splits = cache(self._best_actions), cache(self._best_splits)
        self.similar_guards = cache(self._similar_guards)

    def fit(self, price: float) -> Rule:
        """The tree that gains most, if a unit of cost is worth `price`, as far as a beam search finds it."""
        known: dict[tuple[bytes, int], tuple[Rule, float]] = {}

        def best(samples: np.ndarray, depth: int) -> tuple[Rule, float]:
            if (key := (samples.tobytes(), depth)) in known:
                return known[key]
            gains = self.gains[samples]
            values = gains.sum(0) - price * self.action_costs
            rule: Rule = self.actions[values.argmax()]
            value, ceiling = values.max(), gains.max(1).sum()
            if depth and ceiling - price > value:
                gaining = np.argsort(-self._splits(samples, price)[0], kind="stable")[:BEAM]
                for guard in dict.fromkeys([*gaining, self._purest(samples, gains.max(1) - gains[:, values.argmax()])]):
                    holds, cost = self.truth[samples, guard] > 0, price * self.guard_costs[guard]
                    if holds.any() and not holds.all() and ceiling - cost > value:
                        (yes, gain), (no, other) = best(samples[holds], depth - 1), best(samples[~holds], depth - 1)
                        if gain + other - cost > value:
                            rule, value = branch(self.guards[guard], yes, no), gain + other - cost
            known[key] = rule, value
            return rule, value

        return best(np.arange(len(self.gains)), DEPTH)[0]

    def usual_actions(self, guards: Sequence[str], path: Path = ()) -> Rule:
        """The rule that asks these guards in turn, and takes the best action for the first that holds."""
        if len(guards) < 2:
            return self.best_actions(path, 1)[0]
        yes = self.best_actions((*path, (guards[0], True)), 1)[0]
        return branch(guards[0], yes, self.usual_actions(guards[1:], (*path, (guards[0], False))))

    def _best_actions(self, path: Path, count: int) -> list[str]:
        """The actions that gain most at the end of a path."""
        values = self.gains[self._at(path)].sum(0) - 1e-3 * self.action_costs
        return [self.actions[action] for action in np.argsort(-values, kind="stable")[:count]]

    def _best_splits(self, path: Path, count: int, price: float) -> list[Branch]:
        """The single questions that gain most at the end of a path, each with its best two actions."""
        values, yes, no = self._splits(self._at(path), price)
        best = [guard for guard in np.argsort(-values, kind="stable") if yes[guard] != no[guard]][:count]
        return [Branch(self.guards[guard], self.actions[yes[guard]], self.actions[no[guard]]) for guard in best]

    def _similar_guards(self, path: Path, guard: str, count: int) -> list[tuple[str, bool]]:
        """The guards that come out most like this one at the end of a path, and whether as it does or the other way."""
        if guard not in self.columns or not len(samples := self._at(path)):
            return []
        weights = np.abs(self.gains[samples]).max(1) + 1e-6
        alike = weights @ ((self.truth[samples] > 0) == self.columns[guard][samples, None]) / weights.sum()
        order = np.argsort(0.01 * self.guard_costs - np.abs(alike - 0.5), kind="stable")
        return [(self.guards[other], bool(alike[other] > 0.5)) for other in order if self.guards[other] != guard][
            :count
        ]

    def _purest(self, samples: np.ndarray, regret: np.ndarray) -> int:
        """The guard that best sets apart the samples with regret. It may gain nothing until another guard follows."""
        truth, weight = self.truth[samples], np.abs(self.gains[samples]).max(1) + 1e-6
        inside, total = weight @ truth, weight.sum()
        spread = (regret @ truth - regret.sum() * inside / total) ** 2 / (inside * (total - inside) + 1e-3 * total)
        return int((spread / self.guard_costs**0.25).argmax())

    def _at(self, path: Path) -> np.ndarray:
        inside = np.ones(len(self.gains), bool)
        for guard, value in path:
            if guard in self.columns:
                inside &= self.columns[guard] == value
        return np.flatnonzero(inside)

    def _splits(self, samples: np.ndarray, price: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For each guard: what it gains with one action on each side, and those two actions."""
        gains, costs = self.gains[samples], price * self.action_costs
        yes = self.truth[samples].T @ gains
        yes, no = yes - costs, gains.sum(0) - yes - costs
        return yes.max(1) + no.max(1) - price * self.guard_costs, yes.argmax(1), no.argmax(1)


def rows_as_keys(truth: np.ndarray) -> np.ndarray:
    """Each row of a table of truth as one value, which is quick to sort."""
    packed = np.ascontiguousarray(np.packbits(truth, axis=1))
    return packed.view(f"V{packed.shape[1]}")[:, 0]
