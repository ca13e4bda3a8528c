"""Control states and counters. Every small machine that the events allow is run, and the rules pick among them."""

import itertools
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from ntm_probe.programs.search.trees import Branch, Path, Rule
from ntm_probe.programs.search.vocabulary import Vocabulary

COST = 2.5  # Of a guard that needs a variable, against 1 for a plain one.


class Variable(NamedTuple):
    """It starts at 0, and changes at events, which are guards. A switch only says whether it is above 0."""

    name: str
    up: str = ""
    down: str = ""
    reset: str = ""
    is_switch: bool = False
    number: str = ""  # At a reset, a countdown is set to `slope * number + offset`, and any other to 0.
    slope: float = 0
    offset: float = 0

    def rule(self, name: str) -> Rule:
        """The rule that keeps it up to date."""
        value = "False" if self.is_switch else "0"
        if self.number:
            value = f"round({self.slope:g} * m.{self.number} {'-' if self.offset < 0 else '+'} {abs(self.offset):g})"
        rule: Rule = ""
        for event, change in (
            (self.down, "-= 1"),
            (self.up, "= True" if self.is_switch else "+= 1"),
            (self.reset, f"= {value}"),
        ):
            if event:
                rule = Branch(event, f"{name} {change}", rule)
        return rule

    def questions(self, name: str) -> dict[str, Callable[[np.ndarray], np.ndarray]]:
        """The guards about it, each with its test of the values."""
        if self.is_switch:
            return {name: partial(np.less, 0)}
        exactly, above = ((0, 1), (0,)) if self.number else ((0, 1, 2, 3), (1, 2))
        asked: dict[str, Callable] = {f"{name} == {count}": partial(np.equal, count) for count in exactly}
        asked |= {f"{name} > {count}": partial(np.less, count) for count in above}
        return asked if self.number else asked | {f"{name} % 2 == 1": lambda values: values % 2 == 1}


@dataclass
class Steps:
    """Steps from many runs. An intervened run may branch off an intact one, so each step names the one before it."""

    episode: np.ndarray
    step: np.ndarray
    before: np.ndarray  # −1 at step 0.
    is_intact: np.ndarray
    guards: dict[str, float]  # With their costs.
    truth: np.ndarray  # [step, guard]

    def column(self, guard: str) -> np.ndarray:
        if guard.startswith("not "):
            return ~self.column(guard.removeprefix("not "))
        return self.truth[:, list(self.guards).index(guard)] if guard else np.zeros(len(self.step), bool)


class Variables:
    """The candidates. In a rule, the one with number 3 is called `var3`."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        self.vocabulary = vocabulary
        self.all: list[Variable] = []
        events = vocabulary.events
        for name, event in events.items():
            self.all += [Variable(f"after_{name}", event, is_switch=True), Variable(f"{name}_count", event)]
        for (name, event), (_, other) in itertools.permutations(events.items(), 2):
            self.all.append(Variable(f"after_{name}", event, reset=other, is_switch=True))
            self.all += [Variable("pending", event, down=other), Variable(f"{name}_count", event, reset=other)]
        for reader in range(vocabulary.experiments.intact.reads.shape[-1]):
            self._add_states(f"last{reader}")
        #: The fields in which a cell can keep its number, each with the counter of data that gives it.
        self.indexes = {f"index{name[3:]}": name for name in self._counters_of(vocabulary.has_data)}
        self.rule = cache(lambda number: self.all[number].rule(f"var{number}"))

    def searches(self) -> dict[str, float]:
        """Each way to find a cell by its number, with its cost: by the counter that gave it, or by one of answers."""
        found = {}
        for field, own in self.indexes.items():
            for wanted in own, f"{own} + 1", *self._counters_of(self.vocabulary.answering):
                found[f"HEAD.find_newest({field}={wanted})"] = COST
        return found

    def _add_states(self, last: str) -> None:
        """Adds those that depend on what a reader meets: a mark, or a cell with no data."""
        flags, events = self.vocabulary.flags, self.vocabulary.events
        beginnings = [*events.values(), *(f"m.previous.{flag}" for flag in flags)]
        for begin, end in itertools.product(
            beginnings, [f"not {last}.data", *(f"{last}.{name}" for name in events if name in self.vocabulary.marks)]
        ):
            self.all.append(Variable("reading", begin, reset=end, is_switch=True))
        for mark in self.vocabulary.marks:
            self.all.append(Variable(f"{mark}_reads", f"{last}.{mark}"))

    def alike(self, number: int, readers: list[int]) -> list[int]:
        """The others that take the same questions, and need no other readers."""
        questions, allowed = self.all[number].questions("").keys(), set(map(str, readers))
        return [
            other
            for other, one in enumerate(self.all)
            if one.questions("").keys() == questions and allowed.issuperset(re.findall(r"last(\d+)", str(one)))
        ]

    def count_of(self, event: str) -> str:
        """The variable that counts an event."""
        return next(f"var{number}" for number, one in enumerate(self.all) if one == Variable(one.name, event))

    def first_times(self, path: Path) -> list[str]:
        """For each event that is sure to hold at the end of a path, the guard that it holds for the first time."""
        holds = self.vocabulary.constants(path)
        return [f"{self.count_of(event)} == 1" for event in self.vocabulary.events.values() if holds.get(event)]

    def add_countdowns(self, steps: Steps, events: list[str]) -> None:
        """Adds one for each number in the input that says how often an event will happen."""
        ends = np.flatnonzero(steps.is_intact & (steps.step == self.vocabulary.experiments.lengths[steps.episode] - 1))
        for number in self.vocabulary.numbers:
            given = self._number(steps, number)
            for reset in [*self.vocabulary.events.values(), "m.step == 0"]:
                at = steps.column(reset) & steps.is_intact
                if at.sum() != len(ends) or given[steps.is_intact & ~at].any():
                    continue
                values = given[at][np.argsort(steps.episode[at])][np.argsort(np.argsort(steps.episode[ends]))]
                totals = self._values(steps, [Variable("", event, reset=reset) for event in events])[ends]
                for event, total in zip(events, totals.T, strict=True):
                    if line := _line_through(values, total):
                        countdown = Variable("left", "", event, reset, False, number, *line)
                        self.all += [] if countdown in self.all else [countdown]
                break

    def with_guards(self, steps: Steps) -> tuple[dict[str, float], np.ndarray]:
        """The steps' guards and their truth, and after them the questions about each variable."""
        known = {*steps.guards, *(f"not {guard}" for guard in steps.guards), ""}
        usable = {f"var{n}": one for n, one in enumerate(self.all) if {one.up, one.down, one.reset} <= known}
        guards = dict(steps.guards)
        columns: list[np.ndarray] = []
        for (name, variable), value in zip(usable.items(), self._values(steps, list(usable.values())).T, strict=True):
            asked = variable.questions(name)
            extra = 0.2 * bool(variable.reset) + 0.4 * (not variable.is_switch and not variable.number)
            guards |= dict.fromkeys(asked, COST + extra)
            columns += [test(value) for test in asked.values()]
        return guards, np.column_stack([steps.truth, *columns])

    def _counters_of(self, event: str) -> list[str]:
        return [f"var{number}" for number, one in enumerate(self.all) if one.up == event and not one.is_switch]

    def _values(self, steps: Steps, variables: list[Variable]) -> np.ndarray:
        """[step, variable]."""
        change = np.zeros((len(steps.step), len(variables)), np.int16)
        keeps = np.ones(change.shape, bool)
        for index, variable in enumerate(variables):
            reset, up = steps.column(variable.reset), steps.column(variable.up)
            start = (
                np.rint(variable.slope * self._number(steps, variable.number) + variable.offset)
                if variable.number
                else 0
            )
            change[:, index] = np.where(reset, start, np.where(up, 1, -steps.column(variable.down).astype(int)))
            keeps[:, index] = ~reset
        values = np.zeros((len(change) + 1, len(variables)), np.int16)  # The last row is what comes before step 0.
        order = np.argsort(steps.step, kind="stable")
        for now in np.split(order, np.flatnonzero(np.diff(steps.step[order])) + 1):
            values[now] = values[steps.before[now]] * keeps[now] + change[now]
        return values[:-1]

    def _number(self, steps: Steps, name: str) -> np.ndarray:
        experiments = self.vocabulary.experiments
        return experiments.input[steps.episode, steps.step, _channel(experiments.inputs, name)]


def _channel(widths: Mapping[str, int], name: str) -> int:
    return sum(list(widths.values())[: list(widths).index(name)])


def _line_through(numbers: np.ndarray, counts: np.ndarray) -> tuple[float, float] | None:
    """The slope and offset of a line that gives nine in ten of the counts exactly, if there is one."""
    fits = np.ones(len(numbers), bool)
    for tolerance in 2, 0.5, 0.25:  # Each fit leaves out the episodes in which the network lost count.
        if len(np.unique(numbers[fits])) < 2:
            return None
        slope, offset = np.polyfit(numbers[fits], counts[fits], 1)
        fits = np.abs(slope * numbers + offset - counts) < tolerance
    is_line = fits.mean() >= 0.9 and len(np.unique(counts[fits])) > 1
    return (round(float(slope), 3), round(float(offset), 3)) if is_line else None
