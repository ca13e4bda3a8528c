"""The ways in which the search changes a draft. Each gives rivals, and the judge says which is better."""

import itertools
import re
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from ntm_probe.programs.search.drafts import ANSWER, FREE, GIVE_UP, MOVE_READER, MOVE_WRITER, STORE, Draft, Part
from ntm_probe.programs.search.judge import Judged
from ntm_probe.programs.search.trees import Branch, Evidence, Path, Rule, branch, nodes, replaced, text_of
from ntm_probe.programs.search.variables import Variables
from ntm_probe.programs.search.vocabulary import BLUR, ERASE, MARK, PIN, SPOIL, STAY, shifted

SPLIT_PRICE = 4.5  # The steps that a unit of cost must put right.


class Graft(NamedTuple):
    """Puts a new node in a rule, in the place of an old one."""

    part: Part
    path: Path
    old: Rule
    new: Rule

    def __call__(self, draft: Draft) -> Draft:
        return draft.with_rule(self.part, replaced(draft.rules[self.part], self.path, self.new))


class Start(NamedTuple):
    """Starts a head elsewhere, perhaps along with a graft that makes up for that."""

    part: Part
    row: int | None
    graft: Graft | None = None

    def __call__(self, draft: Draft) -> Draft:
        return (self.graft(draft) if self.graft else draft).with_start(self.part, self.row)


class Reword(NamedTuple):
    """Changes some text in every leaf."""

    old: str
    new: str

    def __call__(self, draft: Draft) -> Draft:
        return draft.reworded(self.old, self.new)


class Rename(NamedTuple):
    """Asks about another variable, in every guard."""

    old: str
    new: str

    def __call__(self, draft: Draft) -> Draft:
        return draft._replace(rules={part: self._in(rule) for part, rule in draft.rules.items()})

    def _in(self, rule: Rule) -> Rule:
        if isinstance(rule, str):
            return rule
        return Branch(re.sub(rf"\b{self.old}\b", self.new, rule.guard), self._in(rule.yes), self._in(rule.no))


class OnlyWhen(NamedTuple):
    """Leaves a writer idle unless a guard holds."""

    head: int
    guard: str

    def __call__(self, draft: Draft) -> Draft:
        for part in Part(MOVE_WRITER, self.head), Part(STORE, self.head):
            draft = draft.with_rule(part, branch(self.guard, draft.rules[part], ""))
        return draft


def other_order(draft: Draft) -> Draft:
    return draft._replace(writes_first=not draft.writes_first)


#: Each takes a draft and gives another. It can be hashed, so one that has lost is known again.
Edit = Graft | Start | Reword | Rename | OnlyWhen | Callable[[Draft], Draft]
Edits = Callable[[Judged], Iterable[Edit]]
NodeEdits = Callable[[Judged, Part, Path, Rule], Iterable[Rule]]


class Editor:
    def __init__(self, variables: Variables) -> None:
        self.variables, self.vocabulary = variables, variables.vocabulary
        self.evidence: dict[Part, Evidence] = {}  # It suggests the actions and guards that are worth a try.

    def simpler(self, best: Judged) -> Iterator[Edit]:
        """Those that drop something."""
        if not best.draft.is_pinned:
            yield from (OnlyWhen(head, self.vocabulary.has_data) for head in best.layout.writers)
        yield from _grafts(best, _smaller)
        yield from (Start(part, 0) for part, row in best.draft.starts.items() if row != 0)

    def likely(self, best: Judged) -> Iterator[Edit]:
        """Those that change one start, action or guard, or add one question, as the evidence suggests."""
        yield from self.starts(best)
        if not best.draft.is_pinned:
            yield other_order
        gives_bits = self.vocabulary.experiments.gives_bits
        yield from [Reword(".put(", ".add("), Reword(".add(m", ".put(m")] if gives_bits else [_with_context]
        yield from self._renames(best)
        for edits in self._other_actions, self._similar_guards, self._likely_splits:
            yield from _grafts(best, edits)

    def any(self, best: Judged) -> Iterator[Edit]:
        """Those that put any plain question anywhere."""
        for edits in self._any_guards, self._any_splits:
            yield from _grafts(best, edits)

    def starts(self, best: Judged) -> Iterator[Edit]:
        """Those that start a head elsewhere."""
        for part, row in best.draft.starts.items():
            if not best.layout.has(part) or part == Part(MOVE_WRITER, best.layout.writers[0]):
                continue
            yield from (Start(part, other) for other in (None, *((row or 0) + by for by in (1, -1, 2, -2))))
            # It may start a row further on, and leave out its first move. Only interventions tell the two apart.
            for (path, node), by in itertools.product(nodes(best.draft.rules[part]), (1, -1)):
                if row is not None and node == shifted(STAY, by):
                    for guard in self.variables.first_times(path):
                        yield Start(part, row + by, Graft(part, path, node, Branch(guard, STAY, node)))

    def _renames(self, best: Judged) -> Iterator[Edit]:
        for number in best.layout.variables:
            for other in self.variables.alike(number, best.draft.heads(MOVE_READER)):
                yield Rename(f"var{number}", f"var{other}")

    def _actions(self, best: Judged, part: Part, path: Path, count: int) -> list[str]:
        if part.job == STORE:
            return self.vocabulary.writes(best.layout.readers)
        fitting = self.evidence[part].best_actions(path, count) if part in self.evidence else []
        if part.job == ANSWER:
            return (
                [*fitting, "None"]
                if fitting
                else list(self.vocabulary.answers(best.layout.readers, best.draft.storing()))
            )
        used = [node for _, node in nodes(best.draft.rules[part]) if isinstance(node, str)]
        steps = [shifted(STAY, by) for by in (1, -1) if self.vocabulary.counts_rows]
        return list(dict.fromkeys([*fitting, *used, STAY, BLUR, *steps]))

    def _other_actions(self, best: Judged, part: Part, path: Path, node: Rule) -> Iterable[Rule]:
        return [] if part.job in (FREE, GIVE_UP) else self._actions(best, part, path, 12)

    def _similar_guards(self, best: Judged, part: Part, path: Path, node: Rule) -> Iterator[Rule]:
        if isinstance(node, Branch) and (evidence := self.evidence.get(part)):
            for guard, is_alike in evidence.similar_guards(path, node.guard, 8):
                yield Branch(guard, node.yes, node.no) if is_alike else Branch(guard, node.no, node.yes)

    def _likely_splits(self, best: Judged, part: Part, path: Path, node: Rule) -> Iterator[Rule]:
        if part.job == STORE and isinstance(node, str):
            guards = [
                guard for guard in self._guards(best, part, path) if self.vocabulary.input_guards.get(guard, 9) < 1.7
            ]
            # `add` is left to a later edit.
            actions = [one for one in self._actions(best, part, path, 0) if one == MARK or ".put(" in one]
            yield from _wrapped(node, guards, [one for one in actions if "ITS" not in one])
        elif part in self.evidence:
            for split in self.evidence[part].best_splits(path, 8, SPLIT_PRICE):
                yield from (split, Branch(split.guard, split.yes, node), Branch(split.guard, node, split.no))

    def _any_guards(self, best: Judged, part: Part, path: Path, node: Rule) -> Iterator[Rule]:
        if isinstance(node, Branch) and part.job != GIVE_UP:
            for guard in self._guards(best, part, path):
                yield from (Branch(guard, node.yes, node.no), Branch(guard, node.no, node.yes))

    def _any_splits(self, best: Judged, part: Part, path: Path, node: Rule) -> Iterable[Rule]:
        if part.job in (FREE, GIVE_UP) or (path and isinstance(node, Branch)):
            return []
        actions = self._actions(best, part, path, 2)
        if part.job == STORE and self.vocabulary.experiments.gives_bits:
            actions = ["", MARK, ERASE, SPOIL, "HEAD.put(m.data, MARKS)", "HEAD.put(m.previous.latest, MARKS)"]
        return _wrapped(node, self._guards(best, part, path), actions)

    def _guards(self, best: Judged, part: Part, path: Path) -> list[str]:
        """The open questions at the end of a path: about the input, the cells, and the variables that are in use."""
        readers = best.layout.readers
        guards = list(self.vocabulary.final_guards(readers) if part.job == ANSWER else self.vocabulary.input_guards)
        if part.job != ANSWER:
            guards += [guard for head in readers for guard in self.vocabulary.cell_guards(f"last{head}")]
        if part.job == STORE:
            guards += self.vocabulary.cell_guards(f"{part.head_name}.cell")
        guards += [guard for n in best.layout.variables for guard in self.variables.all[n].questions(f"var{n}")]
        settled = {*self.vocabulary.constants(path), *dict(path)}
        return [guard for guard in guards if guard not in settled]


def _with_context(draft: Draft) -> Draft:
    """With no estimate from a cell in which two keys have been counted."""
    key = re.search(r"look_up\((.*)\)", text_of(draft.rules[Part(MOVE_WRITER, draft.heads(MOVE_WRITER)[0])]))
    if key is None or "context" in draft.text():
        return draft
    answer = Branch(f"cell{draft.heads(MOVE_READER)[0]}.context is UNKNOWN", "None", draft.rules[Part(ANSWER)])
    return draft.reworded(".add(", f".add(context={key[1]}, ").with_rule(Part(ANSWER), answer)


def _grafts(best: Judged, edits: NodeEdits) -> Iterator[Graft]:
    for part, rule in best.draft.rules.items():
        if rule != PIN and best.layout.has(part):
            for path, node in nodes(rule):
                for new in edits(best, part, path, node):
                    if new != node:
                        yield Graft(part, path, node, new)


def _smaller(best: Judged, part: Part, path: Path, node: Rule) -> list[Rule]:
    nothing = [""] * (part.job != ANSWER and not (part.job == STORE and best.draft.is_pinned))
    if isinstance(node, Branch):
        conditions = node.guard.split(" and ")
        fewer = [" and ".join(some) for some in itertools.combinations(conditions, len(conditions) - 1) if some]
        return [*nothing, node.no, node.yes, *(node._replace(guard=guard) for guard in fewer)]
    return [*nothing, *node.split("\n")]


def _wrapped(node: Rule, guards: Iterable[str], actions: Iterable[str]) -> Iterator[Rule]:
    """The node, but for some action where some guard holds, or does not."""
    for guard, action in itertools.product(guards, actions):
        if action != node:
            yield from (Branch(guard, action, node), Branch(guard, node, action))
