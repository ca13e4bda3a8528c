"""The pieces of source that the search builds programs from. They follow from the channels, and know no task.

Heads keep the network's numbers here: `reader0` is a head, `last0` the cell that it read at the step before, and
`cell0` the one that it is on after its move. `HEAD` stands for the head that a rule moves.
"""

import itertools
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from ntm_probe.programs.experiments import Experiments
from ntm_probe.programs.language import BUILT_IN
from ntm_probe.programs.search.trees import Rule, branch

STAY, BLUR = "", "HEAD.blur()"
PIN = "HEAD.pin()"  # To the row that the network's head is on. It is scaffolding, and no program has it.
ALLOCATE, FOLLOW, FOLLOW_BACK = "HEAD.allocate()", "HEAD.follow_link()", "HEAD.follow_link(backward=True)"
OFFSETS = (0, 1, -1, 2, -2)
#: MARKS stands for all the fields but the data that the program goes on to use, and ITS_MARKS for those of a cell.
MARK, ERASE, SPOIL = "HEAD.add(MARKS)", "HEAD.put(MARKS)", "HEAD.add(UNKNOWN, MARKS)"
TALLY = "HEAD.add(ones=m.data[0], seen=1)"
LONGEST_MATCH, LONGEST_KEY = 3, 8  # In vectors.
RATES, TRUSTS, PRIORS = (0.1, 0.2, 0.3, 0.5, 1), (0.6, 0.7, 0.8, 0.9, 1), (0.5, 0.25, 0.75, 1)


def function_of(expressions: Iterable[str], arguments: str = "m") -> Callable[..., tuple[Any, ...]]:
    """A function that gives the value of each expression."""
    return eval(f"lambda {arguments}: ({''.join(f'({one}), ' for one in expressions)})", dict(BUILT_IN))


def shifted(action: str, by: int) -> str:
    """The action, and then a move by so many rows."""
    return "\n".join(filter(None, [action, f"HEAD.move({by:+d})" if by else ""]))


class Vocabulary:
    def __init__(self, experiments: Experiments) -> None:
        self.experiments = experiments
        self.inputs = list(itertools.chain.from_iterable(experiments.steps(experiments.inputs)))
        names = [name for name in experiments.inputs if name != "data"]
        self.flags = [name for name in names if all(vars(now)[name] in (0, 1) for now in self.inputs)]
        self.numbers = [name for name in names if name not in self.flags]

        #: Whether a head can move by rows. A DNC's heads cannot: they go to free rows, and follow links.
        self.counts_rows = any(experiments.stays_moved)
        #: The kinds of step that there are, by name.
        kinds = {name: f"m.{name}" for name in [*self.flags, "data", "blank"]}
        self.events = self._distinct(kinds) or {"start": "m.step == 0"}
        #: The kind of step at which answers are mostly given.
        scored = experiments.scored[np.arange(experiments.scored.shape[1]) < experiments.lengths[:, None]]
        self.answering = self._most_like(scored, list(self.events.values()))
        #: The guard that a step shows data, by the name of a flag if one says the same.
        self.has_data = self._most_like(self._truth(["m.data"])[:, 0], list(self.events.values()))
        #: What a cell can say about the step at which it was written.
        self.marks = self._distinct(
            {"first": "m.step == 0"}
            | {name: event for name, event in self.events.items() if name != "data"}
            | {f"after_{name}": f"m.previous.{name}" for name in self.flags}
            | {"opening": "m.data and not m.previous.data", "second": "m.step == 1"}
        )
        self.keys = self._keys()
        times_given = {name: sum(bool(vars(now)[name]) for now in self.inputs) for name in self.numbers}
        ranked = [name for name, times in times_given.items() if times > len(experiments.lengths)]
        self.ranks = {name: f"m.{name}" for name in ranked}
        self.ranks |= {f"previous_{name}": f"m.previous.{name}" for name in ranked}
        self.fields = self.marks | self.keys | self.ranks

        #: Each question about the input, with what it costs in simplicity.
        self.input_guards = dict.fromkeys([*self.events.values(), "m.step == 0"], 1.0) | {"m.step == 1": 1.5}
        for back in 1, 2, 3:
            names = self.flags if back == 3 else list(self.events)
            self.input_guards |= {f"m{'.previous' * back}.{name}": 0.8 + 0.4 * back for name in names}

        #: The distinct ways in which the guards and fields can be true or false together.
        self._asked = list(dict.fromkeys([*self.input_guards, *self.fields.values()]))
        self._situations = np.unique(self._truth(self._asked), axis=0)
        self._constants: dict[tuple[tuple[str, bool], ...], dict[str, bool]] = {}

    def constants(self, path: tuple[tuple[str, bool], ...]) -> dict[str, bool]:
        """The guards and fields that are always true, or always false, where the guards of a path have these values."""
        if path not in self._constants:
            left = self._situations
            for guard, value in path:
                if guard in self.input_guards:
                    left = left[left[:, self._asked.index(guard)] == value]
            times_true = zip(self._asked, left.sum(0).tolist(), strict=True)
            self._constants[path] = {
                asked: times == len(left) for asked, times in times_true if times in (0, len(left))
            }
        return self._constants[path]

    def cell_guards(self, cell: str) -> dict[str, float]:
        """Each question about a cell, with its cost."""
        return {f"{cell}.{mark}": 1.2 for mark in self.marks} | {f"{cell}.written": 1.1, f"{cell}.data": 1.1}

    def final_guards(self, readers: list[int]) -> dict[str, float]:
        """Each question that can be asked once the readers have moved."""
        guards = dict(self.input_guards)
        for cell in (f"{when}{reader}" for reader in readers for when in ("cell", "last")):
            guards |= self.cell_guards(cell)
        return guards | {f"cell{first} is cell{second}": 1.5 for first, second in itertools.combinations(readers, 2)}

    def surprises(self, readers: list[int], writers: list[int]) -> dict[str, float]:
        """The further questions by which a program can tell that something is amiss."""
        guards = {guard: cost for head in writers for guard, cost in self.cell_guards(f"writer{head}.cell").items()}
        for reader, name in itertools.product(readers, self.ranks):
            guards[f"cell{reader}.{name} > last{reader}.{name}"] = 1.5
        for reader, when, vector in itertools.product(readers, ("cell", "last"), ("m.previous.data", "m.latest")):
            guards[f"{when}{reader}.data != {vector}"] = 2.0
        return guards

    def searches(self, last: str, count: str) -> dict[str, float]:
        """Each way to find a cell by what it holds, with its cost.

        `last` is the cell that was read before, and `count` a variable that counts the answers.
        """
        found = {f"HEAD.find({mark}=True)": 1.0 for mark in self.marks}
        found |= {f"HEAD.find_newest({mark}=True)": 1.1 for mark in self.marks if mark not in ("first", "second")}
        found["HEAD.find_newest()"] = 1.0
        for name, key in self.keys.items():
            wanted = key.replace(".previous", "").replace("window", "recent")
            found[f"HEAD.find({name}={wanted})"] = 1.2
            if "previous" not in key:
                found[f"HEAD.find({name}={wanted.replace('m.', 'm.previous.')})"] = 1.3
        for name, (kind, bound) in itertools.product(self.ranks, [("largest", "below"), ("smallest", "above")]):
            found[f'HEAD.find_{kind}("{name}")'] = 1.0
            found[f'HEAD.find_{kind}("{name}", {bound}={last}.{name})'] = 1.2
            found[f'HEAD.find_{kind}("{name}", rank={count})'] = 2.0
        return found

    def extremes(self) -> list[str]:
        return [f'HEAD.find_{kind}("{name}")' for name in self.ranks for kind in ("largest", "smallest")]

    def table_keys(self) -> list[str]:
        """The keys that could each have a row of their own."""
        width = self.experiments.inputs.get("data", 0)
        counts = [count for count in range(1, LONGEST_KEY + 1) if 0 < count * width <= LONGEST_KEY]
        return [f"{when}.recent({count})" for count in counts for when in ("m", "m.previous")]

    def plain_stores(self) -> list[Rule]:
        """The first guesses at what a writer does: it stores each vector at once, or a step late, or keeps a tally."""
        if not self.experiments.gives_bits:
            return [branch("m.data", tally, MARK) for tally in self.tallies()]
        stores = {self.has_data: "m.data", "m.previous.data": "m.previous.data"}
        return [branch(guard, f"HEAD.put({value}, MARKS)", MARK) for guard, value in stores.items()]

    def writes(self, readers: Iterable[int]) -> list[str]:
        """All that a writer can do with its cell."""
        if not self.experiments.gives_bits:
            return self.tallies()
        read = [f"last{reader}.data" for reader in readers]
        values = ["m.data", "m.previous.data", "m.latest", "m.previous.latest", "m.earliest", "HEAD.cell.data", *read]
        contents = [*(f"{value}, MARKS" for value in values), *(f"{value}, ITS_MARKS" for value in read)]
        return [MARK, ERASE, SPOIL, *(f"HEAD.{how}({one})" for one in contents for how in ("put", "add"))]

    def tallies(self) -> list[str]:
        """The writes that sum up a stream of single bits: by counting, or in an average that favours recent ones."""
        if self.experiments.inputs.get("data") != 1:
            return [MARK]
        return [TALLY, *(f"HEAD.add(lean={rate} * (m.data[0] - 0.5 - HEAD.cell.lean))" for rate in RATES)]

    def estimates(self, cell: str) -> list[str]:
        """The probabilities that a tally can give."""
        counted = [f"({cell}.ones + {prior}) / ({cell}.seen + {2 * prior:g})" for prior in PRIORS]
        return [*counted, *(f"0.5 + {trust} * {cell}.lean" for trust in TRUSTS)]

    def transforms(self) -> list[str]:
        """The ways from a stored vector to an answer. `{0}` is the vector."""
        given, wanted = (widths.get("data", 0) for widths in (self.experiments.inputs, self.experiments.outputs))
        if given > wanted:
            return [f"{{0}} and {{0}}[-{wanted}:]", f"{{0}} and {{0}}[:{wanted}]"]
        return ["{0}", "inverted({0})", "xor({0}, m.data)", "{0} and {0}[::-1]"]

    def answers(self, readers: list[int], storing: str) -> dict[str, float]:
        """All that a step could return, with its cost, given the text of what is stored."""
        outputs, cells = (
            self.experiments.outputs,
            [f"{when}{reader}" for when in ("cell", "last") for reader in readers],
        )
        if not self.experiments.gives_bits:
            estimates = (estimate for cell in cells for estimate in self.estimates(cell))
            return {"None": 0.1} | {one: 0.1 for one in estimates if ("lean" in one) == ("lean" in storing)}
        answers = {"None": 0.1, "0": 0.5} | {f'"{name}"': 0.3 for name in outputs if name != "data"}
        answers |= {"1": 0.5} if sum(outputs.values()) == 1 else {}
        vectors = {f"{cell}.data": 0.0 for cell in cells}
        vectors |= {"m.data": 0.5, "m.latest": 0.5, "m.earliest": 0.5, "m.previous.data": 0.6}
        for (vector, cost), transform in itertools.product(vectors.items(), self.transforms()):
            answers[transform.format(vector)] = cost + 0.3 * (transform != "{0}")
        if "{0}" in self.transforms():
            for (first, second), how in itertools.product(itertools.combinations(cells, 2), ("agreed", "xor")):
                answers[f"{how}({first}.data, {second}.data)"] = 0.5
        return answers

    def _keys(self) -> dict[str, str]:
        """What a cell can be filed under."""
        given, wanted = (widths.get("data", 0) for widths in (self.experiments.inputs, self.experiments.outputs))
        keys = [f"{when}.window({count})" for count in range(1, LONGEST_MATCH + 1) for when in ("m", "m.previous")]
        keys.append("m.previous.recent(1)")
        if given > wanted:
            keys += [f"m.latest and m.latest[{part}]" for part in (f":-{wanted}", f"{wanted}:")]
        return {f"key{number}": key for number, key in enumerate(keys)}

    def _truth(self, expressions: list[str]) -> np.ndarray:
        return np.array(list(map(function_of(f"not not ({one})" for one in expressions), self.inputs)), bool)

    def _most_like(self, truth: np.ndarray, expressions: list[str]) -> str:
        return expressions[int((self._truth(expressions) == truth[:, None]).sum(0).argmax())]

    def _distinct(self, named: dict[str, str]) -> dict[str, str]:
        """Leaves out those that are never true, and those that say the same as an earlier one."""
        kept: dict[bytes, str] = {}
        for name, column in zip(named, self._truth(list(named.values())).T, strict=True):
            if column.any():
                kept.setdefault(column.tobytes(), name)
        return {name: named[name] for name in kept.values()}
