"""The ways in which the search changes a draft. Each gives rivals, and the judge says which is better."""

from __future__ import annotations

import itertools
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

from ntm_probe.programs.drafts import ANSWER, FREE, GIVE_UP, MOVE_READER, MOVE_WRITER, STORE, Draft, Part
from ntm_probe.programs.trees import Branch, Evidence, Path, Rule, branch, nodes, replaced, reworded, text_of
from ntm_probe.programs.variables import Variables
from ntm_probe.programs.vocabulary import BLUR, MARK, STAY, shifted

SPLIT_PRICE = 4.5  # The steps that a unit of cost must put right.

Edits = Callable[[Draft], Iterable[tuple[object, Draft]]]  # Each with a name, by which it is known again.


class Editor:
    def __init__(self, variables: Variables) -> None:
        self.variables, self.vocabulary = variables, variables.vocabulary
        self.evidence: dict[Part, Evidence] = {}  # It suggests the actions and guards that are worth a try.

    def simpler(self, draft: Draft) -> Iterator[tuple[object, Draft]]:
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

    def other(self, draft: Draft) -> Iterator[tuple[object, Draft]]:
        """The draft with one action, guard or start changed, or with one more question."""
        for other in other_starts(draft):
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
            for split in self.evidence[part].best_splits(path, 5, SPLIT_PRICE):
                yield from dict.fromkeys(
                    [split, branch(split.guard, split.yes, node), branch(split.guard, node, split.no)]
                )

    def cautious(self, draft: Draft) -> Iterator[tuple[object, Draft]]:
        """The draft, made to say less or more where only interventions tell: in a cell that is written twice, say."""
        for old, new in (".put(", ".add("), (".add(m", ".put(m"):
            yield new, draft.reworded(old, new)
        store = Part(STORE, draft.heads(STORE)[0])
        for guard in f"writer{store.head}.cell.written", *(f"last{head}.written" for head in draft.heads(MOVE_READER)):
            yield guard, draft.with_rule(store, branch(guard, "HEAD.add(UNKNOWN, MARKS)", draft.rules[store]))
        for row in None, 0:
            yield row, replace(draft, starts={part: row if part.job == MOVE_READER else 0 for part in draft.starts})

    def other_tallies(self, draft: Draft) -> Iterator[Draft]:
        """The draft with another estimate, or with none from a cell in which two keys have been counted."""
        cell = f"cell{draft.heads(MOVE_READER)[0]}"
        for old, new in itertools.permutations(self.vocabulary.estimates(cell), 2):
            if old in draft.text() and ("seen" in old) == ("seen" in new):
                yield draft.reworded(old, new)
        writing = text_of(draft.rules[Part(MOVE_WRITER, draft.heads(MOVE_WRITER)[0])])
        if (key := re.search(r"look_up\((.*)\)", writing)) and "context" not in draft.text():
            answer = Branch(f"{cell}.context is UNKNOWN", "None", draft.rules[Part(ANSWER)])
            yield draft.reworded(".add(", f".add(context={key[1]}, ").with_rule(Part(ANSWER), answer)


def _simpler_nodes(node: Rule, part: Part) -> list[Rule]:
    if isinstance(node, Branch):
        return [node.no, node.yes]
    return [*node.split("\n"), ""] if "\n" in node else [""] * (bool(node) and part.job != ANSWER)


def stored_at_once(draft: Draft) -> Iterator[Draft]:
    """For a draft that stores each vector a step late: one that stores it at once, and answers a step later.

    Intact runs cannot tell the two apart, but a cell from another episode can.
    """
    store = Part(STORE, draft.heads(STORE)[0])
    if "(m.previous.data," in text_of(draft.rules[store]):
        answer = reworded(draft.rules[Part(ANSWER)], "cell", "last")
        yield draft.with_rule(store, "HEAD.add(m.data, MARKS)").with_rule(Part(ANSWER), answer)


def other_keys(draft: Draft) -> Iterator[Draft]:
    """With a table whose keys are a vector shorter. A longer key fits a head's rows as well, but splits each tally."""
    for count in sorted(set(re.findall(r"look_up.*recent\(([2-9])", draft.text()))):
        yield draft.reworded(f"recent({count})", f"recent({int(count) - 1})")


def other_starts(draft: Draft) -> Iterator[Draft]:
    for part, row in draft.starts.items():
        if part.job == MOVE_READER:
            for other in dict.fromkeys([0, None, *((row or 0) + by for by in (1, -1, 2, -2))]):
                if other != row:
                    yield replace(draft, starts={**draft.starts, part: other})
