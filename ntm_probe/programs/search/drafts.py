"""A draft is a program as the search holds it: one rule for each part. This file writes a draft out as Python."""

import itertools
import re
from collections.abc import Mapping
from functools import cache, lru_cache
from typing import NamedTuple

from ntm_probe.programs.check import Wiring
from ntm_probe.programs.search.trees import Branch, Path, Rule, branch, negated, reworded, text_of
from ntm_probe.programs.search.variables import Variables
from ntm_probe.programs.search.vocabulary import BLUR, PIN, shifted

MOVE_READER, MOVE_WRITER, STORE = "reader", "writer", "store"
FREE, NOTE, GIVE_UP, ANSWER = "free", "note", "give up", "answer"
INDENT, READ_HERE = "    ", "# The readers have moved."
UNUSUAL = {"not", "!=", "add", "latest", "earliest", "blur"}
VARIABLE, READER = re.compile(r"var\d+"), re.compile(r"reader\d+")


class Part(NamedTuple):
    job: str
    head: int = 0  # The network's number for it.

    @property
    def head_name(self) -> str:
        return f"{MOVE_WRITER if self.job == STORE else self.job}{self.head}"


class Draft(NamedTuple):
    rules: Mapping[Part, Rule]
    starts: Mapping[Part, int | None] = {}  # Rows from the origin, or None for a blurred head.
    writes_first: bool = False
    direction: int = 1
    holds: bool = True  # A step sees the cell as the last step read it. Without, it looks again, which is shorter.

    @property
    def is_pinned(self) -> bool:
        return PIN in self.rules.values()

    def with_rule(self, part: Part, rule: Rule) -> Draft:
        return self._replace(rules={**self.rules, part: rule})

    def with_start(self, part: Part, row: int | None) -> Draft:
        return self._replace(starts={**self.starts, part: row})

    def reworded(self, old: str, new: str) -> Draft:
        """With a change of text in every leaf of every rule."""
        return self._replace(rules={part: reworded(rule, old, new) for part, rule in self.rules.items()})

    def text(self) -> str:
        return "\n".join(map(text_of, self.rules.values()))

    def storing(self) -> str:
        return "\n".join(text_of(self.rules[Part(STORE, head)]) for head in self.heads(STORE))

    def heads(self, job: str) -> list[int]:
        return [part.head for part in self.rules if part.job == job]


class Layout(NamedTuple):
    """What a draft uses, and the rules of its step in order, with heads and fields written in."""

    readers: list[int]
    writers: list[int]
    variables: list[int]
    fields: tuple[str, ...]
    before_read: list[Rule]
    after_read: list[Rule]
    size: float  # How much there is to read, in units of about a line.

    def has(self, part: Part) -> bool:
        return part.head in {MOVE_READER: self.readers, MOVE_WRITER: self.writers}.get(part.job, [part.head])


class Printer:
    def __init__(self, variables: Variables) -> None:
        self.variables, self.vocabulary = variables, variables.vocabulary
        self.fields = self.vocabulary.fields | variables.indexes
        self._filled = cache(self._fill)

    def layout(self, draft: Draft) -> Layout:
        """It leaves out a writer that stores nothing, and the readers, variables and fields that nothing asks about."""
        rules = draft.rules
        writers = [head for head in draft.heads(STORE) if rules[Part(STORE, head)]] or draft.heads(STORE)[:1]
        moving, storing = ([Part(job, head) for head in writers] for job in (MOVE_WRITER, STORE))
        freeing, asking = ([Part(job) for job in jobs if Part(job) in rules] for jobs in ([FREE], [NOTE, GIVE_UP]))
        answering = [Part(ANSWER)] * (Part(ANSWER) in rules)
        names = self._all_named(draft, [rules[part] for part in moving + storing + freeing + asking + answering])
        if not (readers := [head for head in draft.heads(MOVE_READER) if f"reader{head}" in names]):
            readers = draft.heads(MOVE_READER)[:1]
            names |= self._all_named(draft, [rules[Part(MOVE_READER, readers[0])]])
        variables = sorted(int(name[3:]) for name in names if VARIABLE.fullmatch(name))
        fields = tuple(name for name in self.fields if name in names)

        reading = [*(Part(MOVE_READER, head) for head in readers), *freeing]
        orders = reading, moving + asking + storing + answering  # So it can give up rather than write over a cell.
        if draft.writes_first:
            orders = moving + storing + reading, asking + answering
        before, after = (
            [self._filled(rules[part], part, fields if part.job == STORE else ()) for part in parts] for parts in orders
        )
        before[:0] = map(self.variables.rule, variables)
        started = sum(draft.starts.get(part, 0) != 0 for part in reading + moving)
        extra = 0.7 * (started + len(variables) + len(readers) + len(writers)) + draft.holds * ("last" in names)
        size = extra + _size_of_all(before) + _size_of_all(after)
        return Layout(readers, writers, variables, fields, before, after, size)

    def source(self, draft: Draft) -> tuple[str, Wiring]:
        """The program, and the network's heads that it stands for."""
        layout = self.layout(draft)
        readers, writers = layout.readers, layout.writers
        variables = {f"var{number}": self.variables.all[number] for number in layout.variables}
        body = [*_lines(layout.before_read), READ_HERE, *_lines(layout.after_read)]
        start = [f"{name} = {'False' if variable.is_switch else 0}" for name, variable in variables.items()]
        for part, row in draft.starts.items():
            if row != 0 and layout.has(part):
                start.append((BLUR if row is None else shifted("", row)).replace("HEAD", part.head_name))

        plain = _unique({name: variable.name for name, variable in variables.items()})
        names = {name: f"m.{word}" for name, word in plain.items()}
        names |= {name: plain[self.fields[name]] for name in layout.fields if name in self.variables.indexes}
        names |= _unique({name: "key" for name in layout.fields if name in self.vocabulary.keys})
        for kind, heads in (MOVE_READER, readers), (MOVE_WRITER, writers):
            for number, head in enumerate(heads):
                names[f"{kind}{head}"] = f"m.{kind}s[{number}]" if len(heads) > 1 else f"m.{kind}"
        for number, head in enumerate(readers):
            suffix = f"_{number}" if len(readers) > 1 else ""
            if draft.holds and any(f"last{head}" in line for line in body):
                start.append(f"m.last{suffix} = reader{head}.cell")
                body = _hold_cell(body, head, suffix, names)
            else:
                body = _name_cell(body, "last", head, suffix, names)
            body = _name_cell(body, "cell", head, suffix, names)

        experiments = self.vocabulary.experiments
        lines = [
            f"INPUTS = {experiments.inputs}".replace("'", '"'),
            f"OUTPUTS = {experiments.outputs}".replace("'", '"'),
        ]
        lines += [
            f"{kind} = {len(heads)}" for kind, heads in (("READERS", readers), ("WRITERS", writers)) if len(heads) > 1
        ]
        for name, own in ("start", start), ("step", [line for line in body if line != READ_HERE] or ["pass"]):
            if own:
                lines += ["", f"def {name}(m):", *(INDENT + line for line in own)]
        source = re.sub(r"(?<![\w])[a-z]+\d+\b", lambda token: names.get(token[0], token[0]), "\n".join(lines))
        return source + "\n", Wiring(tuple(readers), tuple(writers), draft.direction)

    def _all_named(self, draft: Draft, rules: list[Rule]) -> set[str]:
        """The readers, variables and fields that these rules name, and those that they in turn depend on."""
        names: set[str] = set()
        for rule in rules:  # It grows.
            for name in _named_in(rule) - names:
                names.add(name)
                if VARIABLE.fullmatch(name):
                    rules.append(self.variables.rule(int(name[3:])))
                elif name in self.variables.indexes:
                    rules.append(self.variables.indexes[name])
                elif READER.fullmatch(name):
                    rules.append(draft.rules[Part(MOVE_READER, int(name[6:]))])
        return names

    def _fill(self, rule: Rule, part: Part, fields: tuple[str, ...], path: Path = ()) -> Rule:
        """The rule with its head and its fields written in, and with no question whose answer is known."""
        constants = self.vocabulary.constants(path)
        if isinstance(rule, Branch):
            if rule.guard in self.vocabulary.input_guards and rule.guard in constants:
                return self._filled(rule.yes if constants[rule.guard] else rule.no, part, fields, path)
            yes, no = ((*path, (rule.guard, value)) for value in (True, False))
            return _joined(
                rule.guard, self._filled(rule.yes, part, fields, yes), self._filled(rule.no, part, fields, no)
            )
        if part.job == ANSWER:
            return f"return {rule}" if rule else ""
        if copying := re.search(r"(last\d+).data, ITS_MARKS", rule):
            rule = rule.replace("ITS_MARKS", ", ".join(f"{name}={copying[1]}.{name}" for name in fields))
        elif "MARKS" in rule:
            marks, written = self.vocabulary.marks, []
            for name in fields:  # Only data is filed under a key or a number.
                if constants.get(value := self.fields[name]) is not False and (name in marks or "(MARKS" not in rule):
                    written.append(f"{name}={True if name in marks and value in constants else value}")
            rule = rule.replace("MARKS", ", ".join(written))
        return rule.replace(", )", ")").replace("HEAD", part.head_name)


@lru_cache(maxsize=1 << 14)
def _named_in(rule: Rule) -> frozenset[str]:
    """Its variables and readers, every word that could be a field, and "last" if it needs what was read before."""
    if isinstance(rule, Branch):
        return _named_in(rule.guard) | _named_in(rule.yes) | _named_in(rule.no)
    readers = [f"reader{head}" for head in re.findall(r"\b(?:reader|last|cell)(\d+)", rule)]
    words = re.findall(r'(?:(?<=\d\.)|(?<=cell\.)|(?<=[("]))\w+', rule)
    return frozenset([*readers, *words, *VARIABLE.findall(rule), *re.findall(r"\blast(?=\d)", rule)])


@lru_cache(maxsize=1 << 14)
def size_of(rule: Rule) -> float:
    """How much there is to read, in units of about a line. An unusual word counts twice."""
    if isinstance(rule, Branch):
        return 0.3 * bool(rule.yes and rule.no) + sum(map(size_of, rule))
    words = re.findall(r"\w+|!=", rule)
    return 0.3 * len(rule.splitlines()) + 0.1 * (len(words) + sum(word in UNUSUAL for word in words))


def _size_of_all(rules: list[Rule]) -> float:
    """Neighbours that ask the same question share it."""
    guards = [rule.guard if isinstance(rule, Branch) else "" for rule in rules]
    shared = (guard for guard, following in itertools.pairwise(guards) if guard == following)
    return sum(map(size_of, rules)) - sum(map(size_of, shared))


def _name_cell(body: list[str], name: str, head: int, suffix: str, names: dict[str, str]) -> list[str]:
    """Names a reader's "last" cell, or its "cell", if that is needed after a move or a write; else spells it out."""
    token, at = f"{name}{head}", body.index(READ_HERE) if name == "cell" else 0
    if not _is_used_after(body[at:], token, rf"writer\d+\.(put|add)|reader{head}\.(?!cell)"):
        names[token] = f"{names[f'reader{head}']}.cell"
        return body
    names[token] = name + suffix
    return [*body[:at], f"{token} = reader{head}.cell", *body[at:]]


def _hold_cell(body: list[str], head: int, suffix: str, names: dict[str, str]) -> list[str]:
    """Keeps what a reader reads in a variable, for the next step."""
    token, variable, at = f"last{head}", f"m.last{suffix}", body.index(READ_HERE)
    is_needed_later = any(token in line for line in body[at:])
    names[token] = f"last{suffix}" if is_needed_later else variable
    body = [*body[:at], f"{variable} = reader{head}.cell", *body[at:]]
    return [f"{token} = {variable}", *body] if is_needed_later else body


def _is_used_after(lines: list[str], token: str, change: str) -> bool:
    """Whether a line with the token can run after a line that matches `change`."""
    changed_at: int | None = None  # The depth of the block that the changes so far reach; the other branch is safe.
    other_branch = None
    for line in lines:
        depth, is_alternative = len(line) - len(line.lstrip()), line.lstrip().startswith(("elif ", "else:"))
        if other_branch is not None and (depth < other_branch or (depth == other_branch and not is_alternative)):
            changed_at, other_branch = other_branch, None
        if changed_at is not None and depth < changed_at:
            changed_at, other_branch = (None, depth) if is_alternative else (depth, None)
        if changed_at is not None and re.search(rf"\b{token}\b", line):
            return True
        if changed_at is None and re.search(change, line):
            changed_at = depth
    return False


def _lines(rules: list[Rule]) -> list[str]:
    """The rules one after another. Neighbours that ask the same question share it."""
    rules = [rule for rule in rules if rule]
    if not rules:
        return []
    first, *rest = rules
    if isinstance(first, str):
        return [*first.split("\n"), *_lines(rest)]
    sides: tuple[list[Rule], list[Rule]] = [first.yes], [first.no]
    while rest and isinstance(rest[0], Branch) and rest[0].guard == first.guard:
        sides[0].append(rest[0].yes)
        sides[1].append(rest[0].no)
        rest = rest[1:]
    guard, yes, no = first.guard, _lines(sides[0]), _lines(sides[1])
    if " and " not in guard and (not yes or (_is_one_question(yes) and no and not _is_one_question(no))):
        guard, yes, no = negated(guard), no, yes
    elif not yes:
        guard, yes, no = f"not ({guard})", no, yes
    lines = [f"if {guard}:", *(INDENT + line for line in yes)]
    if yes[-1].startswith("return") and not rest:
        lines += no
    elif _is_one_question(no):
        lines += ["el" + no[0], *no[1:]]
    elif no:
        lines += ["else:", *(INDENT + line for line in no)]
    return [*lines, *_lines(rest)]


def _joined(guard: str, yes: Rule, no: Rule) -> Rule:
    """A branch. Two questions that lead to one action, and else both to another, become one question with `and`."""
    for outer, inner, other in (guard, yes, no), (negated(guard), no, yes):
        if isinstance(inner, Branch) and inner.no == other:
            return Branch(f"{outer} and {inner.guard}", inner.yes, other)
        if isinstance(inner, Branch) and inner.yes == other and " and " not in inner.guard:
            return Branch(f"{outer} and {negated(inner.guard)}", inner.no, other)
    return branch(guard, yes, no)


def _is_one_question(lines: list[str]) -> bool:
    return bool(lines) and lines[0].startswith("if ") and all(line.startswith((" ", "el")) for line in lines[1:])


def _unique(names: Mapping) -> dict:
    """The names, with a number after any that came before."""
    taken: list[str] = []
    unique = {}
    for key, name in names.items():
        unique[key] = f"{name}_{taken.count(name) + 1}" if name in taken else name
        taken.append(name)
    return unique
